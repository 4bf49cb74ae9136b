"""From a phase a tick to the steps that a note states, each with its instruments."""

from dataclasses import dataclass

import numpy as np

from zoo.phases.observations import TICK, Floats, Integers, Observations, runs
from zoo.phases.procedure import Procedure
from zoo.phases.viterbi import MEMORY, evidence_of

LIKELY, SHORTEST = 0.5, 0.5
"""A step is stated from this probability, and from this share of its shortest known length."""
ENOUGH = 10
"""Fewer known lengths say less of the shortest, and that share shrinks in proportion."""
OBSERVATIONS = 3
"""However long a step is, its frames count as at most this many: they share their mistakes."""
ODDS = 20
"""A step may have started wherever the frames make that at most so many times less likely."""
SURE = 0.76
"""An instrument counts in the frames where it has this probability."""
LEAST_SECONDS, LEAST_FRAMES, LEAST_SHARE = 12.0, 2, 0.05
"""A step names an instrument that counts for so long, so many frames and this share of it."""


@dataclass(frozen=True)
class Sighting:
    instrument: str
    key_time: float
    """The time of the frame that shows it best."""


@dataclass(frozen=True)
class Phase:
    name: str
    start: float
    end: float
    probability: float
    """From its own frames. It is not calibrated."""
    instruments: tuple[Sighting, ...] = ()
    earliest: float | None = None
    latest: float | None = None
    """Between these two lies the start, if a model found it. Far apart, a note gives both."""


def find_steps(
    recording: Observations, probabilities: Floats, path: Integers, procedure: Procedure
) -> list[Phase]:
    """Return the runs of the path that their own frames bear out. [T, P], [T]."""
    edges = [*recording.ticks.tolist(), recording.end]
    covered, found, steps = recording.covered, runs(path), list[Phase]()
    # From the end: once a later step is sure, the order tells a phase from its look-alikes.
    for place, (phase, first, last) in reversed(list(enumerate(found))):
        name, start, end = procedure.names[phase], edges[first], edges[last]
        own = probabilities[first:last][covered[first:last]]
        known = procedure.lengths[name]
        if not len(own) or end - start < SHORTEST * known[0] * min(len(known) / ENOUGH, 1):
            continue
        probability = float(pooled(own)[procedure.twins(name) if steps else phase].sum())
        if probability >= LIKELY:
            before, since, _ = found[max(place - 1, 0)]
            low, high = leeway(probabilities[since:last], before, phase, first - since)
            seen = sightings(recording, start, end, procedure.phases[name].instruments)
            steps.append(
                Phase(name, start, end, probability, seen, edges[since + low], edges[since + high])
            )
    return steps[::-1]


def leeway(probabilities: Floats, before: int, after: int, boundary: int) -> tuple[int, int]:
    """Return the first and last tick to which the boundary between two phases could move."""
    if before == after:
        return boundary, boundary
    evidence = evidence_of(probabilities)
    gains = np.cumsum(np.r_[0, evidence[:-1, before] - evidence[:-1, after]])
    possible = np.flatnonzero(gains >= gains[boundary] - np.log(ODDS))
    return int(possible[0]), int(possible[-1])


def pooled(probabilities: Floats) -> Floats:
    """Return the probability of each phase for ticks that are all of one. [T, P] -> [P]."""
    observations = min(len(probabilities) * TICK / MEMORY, OBSERVATIONS)
    odds: Floats = probabilities.mean(0) ** observations
    return odds / float(odds.sum())


def sightings(
    recording: Observations, start: float, end: float, expected: tuple[str, ...]
) -> tuple[Sighting, ...]:
    """Return the expected instruments that were surely in view between two times."""
    within = (recording.times >= start) & (recording.times < end)
    seconds, found = recording.seconds, []
    least = max(LEAST_SECONDS, LEAST_SHARE * seconds[within].sum())
    for name in expected:
        chances = recording.cue(name) * within
        sure = chances >= SURE
        if sure.sum() >= LEAST_FRAMES and seconds[sure].sum() >= least:
            found.append(Sighting(name, float(recording.times[chances.argmax()])))
    return tuple(found)
