"""`predicted-scene` without torch: a graph for the backbone and the heads, and then the scene."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from zoo.interfaces import Arrays, Features, Portable, Tensors, Traced
from zoo_plugins.features.homogenise import made_up_scenes, nodes
from zoo_plugins.features.surgical_scene import views
from zoo_plugins.features.surgical_scene.backbone import TokenBackbone
from zoo_plugins.features.surgical_scene.heads import Heads, evidence_of, is_outside, marginals
from zoo_plugins.features.surgical_scene.reader import FrameReader, joined
from zoo_plugins.features.surgical_scene.taught_heads import TaughtHeads


class Seeing(NamedTuple):
    light: views.Light
    sights: list[int]
    """As `Logits.joint` takes them."""
    tool: int
    """As `Logits.any_instrument` takes it, or -1 for a model that names only its classes."""
    instruments: list[bool]
    """False for each label that is a finding."""
    outside: int
    """As `is_outside` takes it."""


def _predict(
    backbone: TokenBackbone,
    heads: Heads | TaughtHeads,
    named: Callable[[], Tensor],
    seeing: Seeing,
    threshold: float,
    pixels: Tensor,
    area: Tensor,
) -> Tensors:
    """Pixels [B, H, W, 3], and [B, 6]: the part of the frame that they show, and its size."""
    left, top, right, bottom, width, height = area[..., None, None].unbind(1)
    y, x = ((torch.arange(side) + 0.5) / side for side in pixels.shape[1:3])
    x, y = (left + x * (right - left)) / width, (top + y[:, None] * (bottom - top)) / height
    places = torch.stack(torch.broadcast_tensors(x, y), 1)
    colours = views.balanced(pixels.permute(0, 3, 1, 2).float(), seeing.light)
    tokens = backbone.tokens(torch.cat([colours, places], 1)).float()
    logits = heads(tokens[:, 1:, :-2])
    evidence = evidence_of(joint := logits.joint(seeing.sights))
    tools = named() * torch.tensor(seeing.instruments)
    some = logits.any_instrument(tools, seeing.tool) * (seeing.tool >= 0)
    # No node carries an absent instrument's row, in which rounding errors are divided by near 0.
    evidence = evidence * (evidence[..., :1] >= threshold)
    grids = {
        "maps": logits.maps.sigmoid(),
        "regions": logits.regions.softmax(-1),
        "places": tokens[:, 1:, -2:],
    }
    return (
        {key: torch.unflatten(grid, 1, backbone.grid) for key, grid in grids.items()}
        | dict(zip(("instruments", "actions", "triplets"), marginals(joint, named()), strict=True))
        | {"evidence": evidence, "looks": tokens[:, 0, :-2], "some": some}
    )


def portable(
    backbone: TokenBackbone,
    heads: Heads | TaughtHeads,
    named: Callable[[], Tensor],
    labels: int,
    seeing: Seeing,
    **options: Any,
) -> Portable:
    """`named` gives 1 for each instrument that captions name. The options are the reader's."""

    def features(carried: Tensor, looks: Tensor, **scenes: Tensor) -> Features:
        graph = nodes(**scenes, labels=labels, appearance=carried, placed=True)
        parts = graph.tokens, graph.mask, graph.adjacency, graph.kinds
        return Features(*parts, appearance=looks, foreign=is_outside(looks, seeing.outside))

    def frames(count: int) -> Arrays:
        pixels = draw.integers(0, 256, (count, *options["size"], 3), np.uint8)
        return {
            "pixels": pixels,
            "area": np.array([[8, 4, 300, 200, 320, 240]] * count, np.float32),
        }

    def scenes(count: int) -> Arrays:
        instruments, verbs, targets = heads.counts.shape
        evidence = draw.random((count, 1 + instruments, 1 + verbs + targets), np.float32)
        looks = draw.standard_normal((count, backbone.channels), np.float32)
        return joined(made_up_scenes(count, labels), evidence, looks)

    draw = np.random.default_rng(0)
    predict = partial(_predict, backbone, heads, named, seeing, options["threshold"])
    backbone.load()
    return Portable(
        FrameReader,
        options,
        Traced(features, (scenes(2), scenes(3))),
        {"heads": Traced(predict, (frames(2), frames(1)))},
    )
