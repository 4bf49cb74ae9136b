"""The curves that make a model's probabilities honest, and the calibration that holds them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.facts.beliefs import LEAST_STATED, UNNAMED, Speaker, calibrated, class_of, log_odds
from zoo.facts.lexicon import Lexicon
from zoo.facts.records import Curve, FactCalibration
from zoo.facts.thresholds import SEVERAL, THRESHOLDS, rules_for
from zoo.facts.trials import Trial, measure, reliability

AIMS = tuple(step / 20 for step in range(10, 20))
"""The precisions for which thresholds are stored, beside the wanted one."""
LEAST_NAMED = 1 / 3
"""A model that names a smaller share of the instruments is all but mute."""
REMOTE = -3.0
"""Log-odds below this are left out of a fit. They are most facts, and hardly ever stated."""
IDENTITY, SILENT = (1.0, 0.0), (1.0, -10.0)
LOOSE, NEAR = (1.0, 2.0), (0.3, 1.0)
"""How far a curve's log-slope and intercept are expected to lie from another's: the pooled curve
from the identity, and a class's from the pooled one."""

ALIKE = (0.1, 0.3, 0.3)
"""For each depth, how far the errors in two frames of one video are taken to be correlated."""


class Example(NamedTuple):
    log_odds: float
    true: bool
    weight: float
    group: str | None


def _by_video(examples: Sequence[Example], depth: int) -> list[Example]:
    """Weigh n frames of a video as n / (1 + (n - 1) r) (Kish 1965), or one long video would rule.

    An instrument keeps its whole weight. Surgeons differ far more in what they do with it, so a
    few videos leave a verb's curve near the pooled one.
    """
    sizes = defaultdict[str | None, float](float)
    for example in examples:
        sizes[example.group] += example.weight * (example.group is not None)
    weights = [e.weight / (1 + max(sizes[e.group] - 1, 0) * ALIKE[depth - 1]) for e in examples]
    scale = sum(example.weight for example in examples) / sum(weights) if depth == 1 else 1
    return [e._replace(weight=scale * w) for e, w in zip(examples, weights, strict=True)]


def _curve(examples: Sequence[Example], prior: Curve, spread: tuple[float, float]) -> Curve:
    """Return the most probable line under a Gaussian prior: few examples leave it at `prior`."""
    x, true, weight = np.array([example[:3] for example in examples]).T
    # Platt's targets: a few facts that were all true do not make a certainty.
    y = np.where(true, 1 - 1 / (true @ weight + 2), 1 / ((1 - true) @ weight + 2))
    # A class takes its caution from the pooled curve. With no true example, 1 / 2 would raise it.
    y = y if spread == LOOSE else true
    centre = np.array([math.log(prior[0]), prior[1]])

    def loss(line: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scaled, away = np.exp(line[0]) * x, (line - centre) / spread
        z = scaled + line[1]
        error = weight * (expit(z) - y)
        value = away @ away / 2 - weight @ (y * log_expit(z) + (1 - y) * log_expit(-z))
        return value, away / spread + [error @ scaled, error.sum()]

    bounds = [(math.log(0.02), math.log(5)), (-10, 10)]
    log_slope, intercept = minimize(loss, centre, jac=True, bounds=bounds).x
    return round(math.exp(log_slope), 4), round(float(intercept), 4)


def _examples(trials: Sequence[Trial], unnamed: Fact | None) -> dict[Fact, list[Example]]:
    """A part is judged where the parts before it are true."""
    found = defaultdict(list)
    for trial in trials:
        for fact in trial.beliefs:
            judged = fact.depth == 1 or fact.cut(fact.depth - 1) in trial.truth
            if judged and (odds := log_odds(trial.beliefs, fact)) > REMOTE:
                true = trial.holds(fact, unnamed)
                found[fact].append(Example(odds, true, trial.weight, trial.group))
    return found


def _curves(
    examples: Mapping[Fact, Sequence[Example]], inherited: Mapping[Fact, Curve]
) -> tuple[tuple[Curve, Curve, Curve], dict[str, Curve]]:
    """Return a curve for each depth, and one for each class that has the examples for it."""

    def pooled(depth: int) -> Curve:
        every = [each for fact in examples if fact.depth == depth for each in examples[fact]]
        # Without any, nothing shows that such a part is ever right.
        return _curve(every, IDENTITY, LOOSE) if every else SILENT

    curves, own = (pooled(1), pooled(2), pooled(3)), dict(inherited)
    videos = {example.group for each in examples.values() for example in each}
    for fact, each in examples.items():
        shown = {example.group for example in each if example.true}
        if fact.depth > 1 and len(videos) >= SEVERAL and len(shown) < 2:
            own[fact] = SILENT  # An action that only one video shows may be that surgeon's alone.
        elif fact.depth == 1 or len(each) >= LEAST_STATED:
            prior = inherited.get(fact) or curves[fact.depth - 1]
            own[fact] = _curve(_by_video(each, fact.depth), prior, NEAR)
    return curves, dict(sorted((class_of(fact), curve) for fact, curve in own.items()))


def _honest(
    trials: Sequence[Trial], curves: Sequence[Curve], own: Mapping[str, Curve]
) -> list[Trial]:
    """Calibrate the beliefs, and keep those that could be stated."""
    each = (calibrated(trial.beliefs, curves, own).items() for trial in trials)
    return [
        trial._replace(beliefs={f: p for f, p in found if p >= THRESHOLDS[0] or f == UNNAMED})
        for trial, found in zip(trials, each, strict=True)
    ]


def _unshown(
    parent: FactCalibration, trials: Sequence[Trial], subjects: Sequence[Fact]
) -> dict[Fact, Curve]:
    """Return the parent's curves for the instruments and findings that no trial shows."""
    shown = {fact for trial in trials for fact in trial.truth}
    known = {*parent.lexicon.instruments, *parent.lexicon.findings}
    return {
        fact: parent.class_curves.get(class_of(fact), parent.curves[0])
        for fact in subjects
        if fact.subject in known and fact not in shown
    }


def fit_facts(
    trials: Sequence[Trial],
    lexicon: Lexicon,
    source: Literal["heads", "candidates"],
    min_precision: float,
    samples: int,
    groups: int,
    parent: FactCalibration | None = None,
) -> FactCalibration:
    """`parent` is the calibration of the model that this one was taught from."""
    subjects = [*map(Fact, lexicon.instruments), *map(Fact.of_finding, lexicon.file.findings)]
    unnamed = None if UNNAMED in subjects else UNNAMED
    examples = _examples(trials, unnamed)
    anywhere = examples.pop(unnamed, None) if unnamed else None
    curves, own = _curves(examples, _unshown(parent, trials, subjects) if parent else {})
    aims, honest = sorted({*AIMS, min_precision}), _honest(trials, curves, own)
    if anywhere:
        # It is stated only where no instrument is named, so it must be honest there.
        *_, rule = rules_for(honest, aims[: aims.index(min_precision) + 1], subjects, unnamed)
        silent = [
            trial
            for trial, believed in zip(trials, honest, strict=True)
            if not any(fact.instrument for fact in rule.sure(believed.beliefs) - {UNNAMED})
        ]
        overall, there = _curve(anywhere, IDENTITY, LOOSE), _examples(silent, unnamed)[UNNAMED]
        own[ANY_INSTRUMENT] = _curve(there, overall, NEAR) if there else overall
        honest = _honest(trials, curves, own)
    rules = dict(zip(aims, rules_for(honest, aims, subjects, unnamed), strict=True))
    return FactCalibration(
        lexicon=lexicon.file,
        source=source,
        curves=curves,
        class_curves=own,
        min_precision=min_precision,
        points=tuple(measure(honest, rule, lexicon.file, aim) for aim, rule in rules.items()),
        reliability=reliability(honest, rules[min_precision]),
        samples=samples,
        groups=groups,
    )


def within_reach(facts: FactCalibration) -> float:
    """Return the highest precision, up to the wanted one, at which the model still speaks.

    If there is none, the wanted one stands.
    """
    for aim in sorted((aim for aim in AIMS if aim <= facts.min_precision), reverse=True):
        speaker = Speaker(facts, aim)
        if speaker.point and speaker.measured and speaker.point.instruments >= LEAST_NAMED:
            return aim
    return facts.min_precision
