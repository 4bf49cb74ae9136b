"""A model as everything above it sees one: samples in, candidate sentences out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from zoo.data.batches import Batch
from zoo.data.sample import Sample, Track
from zoo.errors import ZooError
from zoo.interfaces.answers import Answer, Candidate
from zoo.interfaces.parts import Feature, Features, Tensors
from zoo.recipe import Search
from zoo.text import END_WORD, Vocabulary, words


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


class Rollouts(NamedTuple):
    """Sentences that a model wrote in order to learn from their rewards."""

    sentences: Sequence[str]
    """Each sample's in turn, as the text rules' words, with `END_WORD` unless it was cut off."""
    log_probability: Tensor
    """[B, K], with its gradient. A greedy sentence has no column."""
    losses: Tensors
    """What the model's parts add, by name."""


@contextmanager
def without_gradients() -> Iterator[None]:
    """`torch.no_grad` for the middle of a training step.

    Up to torch 2.10, autocast would reuse the weights that it cast here, which have no gradient.
    """
    with torch.no_grad():
        yield
    torch.clear_autocast_cache()


def _without_end(log_p: Tensor, cut: Tensor) -> Tensor:
    """Drop the last token of the sentences that were cut off: the model never chose to end them."""
    places = torch.arange(log_p.shape[-1], device=log_p.device)
    last = (places * (log_p != 0)).amax(-1, keepdim=True)
    return log_p.masked_fill((places == last) & (last > 0) & cut[..., None], 0)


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

    def consulted(self) -> Sequence[Any]:
        """Return the loaded models whose answers it uses. It has seen whatever they have."""
        return ()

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

    # All else that training asks of a model. These stand on `answer` and `log_probabilities`, and
    # a model that can share work between the two overrides them.

    def prepare_encoder(self, batches: Iterable[Batch]) -> None:
        """Run before the captions are learned, once the feature gives what it will give then."""

    def target_length(self, reference: str) -> int:
        """Return a reference's part of the divisor of `reference_loss`."""
        return len(words(reference)) + 1

    def reference_loss(
        self, batch: Batch, label_smoothing: float, own_words: float | None
    ) -> tuple[Tensor, Tensors]:
        """Return -log p, summed over the samples' references, and the named losses.

        `own_words` is the chance of scheduled sampling, in a phase that has it.
        """
        if label_smoothing or own_words is not None:
            raise ZooError("A whole model takes no label_smoothing or scheduled_sampling.")
        rows = [sample.references for sample in batch.samples]
        count = max(map(len, rows))
        real = torch.tensor([[k < len(row) for k in range(count)] for row in rows])
        log_p = self.log_probabilities(batch, [(row * count)[:count] for row in rows])
        return -log_p.float().sum(-1)[real.to(log_p.device)].sum(), {}

    def rollouts(self, batch: Batch, search: Search, count: int, greedy: bool) -> Rollouts:
        """Write `count` sentences a sample by `search`, after the greedy one if it is wanted."""
        searches = [(search.changed(beam=1, sample=False), 1)] * greedy + [(search, count)]
        rows: list[list[Candidate]] = [[] for _ in batch.samples]
        with without_gradients():
            for options, n in searches:
                for row, answer in zip(rows, self.answer(batch, options, n, None), strict=True):
                    row += (list(answer.candidates) * n)[:n]
        sentences = [
            " ".join(self.vocabulary.rules.words(c.text) + [END_WORD] * (not c.truncated))
            for row in rows
            for c in row
        ]
        log_p = self.log_probabilities(batch, [[c.text for c in row[-count:]] for row in rows])
        cut = torch.tensor([[c.truncated for c in row[-count:]] for row in rows])
        return Rollouts(sentences, _without_end(log_p, cut.to(log_p.device)).float().sum(-1), {})

    def appearances(self, batch: Batch, search: Search) -> list[Tensor]:
        """Return the `appearance` of each answer, or nothing if they have none."""
        answers = self.answer(batch, search.changed(beam=1, max_length=1), 1, None)
        return [answer.appearance for answer in answers if answer.appearance is not None]
