"""Numbers that describe boxes, and pairs of boxes. Boxes are fractions of the frame."""

import torch
from torch import Tensor

CHANNELS = 16
WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


def _describe(box: Tensor) -> Tensor:
    """Corners, centre and size, each from -1 to 1. [..., 4] -> [..., 8]."""
    low, high = box[..., :2], box[..., 2:]
    return torch.cat([box, (low + high) / 2, high - low], -1) * 2 - 1


def union(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1)


def pair_geometry(a: Tensor, b: Tensor) -> Tensor:
    """Describe two boxes. [..., 4] each -> [..., CHANNELS].

    Their overlap and offset are left out: with those, models did worse on held-out videos.
    """
    return torch.cat([_describe(a), _describe(b)], -1)


def augmented(boxes: Tensor, jitter: float, shift: float, flip: float) -> Tensor:
    """Move each edge, move and zoom the whole scene, and mirror it, at random. [B, N, 4]."""
    scene = torch.randn(len(boxes), 1, 3) * shift
    centred = (boxes - 0.5) * scene[..., :1].exp() + scene[..., 1:].repeat(1, 1, 2)
    mirror = torch.where(torch.rand(len(boxes), 1, 1) < flip, -1.0, 1.0)
    centred = centred * torch.cat([mirror, torch.ones_like(mirror)], -1).repeat(1, 1, 2)
    corners = (centred + 0.5 + torch.randn(boxes.shape) * jitter).clamp(0, 1)
    return torch.unflatten(corners, -1, (2, 2)).sort(-2).values.flatten(-2)
