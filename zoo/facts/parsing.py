"""Reading who does what to what out of a sentence. Exports run this file too."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from zoo._util.words import words
from zoo.data.scene import Fact

Meanings = dict[str, str]
"""A phrase's name in each role that it can play."""
Phrases = dict[tuple[str, ...], Meanings]
Split = Callable[[str], list[str]]
"""Cuts a sentence into its words."""
COPULAS = frozenset({"is", "are", "was", "were"})


def implied(facts: Iterable[Fact]) -> set[Fact]:
    """Return the facts with all that they imply: a hook that dissects is also in view."""
    return {fact.cut(depth) for fact in facts for depth in (1, 2, 3)}


class Parser:
    """Reads clauses of the form: instruments, verbs, targets. The longest phrase wins."""

    def __init__(self, phrases: Phrases, instruments: Collection[str], split: Split = words):
        self.phrases, self.instruments, self._split = phrases, instruments, split
        self.findings = {known["finding"] for known in phrases.values() if "finding" in known}
        self._longest = max(map(len, phrases), default=1)

    def scan(self, sentence: str) -> Iterator[Meanings]:
        tokens, at = tuple(self._split(sentence)), 0
        while at < len(tokens):
            sizes = range(min(self._longest, len(tokens) - at), 0, -1)
            size = next((n for n in sizes if tokens[at : at + n] in self.phrases), 1)
            yield self.phrases.get(tokens[at : at + size]) or {"unknown": tokens[at]}
            at += size

    def unread(self, sentence: str) -> list[str]:
        """Return the words that the lexicon does not know."""
        return [found["unknown"] for found in self.scan(sentence) if "unknown" in found]

    def read(self, sentence: str) -> frozenset[Fact]:
        return _facts_in(list(self.scan(sentence)))


@dataclass
class _Clause:
    instruments: list[str] = field(default_factory=list)
    verbs: list[str | None] = field(default_factory=list)
    """None is the verb of an instrument that is idle."""
    targets: list[str] = field(default_factory=list)
    closed: bool = False
    """Something has been said of its instruments, so a further one begins another clause."""

    def facts(self) -> Iterator[Fact]:
        for instrument in self.instruments:
            for verb in self.verbs or [None]:
                if verb and self.targets:
                    yield from (Fact(instrument, verb, target) for target in self.targets)
                else:
                    yield Fact(instrument, verb)

    def role(self, meanings: Meanings, before: set[str], after: Sequence[Meanings]) -> str:
        """Choose a role by the place in the clause: a probe may act, or be acted on."""
        if "finding" in meanings:
            return self._role_of_finding(meanings, before, after)
        joined = "joins" in before
        if "asides" in before or (self.verbs and not self.targets and not joined):
            order = ("target", "instrument", "verb")
        elif self.instruments and not self.verbs and not joined:
            order = ("verb", "instrument", "target")
        else:
            order = ("instrument", "verb", "target")
        return next((role for role in order if role in meanings), next(iter(meanings)))

    def _role_of_finding(
        self, meanings: Meanings, before: set[str], after: Sequence[Meanings]
    ) -> str:
        """Its word may also be what an instrument does, or what that is done to."""
        if not self.instruments or before & {"asides", "openers"}:
            return "finding"
        joined, following = "joins" in before, after[0] if after else {}
        if "verb" in meanings and "negations" not in before:
            said = next((other for other in after if "fillers" not in other), {})
            if "target" in said if joined else not self.verbs:
                return "verb"
        is_subject = (joined or self.targets) and following.keys() & {"fillers", "verb"}
        return "target" if "target" in meanings and self.verbs and not is_subject else "finding"


def _denied(scanned: Sequence[Meanings], at: int, negated: bool) -> set[int]:
    """Return the places that are denied with a finding: "no smoke, bile or blood" has three."""
    rest = scanned[at + 1 :]
    if not negated:
        said = next((other for other in rest if "fillers" not in other), {})
        return {at} if "absences" in said else set()
    listed = takewhile(lambda other: other.keys() & {"finding", "alternatives", "fillers"}, rest)
    last, open_ended = at, False
    for place, other in enumerate(listed, at + 1):
        if open_ended and "finding" in other:
            last = place
        open_ended = "alternatives" in other or (open_ended and "fillers" in other)
    return set(range(at, last + 1))


def _facts_in(scanned: Sequence[Meanings]) -> frozenset[Fact]:
    clauses, before = [_Clause()], set[str]()
    findings, denied = set[Fact](), set[int]()
    for at, meanings in enumerate(scanned):
        clause = clauses[-1]
        role = clause.role(meanings, before, scanned[at + 1 :] if "finding" in meanings else ())
        if "finding" in meanings and role != "verb":
            denied |= _denied(scanned, at, "negations" in before)
            if at not in denied:
                findings.add(Fact.of_finding(meanings["finding"]))
        acted_on = role == "target" and not before & {"asides", "joins"}
        if clause.instruments and (acted_on or meanings[role] in COPULAS):
            clause.closed = True
        if role == "instrument":
            if clause.verbs or clause.closed or "negations" in before:
                clauses.append(clause := _Clause())
            if "negations" not in before:
                clause.instruments.append(meanings[role])
        elif role in ("verb", "idle"):
            if clause.targets:
                clauses.append(clause := _Clause(list(clause.instruments)))
            acts = role == "verb" and "negations" not in before
            clause.verbs.append(meanings[role] if acts else None)
        elif role == "target":
            if clause.verbs and not before & {"asides", "negations"}:
                clause.targets.append(meanings[role])
        elif role == "finding":
            # What follows is said of the finding, and not of the instruments before it.
            if not before & {"asides", "negations"} and ("joins" in before or clause.targets):
                clauses.append(_Clause())
        else:
            if role == "openers":
                clauses.append(_Clause())
            before = {role} if role in ("joins", "openers") else before | {role}
            continue
        before = set()
    return frozenset(findings.union(*(clause.facts() for clause in clauses)))
