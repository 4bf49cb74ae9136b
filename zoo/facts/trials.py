"""What a model believed of frames that it never saw, and how true its statements were."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from zoo.data.scene import Fact
from zoo.facts.beliefs import LEAST_STATED, Beliefs, Rule, keeps
from zoo.facts.lexicon import LexiconFile
from zoo.facts.records import Bin, ClassRecord, Kind, OperatingPoint


class Trial(NamedTuple):
    """Its `beliefs` hold only facts that the frame's labels can prove true or false."""

    beliefs: Beliefs
    truth: Collection[Fact]
    """With all that it implies."""
    captioned: bool = True
    """If not, only its instruments are labelled."""
    weight: float = 1.0
    """The trials of one frame weigh 1 together."""
    group: str | None = None
    """Its video. Frames of one video are right or wrong together, so they are worth fewer."""

    def holds(self, fact: Fact, unnamed: Fact | None) -> bool:
        if fact == unnamed:
            return any(true.instrument for true in self.truth)
        return fact in self.truth


def fully_labelled(trials: Sequence[Trial]) -> list[bool]:
    """Say which trials count for the precision of whole facts.

    Where only instruments are labelled no verb can be wrong, which would flatter it.
    """
    some = any(trial.captioned for trial in trials)
    return [trial.captioned or not some for trial in trials]


def _statements(trials: Sequence[Trial], rule: Rule) -> list[tuple[Fact, float, bool, float]]:
    """Return each stated fact that names something, with its probability, truth and weight."""
    return [
        (fact.claim, fact.probability, fact.claim in trial.truth, trial.weight)
        for trial, counts in zip(trials, fully_labelled(trials), strict=True)
        if counts
        for fact in rule.facts(trial.beliefs)
        if fact.claim != rule.unnamed
    ]


def _share(part: float, whole: float) -> float:
    return round(part / whole, 4) if whole else 0.0


def class_table(
    trials: Sequence[Trial], rule: Rule, lexicon: LexiconFile
) -> tuple[ClassRecord, ...]:
    """Count each class. "An instrument" is present where there is one, and none is named."""
    present, stated, true = (defaultdict[tuple[Kind, str], float](float) for _ in range(3))

    def keys(fact: Fact) -> set[tuple[Kind, str]]:
        kind, name = rule.key(fact)
        return {(kind, name), (kind, fact.target or fact.verb or name)}

    for trial in trials:
        sure = rule.sure(trial.beliefs)
        for key in (key for fact in trial.truth for key in keys(fact)):
            present[key] += trial.weight
        if rule.unnamed and not any(fact.instrument for fact in sure - {rule.unnamed}):
            present["unnamed", ""] += trial.weight * trial.holds(rule.unnamed, rule.unnamed)
        for fact in sure:
            for key in keys(fact):
                stated[key] += trial.weight
                true[key] += trial.weight * trial.holds(fact, rule.unnamed)

    listed: dict[Kind, list[str]] = {
        "instrument": [*lexicon.instruments],
        "unnamed": [""] * any(rule.unnamed in trial.beliefs for trial in trials),
        "finding": [*lexicon.findings],
        "verb": ["", *(v for v in lexicon.verbs if present["verb", v] or stated["verb", v])],
        "target": [
            "",
            *(t for t in lexicon.targets if present["target", t] or stated["target", t]),
        ],
    }
    return tuple(
        ClassRecord(
            kind=kind,
            name=name,
            threshold=rule.own.get((kind, name)) or rule.own.get((kind, ""), rule.lowest),
            present=round(present[kind, name]),
            stated=round(stated[kind, name]),
            precision=_share(true[kind, name], count) if (count := stated[kind, name]) else None,
        )
        for kind, names in listed.items()
        for name in names
    )


def measure(
    trials: Sequence[Trial], rule: Rule, lexicon: LexiconFile, aim: float
) -> OperatingPoint:
    """Say how true a rule's statements are, of trials whose beliefs are calibrated."""
    said, classes = _statements(trials, rule), class_table(trials, rule, lexicon)
    count = sum(weight for *_, weight in said)
    right = sum(weight for *_, true, weight in said if true)
    acting = [(fact, weight) for fact, _, _, weight in said if fact.instrument]
    acts = sum(weight for _, weight in acting)
    named = present = 0.0
    for trial in trials:
        there = {fact for fact in trial.truth if fact.instrument and fact.depth == 1}
        named += trial.weight * len(there & rule.sure(trial.beliefs))
        present += trial.weight * len(there)
    return OperatingPoint(
        threshold=rule.lowest,
        precision=_share(right, count),
        instruments=_share(named, present),
        verbs=_share(sum(weight for fact, weight in acting if fact.verb), acts),
        targets=_share(sum(weight for fact, weight in acting if fact.target), acts),
        stated=round(count),
        aim=aim,
        reached=count >= LEAST_STATED and keeps(aim, right, count),
        classes=classes,
    )


def reliability(trials: Sequence[Trial], rule: Rule) -> tuple[Bin, ...]:
    """Sort the stated facts into tenths by probability, and say how often each tenth is true."""
    tenths = defaultdict(list)
    for _, chance, true, weight in _statements(trials, rule):
        tenths[min(int(10 * chance), 9)].append((chance, true, weight))
    return tuple(
        Bin(
            probability=_share(float(chances @ weights), float(weights.sum())),
            true=_share(float(true @ weights), float(weights.sum())),
            facts=round(weights.sum()),
        )
        for chances, true, weights in (np.array(tenths[n]).T for n in sorted(tenths))
    )


def calibration_error(bins: Sequence[Bin]) -> float:
    """Return the expected calibration error (Naeini et al. 2015)."""
    gaps = sum(abs(found.probability - found.true) * found.facts for found in bins)
    return gaps / max(sum(found.facts for found in bins), 1)
