"""The metric interface. It stands apart so that scoring files does not import torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from zoo.errors import ZooError

Statistics = NDArray[np.float64]


class Unavailable(ZooError):
    """The metric has no value here. The message is the reason."""


class Metric(ABC):
    """Scores in two steps, so that any resampling of a test set is cheap to score again."""

    names: ClassVar[tuple[str, ...]]
    """The keys of the scores."""
    default: ClassVar[bool] = False
    """Whether it is computed when the user names no metrics."""
    version: str = "1"
    """Its part of the signature."""

    def check(self) -> None:  # noqa: B027
        """Raise `Unavailable` if the metric cannot run on this machine."""

    @abstractmethod
    def statistics(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Statistics:
        """Return a row of numbers for each sample. Sentences are words joined by single spaces."""

    def summarise(self, statistics: Statistics) -> dict[str, float]:
        """Return the scores of any selection of rows. By default, the mean of each column."""
        return dict(zip(self.names, statistics.mean(0).tolist(), strict=True))
