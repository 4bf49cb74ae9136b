"""A long report as a few chapters: stretches in which much the same instruments are at work."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from zoo.report.segments import Segment
from zoo.report.totals import Total, time_by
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
    inside = {total: seconds for total in instruments if (seconds := total.between(start, end))}
    # What is mostly here comes first, since it tells this chapter from the others.
    marked = sorted(inside, key=lambda total: -(inside[total] ** 2) / total.seconds)
    named = [t for t in marked if inside[t] >= min(seen / 3, t.seconds / 2)][:3] or marked[:1]
    status = time_by(own, lambda segment: [segment.status])[0]
    if status.name != "described" and status.seconds > 0.6 * seen:
        title = f"mostly {STATUSES[status.name].lower()}"
    else:
        title = joined([total.name for total in named]) or "described"

    said: dict[str, list[int]] = defaultdict(list)
    for place in places:
        if segments[place].supported and all(t.holds(segments[place].start) for t in named[:1]):
            said[segments[place].supported].append(place)

    def worth(place: int) -> float:
        """An action tells more of a chapter than an instrument in view does."""
        return segments[place].seconds * (1 + 3 * any(f.verb for f in segments[place].facts))

    usual = max(said.values(), key=lambda at: sum(map(worth, at)), default=[])
    return Chapter(
        start,
        end,
        title[0].upper() + title[1:],
        places,
        sorted(((t.name, round(s, 3)) for t, s in inside.items()), key=lambda pair: -pair[1]),
        max(usual, key=lambda place: segments[place].seconds, default=None),
    )


def outline(
    segments: Sequence[Segment], instruments: Sequence[Total], actions: Sequence[Total]
) -> list[Chapter]:
    statuses = time_by(segments, lambda segment: [segment.status])
    # Without a lexicon, the commonest sentences stand in for instruments and actions.
    told = [*instruments, *actions] or time_by(segments, lambda s: [s.supported])[:30]
    bounds = [0, *_cuts(segments, [*statuses, *told]), len(segments)]
    return [_chapter(segments, range(a, b), instruments) for a, b in pairwise(bounds)]
