"""The plain Transformer over a grid of regions."""

from zoo.interfaces import MemoryShape
from zoo.nn import (
    DecoderLayer,
    EncoderLayer,
    Projection,
    SelfAttention,
    StackedDecoder,
    StackedEncoder,
)
from zoo.options import Count, Share, Size


class TransformerEncoder(StackedEncoder):
    """dropout(ReLU(W x)), then self-attention layers."""

    def __init__(
        self,
        channels: int,
        *,
        width: Size = 512,
        layers: Count = 6,
        heads: Count = 8,
        hidden: Size = 2048,
        dropout: Share = 0.1,
    ) -> None:
        stack = [
            EncoderLayer(SelfAttention(width, heads), width, hidden, dropout) for _ in range(layers)
        ]
        super().__init__(Projection(channels, width, dropout, norm=False), stack, width)


class TransformerDecoder(StackedDecoder):
    def __init__(
        self,
        words: int,
        memory: MemoryShape,
        *,
        width: Size = 512,
        layers: Count = 6,
        heads: Count = 8,
        hidden: Size = 2048,
        dropout: Share = 0.1,
    ) -> None:
        stack = [DecoderLayer(width, heads, hidden, dropout, memory.width) for _ in range(layers)]
        super().__init__(words, stack, width, dropout, reads=1)
