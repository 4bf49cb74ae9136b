"""Post-norm Transformer stacks (Vaswani et al. 2017), which the attention models specialise."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from zoo import limits
from zoo.interfaces import Decoder, Encoder, Features, Memory, MemoryShape, Tensors
from zoo.nn.attention import CausalSelfAttention, CrossAttention, SelfAttention, key_bias
from zoo.nn.layers import Dropout, FeedForward, Residual, masked_mean
from zoo.nn.linear import Linear


class EncoderLayer(nn.Module):
    def __init__(self, attention: SelfAttention, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.attention, self.join = attention, Residual(width, dropout)
        self.feed_forward = FeedForward(width, hidden, dropout)

    def forward(self, x: Tensor, bias: Tensor, *extra: Tensor) -> Tensor:
        encoded: Tensor = self.feed_forward(self.join(x, self.attention(x, bias, *extra)))
        return encoded


class StackedEncoder(Encoder):
    """An input map, then layers. Regions get no position code."""

    def __init__(self, embed: nn.Module, layers: Iterable[EncoderLayer], width: int) -> None:
        super().__init__()
        self.embed, self.layers = embed, nn.ModuleList(layers)
        self.shape = MemoryShape(len(self.layers), width)

    def extra(self, features: Features) -> tuple[Tensor, ...]:
        """Return what each layer's `SelfAttention.mix` takes besides the usual."""
        return ()

    def forward(self, features: Features) -> Memory:
        x = self.embed(features.tokens)
        bias, extra = key_bias(features.mask, x.dtype), self.extra(features)
        outputs = []
        for layer in self.layers:
            x = layer(x, bias, *extra)
            outputs.append(x)
        return Memory(torch.stack(outputs, 1), features.mask, masked_mean(x, features.mask))


def sinusoids(length: int, width: int) -> Tensor:
    """Return sin and cos of p / 10000^(2i / D), interleaved. [length, D]."""
    rates = torch.exp(torch.arange(0, width, 2) * (-math.log(10_000) / width))
    angles = torch.arange(length)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class DecoderLayer(nn.Module):
    """Causal self-attention, cross-attention and feed-forward. A subclass may change `fuse`."""

    def __init__(
        self, width: int, heads: int, hidden: int, dropout: float, memory_width: int
    ) -> None:
        super().__init__()
        self.causal, self.causal_join = CausalSelfAttention(width, heads), Residual(width, dropout)
        self.cross = CrossAttention(width, heads, memory_width)
        self.cross_join = Residual(width, dropout)
        self.feed_forward = FeedForward(width, hidden, dropout)

    def fuse(self, words: Tensor, read: Tensor) -> Tensor:
        """Combine what words [B, K, T, D] read from each encoder layer, [B, L, K, T, D]."""
        return read[:, 0]

    def forward(
        self, x: Tensor, past: Tensor, k: Tensor, v: Tensor, bias: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the output, the keys and values so far, and the cross-attention's input."""
        attended, past = self.causal(x, past)
        words = self.causal_join(x, attended)
        read = self.cross_join(words[:, None], self.cross(words, k, v, bias))
        return self.feed_forward(self.fuse(words, read)), past, words


class StackedDecoder(Decoder):
    """Words with sinusoid positions, then layers that read the last `reads` encoder layers."""

    positions: Tensor

    def __init__(
        self, words: int, layers: Iterable[DecoderLayer], width: int, dropout: float, reads: int
    ) -> None:
        super().__init__()
        self._layers, self._reads, self._width = list(layers), reads, width
        self.embedding, self.dropout = nn.Embedding(words, width), Dropout(dropout)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.layers, self.output = nn.ModuleList(self._layers), Linear(width, words)
        table = sinusoids(limits.SENTENCE_WORDS + 2, width)
        self.register_buffer("positions", table, persistent=False)

    def start(self, memory: Memory) -> tuple[Tensors, Tensors]:
        read = memory.layers[:, -self._reads :].contiguous()
        context, state = {"bias": key_bias(memory.mask, read.dtype)}, {}
        for i, layer in enumerate(self._layers):
            context[f"k{i}"], context[f"v{i}"] = layer.cross.project(read)
            state[f"past{i}"] = read.new_empty(read.shape[0], 1, 0, 2 * self._width)
        return context, state

    def _run(
        self, tokens: Tensor, context: Tensors, state: Tensors
    ) -> tuple[Tensor, Tensors, Tensor]:
        old = state["past0"].shape[2]
        x = self.embedding(tokens) * self._width**0.5 + self.positions[old : old + tokens.shape[2]]
        x, after = self.dropout(x), {}
        for i, layer in enumerate(self._layers):
            x, after[f"past{i}"], queries = layer(
                x, state[f"past{i}"], context[f"k{i}"], context[f"v{i}"], context["bias"]
            )
        return x, after, queries

    def forward(self, tokens: Tensor, context: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        x, after, _ = self._run(tokens, context, state)
        return self.output(x), after

    def attention(self, tokens: Tensor, context: Tensors, state: Tensors) -> Tensor:
        queries, last = self._run(tokens, context, state)[2], len(self._layers) - 1
        return self._layers[last].cross.weights(queries, context[f"k{last}"], context["bias"])
