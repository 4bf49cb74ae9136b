"""Reading who does what to what out of a sentence, with an editable list of phrases."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field

from zoo import registry
from zoo._util.documents import Record, read_versioned, validated
from zoo._util.words import words
from zoo.data.sample import Fact
from zoo.errors import ZooError
from zoo.files import digest

FORMAT_VERSION = 1

Meanings = dict[str, str]
"""A phrase's name in each role that it can play."""
Phrases = dict[tuple[str, ...], Meanings]


def implied(facts: Iterable[Fact]) -> set[Fact]:
    """Return the facts with all that they imply: a hook that dissects is also in view."""
    return {fact.cut(depth) for fact in facts for depth in (1, 2, 3)}


class Grammar(Record):
    joins: tuple[str, ...] = ("and",)
    idle: tuple[str, ...] = ("idle",)
    negations: tuple[str, ...] = ("no", "not", "without")
    asides: tuple[str, ...] = ("with", "using", "near", "from", "under the control of")
    fillers: tuple[str, ...] = ("a", "an", "the", "is", "are")


class LexiconFile(Record):
    description: str = ""
    instruments: Annotated[dict[str, tuple[str, ...]], Field(min_length=1)]
    verbs: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    targets: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    grammar: Grammar = Grammar()


@dataclass
class _Clause:
    instruments: list[str] = field(default_factory=list)
    verbs: list[str | None] = field(default_factory=list)
    """None is the verb of an instrument that is idle."""
    targets: list[str] = field(default_factory=list)

    def facts(self) -> Iterator[Fact]:
        for instrument in self.instruments:
            for verb in self.verbs or [None]:
                if verb and self.targets:
                    yield from (Fact(instrument, verb, target) for target in self.targets)
                else:
                    yield Fact(instrument, verb)

    def role(self, meanings: Meanings, before: set[str]) -> str:
        """Choose a role by the place in the clause: a probe may act, or be acted on."""
        joined = "joins" in before
        if "asides" in before or (self.verbs and not self.targets and not joined):
            order = ("target", "instrument", "verb")
        elif self.instruments and not self.verbs and not joined:
            order = ("verb", "instrument", "target")
        else:
            order = ("instrument", "verb", "target")
        return next((role for role in order if role in meanings), next(iter(meanings)))


class Lexicon:
    """Reads clauses of the form: instruments, verbs, targets. The longest phrase wins."""

    def __init__(self, name: str, file: LexiconFile, where: object) -> None:
        self.name, self.file = name, file
        self.signature = f"{name}-{digest(file.model_dump(exclude={'description'}))[:8]}"
        self.phrases: Phrases = defaultdict(dict)
        tables = {"instrument": file.instruments, "verb": file.verbs, "target": file.targets}
        for role, table in tables.items():
            for key, phrases in table.items():
                for phrase in (key.replace("_", " "), *phrases):
                    if not words(phrase):
                        raise ZooError(f"{where}, {role}s.{key}: {phrase!r} holds no word.")
                    other = self.phrases[tuple(words(phrase))].setdefault(role, key)
                    if other != key:
                        raise ZooError(
                            f"{where}: {phrase!r} names two {role}s, {other} and {key}. Keep one."
                        )
        for role, phrases in file.grammar:
            for phrase in phrases:
                self.phrases[tuple(words(phrase))][role] = phrase
        self._longest = max(map(len, self.phrases))

    def _scan(self, sentence: str) -> Iterator[Meanings]:
        return scan(tuple(words(sentence)), self.phrases, self._longest)

    def unread(self, sentence: str) -> list[str]:
        """Return the words that the lexicon does not know."""
        return [found["unknown"] for found in self._scan(sentence) if "unknown" in found]

    def read(self, sentence: str) -> frozenset[Fact]:
        return facts_in(self._scan(sentence))


def scan(tokens: tuple[str, ...], phrases: Phrases, longest: int) -> Iterator[Meanings]:
    at = 0
    while at < len(tokens):
        sizes = range(min(longest, len(tokens) - at), 0, -1)
        size = next((n for n in sizes if tokens[at : at + n] in phrases), 1)
        yield phrases.get(tokens[at : at + size]) or {"unknown": tokens[at]}
        at += size


def facts_in(scanned: Iterable[Meanings]) -> frozenset[Fact]:
    clauses, before = [_Clause()], set[str]()
    for meanings in scanned:
        clause = clauses[-1]
        role = clause.role(meanings, before)
        if role == "instrument":
            if clause.verbs or "negations" in before:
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
        else:
            before = {role} if role == "joins" else before | {role}
            continue
        before = set()
    return frozenset(fact for clause in clauses for fact in clause.facts())


def load_lexicon(name_or_path: str | Path) -> Lexicon:
    """Read a registered lexicon, or a TOML file."""
    path = registry.find_file("lexicon", name_or_path)
    return Lexicon(
        path.stem, validated(LexiconFile, read_versioned(path, FORMAT_VERSION), path), path
    )


def lexicon_for(sentences: Iterable[str]) -> Lexicon | None:
    """Return the registered lexicon that finds most in the sentences, if it reads half of them."""
    counts = Counter(sentences)

    def found(lexicon: Lexicon) -> int:
        read = [(lexicon.read(sentence), count) for sentence, count in counts.items()]
        if 2 * sum(count for facts, count in read if facts) < counts.total():
            return 0
        return sum(count * sum(map(bool, fact)) for facts, count in read for fact in facts)

    fits = {lexicon: found(lexicon) for lexicon in map(load_lexicon, registry.names("lexicon"))}
    return max(fits, key=fits.__getitem__) if any(fits.values()) else None
