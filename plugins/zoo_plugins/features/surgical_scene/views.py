"""From any camera's frame to what the backbone sees, and the altered views that training adds."""

import io
import random

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor
from torch.nn import functional as F

from zoo.data.images import picture_area
from zoo_plugins.features.surgical_scene.reader import resized, shrunk

Light = tuple[float, float, float]
LIGHT = (145.0, 110.0, 108.0)
"""The level to which red, green and blue are brought: about that of a laparoscope's picture."""
VERSION = 4
"""Part of the cache's key. Raise it when a view changes."""


def light_of(pixels: Tensor) -> Tensor:
    """Measure the middle, which a round scope leaves lit. [..., 3, H, W] -> [..., 3]."""
    height, width = pixels.shape[-2:]
    middle = pixels[..., height // 6 : -height // 6, width // 6 : -width // 6]
    return middle.square().square().mean((-2, -1)).pow(1 / 4)


def balanced(pixels: Tensor, level: Light = LIGHT) -> Tensor:
    """Undo a camera's exposure and white balance (Finlayson and Trezzi 2004). [..., 3, H, W]."""
    gains = (pixels.new_tensor(level) / light_of(pixels).clamp(min=1)).clamp(0.4, 3.5)
    return (pixels * gains[..., None, None]).clamp(0, 255)


def view(
    frame: Image.Image,
    size: tuple[int, int],
    draw: random.Random | None = None,
    light: Light = LIGHT,
) -> Tensor:
    """Return the picture inside its borders as [5, H, W]: red, green, blue, x and y.

    x and y say where in the frame each pixel came from, in fractions. So boxes and masks find
    their tokens, whatever was done to the picture. With `draw`, it is altered at random.
    """
    left, top, right, bottom = area = picture_area(frame := shrunk(frame, size))
    if draw:
        frame = _degraded(frame, draw)
    planes = np.asarray(resized(frame, area, size)).transpose(2, 0, 1)
    pixels = balanced(torch.from_numpy(planes.astype(np.float32, order="C")), light)
    y, x = ((torch.arange(side) + 0.5) / side for side in size)
    y = y[:, None]
    if draw:
        grid = F.affine_grid(_random_change(draw)[None], [1, 3, *size], align_corners=False)
        pixels = F.grid_sample(pixels[None], grid, mode="bicubic", align_corners=False)[0]
        pixels = _recoloured(pixels, draw) * _scope(size, draw)
        x, y = ((grid[0] + 1) / 2).unbind(-1)
    x, y = (left + x * (right - left)) / frame.width, (top + y * (bottom - top)) / frame.height
    return torch.cat([pixels, x.expand(1, *size), y.expand(1, *size)])


def _degraded(frame: Image.Image, draw: random.Random) -> Image.Image:
    if draw.random() < 0.2:
        frame = frame.filter(ImageFilter.BoxBlur(draw.uniform(0.001, 0.004) * frame.height))
    if draw.random() < 0.4:
        encoded = io.BytesIO()
        frame.save(encoded, "JPEG", quality=draw.randint(8, 40))
        frame = Image.open(encoded)
    return frame


def _random_change(draw: random.Random) -> Tensor:
    """Turn, zoom, stretch, move and perhaps mirror, as `affine_grid` takes it. [2, 3]."""
    angle = torch.tensor(draw.uniform(-0.4, 0.4))
    zoom, stretch = draw.uniform(0.75, 1.15), draw.uniform(0.85, 1.15)
    scale = torch.tensor([zoom * stretch * draw.choice((-1, 1)), zoom / stretch])
    turn = torch.tensor([[angle.cos(), -0.75 * angle.sin()], [angle.sin() / 0.75, angle.cos()]])
    move = torch.tensor([[draw.uniform(-0.12, 0.12)] for _ in range(2)])
    return torch.cat([turn * scale, move], 1)


def _recoloured(pixels: Tensor, draw: random.Random) -> Tensor:
    pixels = pixels.mean(0, keepdim=True).lerp(pixels, draw.uniform(0.7, 1.3)).clamp(0, 255)
    gains = torch.tensor([draw.uniform(0.9, 1.1) for _ in range(3)]) * draw.uniform(0.75, 1.2)
    return (255 * (pixels / 255) ** draw.uniform(0.8, 1.25) * gains[:, None, None]).clamp(0, 255)


def _scope(size: tuple[int, int], draw: random.Random) -> Tensor:
    """Now and then, black out the corners as a narrow scope does. [H, W]."""
    y, x = (torch.linspace(-1, 1, side) for side in size)
    radius = draw.uniform(1.0, 1.2) if draw.random() < 0.3 else 2.0
    return (x[None].square() + y[:, None].square() < radius**2).float()
