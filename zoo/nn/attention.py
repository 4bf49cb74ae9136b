"""Multi-head attention: H heads of size d, with D = H d."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.errors import ZooError
from zoo.nn.linear import CPU_BF16, Int8Linear, Linear

LEAST_SCORES, MOST_SCORES = 2**12, 2**25
"""Fewer scores are not worth three calls, and more are left to a kernel that never holds them."""
LEAST_NARROWED = 2**18
"""Fewer keys and values than this, counted in numbers, do not repay a conversion."""


def check_heads(width: int, heads: int) -> None:
    if width % heads:
        raise ZooError(f"The width ({width}) must be a multiple of the heads ({heads}).")


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[..., N, D] -> [..., H, N, d]."""
    return x.view(*x.shape[:-1], heads, x.shape[-1] // heads).transpose(-2, -3)


def merge_heads(x: Tensor) -> Tensor:
    """[..., H, N, d] -> [..., N, D]."""
    return x.transpose(-2, -3).flatten(-2)


def key_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    """Return what to add to attention scores: 0 for a real key, -inf for padding. -> [B,1,1,N]."""
    return mask.to(dtype).log()[:, None, None]


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """softmax(Q K^T / sqrt(d) + bias) V, computed in the precision of the keys."""
    if q.dtype != k.dtype:
        return attend(q.to(k.dtype, memory_format=torch.contiguous_format), k, v, bias).to(q.dtype)
    if bias is not None and bias.dtype != q.dtype:
        bias = bias.to(q.dtype)
    if CPU_BF16 and q.dtype == torch.bfloat16 and q.is_cpu:
        # Plain products reach oneDNN's bf16 kernels. The fused kernel does not, and its backward
        # pass would take most of a training step.
        count = q.shape[:-1].numel() * k.shape[-2]
        if count <= MOST_SCORES and (count >= LEAST_SCORES or q.requires_grad):
            scores: Tensor = (q * q.shape[-1] ** -0.5) @ k.mT
            return (scores if bias is None else scores + bias).softmax(-1) @ v
    if q.is_cpu or not torch.backends.cuda.cudnn_sdp_enabled():
        return F.scaled_dot_product_attention(q, k, v, bias)
    # cuDNN's kernel is planned anew for each shape, and every step of a search has another.
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        return F.scaled_dot_product_attention(q, k, v, bias)
    finally:
        torch.backends.cuda.enable_cudnn_sdp(True)


def _narrowed(x: Tensor, source: nn.Module) -> Tensor:
    """Return keys or values in bf16 if an int8 map wrote them.

    They are then no more exact than bf16 anyway, in which some CPUs attend twice as fast.
    """
    narrow = CPU_BF16 and isinstance(source, Int8Linear) and x.numel() >= LEAST_NARROWED
    return x.to(torch.bfloat16, memory_format=torch.contiguous_format) if narrow else x


class SelfAttention(nn.Module):
    """Attention among regions. A subclass changes `mix`, which lies between the projections."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        check_heads(width, heads)
        self.heads, self.qkv, self.out = heads, Linear(width, 3 * width), Linear(width, width)

    def mix(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor, *extra: Tensor) -> Tensor:
        """[B, H, N, d] each -> [B, H, N, d]."""
        return attend(q, _narrowed(k, self.qkv), _narrowed(v, self.qkv), bias)

    def forward(self, x: Tensor, bias: Tensor, *extra: Tensor) -> Tensor:
        q, k, v = split_heads(self.qkv(x), 3 * self.heads).chunk(3, 1)
        mixed: Tensor = self.out(merge_heads(self.mix(q, k, v, bias, *extra)))
        return mixed


def with_slots(x: Tensor, slots: Tensor) -> Tensor:
    """Append memory slots [S, D] to projected keys or values. [B, H, N, d] -> [B, H, N + S, d]."""
    shared = split_heads(slots.to(x.dtype), x.shape[1]).expand(x.shape[0], -1, -1, -1)
    return torch.cat([x, shared], 2)


class CausalSelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        check_heads(width, heads)
        self.heads, self.qkv, self.out = heads, Linear(width, 3 * width), Linear(width, width)

    def forward(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """Read x [B, K, T, D] after `past` [B, K, P, 2D], the earlier tokens' keys and values."""
        (_, _, new, width), old = x.shape, past.shape[2]
        heads = (self.heads, width // self.heads)
        q, kv = self.qkv(x).split_with_sizes([width, 2 * width], -1)
        if old:
            kv = torch.cat([past, kv], 2)
        k, v = kv.reshape(-1, old + new, 2, *heads).permute(2, 0, 3, 1, 4).unbind()
        bias = None if new == 1 else x.new_full((new, old + new), -torch.inf).triu(old + 1)
        mixed = attend(q.view(-1, new, *heads).transpose(1, 2), k, v, bias)
        return self.out(mixed.transpose(1, 2).reshape(x.shape)), kv


class CrossAttention(nn.Module):
    """Attention from words to one or more encoder layers, with one set of weights for all.

    The K sentences of a sample are one long run of queries, so its keys are never copied.
    """

    def __init__(self, width: int, heads: int, memory_width: int) -> None:
        super().__init__()
        check_heads(width, heads)
        self.heads, self.q, self.out = heads, Linear(width, width), Linear(width, width)
        self.kv = Linear(memory_width, 2 * width)

    def project(self, layers: Tensor) -> tuple[Tensor, Tensor]:
        """[B, L, N, D] -> keys and values, [B, L H, N, d] each."""
        k, v = split_heads(self.kv(layers), 2 * self.heads).chunk(2, 2)
        k, v = (_narrowed(x, self.kv).flatten(1, 2).contiguous() for x in (k, v))
        return k, v

    def _queries(self, x: Tensor, k: Tensor) -> Tensor:
        q: Tensor = self.q(x).view(k.shape[0], -1, self.heads, k.shape[3]).transpose(1, 2)
        return q if k.shape[1] == self.heads else q.repeat(1, k.shape[1] // self.heads, 1, 1)

    def forward(self, x: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
        """[B, K, T, D] -> [B, L, K, T, D]."""
        mixed = attend(self._queries(x, k), k, v, bias)
        if k.shape[1] > self.heads:
            mixed = mixed.unflatten(1, (-1, self.heads))
        read: Tensor = self.out(mixed.transpose(-2, -3).reshape(k.shape[0], -1, *x.shape[1:]))
        return read

    def weights(self, x: Tensor, k: Tensor, bias: Tensor) -> Tensor:
        """Return the attention, averaged over heads and layers. [B, K, T, N]."""
        q = self._queries(x, k)
        scores = q @ k.to(q.dtype).mT / k.shape[-1] ** 0.5 + bias
        averaged: Tensor = scores.softmax(-1).mean(1).unflatten(1, x.shape[1:3])
        return averaged
