"""Scores of one recording's phases, without the M2CAI script's ten seconds of grace."""

from dataclasses import dataclass

import numpy as np

from zoo.phases.observations import Floats, Integers


@dataclass(frozen=True)
class PhaseScores:
    accuracy: float
    jaccard: dict[int, float]
    """For each phase that is labelled or predicted, so an invented phase scores 0."""
    start_errors: dict[int, float]
    """Seconds from each labelled phase's start to the predicted one: infinite if it was missed.

    The first phase is left out, since it starts with the recording.
    """


def score(times: Floats, truth: Integers, predicted: Integers) -> PhaseScores:
    """Compare the frames that have a label. [N], [N], [N]."""
    times, predicted, truth = (values[truth >= 0] for values in (times, predicted, truth))
    jaccard, errors = {}, {}
    for phase in np.union1d(truth, predicted[predicted >= 0]).tolist():
        true, said = truth == phase, predicted == phase
        jaccard[phase] = float((true & said).sum() / (true | said).sum())
        if true.any() and not true[0]:
            errors[phase] = float(abs(times[said][0] - times[true][0])) if said.any() else np.inf
    return PhaseScores(float((truth == predicted).mean()), jaccard, errors)


def jaccard_by_phase(scores: list[PhaseScores]) -> dict[int, float]:
    """Average each phase over the videos that have it. The usual Jaccard is the mean of these."""
    phases = sorted({phase for one in scores for phase in one.jaccard})
    return {p: float(np.mean([s.jaccard[p] for s in scores if p in s.jaccard])) for p in phases}
