"""A model as everything above it sees one: samples in, candidate sentences out."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from zoo.data.batches import Batch
from zoo.data.sample import Sample, Track
from zoo.errors import ZooError
from zoo.interfaces.answers import Answer as Answer
from zoo.interfaces.answers import Candidate as Candidate
from zoo.interfaces.answers import Objects as Objects
from zoo.interfaces.parts import Feature, Features
from zoo.recipe import Search
from zoo.text import Vocabulary


@dataclass(frozen=True)
class Look:
    """Where each word of a sentence attended."""

    words: Sequence[str]
    weights: Tensor
    """[T, N], a row for each word."""
    boxes: Tensor
    """[N, 4], where each token lies, in fractions of the frame."""
    links: Mapping[int, Sequence[int]] | None = None
    """The objects that each relation token joins. None if the tokens are not a graph's nodes."""


class NoAttention(ZooError):
    """The model has no attention that can be drawn."""


class _Unread(Feature):
    """The feature of a model that opens its samples' files itself."""

    def __init__(self, track: Track) -> None:
        super().__init__()
        vars(self)["track"] = track
        if track != "image":
            vars(self).update(suffixes=frozenset({".json"}), reads="a scene graph")

    def check(self, sample: Sample) -> None:
        if (sample.image if self.track == "image" else sample.graph) is None:
            raise ZooError(f"{sample.id}: this model reads {self.reads}. Give it one.")

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        raise ZooError("This model has no feature that gives tokens.")


class Model(nn.Module, ABC):
    """Built as `Model(vocabulary, **options)`, with the words of the training captions.

    It may replace `feature` with one of its own, whose `read`, `embed`, `cache_key` and
    `neighbours` then fill each `Batch`.
    """

    track: ClassVar[Track] = "image"
    siblings: ClassVar[Mapping[Track, str]] = {}
    ready: ClassVar[bool] = False
    """Whether it works without training, so that `zoo.load` takes its registered name."""
    default_search: ClassVar[Search] = Search()
    """Its search when no recipe has chosen one."""
    _anchor: Tensor

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.feature: Feature = _Unread(self.track)
        self.register_buffer("_anchor", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self._anchor.device

    @property
    def signature(self) -> str:
        """What else decides its sentences, such as a prompt. It joins the signature of scores."""
        return ""

    def in_precision(self, name: str) -> tuple[Self, str]:
        """Return what answers when this precision, or `auto`, is asked for, and the one it uses.

        The model itself must stay as it is, since it may still be saved or trained.
        """
        return self, "fp32"

    @classmethod
    def adopt(cls, source: str, folder: Path) -> Mapping[str, Any] | None:
        """Return the options with which it runs another library's model, or None if it cannot.

        `source` is an absolute path or `owner/name@commit`. Of a repository, `folder` holds only
        `config.json` so far. Built with these options, the model must have no weights to store.
        """
        return None

    @classmethod
    def builds_on(cls, options: Mapping[str, Any]) -> str:
        """Name the weights that it needs beside those that it stores, for the card."""
        return ""

    @classmethod
    def companions(
        cls, options: Mapping[str, Any], weights: Mapping[str, Tensor]
    ) -> dict[str, bytes]:
        """Return files for other libraries, by name. They are saved and published with it."""
        return {}

    @classmethod
    def configure(cls, options: Mapping[str, Any], samples: Sequence[Sample]) -> Mapping[str, Any]:
        """Add the options that are learned from the training samples."""
        return options

    def prepare(self, samples: Sequence[Sample]) -> None:
        """Run once before training, and never when a model is loaded."""
        self.feature.prepare(samples)

    def start_epoch(self, epoch: int) -> None:
        """Run before each epoch, counted from 0 over all phases."""

    @abstractmethod
    def answer(
        self, batch: Batch, search: Search, count: int, generator: torch.Generator | None
    ) -> list[Answer]:
        """Give each sample up to `count` candidates. With `search.sample`, draw that many."""

    def log_probabilities(self, batch: Batch, sentences: Sequence[Sequence[str]]) -> Tensor:
        """Return the log-probability of each token of K sentences a sample. [B, K, T].

        The end counts as a token, and padding is 0. Training and `score` need this.
        """
        raise ZooError(
            f"{type(self).__name__} gives no probabilities for sentences, so it can neither be "
            "trained nor score them."
        )

    def look(self, batch: Batch, sentence: str) -> Look:
        """Say where each word of a sentence attends, for the one sample of `batch`."""
        raise NoAttention("it does not attend. Use a model whose decoder does.")
