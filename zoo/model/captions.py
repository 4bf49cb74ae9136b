"""What a model says of one frame, and the one function that gives it its status."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from zoo._util.escaping import view
from zoo.data.scene import Fact
from zoo.facts.beliefs import Speaker, StatedFact
from zoo.interfaces.answers import Answer, Candidate, Objects

Status = Literal["described", "uncertain", "unfamiliar", "blank"]
SILENCES = {
    "uncertain": "(uncertain: nothing is likely enough to state)",
    "unfamiliar": "(unfamiliar: unlike the model's training pictures, as fluorescence or a view "
    "outside the body can be)",
    "blank": "(blank: the picture shows nothing)",
}
NOTICE = "Machine-written. Not for clinical use. Confidence is not a chance of being correct."


@dataclass(frozen=True)
class Caption:
    text: str
    """What the model stands by. Empty unless the status is `described`."""
    confidence: float
    """The geometric mean of the probabilities of the guess's words. Not a chance of being right."""
    truncated: bool
    """True if the guess reached the length limit without ending."""
    status: Status = "described"
    facts: tuple[StatedFact, ...] = ()
    """Empty unless the model has calibrated facts, and the status is `described`."""
    supported: str = ""
    """The facts in words, or the guess of a model without any. Empty unless `described`."""
    log_probability: float | None = field(default=None, compare=False, repr=False)
    guess: str = ""
    """The best full sentence, which metrics score. Empty if `blank` or `unfamiliar`."""
    objects: Objects = field(default=(), compare=False, repr=False)
    """What the model detected, or else the boxes that it was given."""
    beliefs: Mapping[Fact, float] | None = field(default=None, compare=False, repr=False)
    """The probability of each fact that it weighed, stated or not: calibrated, if the model is."""
    observation: NDArray[np.float16] | None = field(default=None, compare=False, repr=False)
    """All that a phase model reads of the frame, if there is one. It is as private as the frame."""

    def __str__(self) -> str:
        return self.text

    @property
    def line(self) -> str:
        """What `zoo caption` prints: the text, or why there is none."""
        return self.text or SILENCES[self.status]

    def to_json(self) -> dict[str, Any]:
        """Return a line of `zoo caption --json`, without its id."""
        keys = ("text", "status", "confidence", "truncated", "guess", "supported")
        found = {key: getattr(self, key) for key in (*keys, "log_probability")}
        return found | {"facts": [asdict(fact) for fact in self.facts]}

    def _repr_html_(self) -> str:
        rows = [
            (*(part or "" for part in fact.claim), f"{fact.probability:.2f}") for fact in self.facts
        ]
        own = f"Confidence {self.confidence:.2f}." * (self.text == self.guess != "")
        notes = [own, "Cut off at the length limit." * self.truncated, NOTICE]
        return view(self.line, ("Instrument", "Verb", "Target", "Probability"), rows, notes)


class Captions(list[Caption]):
    """A list that a notebook shows as a table."""

    def to_records(self) -> list[dict[str, Any]]:
        return [caption.to_json() for caption in self]

    def _repr_html_(self) -> str:
        rows = (
            (place, c.line, c.status, f"{c.confidence:.2f}" * (c.text == c.guess != ""))
            for place, c in enumerate(self)
        )
        return view("", ("", "Text", "Status", "Confidence"), rows, [NOTICE])


@dataclass(frozen=True)
class Thresholds:
    """How sure a model must be before it says anything."""

    min_confidence: float = 0.0
    speaker: Speaker | None = None
    """For a model with calibrated facts. It then states those, and not its sentence."""


def confidence_of(candidate: Candidate) -> float:
    return math.exp(candidate.log_probability / max(candidate.length, 1))


def judge(
    answer: Answer, thresholds: Thresholds, *, blank: bool = False, unfamiliar: bool = False
) -> Caption:
    """Decide a frame's status, and so what is said of it."""
    if blank or unfamiliar:
        return Caption("", 0.0, False, "blank" if blank else "unfamiliar")
    best, speaker, beliefs = answer.candidates[0], thresholds.speaker, answer.beliefs
    confidence = confidence_of(best)
    sure = confidence >= thresholds.min_confidence
    if speaker:
        beliefs = speaker.calibrated(beliefs or {}) if sure else {}
        facts = speaker.facts(beliefs)
        text = speaker.words(facts)
    else:
        facts, text = (), best.text if sure and not best.truncated else ""
    return Caption(
        text,
        confidence,
        best.truncated,
        "described" if text else "uncertain",
        facts,
        supported=text,
        log_probability=best.log_probability if math.isfinite(best.log_probability) else None,
        guess=best.text,
        objects=answer.objects or (),
        beliefs=beliefs,
    )
