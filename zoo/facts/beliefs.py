"""Saying only what is probably true: from beliefs to facts, and from facts to words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Any

from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.errors import ZooError
from zoo.facts.parsing import Parser, implied
from zoo.interfaces.answers import Answer, Candidate

if TYPE_CHECKING:  # Exports run this file too, and have no pydantic.
    from zoo.facts.lexicon import Lexicon
    from zoo.facts.records import ClassRecord, Curve, FactCalibration, Kind, OperatingPoint

Beliefs = Mapping[Fact, float]
"""Each fact's probability. With a fact comes every shorter one that it implies."""
CANDIDATES = 8
"""The sentences from which a model without heads of its own gets its beliefs."""
MIN_PRECISION = 0.8
"""The share of stated facts that should be true, unless the user says otherwise."""
SUREST = 0.995
"""No calibration set is large enough to show more."""
NEVER = 1.0
"""A threshold that no calibrated probability reaches."""
LEAST_STATED = 10
"""No precision is claimed from fewer facts than this."""
UNNAMED = Fact(ANY_INSTRUMENT)
_EDGE = 1e-4


@dataclass(frozen=True)
class StatedFact:
    """What a model stands by. It leaves out a verb or a target that it is unsure of."""

    instrument: str | None
    """None in a finding, whose name is the `target`. "instrument" if it is not known which."""
    verb: str | None
    target: str | None
    probability: float
    """The chance that all the parts stated are true."""

    @property
    def claim(self) -> Fact:
        return Fact(self.instrument, self.verb, self.target)

    @property
    def finding(self) -> str | None:
        return self.claim.finding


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


def class_of(fact: Fact) -> str:
    """Return the key of a fact's own curve."""
    return "/".join(filter(None, fact))


def calibrated(
    beliefs: Beliefs, curves: Sequence["Curve"], own: Mapping[str, "Curve"]
) -> dict[Fact, float]:
    """Return P(instrument) P(verb | instrument) P(target | both), each through a curve.

    That is the fact's `own`, or else the one of its depth.
    """
    found: dict[Fact, float] = {}
    for fact in sorted(beliefs, key=lambda fact: fact.depth):
        slope, intercept = own.get(class_of(fact)) or curves[fact.depth - 1]
        given = found.get(fact.cut(fact.depth - 1), 1.0) if fact.depth > 1 else 1.0
        chance = (1 + math.tanh((slope * log_odds(beliefs, fact) + intercept) / 2)) / 2
        found[fact] = given * min(chance, SUREST)
    return found


def stated(beliefs: Beliefs, threshold: float = 0.0) -> tuple[StatedFact, ...]:
    """Return the fullest facts that reach a threshold, by their names, with the findings last."""
    sure = {fact for fact, chance in beliefs.items() if chance >= threshold}
    fullest = sure - {fact.cut(depth) for fact in sure for depth in range(1, fact.depth)}
    order = sorted(fullest, key=lambda fact: (not fact.instrument, [part or "" for part in fact]))
    return tuple(StatedFact(*fact, beliefs[fact]) for fact in order)


def keeps(aim: Any, true: Any, stated: Any) -> Any:
    """By Laplace's rule, so that twenty true facts do not promise a precision of 0.99."""
    return true + 1 >= aim * (stated + 2) - 1e-9


@dataclass(frozen=True)
class Rule:
    """The probability from which each fact is stated."""

    lowest: float
    own: Mapping[tuple["Kind", str], float] = field(default_factory=dict)
    """For each instrument, finding and verb, and without a name for the rest of a kind."""
    unnamed: Fact | None = UNNAMED
    """None if the lexicon has a class of that name, which is then an instrument like the others."""

    def key(self, fact: Fact) -> tuple["Kind", str]:
        if fact.depth > 1:
            return ("verb" if fact.depth == 2 else "target"), ""
        if fact == self.unnamed:
            return "unnamed", ""
        return ("finding" if fact.finding else "instrument"), fact.subject

    def threshold(self, fact: Fact) -> float:
        shared = self.own.get(self.key(fact), self.lowest)
        return self.own.get(("verb", fact.verb or ""), shared) if fact.depth == 2 else shared

    def sure(self, beliefs: Beliefs) -> frozenset[Fact]:
        """Return the facts that may be stated, with all that they imply."""
        likely = (fact for fact, chance in beliefs.items() if chance >= self.lowest)
        enough = {fact for fact in likely if beliefs[fact] >= self.threshold(fact)}
        found = frozenset(fact for fact in enough if implied([fact]) <= enough)
        named = any(fact.instrument and fact != self.unnamed for fact in found)
        return found - {self.unnamed} if named else found

    def facts(self, beliefs: Beliefs) -> tuple[StatedFact, ...]:
        return stated({fact: beliefs[fact] for fact in self.sure(beliefs)})


class Speaker:
    """States facts by the rule that gave the wanted precision on unseen videos."""

    def __init__(self, calibration: "FactCalibration", min_precision: float | None = None) -> None:
        wanted = calibration.min_precision if min_precision is None else min_precision
        check_precision(wanted)
        self.calibration, self.min_precision = calibration, wanted
        points = calibration.points
        self.point = point = next((p for p in points if _promises(p, wanted)), None)
        """What this rule did on the calibration's samples, if it was tried on them."""
        self.table: Sequence[ClassRecord] = point.classes if point else ()
        """The same for each instrument, finding, verb and target."""
        self.measured = point.precision if point and (point.reached or not point.aim) else None
        """The share of its facts that were true, if that reached the wanted precision."""
        # Past what was measured, every single fact must be as probable as the user asks.
        highest = max([wanted, *(point.threshold for point in points)])
        lowest = point.threshold if point else highest
        rows = self.table or (points[-1].classes if points else ())
        own = {(row.kind, row.name): max(row.threshold, lowest) for row in rows}
        if ANY_INSTRUMENT not in calibration.class_curves:
            own["unnamed", ""] = NEVER
        listed = ANY_INSTRUMENT in calibration.lexicon.instruments
        self.rule = Rule(lowest, own, None if listed else UNNAMED)

    @property
    def threshold(self) -> float:
        """Nothing is stated below this probability."""
        return self.rule.lowest

    @cached_property
    def lexicon(self) -> "Lexicon":
        from zoo.facts.lexicon import OWN, Lexicon

        return Lexicon(OWN, self.calibration.lexicon, "The model's lexicon")

    def inherited(self) -> "FactCalibration":
        """Return the calibration for a model that is made from this one. It claims no precision."""
        # Few of a weak model's facts are as probable as its aim, so its threshold is handed on.
        weak = self.min_precision < MIN_PRECISION
        wanted = min(self.threshold, self.min_precision) if weak else self.min_precision
        return self.calibration.unmeasured().model_copy(update={"min_precision": wanted})

    def calibrated(self, beliefs: Beliefs) -> dict[Fact, float]:
        return calibrated(beliefs, self.calibration.curves, self.calibration.class_curves)

    def facts(self, beliefs: Beliefs) -> tuple[StatedFact, ...]:
        """Return what it states of beliefs that are calibrated."""
        return self.rule.facts(beliefs)

    def words(self, facts: Iterable[StatedFact]) -> str:
        return " and ".join(map(self._clause, facts))

    def _clause(self, fact: StatedFact) -> str:
        lexicon, name = self.calibration.lexicon, fact.claim.subject.replace("_", " ")
        if fact.finding:
            phrases = lexicon.findings.get(fact.finding, ())
            counted = next((p for p in phrases if p.lower() in (f"a {name}", f"an {name}")), name)
            several = name.endswith("s") and not name.endswith(("ss", "is", "us"))
            return f"there {'are' if several else 'is'} {counted}"
        article = "an" if name[0] in "aeiou" else "a"
        subject = f"{name} are" if name.endswith("s") else f"{article} {name} is"
        if fact.verb is None:
            return f"{subject} in view"
        forms = (fact.verb.replace("_", " "), *lexicon.verbs.get(fact.verb, ()))
        doing = next((f for f in forms if f.partition(" ")[0].endswith("ing")), forms[0])
        target = f" the {fact.target.replace('_', ' ')}" if fact.target else ""
        return f"{subject} {doing}{target}"


def _promises(point: "OperatingPoint", wanted: float) -> bool:
    """A model of an earlier format has a point for each threshold, and none for an aim."""
    if point.aim:
        return point.aim >= wanted - 1e-9
    return bool(keeps(wanted, point.precision * point.stated, point.stated))


def pooled(members: Sequence[Speaker | None]) -> "FactCalibration | None":
    """Return the calibration of an ensemble: the mean curves of the members that have one."""
    known = [own for own in members if own]
    if not known or all(own and own.calibration == known[0].calibration for own in members):
        return known[0].calibration if known else None
    each = [own.inherited() for own in known]
    # An ensemble's beliefs come from heads only if every member has them.
    first = min(each, key=lambda own: own.source)
    alike = [own for own in each if (own.lexicon, own.source) == (first.lexicon, first.source)]

    def mean(key: str, depth: int) -> tuple[float, ...]:
        lines = (own.class_curves.get(key) or own.curves[depth - 1] for own in alike)
        return tuple(map(fmean, zip(*lines, strict=True)))

    classes = dict.fromkeys(key for own in alike for key in own.class_curves)
    return first.model_copy(
        update={
            "curves": tuple(mean("", depth) for depth in (1, 2, 3)),
            "class_curves": {key: mean(key, min(key.count("/") + 1, 3)) for key in classes},
            "min_precision": max(own.min_precision for own in each),
        }
    )


def check_precision(wanted: float) -> None:
    if not 0.5 <= wanted < 1:
        raise ZooError(f"--min-precision must be at least 0.5 and below 1, not {wanted:g}.")
