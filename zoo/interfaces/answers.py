"""What a model answers, before that is judged. Exports run this file too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from zoo.data.scene import Box, Fact

if TYPE_CHECKING:
    from torch import Tensor

Objects = Sequence[tuple[str, Box]]
"""Labelled boxes, in fractions of the frame."""


@dataclass(frozen=True)
class Candidate:
    text: str
    log_probability: float = 0.0
    length: int = 1
    """The tokens that `log_probability` is summed over, the end included."""
    truncated: bool = False


@dataclass(frozen=True)
class Answer:
    """What a model makes of one sample. The candidates alone will do."""

    candidates: Sequence[Candidate]
    """At least one, the best first."""
    objects: Objects | None = None
    """What it detected, for pictures."""
    beliefs: Mapping[Fact, float] | None = None
    """How likely it finds each fact. Without these, facts are read from the candidates."""
    appearance: "Tensor | None" = None
    """[A], what the picture looks like as a whole, for telling the unfamiliar ones."""
    cues: "Tensor | None" = None
    """The feature's cues in this frame, for a phase model."""
    foreign: bool = False
    """Whether the model itself can tell that the picture is unfamiliar."""
