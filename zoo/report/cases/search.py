"""Finding moments in stored reports by what is said of them. No model is loaded."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from zoo._util.words import words
from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.errors import ZooError, some
from zoo.facts.lexicon import Grammar, Lexicon
from zoo.files import digest
from zoo.report.stored import (
    DOCUMENT,
    PRIVATE,
    Line,
    Span,
    Summary,
    case_name,
    read_lexicon,
    read_summary,
)
from zoo.video.listing import files_under

Kind = Literal["event", "phase", "fact", "sentence"]
CAUTION = "A model misses some moments, and invents others."
ROLES = ("instrument", "verb", "target", "finding")
_GRAMMAR = Grammar()
SMALL_WORDS = frozenset({*_GRAMMAR.fillers, *_GRAMMAR.joins, "of", "with"})


@dataclass(frozen=True)
class Moment:
    start: float
    end: float
    kind: Kind
    text: str
    probability: float | None
    """The highest within it. None for what a model without calibrated facts said."""


@dataclass(frozen=True)
class Match:
    """A report, and its moments that match, in order of time."""

    folder: Path
    report: Summary
    moments: Sequence[Moment]

    @property
    def case(self) -> str:
        """The first release stored no fingerprint, and its own name for a report is private."""
        return case_name(self.report.fingerprint or digest(self.report.model_dump()))


def find(folder: Path, query: str) -> Iterator[Match | ZooError]:
    """Yield each report under `folder` with its moments, if any, or why it cannot be read."""
    if not _stems(query):
        raise ZooError(f"{query!r} holds no word to look for. Try an instrument, step or action.")
    if not folder.exists():
        raise ZooError(f"{folder}: no such folder.")
    files = files_under(folder, PRIVATE) if folder.is_dir() else [folder]
    if not (reports := [file.parent for file in files if file.name == DOCUMENT]):
        raise ZooError(f"{folder} holds no report. Give the --out of `zoo cases` or `zoo report`.")
    for each in reports:
        try:
            lexicon = read_lexicon(each, report := read_summary(each))
        except ZooError as error:
            yield error
        else:
            yield Match(each, report.abridged(), moments_in(report, query, lexicon))


def moments_in(report: Summary, query: str, lexicon: Lexicon | None) -> list[Moment]:
    """Every word must be in one and the same event, phase, fact or sentence."""
    terms = _terms(query, lexicon)
    found = [
        *_named("event", report.events, report.event_titles, terms, report.segments),
        *_named("phase", report.phases, report.phase_titles, terms),
        *_joined(m for line in report.segments if (m := _said(line, terms, lexicon))),
    ]
    return sorted(found, key=lambda moment: (moment.start, moment.end))


class _Term(NamedTuple):
    """A word of the query, or a phrase that the lexicon knows."""

    typed: str
    meanings: dict[str, str]
    """Its name in each role that it can play in a fact."""

    def is_in(self, text: str, agents: bool = False) -> bool:
        said = _stems(text, agents)
        return any(_stems(each, agents) <= said for each in (self.typed, *self.meanings.values()))

    def is_of(self, fact: Fact) -> bool:
        if not self.meanings:
            return self.is_in(_brief(fact))
        return any(getattr(fact, role) == name for role, name in self.meanings.items())


def _words(text: str) -> list[str]:
    return words(re.sub("[-_]", " ", text))


def _terms(query: str, lexicon: Lexicon | None) -> list[_Term]:
    """The longest phrase wins, so "clip applier" is one instrument and no verb."""
    rest, terms = tuple(_words(query)), []
    phrases = lexicon.phrases if lexicon else {}
    while rest:
        size = next((n for n in range(len(rest), 0, -1) if rest[:n] in phrases), 1)
        typed, known, rest = " ".join(rest[:size]), phrases.get(rest[:size], {}), rest[size:]
        if _stems(typed):
            terms.append(_Term(typed, {role: known[role] for role in ROLES if role in known}))
    return terms


@lru_cache(4096)
def _stems(text: str, agents: bool = False) -> frozenset[str]:
    """Make one of "dissects", "dissecting" and "dissection". With `agents`, of "dissector" too."""
    endings = "ing|ion|ed|e" + "|er|or" * agents
    plain = (re.sub("(?<=...)'?s$", "", word) for word in _words(text) if word not in SMALL_WORDS)
    bare = (re.sub(f"(?<=...)({endings})$", "", word) for word in plain)
    return frozenset(re.sub(r"([a-z])\1$", r"\1", stem) for stem in bare)


def _named(
    kind: Kind,
    spans: Iterable[Span],
    titles: dict[str, str],
    terms: Sequence[_Term],
    lines: Sequence[Line] = (),
) -> Iterator[Moment]:
    """A cutting is found by what cuts and what is cut too, if `lines` state that meanwhile."""
    for span in spans:
        title = titles.get(span.name, span.name.replace("_", " "))
        during = (line for line in lines if line.start < span.end and span.start < line.end)
        facts = (Fact(f.instrument, f.verb, f.target) for line in during for f in line.facts)
        own = (fact for fact in facts if fact.verb and _stems(fact.verb) <= _stems(span.name))
        text = " ".join([span.name, title, *map(_brief, own)])
        if all(term.is_in(text, agents=kind == "event") for term in terms):
            yield Moment(span.start, span.end, kind, title, span.probability)


def _brief(fact: Fact) -> str:
    return "an " * (fact == Fact(ANY_INSTRUMENT)) + " ".join(filter(None, fact)).replace("_", " ")


def _said(line: Line, terms: Sequence[_Term], lexicon: Lexicon | None) -> Moment | None:
    if not line.said:
        return None
    if line.facts:
        chances = {Fact(f.instrument, f.verb, f.target): f.probability for f in line.facts}
        if own := [fact for fact in chances if all(term.is_of(fact) for term in terms)]:
            best = max(own, key=chances.__getitem__)
            return Moment(line.start, line.end, "fact", _brief(best), chances[best])
        return None
    facts = lexicon.read(line.said) if lexicon else frozenset()
    # Where the lexicon reads who does what, a hook beside a grasper that retracts does not retract.
    acting = any(term.meanings.keys() & {"instrument", "verb", "finding"} for term in terms)
    if facts and acting and all(term.meanings for term in terms):
        matches = any(all(term.is_of(fact) for term in terms) for fact in facts)
    else:
        matches = all(term.is_in(line.said) for term in terms)
    return Moment(line.start, line.end, "sentence", line.said, None) if matches else None


def _joined(moments: Iterable[Moment]) -> list[Moment]:
    """Segments in a row are one moment."""
    runs: list[list[Moment]] = []
    for moment in moments:
        if runs and runs[-1][-1].end == moment.start:
            runs[-1].append(moment)
        else:
            runs.append([moment])
    return list(map(_as_one, runs))


def _as_one(run: Sequence[Moment]) -> Moment:
    """Claim for the whole no more than its parts share: "hook" covers "hook dissect"."""
    texts = dict.fromkeys(part.text for part in run)
    widest = (text for text in texts if not any(text.startswith(f"{other} ") for other in texts))
    best = max((part.probability for part in run if part.probability is not None), default=None)
    return replace(run[0], end=run[-1].end, text=some(widest, 3), probability=best)
