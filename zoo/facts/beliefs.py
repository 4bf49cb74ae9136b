"""Saying only what is probably true: from beliefs to facts, and from facts to words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING

from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.errors import ZooError
from zoo.facts.parsing import Parser, implied
from zoo.interfaces.answers import Answer, Candidate

if TYPE_CHECKING:  # Exports run this file too, and have no pydantic.
    from zoo.facts.lexicon import Lexicon
    from zoo.facts.records import Curve, FactCalibration

Beliefs = Mapping[Fact, float]
"""Each fact's probability. With a fact comes every shorter one that it implies."""
CANDIDATES = 8
"""The sentences from which a model without heads of its own gets its beliefs."""
MIN_PRECISION = 0.8
"""The share of stated facts that should be true, unless the user says otherwise."""
SUREST = 0.995
"""No calibration set is large enough to show more."""
_EDGE = 1e-4


@dataclass(frozen=True)
class StatedFact:
    """What a model stands by. It leaves out a verb or a target that it is unsure of."""

    instrument: str
    verb: str | None
    target: str | None
    probability: float
    """The chance that all the parts stated are true."""


def speaks(answer: Answer, lexicon: Parser) -> bool:
    """Say whether the model has its own beliefs, about this lexicon's instruments and findings."""
    known = {ANY_INSTRUMENT, *lexicon.instruments}
    return answer.beliefs is not None and all(
        fact.instrument in known or fact.finding in lexicon.findings for fact in answer.beliefs
    )


def beliefs_from(candidates: Sequence[Candidate], lexicon: Parser) -> dict[Fact, float]:
    """Give each fact the share of the candidates' probability that states it."""
    best = max(candidate.log_probability for candidate in candidates)
    weights = [math.exp(candidate.log_probability - best) for candidate in candidates]
    beliefs: dict[Fact, float] = defaultdict(float)
    for candidate, weight in zip(candidates, weights, strict=True):
        for fact in implied(lexicon.read(candidate.text)):
            beliefs[fact] += weight / sum(weights)
    return dict(beliefs)


def log_odds(beliefs: Beliefs, fact: Fact) -> float:
    """Return the log-odds of a fact's last part, given that its other parts are true."""
    given = beliefs.get(fact.cut(fact.depth - 1), 1.0) if fact.depth > 1 else 1.0
    chance = min(max(beliefs[fact] / max(given, 1e-12), _EDGE), 1 - _EDGE)
    return math.log(chance / (1 - chance))


def calibrated(beliefs: Beliefs, curves: Sequence["Curve"]) -> dict[Fact, float]:
    """Return P(instrument) P(verb | instrument) P(target | both), each through its own curve."""
    found: dict[Fact, float] = {}
    for fact in sorted(beliefs, key=lambda fact: fact.depth):
        slope, intercept = curves[fact.depth - 1]
        given = found.get(fact.cut(fact.depth - 1), 1.0) if fact.depth > 1 else 1.0
        chance = (1 + math.tanh((slope * log_odds(beliefs, fact) + intercept) / 2)) / 2
        found[fact] = given * min(chance, SUREST)
    return found


def stated(beliefs: Beliefs, threshold: float) -> tuple[StatedFact, ...]:
    """Return the fullest facts that reach the threshold, in the order of their names."""
    sure = {fact for fact, chance in beliefs.items() if chance >= threshold}
    fullest = sure - {fact.cut(depth) for fact in sure for depth in range(1, fact.depth)}
    order = sorted(fullest, key=lambda fact: [part or "" for part in fact])
    return tuple(StatedFact(*fact, beliefs[fact]) for fact in order)


class Speaker:
    """States facts from the lowest probability that gave the wanted precision on unseen videos."""

    def __init__(self, calibration: "FactCalibration", min_precision: float | None = None) -> None:
        wanted = calibration.min_precision if min_precision is None else min_precision
        check_precision(wanted)
        self.calibration, self.min_precision = calibration, wanted
        # By Laplace's rule, so that twenty true facts do not promise a precision of 0.99.
        enough = (
            p for p in calibration.points if p.precision * p.stated + 1 >= wanted * (p.stated + 2)
        )
        point = next(enough, None)
        # Past what was measured, every single fact must be as probable as the user asks.
        highest = max([wanted, *(point.threshold for point in calibration.points)])
        self.threshold = point.threshold if point else highest
        self.measured = point.precision if point else None
        """The share of the facts stated from this threshold that were true, if it is known."""

    @cached_property
    def lexicon(self) -> "Lexicon":
        from zoo.facts.lexicon import Lexicon

        return Lexicon("model", self.calibration.lexicon, "The model's lexicon")

    def inherited(self) -> "FactCalibration":
        """Return the calibration for a model that is made from this one. It claims no precision."""
        # Few of a weak model's facts are as probable as its aim, so its threshold is handed on.
        weak = self.min_precision < MIN_PRECISION
        wanted = min(self.threshold, self.min_precision) if weak else self.min_precision
        return self.calibration.unmeasured().model_copy(update={"min_precision": wanted})

    def facts(self, beliefs: Beliefs) -> tuple[StatedFact, ...]:
        return stated(beliefs, self.threshold)

    def words(self, facts: Iterable[StatedFact]) -> str:
        return " and ".join(map(self._clause, facts))

    def _clause(self, fact: StatedFact) -> str:
        name = fact.instrument.replace("_", " ")
        article = "an" if name[0] in "aeiou" else "a"
        subject = f"{name} are" if name.endswith("s") else f"{article} {name} is"
        if fact.verb is None:
            return f"{subject} in view"
        forms = (fact.verb.replace("_", " "), *self.calibration.lexicon.verbs.get(fact.verb, ()))
        doing = next((f for f in forms if f.partition(" ")[0].endswith("ing")), forms[0])
        target = f" the {fact.target.replace('_', ' ')}" if fact.target else ""
        return f"{subject} {doing}{target}"


def pooled(members: Sequence[Speaker | None]) -> "FactCalibration | None":
    """Return the calibration of an ensemble: the mean curves of the members that have one."""
    known = [own for own in members if own]
    if not known or all(own and own.calibration == known[0].calibration for own in members):
        return known[0].calibration if known else None
    each = [own.inherited() for own in known]
    # An ensemble's beliefs come from heads only if every member has them.
    first = min(each, key=lambda own: own.source)
    alike = [
        own.curves for own in each if (own.lexicon, own.source) == (first.lexicon, first.source)
    ]
    curves = [tuple(map(fmean, zip(*lines, strict=True))) for lines in zip(*alike, strict=True)]
    wanted = max(own.min_precision for own in each)
    return first.model_copy(update={"curves": tuple(curves), "min_precision": wanted})


def check_precision(wanted: float) -> None:
    if not 0.5 <= wanted < 1:
        raise ZooError(f"--min-precision must be at least 0.5 and below 1, not {wanted:g}.")
