"""The meshed decoder, which M2T, CIDA and SGT share."""

import torch
from torch import Tensor, nn

from zoo.interfaces import MemoryShape
from zoo.nn import DecoderLayer, Linear, StackedDecoder
from zoo.options import Count, Share, Size


class MeshedLayer(DecoderLayer):
    def __init__(
        self, width: int, heads: int, hidden: int, dropout: float, memory: MemoryShape
    ) -> None:
        super().__init__(width, heads, hidden, dropout, memory.width)
        self.gates = nn.ModuleList(Linear(2 * width, width) for _ in range(memory.layers))

    def fuse(self, words: Tensor, read: Tensor) -> Tensor:
        """Z = sum_i a_i * C_i / sqrt(L), with a_i = sigmoid(W_i [S ; C_i] + b_i)."""
        gated = [
            gate(torch.cat([words, c], -1)).sigmoid() * c
            for gate, c in zip(self.gates, read.unbind(1), strict=True)
        ]
        total: Tensor = sum(gated[1:], gated[0]) * len(gated) ** -0.5
        return total


class MeshedDecoder(StackedDecoder):
    def __init__(
        self,
        words: int,
        memory: MemoryShape,
        *,
        width: Size = 512,
        layers: Count = 3,
        heads: Count = 8,
        hidden: Size = 2048,
        dropout: Share = 0.1,
    ) -> None:
        stack = [MeshedLayer(width, heads, hidden, dropout, memory) for _ in range(layers)]
        super().__init__(words, stack, width, dropout, reads=memory.layers)
