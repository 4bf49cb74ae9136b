"""Small layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.nn.linear import Linear


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """[B, N, D], [B, N] -> [B, D]."""
    weights = mask.to(x.dtype)
    return ((weights / weights.sum(1, keepdim=True))[:, None] @ x)[:, 0]


class Dropout(nn.Dropout):
    """Dropout that cuts each 64 random bits into four draws: the CPU's generator is serial."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0:
            return input
        if input.device.type != "cpu" or self.p > 0.99:
            return F.dropout(input, self.p)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        kept = (draws >= round(self.p * 2**16) - 2**15).to(input.dtype)
        return input * kept.mul_(1 / (1 - self.p))


class Projection(nn.Module):
    """dropout(ReLU(W x)), and then LN if asked for."""

    def __init__(self, channels: int, width: int, dropout: float, norm: bool) -> None:
        super().__init__()
        self.linear, self.dropout = Linear(channels, width), Dropout(dropout)
        self.norm = nn.LayerNorm(width) if norm else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        projected: Tensor = self.norm(self.dropout(self.linear(x, relu=True)))
        return projected


class Residual(nn.Module):
    """LN(x + dropout(y)): the post-norm join of a sublayer's input and output."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.norm = Dropout(dropout), nn.LayerNorm(width)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        joined: Tensor = self.norm(x + (self.dropout(y) if self.training else y))
        return joined


class FeedForward(nn.Module):
    """LN(x + dropout(W2 ReLU(W1 x)))."""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.up, self.down = Linear(width, hidden), Linear(hidden, width)
        self.join = Residual(width, dropout)

    def forward(self, x: Tensor) -> Tensor:
        joined: Tensor = self.join(x, self.down(self.up(x, relu=True)))
        return joined
