"""The metric interface. It stands apart so that scoring files does not import torch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from zoo.data.sample import Data, Sample
from zoo.data.scene import Fact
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
    columns: ClassVar[Mapping[str, str]] = {}
    """The scores that tables show, with their headings. By default, all under their keys."""
    resamples: ClassVar[bool] = True
    """Whether `summarise` is quick enough to be called a thousand times, for an interval."""
    needs_lexicon: ClassVar[bool] = False
    """Whether it reads `lexicon`. If so, it joins the default metrics wherever there is one."""
    lexicon: Any = None
    """The user's, the model's or the data's lexicon, in a form that `load_lexicon` takes."""
    version: str = "1"
    """Its part of the signature."""

    @classmethod
    def is_usual(cls, lexicon: Any) -> bool:
        """Say whether it is computed, with this lexicon or None, if the user names no metrics."""
        return cls.default or bool(lexicon and cls.needs_lexicon)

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


class BeliefMetric(Metric):
    """Scores a model's fact probabilities. `zoo evaluate` adds it for a model that gives some."""

    resamples = False

    def prepare(self, data: Data) -> None:
        """Learn what there is to know of all splits, such as the classes. Run before `row`."""

    @abstractmethod
    def row(self, beliefs: Mapping[Fact, float], sample: Sample) -> Statistics:
        """Return one sample's row, for `summarise`. A fact that is absent has probability 0."""

    def statistics(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Statistics:
        raise Unavailable("not given by sentences: only `zoo evaluate` sees fact probabilities.")
