"""How true a model's stated facts are, and the curves that make its probabilities honest."""

from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_expit

from zoo.data.scene import Fact
from zoo.facts.beliefs import Beliefs, Speaker, StatedFact, calibrated, log_odds, stated
from zoo.facts.lexicon import Lexicon
from zoo.facts.records import Bin, Curve, FactCalibration, OperatingPoint

THRESHOLDS = tuple(step / 40 for step in range(20, 40))
LEAST_STATED = 10
"""A precision from fewer facts than this is not recorded."""
LEAST_NAMED = 1 / 3
"""A model that names a smaller share of the instruments is all but mute."""
REMOTE = -3.0
"""Log-odds below this are left out of a fit. They are most facts, and none is ever stated."""

Statement = tuple[Sequence[StatedFact], Collection[Fact]]
"""What was stated of a frame, and what is true of it, with all that this implies."""


class Trial(NamedTuple):
    """What a model believed of a frame that it never saw, and what is true of it."""

    beliefs: Beliefs
    truth: Collection[Fact]


def _outcomes(statements: Sequence[Statement]) -> list[tuple[StatedFact, bool]]:
    return [
        (fact, Fact(fact.instrument, fact.verb, fact.target) in truth)
        for facts, truth in statements
        for fact in facts
    ]


def measure(statements: Sequence[Statement], threshold: float) -> OperatingPoint:
    outcomes = _outcomes(statements)
    named = [
        fact.instrument in {said.instrument for said in facts}
        for facts, truth in statements
        for fact in truth
        if fact.depth == 1
    ]
    count = max(len(outcomes), 1)
    return OperatingPoint(
        threshold=threshold,
        precision=round(sum(true for _, true in outcomes) / count, 4),
        instruments=round(sum(named) / max(len(named), 1), 4),
        verbs=round(sum(bool(fact.verb) for fact, _ in outcomes) / count, 4),
        targets=round(sum(bool(fact.target) for fact, _ in outcomes) / count, 4),
        stated=len(outcomes),
    )


def reliability(statements: Sequence[Statement]) -> tuple[Bin, ...]:
    """Sort the stated facts into tenths by probability, and say how often each tenth is true."""
    tenths: dict[int, list[tuple[float, bool]]] = {}
    for fact, true in _outcomes(statements):
        tenths.setdefault(min(int(10 * fact.probability), 9), []).append((fact.probability, true))
    return tuple(
        Bin(
            probability=round(fmean(chance for chance, _ in found), 4),
            true=round(fmean(true for _, true in found), 4),
            facts=len(found),
        )
        for _, found in sorted(tenths.items())
    )


def calibration_error(bins: Sequence[Bin]) -> float:
    """Return the expected calibration error (Naeini et al. 2015)."""
    gaps = sum(abs(found.probability - found.true) * found.facts for found in bins)
    return gaps / max(sum(found.facts for found in bins), 1)


def _curve(trials: Sequence[Trial], depth: int) -> Curve:
    """Fit one part's curve on the facts whose other parts are true."""
    pairs = [
        (odds, fact in truth)
        for beliefs, truth in trials
        for fact in beliefs
        if fact.depth == depth and (depth == 1 or fact.cut(depth - 1) in truth)
        if (odds := log_odds(beliefs, fact)) > REMOTE
    ]
    if not pairs:
        return 1.0, -10.0  # Nothing shows that such a part is ever right.
    x, true = np.array(pairs).T
    # Platt's targets: a few facts that were all true do not make a certainty.
    y = np.where(true, (true.sum() + 1) / (true.sum() + 2), 1 / ((1 - true).sum() + 2))

    def loss(line: NDArray[np.float64]) -> float:
        z = line[0] * x + line[1]
        return float(-(y * log_expit(z) + (1 - y) * log_expit(-z)).sum() + line[1] ** 2 / 8)

    slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(0.02, 5), (-10, 10)]).x
    return round(float(slope), 4), round(float(intercept), 4)


def fit_facts(
    trials: Sequence[Trial],
    lexicon: Lexicon,
    source: Literal["heads", "candidates"],
    min_precision: float,
    samples: int,
    groups: int,
) -> FactCalibration:
    curves = (_curve(trials, 1), _curve(trials, 2), _curve(trials, 3))
    honest = [(calibrated(beliefs, curves), truth) for beliefs, truth in trials]

    def statements(threshold: float) -> list[Statement]:
        return [(stated(beliefs, threshold), truth) for beliefs, truth in honest]

    points = [measure(statements(threshold), threshold) for threshold in THRESHOLDS]
    found = FactCalibration(
        lexicon=lexicon.file,
        source=source,
        curves=curves,
        min_precision=min_precision,
        points=tuple(point for point in points if point.stated >= LEAST_STATED),
        samples=samples,
        groups=groups,
    )
    bins = reliability(statements(Speaker(found).threshold))
    return found.model_copy(update={"reliability": bins})


def within_reach(facts: FactCalibration) -> float:
    """Return the highest precision, up to the wanted one, at which the model still speaks.

    If there is none, the wanted one stands.
    """
    named = {point.threshold: point.instruments for point in facts.points}
    for twentieths in range(round(20 * facts.min_precision), 9, -1):
        speaker = Speaker(facts, twentieths / 20)
        if speaker.measured is not None and named[speaker.threshold] >= LEAST_NAMED:
            return twentieths / 20
    return facts.min_precision
