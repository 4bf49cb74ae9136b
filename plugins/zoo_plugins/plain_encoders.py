"""Encoders in which tokens do not see each other, for the recurrent models."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from zoo.interfaces import Encoder, Features, Memory, MemoryShape
from zoo.nn import Projection, masked_mean
from zoo.options import Share, Size


class PlainEncoder(Encoder):
    """With `centre`, the training tokens' mean is taken off first. A CNN's features are all
    positive, so without that a high rate moves every weight the same way, and drowns the picture.
    """

    mean: Tensor | None

    def __init__(self, channels: int, embed: nn.Module, width: int, centre: bool) -> None:
        super().__init__()
        self.embed, self.shape = embed, MemoryShape(1, width)
        self.register_buffer("mean", torch.zeros(channels) if centre else None)

    def prepare(self, features: Iterable[Features]) -> None:
        if self.mean is not None:
            total, count = torch.zeros_like(self.mean), 0
            for batch in features:
                total += masked_mean(batch.tokens, batch.mask).sum(0)
                count += len(batch.tokens)
            self.mean.copy_(total / count)

    def forward(self, features: Features) -> Memory:
        x = self.embed(features.tokens if self.mean is None else features.tokens - self.mean)
        return Memory(x[:, None], features.mask, masked_mean(x, features.mask))


class IdentityEncoder(PlainEncoder):
    def __init__(self, channels: int, *, centre: bool = False) -> None:
        super().__init__(channels, nn.Identity(), channels, centre)


class LinearEncoder(PlainEncoder):
    """LN(dropout(ReLU(W x))) of each token."""

    def __init__(
        self, channels: int, *, width: Size = 512, dropout: Share = 0.1, centre: bool = False
    ) -> None:
        super().__init__(channels, Projection(channels, width, dropout, norm=True), width, centre)
