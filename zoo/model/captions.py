"""What a model says of one input."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from zoo._util.escaping import view
from zoo.data.sample import Fact
from zoo.facts.beliefs import StatedFact
from zoo.interfaces.whole import Objects

Status = Literal["described", "uncertain", "unfamiliar", "blank"]
SILENCES = {
    "uncertain": "(uncertain: nothing is likely enough to state)",
    "unfamiliar": "(unfamiliar: unlike the pictures that the model learned from)",
    "blank": "(blank: the picture shows nothing)",
}
NOTICE = "Machine-written. Not for clinical use. Confidence is not a chance of being correct."


@dataclass(frozen=True)
class Caption:
    text: str
    """The model's best full sentence, whatever the status."""
    confidence: float
    """The geometric mean of the words' probabilities. Not a chance of being correct."""
    truncated: bool
    """True if the sentence reached the length limit without ending."""
    status: Status = "described"
    facts: tuple[StatedFact, ...] = ()
    """Empty unless the model has calibrated facts, and the status is `described`."""
    supported: str = ""
    """The facts in words, or `text` for a model without any. Empty unless `described`."""
    log_probability: float | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.text

    def to_json(self) -> dict[str, Any]:
        """Return every field as plain values."""
        return asdict(self) | {"facts": [asdict(fact) for fact in self.facts]}

    def _repr_html_(self) -> str:
        rows = [
            (fact.instrument, fact.verb or "", fact.target or "", f"{fact.probability:.2f}")
            for fact in self.facts
        ]
        own = f"Its best sentence, which it does not stand by as a whole: {self.text}"
        notes = [
            own
            if self.status in ("described", "uncertain") and self.supported != self.text
            else "",
            f"Confidence {self.confidence:.2f}.{' Cut off at the length limit.' * self.truncated}",
            NOTICE,
        ]
        return view(stood_by(self), ("Instrument", "Verb", "Target", "Probability"), rows, notes)


class Captions(list[Caption]):
    """A list that a notebook shows as a table."""

    def to_records(self) -> list[dict[str, Any]]:
        return [caption.to_json() for caption in self]

    def _repr_html_(self) -> str:
        rows = ((place, stood_by(c), c.text, f"{c.confidence:.2f}") for place, c in enumerate(self))
        if all(caption.supported == caption.text for caption in self):
            return view("", ("", "Sentence", "Confidence"), (r[:1] + r[2:] for r in rows), [NOTICE])
        return view("", ("", "Stands by", "Best sentence", "Confidence"), rows, [NOTICE])


def stood_by(caption: Caption) -> str:
    return caption.supported or SILENCES.get(caption.status, "")


def weighs_its_words(caption: Caption, calibrated: bool) -> bool:
    return calibrated or caption.status == "unfamiliar"


def printed(caption: Caption, calibrated: bool) -> dict[str, Any]:
    """Return the keys of a line of `zoo caption --json`."""
    keys = ["text", "confidence", "truncated"]
    keys += ["status", "supported", "facts"] * weighs_its_words(caption, calibrated)
    fields = caption.to_json()
    return {key: fields[key] for key in keys}


@dataclass(frozen=True)
class Reading:
    """A caption, with what reports and pictures need beside it."""

    caption: Caption
    objects: Objects
    """What the model detected, or else the boxes that it was given."""
    beliefs: Mapping[Fact, float] | None = None
    """The calibrated probability of each fact that it weighed, stated or not. A fact may lack
    its target, or its verb too. None for a model without calibrated facts."""
    uncalibrated: Mapping[Fact, float] | None = None
    """In place of `beliefs`, those of a model that has its own and was never calibrated."""
