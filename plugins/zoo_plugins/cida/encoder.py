"""M2T's encoder with curriculum by smoothing."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.nn import Dropout, Linear, StackedEncoder
from zoo.options import Count, Share, Size
from zoo_plugins.m2t.encoder import memory_layers


def smooth(x: Tensor, sigma: Tensor) -> Tensor:
    """Run a 3-tap Gaussian, of sum 1, along the last axis. Beyond the ends lie zeros."""
    side = (-0.5 / sigma.square()).exp()
    padded = F.pad(x, (1, 1))
    return (x + side * (padded[..., :-2] + padded[..., 2:])) / (1 + 2 * side)


class SmoothedProjection(nn.Module):
    """dropout(ReLU(LN(G_sigma * (W x))))."""

    sigma: Tensor

    def __init__(self, channels: int, width: int, dropout: float, sigma: float) -> None:
        super().__init__()
        self.linear, self.norm = Linear(channels, width), nn.LayerNorm(width)
        self.dropout = Dropout(dropout)
        self.register_buffer("sigma", torch.tensor(sigma))

    def forward(self, x: Tensor) -> Tensor:
        projected: Tensor = self.dropout(self.norm(smooth(self.linear(x), self.sigma)).relu())
        return projected


class SmoothedEncoder(StackedEncoder):
    embed: SmoothedProjection

    def __init__(
        self,
        channels: int,
        *,
        width: Size = 512,
        layers: Count = 3,
        heads: Count = 8,
        hidden: Size = 512,
        dropout: Share = 0.1,
        slots: Size = 40,
        sigma: Annotated[float, Field(gt=0)] = 1.0,
        decay: Share = 0.9,
        every: Count = 2,
    ) -> None:
        stack = memory_layers(width, layers, heads, hidden, dropout, slots)
        super().__init__(SmoothedProjection(channels, width, dropout, sigma), stack, width)
        self._sigma, self._decay, self._every = sigma, decay, every

    def start_epoch(self, epoch: int) -> None:
        self.embed.sigma.fill_(self._sigma * self._decay ** (epoch // self._every))
