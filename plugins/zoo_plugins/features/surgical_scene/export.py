"""`predicted-scene` without torch: a graph for the eyes and the heads, and then the scene."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.images import open_image, picture_area
from zoo.evaluation.lexicon import Fact
from zoo.interfaces import Arrays, Features, Portable, Run, Sample, Tensors, Traced
from zoo_plugins.features.homogenise import Scene, made_up_scenes, nodes, packed
from zoo_plugins.features.pixels import require_image
from zoo_plugins.features.surgical_scene import pieces, views
from zoo_plugins.features.surgical_scene.eyes import Eyes
from zoo_plugins.features.surgical_scene.graph import beliefs_of, owners, scene_of
from zoo_plugins.features.surgical_scene.heads import Heads, evidence_of, marginals


class FrameReader:
    """Each frame stands alone, as in `zoo caption`."""

    def __init__(
        self,
        run: Run,
        *,
        size: list[int],
        threshold: float,
        tissues: list[int],
        names: list[list[str]],
    ) -> None:
        self._run, self._size, self._threshold = run, (size[0], size[1]), threshold
        self._tissues, self._names = tissues, names

    def read(self, sample: Sample) -> Arrays:
        require_image(sample)
        assert sample.image is not None
        area = picture_area(frame := views.shrunk(open_image(sample.image), self._size))
        pixels = np.asarray(views.resized(frame, area, self._size))
        return {"pixels": pixels, "area": np.array([*area, *frame.size], np.float32)}

    def join(self, inputs: Sequence[Arrays]) -> tuple[Arrays, list[dict[Fact, float]]]:
        seen = self._run("sight", {key: np.stack([x[key] for x in inputs]) for key in inputs[0]})
        scenes, beliefs = [], []
        for row, chances in enumerate(seen["evidence"][:, 1:, 0].tolist()):
            found = [i for i, chance in enumerate(chances) if chance >= self._threshold]
            maps, regions, places = (seen[key][row] for key in ("maps", "regions", "places"))
            scenes.append(scene_of(maps, found, regions, self._tissues, places))
            tables = [seen[key][row] for key in ("instruments", "actions", "triplets")]
            beliefs.append(beliefs_of(tables, self._names))
        return joined(scenes, seen["evidence"], seen["looks"]), beliefs


def joined(scenes: Sequence[Scene], evidence: Any, looks: Any) -> Arrays:
    arrays = packed(scenes)
    carried = np.zeros((*arrays["mask"].shape, evidence.shape[-1]), np.float32)
    for row, scene in enumerate(scenes):
        carried[row, : len(scene.ends)] = evidence[row, owners(scene, evidence.shape[1])]
    return arrays | {"carried": carried, "looks": looks}


def _sight(
    eyes: Eyes,
    heads: Heads,
    named: Callable[[], Tensor],
    threshold: float,
    pixels: Tensor,
    area: Tensor,
) -> Tensors:
    """Pixels [B, H, W, 3], and [B, 6]: the part of the frame that they show, and its size."""
    left, top, right, bottom, width, height = area[..., None, None].unbind(1)
    y, x = ((torch.arange(side) + 0.5) / side for side in pixels.shape[1:3])
    x, y = (left + x * (right - left)) / width, (top + y[:, None] * (bottom - top)) / height
    places = torch.stack(torch.broadcast_tensors(x, y), 1)
    tokens = eyes.tokens(torch.cat([views.balanced(pixels.permute(0, 3, 1, 2).float()), places], 1))
    tokens = tokens.float()
    sight = heads(tokens[:, 1:, :-2])
    evidence = evidence_of(joint := sight.joint())
    # No node carries an absent instrument's row, in which rounding errors are divided by near 0.
    evidence = evidence * (evidence[..., :1] >= threshold)
    grids = {
        "maps": sight.maps.sigmoid(),
        "regions": sight.regions.softmax(-1),
        "places": tokens[:, 1:, -2:],
    }
    return (
        {key: torch.unflatten(grid, 1, eyes.grid) for key, grid in grids.items()}
        | dict(zip(("instruments", "actions", "triplets"), marginals(joint, named()), strict=True))
        | {"evidence": evidence, "looks": tokens[:, 0, :-2]}
    )


def portable(
    eyes: Eyes, heads: Heads, named: Callable[[], Tensor], labels: int, **options: Any
) -> Portable:
    """`named` gives 1 for each instrument that captions name. The options are the reader's."""

    def features(carried: Tensor, looks: Tensor, **scenes: Tensor) -> Features:
        graph = nodes(**scenes, labels=labels, appearance=carried, placed=True)
        return Features(graph.tokens, graph.mask, graph.adjacency, graph.kinds, appearance=looks)

    def frames(count: int) -> Arrays:
        pixels = draw.integers(0, 256, (count, *options["size"], 3), np.uint8)
        return {"pixels": pixels, "area": np.float32([[8, 4, 300, 200, 320, 240]] * count)}  # type: ignore[dict-item,arg-type]

    def scenes(count: int) -> Arrays:
        instruments, verbs, targets = heads.counts.shape
        evidence = draw.random((count, 1 + instruments, 1 + verbs + targets), np.float32)
        looks = draw.standard_normal((count, eyes.channels), np.float32)
        return joined(made_up_scenes(count, labels), evidence, looks)

    draw = np.random.default_rng(0)
    sight = partial(_sight, eyes, heads, named, options["threshold"])
    eyes.load()
    return Portable(
        FrameReader,
        options,
        Traced(features, (scenes(2), scenes(3))),
        {"sight": Traced(sight, (frames(2), frames(1)))},
        stand_ins={"scipy.ndimage": pieces.__name__},
    )
