"""Time by instrument and by action."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from zoo.data.sample import Fact
from zoo.facts.beliefs import StatedFact
from zoo.report.segments import Segment


@dataclass(frozen=True)
class Total:
    name: str
    spans: tuple[tuple[float, float], ...]
    """Start and end, in seconds. Spans that touch are joined."""

    @property
    def seconds(self) -> float:
        return round(sum(end - start for start, end in self.spans), 3)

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
    totals = (Total(name, tuple(found)) for name, found in spans.items())
    return sorted(totals, key=lambda total: (-total.seconds, total.name))


def spoken(label: str) -> str:
    return label.replace("_", " ")


def instruments(facts: Iterable[Fact | StatedFact]) -> list[str]:
    return [spoken(fact.instrument) for fact in facts]


def actions(facts: Iterable[Fact | StatedFact]) -> list[str]:
    return [
        spoken(f"{fact.instrument}: {fact.verb} {fact.target or ''}".strip())
        for fact in facts
        if fact.verb
    ]
