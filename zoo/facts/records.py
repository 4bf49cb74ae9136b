"""What a model's config records of how far it can be believed."""

from typing import Annotated, Literal, Self

from pydantic import Field

from zoo._util.documents import Record, optional
from zoo.facts.lexicon import LexiconFile
from zoo.options import Share, Size

Curve = tuple[Annotated[float, Field(gt=0)], float]
"""The slope and the intercept of a line through log-odds (Platt 1999)."""
Kind = Literal["instrument", "unnamed", "finding", "verb", "target"]


class ClassRecord(Record):
    """How often one instrument, finding, verb or target was stated, and was true."""

    kind: Kind
    name: str
    """Empty for all verbs together, for all targets, and for an instrument that is not named."""
    threshold: Share
    """The probability from which it is stated. At 1 it never is."""
    present: int
    stated: int
    precision: Share | None
    """A verb or a target is true only with the parts before it. None if it was never stated."""


class OperatingPoint(Record):
    """How true a model is, and how much it says, under one set of thresholds."""

    threshold: Share
    """The lowest of them. In a model without `classes` it is the only one."""
    precision: Share
    """The share of stated facts that are true in every part."""
    instruments: Share
    """The share of the instruments present that are named."""
    verbs: Share
    """The share of stated facts that have a verb."""
    targets: Share
    stated: int
    """This and the shares leave out "an instrument", which has a record among the classes."""
    aim: Share | None = optional()
    """The precision for which the thresholds were chosen."""
    reached: bool = optional(False)
    classes: tuple[ClassRecord, ...] = optional(())


class Bin(Record):
    """A point of a reliability plot."""

    probability: Share
    true: Share
    facts: int


class FactCalibration(Record):
    lexicon: LexiconFile
    source: Literal["heads", "candidates"]
    curves: tuple[Curve, Curve, Curve]
    """For an instrument, for a verb given the instrument, and for a target given both."""
    class_curves: dict[str, Curve] = optional({})
    """For the facts that have one of their own, such as `scissors` or `hook/dissect`."""
    min_precision: Share
    points: tuple[OperatingPoint, ...] = ()
    reliability: tuple[Bin, ...] = ()
    samples: int = 0
    groups: int = 0

    def unmeasured(self) -> Self:
        """Return it for a model that has changed: the curves stay, and no precision is claimed.

        Every single fact must then be as probable as `min_precision`.
        """
        return self.model_copy(update={"points": (), "reliability": (), "samples": 0, "groups": 0})


class Familiarity(Record):
    """The shape of the test for unfamiliar pictures. Its tensors lie among the weights."""

    channels: Size
    rank: Size
    limit: Annotated[float, Field(gt=0)]
    """A picture further than this from the training frames is unfamiliar."""


class Finding(Record):
    """A table for the card, from a measurement that `zoo evaluate` does not make."""

    title: str
    note: str = ""
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
