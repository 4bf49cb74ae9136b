"""The steps around the networks that need no torch. Exports run this file too.

From the heads' maps comes a scene: each instrument is linked to the frame, and to the tissues
that it touches.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from zoo.data.images import glance_at, picture_area, reduced
from zoo.data.scene import ANY_INSTRUMENT, Box, Fact
from zoo_plugins.features.readers import WHOLE_FRAME, Scene, packed, require_image

if TYPE_CHECKING:
    from zoo.interfaces import Arrays, Run, Sample

SURE_TISSUE, LEAST_PATCHES = 0.6, 3
FAINT = 0.005
"""A belief below this is not passed on."""
Grid = NDArray[np.float32]
Patches = NDArray[np.bool_]


def shrunk(frame: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Average a large frame's pixels in whole blocks, so that finding its borders is quick.

    It stays twice as high as the view and three times as wide, for margins and a second eye.
    """
    block = min(frame.height // (2 * size[0]), frame.width // (3 * size[1]))
    return reduced(frame, block)


def resized(
    frame: Image.Image, area: tuple[int, int, int, int], size: tuple[int, int]
) -> Image.Image:
    return frame.resize(size[::-1], Image.Resampling.BICUBIC, area, reducing_gap=1.5)


def components(inside: Patches) -> Iterator[tuple[Patches, Patches]]:
    """Yield each 8-connected component, and its dilation, in the order of their first patches.

    The grid is held as the bits of one number, with an empty column between its rows.
    """
    height, width = inside.shape
    stride, size = width + 1, (height + 1) * (width + 1)
    padded = np.zeros((height, stride), bool)
    padded[:, :width] = inside

    def grid(bits: int) -> Patches:
        content = np.frombuffer(bits.to_bytes(size // 8 + 1, "little"), np.uint8)
        flat = np.unpackbits(content, count=padded.size, bitorder="little")
        return flat.view(bool).reshape(padded.shape)[:, :width]

    left = int.from_bytes(np.packbits(padded, bitorder="little").tobytes(), "little")
    while left:
        component, dilated = 0, left & -left
        while (grown := dilated & left) != component:
            component, row = grown, grown | grown << 1 | grown >> 1
            dilated = row | row << stride | row >> stride
        left ^= component
        yield grid(component), grid(dilated)


def _strongest(inside: Patches, strength: Grid) -> tuple[Patches, Patches]:
    return max(components(inside), key=lambda pair: float(strength[pair[0]].sum(dtype=float)))


def _box(patches: Patches, places: Grid) -> Box:
    half = np.abs(places[1, 1] - places[0, 0]) / 2
    corners = np.concatenate([places[patches].min(0) - half, places[patches].max(0) + half])
    left, top, right, bottom = corners.clip(0, 1).tolist()
    return left, top, right, bottom


def scene_of(
    maps: Grid, found: list[int], regions: Grid, tissues: list[int], places: Grid
) -> Scene:
    """Label 0 is the frame; then come the I instruments, and then the R regions.

    `maps` [h, w, I] and `regions` [h, w, R] are probabilities, and `places` [h, w, 2] fractions.
    """
    labels, boxes, reaches = [0], [WHOLE_FRAME], []
    for instrument in found:
        heat = maps[..., instrument]
        patches, reach = _strongest(heat >= 0.4 * heat.max(), heat)
        labels.append(1 + instrument)
        boxes.append(_box(patches, places))
        reaches.append(reach)
    links = [(node, 0) for node in range(1, len(labels))]
    for region in tissues:
        if not (inside := regions[..., region] >= SURE_TISSUE).any():
            continue
        patches, _ = _strongest(inside, regions[..., region])
        if patches.sum() >= LEAST_PATCHES:
            touching = (n for n, reach in enumerate(reaches, 1) if (reach & patches).any())
            links += [(n, len(labels)) for n in touching]
            labels.append(1 + maps.shape[-1] + region)
            boxes.append(_box(patches, places))
    return Scene(labels, boxes, links)


def owners(scene: Scene, rows: int) -> list[int]:
    """Return the row of evidence that each node carries: its instrument's, or else the first."""
    labels = (scene.labels[subject] for subject, _ in scene.ends)
    return [label if label < rows else 0 for label in labels]


def beliefs_of(
    tables: Sequence[Grid],
    names: Sequence[Sequence[Any]],
    any_instrument: float,
    findings: Sequence[str] = (),
) -> dict[Fact, float]:
    """Name the likely cells of the tables [I], [I, V] and [I, V, T]."""
    unnamed = {Fact(ANY_INSTRUMENT): any_instrument} if any_instrument >= FAINT else {}
    found = {
        Fact(*(axis[i] for axis, i in zip(names, place, strict=False))): float(chances[*place])
        for chances in tables
        for place in np.argwhere(chances >= FAINT).tolist()
    }
    for fact in [fact for fact in found if fact.instrument in findings]:
        chance = found.pop(fact)
        found |= {Fact.of_finding(fact.subject): chance} if fact.depth == 1 else {}
    return unnamed | found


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
        findings: list[str],
    ) -> None:
        self._run, self._size, self._threshold = run, (size[0], size[1]), threshold
        self._tissues, self._names, self._findings = tissues, names, findings

    def read(self, sample: Sample) -> Arrays:
        require_image(sample)
        assert sample.image is not None
        area = picture_area(frame := shrunk(glance_at(sample.image), self._size))
        pixels = np.asarray(resized(frame, area, self._size))
        return {"pixels": pixels, "area": np.array([*area, *frame.size], np.float32)}

    def join(self, inputs: Sequence[Arrays]) -> tuple[Arrays, list[dict[Fact, float]]]:
        seen = self._run("heads", {key: np.stack([x[key] for x in inputs]) for key in inputs[0]})
        scenes, beliefs = [], []
        for row, chances in enumerate(seen["evidence"][:, 1:, 0].tolist()):
            found = [i for i, chance in enumerate(chances) if chance >= self._threshold]
            maps, regions, places = (seen[key][row] for key in ("maps", "regions", "places"))
            scenes.append(scene_of(maps, found, regions, self._tissues, places))
            tables = [seen[key][row] for key in ("instruments", "actions", "triplets")]
            some = float(seen["some"][row])
            beliefs.append(beliefs_of(tables, self._names, some, self._findings))
        return joined(scenes, seen["evidence"], seen["looks"]), beliefs


def joined(scenes: Sequence[Scene], evidence: Any, looks: Any) -> Arrays:
    arrays = packed(scenes)
    carried = np.zeros((*arrays["mask"].shape, evidence.shape[-1]), np.float32)
    for row, scene in enumerate(scenes):
        carried[row, : len(scene.ends)] = evidence[row, owners(scene, evidence.shape[1])]
    return arrays | {"carried": carried, "looks": looks}
