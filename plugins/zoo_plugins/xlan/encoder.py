"""X-LAN's encoder: a global vector and the regions refine each other."""

import torch
from torch import Tensor, nn

from zoo.interfaces import Encoder, Features, Memory, MemoryShape
from zoo.nn import Dropout, Linear, Residual, masked_mean
from zoo.options import Count, Share, Size
from zoo_plugins.xlan.block import CELU_ALPHA, XLinear


class XLinearLayer(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.block, self.join = XLinear(width, heads, width, dropout), Residual(width, dropout)
        self.from_global, self.from_region = Linear(width, width), Linear(width, width, bias=False)

    def forward(self, g: Tensor, v: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """g_l = F(g_{l-1}, V); v_i = LN(v_i + ReLU(W_l [g_l ; v_i])). g is [B, 1, D]."""
        g, _ = self.block(g, *self.block.project(v), mask)
        return g, self.join(v, (self.from_global(g) + self.from_region(v)).relu())


class XLinearEncoder(Encoder):
    def __init__(
        self,
        channels: int,
        *,
        width: Size = 1024,
        layers: Count = 4,
        heads: Count = 8,
        dropout: Share = 0.5,
    ) -> None:
        super().__init__()
        self.embed = nn.Sequential(Linear(channels, width), nn.CELU(CELU_ALPHA), Dropout(dropout))
        self.layers = nn.ModuleList(XLinearLayer(width, heads, dropout) for _ in range(layers))
        self.pool = nn.Sequential(Linear((layers + 1) * width, width), nn.LayerNorm(width))
        self.shape = MemoryShape(layers, width)

    def forward(self, features: Features) -> Memory:
        """The pooled vector is G = LN(W [g_0 ; ... ; g_L]), with g_0 the mean region."""
        v = self.embed(features.tokens)
        globals_, regions = [masked_mean(v, features.mask)[:, None]], []
        for layer in self.layers:
            g, v = layer(globals_[-1], v, features.mask)
            globals_.append(g)
            regions.append(v)
        return Memory(
            torch.stack(regions, 1), features.mask, self.pool(torch.cat(globals_, -1))[:, 0]
        )
