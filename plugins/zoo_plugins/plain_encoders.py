"""Encoders in which tokens do not see each other, for the recurrent models."""

from zoo.interfaces import Encoder, Features, Memory, MemoryShape
from zoo.nn import Projection, masked_mean
from zoo.options import Share, Size


class IdentityEncoder(Encoder):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shape = MemoryShape(1, channels)

    def forward(self, features: Features) -> Memory:
        x, mask = features.tokens, features.mask
        return Memory(x[:, None], mask, masked_mean(x, mask))


class LinearEncoder(Encoder):
    """LN(dropout(ReLU(W x))) of each token."""

    def __init__(self, channels: int, *, width: Size = 512, dropout: Share = 0.1) -> None:
        super().__init__()
        self.embed = Projection(channels, width, dropout, norm=True)
        self.shape = MemoryShape(1, width)

    def forward(self, features: Features) -> Memory:
        x = self.embed(features.tokens)
        return Memory(x[:, None], features.mask, masked_mean(x, features.mask))
