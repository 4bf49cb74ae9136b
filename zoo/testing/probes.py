"""Synthetic tensors, and simple partners for an encoder or a decoder that is checked alone."""

from dataclasses import replace
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.interfaces import Encoder, Features, Memory, MemoryShape, Tensors
from zoo.nn import RecurrentDecoder, masked_mean
from zoo.recipe import Component
from zoo.store.folder import detached
from zoo.text import END, PAD

CHANNELS, WORDS = 12, 11
LENGTHS = (5, 3, 1, 2)
SENTENCES = torch.tensor(
    [[4, 5, 6, END], [4, 7, END, PAD], [8, 5, 9, END], [10, END, PAD, PAD]], device="cpu"
)


def graphs() -> Features:
    """Return four padded graphs: of two relations, of one, a lone object, two unlinked objects."""
    random = torch.Generator().manual_seed(1)
    mask = torch.arange(max(LENGTHS)) < torch.tensor(LENGTHS)[:, None]
    adjacency, kinds = torch.zeros(*mask.shape, mask.shape[1]), torch.zeros_like(mask).long()
    for row, node, ends in ((0, 3, [0, 1]), (0, 4, [0, 2]), (1, 2, [0, 1])):
        adjacency[row, node, ends], adjacency[row, ends, node], kinds[row, node] = 1, 1, 1
    corner = torch.rand(*mask.shape, 2, generator=random) / 2
    tokens = torch.randn(*mask.shape, CHANNELS, generator=random) * mask[..., None]
    return Features(tokens, mask, adjacency, kinds, torch.cat([corner, corner + 0.4], -1))


def alone(features: Features, row: int) -> Features:
    """Return one sample, with no padding."""
    count = int(features.mask[row].sum())
    cut: dict[str, Any] = {
        k: v[row : row + 1, :count] for k, v in vars(features).items() if isinstance(v, Tensor)
    }
    if "adjacency" in cut:
        cut["adjacency"] = cut["adjacency"][..., :count]
    return Features(**cut)


def padded(features: Features, extra: int = 2) -> Features:
    """Add padding, and fill all padding with noise."""
    grown: dict[str, Any] = {
        name: F.pad(value, (0, 0) * (value.ndim - 2) + (0, extra))
        for name, value in vars(features).items()
        if isinstance(value, Tensor)
    }
    grown["adjacency"] = F.pad(grown["adjacency"], (0, extra))
    more = Features(**grown)
    noise = 5 * torch.randn_like(more.tokens)
    return replace(more, tokens=torch.where(more.mask[..., None], more.tokens, noise))


def stored(part: Component, kind: str) -> Component:
    """Return a component as a model folder's config gives it back."""
    return Component.model_validate_json(part.with_defaults(kind).model_dump_json())


def copy_weights(source: nn.Module, target: nn.Module) -> None:
    """Take the weights through the model folder's format."""
    encoded = safetensors.torch.save(detached(source.state_dict()))
    target.load_state_dict(safetensors.torch.load(encoded))


class ProbeEncoder(Encoder):
    """Two layers, of a width that no decoder would assume."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shape = MemoryShape(layers=2, width=24)
        self.embed = nn.Sequential(nn.Linear(channels, 48), nn.LayerNorm(48))

    def forward(self, features: Features) -> Memory:
        layers = self.embed(features.tokens).unflatten(-1, (2, -1)).transpose(1, 2)
        return Memory(layers, features.mask, masked_mean(layers[:, -1], features.mask))


class ProbeDecoder(RecurrentDecoder):
    """A plain RNN that reads every part of the memory."""

    def __init__(self, words: int, memory: MemoryShape) -> None:
        super().__init__()
        self.image = nn.Linear((memory.layers + 1) * memory.width, 32)
        self.embedding, self.recurrent = nn.Embedding(words, 32), nn.Linear(32, 32)
        self.output = nn.Linear(32, words)

    def start(self, memory: Memory) -> tuple[Tensors, Tensors]:
        means = masked_mean(memory.layers.transpose(1, 2).flatten(2), memory.mask)
        image = self.image(torch.cat([means, memory.pooled], -1))[:, None]
        return {"image": image}, {"h": image.tanh()}

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self.embedding(tokens)
        return embedded

    def step(self, word: Tensor, context: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        h = (word + context["image"] + self.recurrent(state["h"])).tanh()
        return h, {"h": h}

    def logits(self, outputs: Tensor, tokens: Tensor) -> Tensor:
        scores: Tensor = self.output(outputs)
        return scores
