"""What the small network learns from: true boxes and masks, and model-labelled frames.

Shapes: I instruments, R regions, D of the teacher's principal components. Maps cover the picture.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from PIL import Image, ImageOps, ImageStat
from torch import Tensor
from torch.nn import functional as F

from zoo.data.images import open_image
from zoo.data.sample import Sample
from zoo_plugins.features.surgical_scene.losses import Classes, supervision_of

GRID, HEIGHT = (28, 40), 320
SURE = 0.8
"""A model's label counts from this probability, and its absence from one minus it."""
NEAR = 20
"""Seconds. An instrument comes and goes a little outside its phase."""
LATE = ("gallbladder_packaging", "cleaning_and_coagulation", "gallbladder_extraction")
DISSECTION = ("calot_triangle_dissection", "clipping_and_cutting", "gallbladder_dissection")
ODDS = {
    "clipper": (("clipping_and_cutting",), 2, 1 / 100),
    "scissors": (("clipping_and_cutting",), 2, 1 / 100),
    "specimen_bag": (LATE, 2, 1 / 1000),
    "hook": (("preparation", *DISSECTION), 1, 1 / 10),
}
"""An instrument's phases, and what its odds are multiplied by inside them and outside them."""
TRIANGLE = ("cystic_plate", "hepatocystic_triangle", "cystic_artery", "cystic_duct")
UNSEEN = {
    "preparation": TRIANGLE,
    "gallbladder_dissection": TRIANGLE[1:],
    "gallbladder_packaging": TRIANGLE,
    "cleaning_and_coagulation": (*TRIANGLE, "gallbladder"),
    "gallbladder_extraction": (*TRIANGLE, "gallbladder"),
}
"""The tissues that a phase can hardly show."""


class Opinion(NamedTuple):
    """What a model makes of an unaltered frame."""

    present: Tensor
    """[I], logits."""
    maps: Tensor
    """[I, *GRID]"""
    regions: Tensor
    """[R, *GRID]"""


@dataclass
class Lesson:
    sample: Sample
    picture: Image.Image
    """The frame inside its borders."""
    area: Tensor
    """[2, 2], that picture's corners in fractions of the frame."""
    patches: Tensor
    """[D, h, w], the teacher's."""
    whole: Tensor
    """[D], its class token."""
    teacher: Opinion
    familiar: bool
    """Whether the teacher can judge it. If not, only its features are learned."""
    cholecystectomy: bool
    outside: float
    """1 for a view from outside the body, 0 for one from inside, and NaN if that is not known."""
    maps: Tensor = field(init=False)
    """[2 I + R + 1, *GRID]: where each instrument is, where that is known, regions, any tool."""


def shows_tissue(picture: Image.Image) -> bool:
    red, green, blue = ImageStat.Stat(ImageOps.fit(picture, (64, 64))).mean
    return red > 1.3 * max(green, blue, 10)


def on_grid(rows: Tensor, grid: tuple[int, int]) -> Tensor:
    """[h w, C] -> [C, *GRID]"""
    return F.interpolate(rows.T.unflatten(1, grid)[None], GRID, mode="bilinear")[0]


def cropped(sample: Sample, places: Tensor) -> tuple[Image.Image, Tensor]:
    """Return the part of a frame whose patches lie at `places` [h, w, 2], and its corners."""
    assert sample.image is not None
    frame, half = open_image(sample.image), (places[-1, -1] - places[0, 0]) / 2
    half /= torch.tensor(places.shape[1::-1]) - 1
    area = torch.stack([places[0, 0] - half, places[-1, -1] + half]).clamp(0, 1)
    picture = frame.crop(tuple((area * torch.tensor(frame.size)).flatten().tolist()))
    picture.thumbnail((4 * HEIGHT, HEIGHT), Image.Resampling.BICUBIC)
    return picture, area


def _in_context(samples: Sequence[Sample], present: Tensor, names: Sequence[str]) -> Tensor:
    """Correct one video's logits [n, I] by their neighbours in time, and by the phases."""
    if samples[0].phase is None:
        return present
    padded = torch.cat([present[:1], present, present[-1:]])
    present = 0.7 * present + 0.15 * (padded[:-2] + padded[2:])
    times = torch.tensor([sample.time for sample in samples])
    close = (times[:, None] - times).abs() <= NEAR
    for name, (phases, inside, outside) in ODDS.items():
        within = torch.tensor([sample.phase in phases for sample in samples])
        far = ~(close & within).any(1)
        present[:, names.index(name)] += within * math.log(inside) + far * math.log(outside)
    return present


def _instruments(opinion: Opinion, chances: Tensor, familiar: bool) -> tuple[Tensor, Tensor]:
    """Return where each instrument is, and where that is known. Each [I, *GRID]."""
    shapes = opinion.maps / opinion.maps.amax((1, 2), keepdim=True).clamp(min=1e-4)
    sure = (chances >= SURE)[:, None, None]
    doubted = ((chances > 1 - SURE) & (chances < SURE))[:, None, None] & (shapes > 0.15)
    # Something is where the phase overruled the model. Its name is not known, only what it is not.
    overruled = ((opinion.present > 0) & (chances <= 1 - SURE))[:, None, None] & (shapes > 0.15)
    unknown = doubted | (overruled.any(0) & ~overruled & ~sure)
    return shapes * sure, (~unknown).float() * familiar


def _regions(lesson: Lesson, opinion: Opinion, names: Sequence[str]) -> Tensor:
    regions = opinion.regions.square()
    regions /= regions.sum(0)
    for name in UNSEEN.get(lesson.sample.phase or "", ()):
        regions[0] += regions[names.index(name)]
        regions[names.index(name)] = 0
    return regions * 0.5 * (lesson.familiar and lesson.cholecystectomy)


def _label(lesson: Lesson, opinion: Opinion, chances: Tensor, names: Classes) -> Tensor:
    if lesson.outside == 1:  # It is known to hold no instrument, and only background.
        count = len(chances)
        nothing = [0] * count + [1] * (count + 1) + [0] * len(names.regions)
        return torch.tensor(nothing).half()[:, None, None].expand(-1, *GRID)
    tool = names.regions.index(names.tool_region)
    heat, known = _instruments(opinion, chances, lesson.familiar)
    regions, tools = _regions(lesson, opinion, names.regions), opinion.regions[tool]
    y, x = torch.meshgrid([(torch.arange(side) + 0.5) / side for side in GRID], indexing="ij")
    places = lesson.area[0].lerp(lesson.area[1], torch.stack([x, y], -1).flatten(0, 1))
    true = supervision_of(lesson.sample, places, names, set(), torch.ones(2, len(chances)))
    if lesson.sample.graph:
        heat, known = true.heat.T.unflatten(1, GRID), torch.ones_like(known)
    if lesson.sample.mask:
        regions = true.regions.T.unflatten(1, GRID)
        tools = regions[tool]
        near = F.max_pool2d(tools[None], 3, 1, 1) > 0
        heat, known = heat * near, known.maximum(~near)
    return torch.cat([heat * lesson.familiar, known, regions, tools[None]]).half()


def label(videos: Mapping[str, Sequence[tuple[Lesson, Opinion]]], names: Classes) -> None:
    """Give each lesson its maps. A true box or mask comes before any opinion."""
    for pairs in videos.values():
        samples = [lesson.sample for lesson, _ in pairs]
        present = torch.stack([opinion.present for _, opinion in pairs])
        chances = _in_context(samples, present, names.instruments).sigmoid()
        for (lesson, opinion), row in zip(pairs, chances, strict=True):
            lesson.maps = _label(lesson, opinion, row, names)
