"""Altered views of a lesson, with its maps moved along. A label must hold in every one of them."""

import io
import math
import random
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor
from torch.nn import functional as F

from distil_labels import Lesson
from zoo_plugins.features.surgical_scene.views import LIGHT

STRIDE = 16


class View(NamedTuple):
    pixels: Tensor
    """[H, W, 3], from 0 to 255."""
    maps: Tensor
    """[2 I + R + 1, h, w], as a lesson's."""
    patches: Tensor
    """[D, h, w]"""
    inside: Tensor
    """[1, h, w], 1 where the view shows the picture."""
    whole: Tensor
    """[D]"""
    outside: Tensor
    """[], as a lesson's."""


def _change(lesson: Lesson, share: float, round_scope: bool, draw: random.Random) -> Tensor:
    """From the view to the picture, both from -1 to 1. The view shows `share` of a side. [2, 3]."""
    own = lesson.picture.width / lesson.picture.height
    aspect = 1.0 if round_scope else draw.choice((own, own, 4 / 3)) * draw.uniform(0.85, 1.15)
    angle = draw.uniform(-math.pi, math.pi) if draw.random() < 0.1 else draw.uniform(-0.4, 0.4)
    zoom, cos, sin = share * draw.uniform(0.72, 1.2), math.cos(angle), math.sin(angle)
    turn = torch.tensor([[cos / own, -sin / own], [sin, cos]])
    scale = zoom * torch.tensor([aspect * draw.choice((-1, 1)), 1])
    room = (1.1 - torch.tensor([zoom * aspect / own, zoom])).clamp(min=0.08)
    move = room * torch.tensor([draw.uniform(-1, 1), draw.uniform(-1, 1)])
    return torch.cat([turn * scale, move[:, None]], 1)


def _degraded(picture: Image.Image, draw: random.Random) -> Image.Image:
    if draw.random() < 0.25:  # As small frames are, which must not be told from large ones.
        small = (draw.randint(180, 320), draw.randint(180, 260))
        picture = picture.resize(small, Image.Resampling.BILINEAR).resize(picture.size)
    elif draw.random() < 0.15:
        picture = picture.filter(ImageFilter.SHARPEN)
    if draw.random() < 0.35:
        picture.save(encoded := io.BytesIO(), "JPEG", quality=draw.randint(10, 45))
        picture = Image.open(encoded)
    return picture


def _recoloured(picture: Image.Image, draw: random.Random) -> Image.Image:
    """Another camera's colours, now and then very vivid ones, and then the model's own balance."""
    vivid = draw.random() < 0.15
    colour = draw.uniform(1.2, 2.0) if vivid else draw.uniform(0.6, 1.35)
    mixing = colour * np.eye(3) + (1 - colour) / 3
    mixing += np.array([[draw.gauss(0, 0.04) for _ in range(3)] for _ in range(3)])
    picture = picture.convert("RGB", tuple(np.pad(mixing, ((0, 0), (0, 1))).flatten()))
    curve = 255 * np.linspace(0, 1, 256) ** draw.uniform(*((1.1, 2.0) if vivid else (0.7, 1.35)))
    width, height = picture.size
    middle = picture.crop((width // 6, height // 6, width * 5 // 6, height * 5 // 6))
    counts = np.reshape(middle.histogram(), (3, 256))
    light = (counts @ curve**4 / counts.sum(1)) ** 0.25
    gains = (np.array(LIGHT) / light.clip(1)).clip(0.4, 3.5) * draw.uniform(0.8, 1.2)
    gains *= [draw.uniform(0.93, 1.07) for _ in range(3)]
    return picture.point((gains[:, None] * curve).clip(0, 255).astype(int).flatten().tolist())


def altered(lesson: Lesson, size: tuple[int, int], share: float, draw: random.Random) -> View:
    round_scope = draw.random() < 0.2
    change, picture = _change(lesson, share, round_scope, draw), _degraded(lesson.picture, draw)
    half, (height, width) = torch.tensor(picture.size) / 2, size
    linear = half[:, None] * change[:, :2] / torch.tensor([width / 2, height / 2])
    offset = half * (change[:, 2] + 1 - change[:, :2].sum(1))
    affine = torch.cat([linear, offset[:, None]], 1).flatten().tolist()
    shown = picture.transform(size[::-1], Image.Transform.AFFINE, affine, Image.Resampling.BILINEAR)
    grid = F.affine_grid(change[None], [1, 1, height // STRIDE, width // STRIDE], False)
    inside = (grid.abs().amax(-1) < 1).float()
    if round_scope:
        scope, rim = Image.new("L", shown.size), 0.5 - 0.5 * draw.uniform(1, 1.15) / share**0.5
        corners = (rim * width, rim * height, (1 - rim) * width, (1 - rim) * height)
        ImageDraw.Draw(scope).ellipse(corners, 255)
        shown = Image.composite(shown, Image.new("RGB", shown.size), scope)
        inside *= torch.from_numpy(np.array(scope.reduce(STRIDE))) > 127
    maps, patches = (
        F.grid_sample(found[None].float(), grid, padding_mode="border", align_corners=False)[0]
        for found in (lesson.maps, lesson.patches)
    )
    pixels = torch.from_numpy(np.array(_recoloured(shown, draw))).float()
    return View(pixels, maps, patches, inside, lesson.whole, torch.tensor(lesson.outside))


def pasted(view: View, other: View, instruments: int) -> View:
    """Lay another view's instruments over this one, so that their scene cannot name them."""
    if view.outside == 1 or other.outside == 1:
        return view
    tools = other.maps[-1].maximum(other.maps[:instruments].amax(0))
    cover = (2.5 * tools - 0.25).clamp(0, 1) * other.inside
    fine = F.interpolate(cover[None], view.pixels.shape[:2], mode="bilinear")[0, 0, ..., None]
    maps = (view.maps * view.inside).lerp(other.maps, cover)
    return View(
        view.pixels.lerp(other.pixels, fine),
        maps,
        view.patches.lerp(other.patches, cover),
        view.inside.maximum(cover),
        view.whole * 0,  # The teacher never saw this picture as a whole.
        view.outside.where(view.outside == other.outside, math.nan),
    )
