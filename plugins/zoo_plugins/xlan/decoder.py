"""X-LAN's decoder: an LSTM that queries the regions with an X-Linear block."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.interfaces import Memory, MemoryShape, Tensors
from zoo.nn import Dropout, Linear, LSTMCell, RecurrentDecoder
from zoo.options import Count, Share, Size
from zoo_plugins.xlan.block import XLinear


class XLinearDecoder(RecurrentDecoder):
    def __init__(
        self,
        words: int,
        memory: MemoryShape,
        *,
        width: Size = 1024,
        heads: Count = 8,
        dropout: Share = 0.5,
    ) -> None:
        super().__init__()
        self.embedding, self.dropout = nn.Embedding(words, width), Dropout(dropout)
        self.resize = nn.Identity() if memory.width == width else Linear(memory.width, width)
        self.word_input = Linear(width, 4 * width, bias=False)
        self.context_input = Linear(width, 4 * width, bias=False)
        self.cell, self.block = LSTMCell(width), XLinear(width, heads, memory.width, dropout)
        self.attended = nn.Sequential(Linear(2 * width, width), nn.LayerNorm(width))
        self.gated, self.output = Linear(2 * width, 2 * width), Linear(width, words)

    def start(self, memory: Memory) -> tuple[Tensors, Tensors]:
        k, w = self.block.project(memory.layers[:, -1])
        pooled = self.resize(memory.pooled)[:, None]
        zero = torch.zeros_like(pooled)
        return {"k": k, "w": w, "mask": memory.mask, "G": pooled}, {
            "h": zero,
            "c": zero,
            "ctx": zero,
        }

    def embed(self, tokens: Tensor) -> Tensor:
        mapped: Tensor = self.word_input(self.dropout(self.embedding(tokens)))
        return mapped

    def step(self, word: Tensor, context: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        """h = LSTM([word ; G + ctx]); a = LN(W [h ; F(h, V)]); ctx = GLU(W [a ; h])."""
        mapped = word + self.context_input(context["G"] + self.dropout(state["ctx"]))
        h, c = self.cell(mapped, state["h"], state["c"])
        read, weights = self.block(h, context["k"], context["w"], context["mask"])
        a = self.attended(torch.cat([h, read], -1))
        ctx = F.glu(self.gated(torch.cat([a, h], -1)))
        return ctx, {"h": h, "c": c, "ctx": ctx, "attention": weights}

    def logits(self, outputs: Tensor, tokens: Tensor) -> Tensor:
        scores: Tensor = self.output(self.dropout(outputs))
        return scores
