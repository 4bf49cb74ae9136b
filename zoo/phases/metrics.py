"""Scores of phases, without the M2CAI script's ten seconds of grace, and the clock-only floor."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from zoo.phases.observations import Floats, Integers, Observations
from zoo.phases.procedure import Procedure

CLOCK = "clock only"
NEAR = 30.0
"""A boundary within so many seconds counts as found."""
COLUMNS = {
    "accuracy": "Accuracy",
    "jaccard": "Jaccard",
    "boundary_error": "Median boundary error, s",
    "boundaries_found": f"Boundaries within {NEAR:g} s",
}


@dataclass(frozen=True)
class PhaseScores:
    """Those of one recording."""

    accuracy: float
    jaccard: dict[int, float]
    """For each phase that is labelled or predicted, so an invented phase scores 0."""
    start_errors: dict[int, float]
    """Seconds from each labelled phase's first start to the predicted one.

    A missed phase counts as the recording's length. The first is left out, since it starts with it.
    """


def score(recording: Observations, predicted: Integers) -> PhaseScores:
    """Compare a phase a frame with the frames that have a label. [N]."""
    assert recording.phases is not None
    known, length = recording.phases >= 0, recording.end - float(recording.times[0])
    times, truth, predicted = recording.times[known], recording.phases[known], predicted[known]
    jaccard, errors = {}, {}
    for phase in np.union1d(truth, predicted[predicted >= 0]).tolist():
        true, said = truth == phase, predicted == phase
        jaccard[phase] = float((true & said).sum() / (true | said).sum())
        if true.any() and not true[0]:
            errors[phase] = float(abs(times[said][0] - times[true][0])) if said.any() else length
    return PhaseScores(float((truth == predicted).mean()), jaccard, errors)


def summarise(scores: Collection[PhaseScores], names: Sequence[str]) -> dict[str, float]:
    """Every recording counts equally. A phase's Jaccard is its mean over those that have it."""
    by_phase = {
        f"jaccard_{names[phase]}": fmean(s.jaccard[phase] for s in scores if phase in s.jaccard)
        for phase in sorted({phase for one in scores for phase in one.jaccard})
    }
    found = {"accuracy": fmean(s.accuracy for s in scores), "jaccard": fmean(by_phase.values())}
    if errors := [error for one in scores for error in one.start_errors.values()]:
        found["boundary_error"] = median(errors)
        found["boundaries_found"] = fmean(error <= NEAR for error in errors)
    return found | by_phase


def by_the_clock(procedure: Procedure, recording: Observations) -> Integers:
    """Guess, without looking, the phase that is usual at that share of an operation. [N]."""
    shares: Floats = (recording.times - recording.times[0]) / (recording.end - recording.times[0])
    votes = np.zeros((len(shares), len(procedure.phases)))
    for order, count in procedure.orders:
        ends = np.cumsum([procedure.mean_length(name) for name in order])
        phases = np.array([procedure.names.index(name) for name in order])
        votes[np.arange(len(shares)), phases[np.searchsorted(ends / ends[-1], shares)]] += count
    return np.asarray(votes.argmax(1))
