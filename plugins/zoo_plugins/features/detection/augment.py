"""Turning, zooming, moving and mirroring pictures together with their boxes."""

import torch
from torch import Tensor

from zoo_plugins.features.pixels import random_views, recoloured, warped


def augmented(pixels: Tensor, boxes: Tensor, strength: float) -> tuple[Tensor, Tensor, Tensor]:
    """Return the pictures, their boxes [B, M, 4], and whether each box is still in view."""
    views = random_views(pixels, strength)
    views[:, :, 0] *= torch.where(torch.rand(len(views), 1, device=views.device) < 0.5, -1, 1)
    with torch.autocast(pixels.device.type, enabled=False):
        # A view maps the new picture to the old one, so boxes go through its inverse.
        inverse = torch.linalg.inv(views[..., :2])
        centre = (boxes[..., :2] + boxes[..., 2:] - 1 - views[:, None, :, 2]) @ inverse.mT
        # The box of the turned ellipse: that of the turned corners would be too large.
        half = ((boxes[..., 2:] - boxes[..., :2]).square() @ inverse.square().mT).sqrt()
    moved = (torch.cat([centre - half, centre + half], -1) + 1) / 2
    clipped = moved.clamp(0, 1)
    in_view = (clipped[..., 2:] - clipped[..., :2]).prod(-1) > 0.3 * half.prod(-1)
    return warped(recoloured(pixels, strength), views), clipped, in_view
