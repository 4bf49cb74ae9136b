"""Time by instrument, by action and by finding."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.facts.beliefs import UNNAMED, StatedFact
from zoo.facts.lexicon import Lexicon
from zoo.report.segments import Segment

SOME_INSTRUMENT = "an instrument"


@dataclass(frozen=True)
class Total:
    name: str
    seconds: float
    spans: tuple[tuple[float, float], ...]
    """Start and end, in seconds. Spans that touch are joined."""

    def between(self, start: float, end: float) -> float:
        """Return the seconds of it that lie between two times."""
        return sum(max(0.0, min(b, end) - max(a, start)) for a, b in self.spans)

    def holds(self, time: float) -> bool:
        place = bisect_right(self.spans, time, key=lambda span: span[0])
        return place > 0 and time < self.spans[place - 1][1]


def time_by(segments: Sequence[Segment], names: Callable[[Segment], Iterable[str]]) -> list[Total]:
    """Count a segment once for each distinct name that it has. The longest total comes first."""
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for segment in segments:
        for name in set(names(segment)):
            joins = spans[name] and spans[name][-1][1] == segment.start
            start = spans[name].pop()[0] if joins else segment.start
            spans[name].append((start, segment.end))
    totals = (
        Total(name, round(sum(end - start for start, end in found), 3), tuple(found))
        for name, found in spans.items()
    )
    return sorted(totals, key=lambda total: (-total.seconds, total.name))


def spoken(label: str) -> str:
    return label.replace("_", " ")


def brief(fact: Fact | StatedFact) -> str:
    """`hook`, `hook: dissect cystic duct`, `an instrument` or `smoke`."""
    if (fact.instrument, fact.verb) == (ANY_INSTRUMENT, None):
        return SOME_INSTRUMENT
    doing = f": {fact.verb} {fact.target or ''}".rstrip() if fact.verb else ""
    return spoken(fact.finding or f"{fact.instrument}{doing}")


class Totals(NamedTuple):
    instrument: list[Total]
    action: list[Total]
    finding: list[Total]


def of_facts(segments: Sequence[Segment], lexicon: Lexicon | None) -> Totals:
    """`hook: dissect` includes `hook: dissect liver`. An instrument with no name is in none."""
    read = cache(lexicon.read) if lexicon else lambda _: frozenset[Fact]()

    def facts(segment: Segment) -> Iterable[Fact]:
        return [fact.claim for fact in segment.facts] or read(segment.text)

    stated = {brief(fact) for segment in segments for fact in facts(segment) if fact.verb}

    def instruments(segment: Segment) -> Iterable[str]:
        return (spoken(f.subject) for f in facts(segment) if f.instrument and f != UNNAMED)

    def actions(segment: Segment) -> set[str]:
        return stated & {brief(each) for f in facts(segment) for each in (f, f.cut(2))}

    def findings(segment: Segment) -> Iterable[str]:
        return (brief(fact) for fact in facts(segment) if fact.finding)

    return Totals(*(time_by(segments, names) for names in (instruments, actions, findings)))


def unnamed(segments: Sequence[Segment]) -> list[Total]:
    """Return the time for which an instrument is stated that the model cannot name, if any."""
    return time_by(segments, lambda s: (brief(f) for f in s.facts if f.claim == UNNAMED))
