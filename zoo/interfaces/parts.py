"""Features, encoders, decoders and rewards, and the tensors that pass between them.

Shapes: B samples, N nodes or regions, C feature channels, L encoder layers, D model width,
K sentences of one sample, T tokens, V words.

A component's options are the keyword-only parameters of its constructor.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from zoo.data import images
from zoo.data.batches import Batch
from zoo.data.graph import Box
from zoo.data.neighbours import Neighbours
from zoo.data.sample import Sample, Track
from zoo.data.scene import Fact
from zoo.errors import ZooError
from zoo.interfaces.portable import Portable

OBJECT, RELATION = 0, 1
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Features:
    tokens: Tensor
    """[B, N, C]"""
    mask: Tensor
    """[B, N], true where a token is real. Every sample has at least one."""
    adjacency: Tensor | None = None
    """[B, N, N], symmetric, zero for padding."""
    kinds: Tensor | None = None
    """[B, N], OBJECT or RELATION."""
    boxes: Tensor | None = None
    """[B, N, 4], where each token lies, in fractions of the frame. Only pictures read it."""
    objects: list[list[tuple[str, Box]]] | None = None
    """For each sample, the labelled boxes that were detected. Only pictures read it."""
    losses: Tensors = field(default_factory=dict)
    """Losses to add to the caption's, by name, each summed over the samples."""
    beliefs: list[dict[Fact, float]] | None = None
    """For each sample, how likely the feature's own heads find each fact, before calibration."""
    appearance: Tensor | None = None
    """[B, A], what each picture looks like as a whole, for telling the unfamiliar ones."""
    samples: Sequence[Sample] = ()
    """The core fills it in, so that an encoder's loss can read the references."""
    cues: Tensor | None = None
    """[B, len(feature.cues)], each from 0 to 1, read from the frame alone. For phase models."""
    foreign: Tensor | None = None
    """[B], true where the feature itself finds a picture unfamiliar. It adds to the core's test."""

    def to(self, device: torch.device, dtype: torch.dtype) -> Self:
        def moved(value: Any) -> Any:
            if not isinstance(value, Tensor):
                return value
            return value.to(device, dtype if value.is_floating_point() else value.dtype)

        return type(self)(**{name: moved(value) for name, value in vars(self).items()})


@dataclass(frozen=True)
class Memory:
    layers: Tensor
    """[B, L, N, D]. Plain decoders read the last layer; meshed ones read all."""
    mask: Tensor
    """[B, N]"""
    pooled: Tensor
    """[B, D]"""
    losses: Tensors = field(default_factory=dict)
    """Losses to add to the caption's, by name, each summed over the samples."""


@dataclass(frozen=True)
class MemoryShape:
    layers: int
    width: int


class Feature(nn.Module, ABC):
    """Turns samples into tokens.

    `forward` alone will do. A feature that looks at pixels also has `read` and `embed`, so that
    files are decoded on other threads and a frozen network's output is cached.
    """

    track: ClassVar[Track] = "image"
    siblings: ClassVar[Mapping[Track, str]] = {}
    """The features, with the same options, that stand in for it on other tracks."""
    provides: ClassVar[frozenset[str]] = frozenset()
    """The optional fields of `Features` that it fills."""
    suffixes: ClassVar[frozenset[str]] = images.SUFFIXES
    """The files that it takes from a folder of inputs."""
    reads: str = "an image"
    """A phrase for the model card."""
    channels: int
    cues: tuple[str, ...] = ()
    """The names of what `Features.cues` measures, such as instruments and organs."""
    neighbours: Neighbours | None = None
    """The frames around a sample that it wants. `forward` then takes `windows` as well."""
    views: int = 0
    """How many altered copies of a picture training may ask for, as `sample.view`. Each is cached,
    which gives a frozen network augmentation at the cost of one pass a copy."""
    learns_from_embeddings: bool = False
    """Whether `embed` never changes, so that `loss` can be given its cached results."""
    cheap: bool = False
    """Whether `embed` takes no longer than decoding a second of video. A report then does both at
    once, each on half of the cores, and keeps of a picture only what `read` made of it."""

    @classmethod
    def configure(cls, options: Mapping[str, Any], samples: Sequence[Sample]) -> Mapping[str, Any]:
        """Add the options that are learned from the training samples, such as a label set."""
        return options

    @classmethod
    def example_graph(cls, options: Mapping[str, Any]) -> dict[str, Any] | None:
        """Return the keywords of a made-up `SceneGraph` that it accepts, for the model card."""
        return None

    def instrument_labels(self) -> Collection[str] | None:
        """Return the classes of instrument that its scene graphs can hold, if it knows them.

        The model never names one of these for a graph that lacks it.
        """
        return None

    def prepare(self, samples: Sequence[Sample]) -> None:
        """Run once before training, and never when a model is loaded."""

    def check(self, sample: Sample) -> None:
        """Raise `ZooError` if the sample lacks what this feature needs. Opens no image."""

    def read(self, sample: Sample) -> Tensor | None:
        """Decode the sample's files to [n, ...]. Runs on a worker thread, and is not random."""
        return None

    def embed(self, inputs: Tensor) -> Tensor:
        """Map the joined results of `read`, row by row. [n, ...] -> [n, ...]."""
        return inputs

    def embed_each(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Embed each result of `read`. Replace it if they, or their embeddings, differ in shape."""
        return torch.split(self.embed(torch.cat(list(inputs))), [len(each) for each in inputs])

    def cache_key(self, sample: Sample) -> str | None:
        """Name all that the sample's embedding depends on, or give None if it must not be kept."""
        return None

    def in_precision(self, name: str) -> Self:
        """Return what a loaded model uses in `bf16`, `fp16` or `int8`, leaving itself as it is.

        A copy that embeds differently must give other cache keys.
        """
        return self

    def loss(self, samples: Sequence[Sample], inputs: Sequence[Tensor]) -> Tensor | Tensors:
        """Return its own loss or named losses, summed over samples, from what `read` gave for each.

        Only a recipe's `feature` phase calls it, as when a detector learns from boxes.
        """
        raise ZooError(f"{type(self).__name__} has no loss of its own, so no `feature` phase.")

    @abstractmethod
    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        """Assemble the batch from the samples and what `embed` gave for each."""

    def portable(self) -> Portable:
        """Return what `zoo export` needs of it, or raise `ZooError` to say why it cannot."""
        raise ZooError(
            "its feature does not say how to read inputs without PyTorch. A feature does so in "
            "its `portable` method"
        )

    def of_batch(self, batch: Batch) -> Features:
        """Call `forward`, with the windows if it asked for neighbours."""
        windows = [batch.windows] if self.neighbours else []
        features: Features = self(batch.samples, batch.embedded, *windows)
        return features


class Encoder(nn.Module, ABC):
    """Built as `Encoder(channels, **options)`."""

    needs: ClassVar[frozenset[str]] = frozenset()
    """The optional fields of `Features` that it reads."""
    shape: MemoryShape

    def prepare(self, features: Iterable[Features]) -> None:
        """Run once before training, with the training features. Keep results in buffers."""

    def start_epoch(self, epoch: int) -> None:
        """Run before each epoch, counted from 0 over all phases."""

    @abstractmethod
    def forward(self, features: Features) -> Memory: ...


class Decoder(nn.Module, ABC):
    """Built as `Decoder(words, memory_shape, **options)`. No cache lives on the module."""

    @abstractmethod
    def start(self, memory: Memory) -> tuple[Tensors, Tensors]:
        """Return the constant context, each [B, ...], and the first state, each [B, 1, ...]."""

    @abstractmethod
    def forward(self, tokens: Tensor, context: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        """Read tokens [B, K, T] after a state, each [B, K, ...], which must be left unchanged.

        Return the logits of each next word, [B, K, T, V], and the state after the last token.
        """

    def with_losses(
        self, tokens: Tensor, real: Tensor, context: Tensors, state: Tensors
    ) -> tuple[Tensor, Tensors]:
        """Return `forward`'s logits in cross-entropy training, and losses by name, each [B, K].

        `real` [B, K, T] marks the steps that predict a word or the end. A sentence may have none.
        """
        return self(tokens, context, state)[0], {}

    def attention(self, tokens: Tensor, context: Tensors, state: Tensors) -> Tensor | None:
        """Return where each next word looks, [B, K, T, N], or None if there is no attention."""
        return None


class Reward(ABC):
    """Built as `Reward(references, **options)`, from the references of each training sample.

    Sentences and references arrive tokenised: words joined by single spaces. Each that was
    finished ends with the word `zoo.text.END_WORD`.
    """

    def __init__(self, references: Sequence[Sequence[str]]) -> None:  # noqa: B027
        pass

    @abstractmethod
    def __call__(self, sentences: Sequence[str], samples: Sequence[Sample]) -> Sequence[float]:
        """Return a number for each sentence. `samples[i]` is the sample of `sentences[i]`."""
