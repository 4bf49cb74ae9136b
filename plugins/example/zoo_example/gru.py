"""A GRU (Cho et al. 2014) that reads the pooled memory beside each word."""

import torch
from torch import Tensor, nn

from zoo.interfaces import Decoder, Memory, MemoryShape, Tensors
from zoo.options import Share, Size


class GRUDecoder(Decoder):
    def __init__(
        self, words: int, memory: MemoryShape, *, width: Size = 256, dropout: Share = 0.1
    ) -> None:
        super().__init__()
        self.image, self.embedding = nn.Linear(memory.width, width), nn.Embedding(words, width)
        self.gru = nn.GRU(2 * width, width, batch_first=True)
        self.dropout, self.output = nn.Dropout(dropout), nn.Linear(width, words)

    def start(self, memory: Memory) -> tuple[Tensors, Tensors]:
        """Return the context, [B, D], and the first state, [B, 1, D]."""
        image = self.image(memory.pooled).tanh()
        return {"image": image}, {"h": image[:, None]}

    def forward(self, tokens: Tensor, context: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        """Tokens [B, K, T] -> logits [B, K, T, V]. T is 1 in a search, and all in training."""
        words, sentences = self.dropout(self.embedding(tokens)), tokens.shape[:2]
        inputs = torch.cat([words, context["image"][:, None, None].expand_as(words)], -1)
        first = state["h"].flatten(0, 1)[None].to(inputs.dtype).contiguous()
        outputs, last = self.gru(inputs.flatten(0, 1), first)
        logits = self.output(self.dropout(outputs.unflatten(0, sentences)))
        return logits, {"h": last[0].unflatten(0, sentences)}
