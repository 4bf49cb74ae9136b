"""Time by instrument and by action."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from zoo.data.scene import Fact
from zoo.facts.beliefs import StatedFact
from zoo.facts.lexicon import Lexicon
from zoo.report.segments import Segment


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
    """`hook`, or `hook: dissect cystic duct`."""
    doing = f": {fact.verb} {fact.target or ''}".rstrip() if fact.verb else ""
    return spoken(fact.instrument + doing)


def of_facts(
    segments: Sequence[Segment], lexicon: Lexicon | None
) -> tuple[list[Total], list[Total]]:
    """Return time by instrument and by action. `hook: dissect` includes `hook: dissect liver`."""
    read = cache(lexicon.read) if lexicon else lambda _: frozenset[Fact]()

    def facts(segment: Segment) -> Iterable[Fact | StatedFact]:
        return segment.facts or read(segment.text)

    stated = {brief(fact) for segment in segments for fact in facts(segment) if fact.verb}

    def actions(segment: Segment) -> set[str]:
        return stated & {
            brief(each) for f in facts(segment) for each in (f, Fact(f.instrument, f.verb))
        }

    instruments = time_by(segments, lambda s: (spoken(fact.instrument) for fact in facts(s)))
    return instruments, time_by(segments, actions)
