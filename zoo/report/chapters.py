"""A long report as a few chapters: its note's steps, or else stretches of like instruments."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from zoo.report.draft import Step
from zoo.report.segments import Segment
from zoo.report.totals import Total, spoken, time_by
from zoo.report.wording import STATUSES, joined

MOST = 8
SEGMENTS_EACH = 6
"""A report gets no more than one chapter for so many segments."""
SHORTEST = 0.025
"""A chapter's least share of the time that has frames."""
LEAST_GAIN = 0.015
"""A further chapter must explain this share of all that varies."""


@dataclass(frozen=True)
class Chapter:
    start: float
    end: float
    title: str
    places: range
    """Its segments' places in the report."""
    instruments: Sequence[tuple[str, float]]
    """Each one's seconds here, the longest first."""
    typical: int | None
    """The place of the segment that stands for it, if any is described."""
    phase: str | None = None


def _cuts(segments: Sequence[Segment], totals: Sequence[Total]) -> list[int]:
    """Fit a step function of time to what is in view: a regression tree, whose leaves are spans."""
    seen = [place for place, segment in enumerate(segments) if segment.frames]
    if (most := min(MOST, len(seen) // SEGMENTS_EACH)) < 2:
        return []
    from sklearn.tree import DecisionTreeRegressor  # Slow to import, and short reports need none.

    weights = np.array([segments[place].seconds for place in seen]) + 1e-9
    present = np.array([[t.holds(segments[place].start) for t in totals] for place in seen], float)
    share = np.average(present, 0, weights)
    # A clipper's one minute marks an operation more than a grasper's coming and going does.
    scale = (share + SHORTEST) ** -0.35
    tree = DecisionTreeRegressor(
        max_leaf_nodes=most,
        min_weight_fraction_leaf=SHORTEST,
        ccp_alpha=LEAST_GAIN * np.mean(share * (1 - share).clip(0) * scale**2),
    )
    places = np.array(seen)[:, None]
    leaves = tree.fit(places, present * scale, weights).apply(places)
    return [seen[index + 1] for index in np.flatnonzero(np.diff(leaves))]


def _chapter(segments: Sequence[Segment], places: range, instruments: Sequence[Total]) -> Chapter:
    own = [segments[place] for place in places if segments[place].frames]
    start, end, seen = own[0].start, segments[places[-1]].end, sum(s.seconds for s in own)
    marked = list(inside := _inside(instruments, start, end))
    named = [t for t in marked if inside[t] >= min(seen / 3, t.seconds / 2)][:3] or marked[:1]
    status = time_by(own, lambda segment: [segment.status])[0]
    if status.name != "described" and status.seconds > 0.6 * seen:
        title = f"mostly {STATUSES[status.name].lower()}"
    else:
        title = joined([total.name for total in named]) or "described"
    typical = _typical(segments, places, named[:1])
    return Chapter(start, end, title[0].upper() + title[1:], places, _longest(inside), typical)


def _inside(instruments: Sequence[Total], start: float, end: float) -> dict[Total, float]:
    """Return each one's seconds here. What is mostly here comes first, as it marks the chapter."""
    found = ((total, s) for total in instruments if (s := total.between(start, end)))
    return dict(sorted(found, key=lambda pair: -(pair[1] ** 2) / pair[0].seconds))


def _longest(inside: dict[Total, float]) -> list[tuple[str, float]]:
    return sorted(((t.name, round(s, 3)) for t, s in inside.items()), key=lambda pair: -pair[1])


def _typical(segments: Sequence[Segment], places: range, showing: Sequence[Total]) -> int | None:
    said: dict[str, list[int]] = defaultdict(list)
    for place in places:
        if segments[place].text and all(t.holds(segments[place].start) for t in showing):
            said[segments[place].text].append(place)

    def worth(place: int) -> float:
        """An action tells more of a chapter than an instrument in view does."""
        return segments[place].seconds * (1 + 3 * any(f.verb for f in segments[place].facts))

    usual = max(said.values(), key=lambda at: sum(map(worth, at)), default=[])
    return max(usual, key=lambda place: segments[place].seconds, default=None)


def by_step(
    steps: Sequence[Step], segments: Sequence[Segment], instruments: Sequence[Total]
) -> list[Chapter]:
    """A segment that straddles two steps lies under the one that holds its middle."""
    timed = [(step, step.span) for step in steps if step.span]
    middles = [(segment.start + segment.end) / 2 for segment in segments]
    bounds = [0, *(bisect_left(middles, start) for _, (start, _) in timed[1:]), len(segments)]
    chapters = []
    for (step, span), (first, last) in zip(timed, pairwise(bounds), strict=True):
        # Single frames name strays, which would gainsay the note.
        named = [t for t in instruments if t.name in map(spoken, step.instruments)]
        places, inside = range(first, last), _inside(named, *span)
        typical = _typical(segments, places, list(inside)[:1])
        chapters.append(Chapter(*span, step.title, places, _longest(inside), typical, step.phase))
    return chapters


def outline(
    segments: Sequence[Segment], instruments: Sequence[Total], actions: Sequence[Total]
) -> list[Chapter]:
    statuses = time_by(segments, lambda segment: [segment.status])
    # Without a lexicon, the commonest sentences stand in for instruments and actions.
    told = [*instruments, *actions] or time_by(segments, lambda s: [s.text])[:30]
    bounds = [0, *_cuts(segments, [*statuses, *told]), len(segments)]
    return [_chapter(segments, range(a, b), instruments) for a, b in pairwise(bounds)]
