"""What a feature with heads of its own offers, so that it can be taught another lexicon."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from zoo.data.batches import Batch
from zoo.data.sample import Sample
from zoo.interfaces.parts import Feature, Features

Role = Literal["instrument", "finding", "verb", "target"]


@dataclass(frozen=True)
class Syllabus:
    """What a model is to know once it has been taught."""

    lexicon: Mapping[str, Any]
    """The new lexicon's tables, as its file has them."""
    names: Mapping[Role, Sequence[str]]
    successor: Callable[[str, Role], str | None]
    """Gives the new name of one of the parent's classes, or None if it is to be dropped."""


class Teachable(Feature):
    """A feature whose classes are fixed when it is trained, and which `--lexicon` changes.

    Its option `lexicon` takes a `Syllabus.lexicon`. The core builds a feature from
    `taught_options`, calls `inherit` and `begin`, and trains it by its `loss`.
    """

    teaching_losses: ClassVar[Mapping[str, float]] = {}
    """The weights of its named losses while it is taught. By default, 1."""

    @abstractmethod
    def taught_options(
        self, options: Mapping[str, Any], syllabus: Syllabus, samples: Sequence[Sample]
    ) -> Mapping[str, Any]:
        """Turn its own options into those of a feature that has the syllabus's classes."""

    @abstractmethod
    def inherit(self, parent: Self, syllabus: Syllabus) -> None:
        """Take all its weights from the parent, and lose any that it has learned since."""

    @abstractmethod
    def begin(self, samples: Sequence[Sample], batches: Iterable[Batch]) -> None:
        """Look once, in mixed order, at what it is about to learn from. It stands for `prepare`."""

    @abstractmethod
    def imagine(self, samples: Sequence[Sample]) -> Features:
        """Draw the features of pictures that show what these captions say.

        The encoder and the decoder learn from them, and so can word a class of which the user has
        no picture.
        """
