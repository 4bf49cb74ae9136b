"""The boxes of one frame, and how they are fitted to it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from zoo.data.graph import SceneGraph, canonical_label, parse_graph
from zoo.data.shapes import Box, Size, around
from zoo.errors import ZooError, warn

WHOLE_FRAME = "tissue"
FRACTIONS: Size = (1, 1)
NO_AREA: Box = (0, 0, 0, 0)
"""The box of a point, a tag or the like."""


@dataclass(frozen=True)
class Resize:
    """How a tool made its copy of the frame."""

    way: Literal["stretch", "pad", "crop"]
    size: Size
    assumed: bool = False


@dataclass(frozen=True)
class Annotation:
    names: tuple[str, ...]
    """What its frame may be called, the likeliest first."""
    where: str
    objects: Sequence[tuple[str, Box]]
    size: Size | None = None
    """The size of the picture that the boxes were drawn on."""
    split: str | None = None
    notes: str | None = None
    """Roboflow's account of what it did to its copies."""
    resize: Resize | None = None
    upright: bool = False
    """The tool is known to have applied the picture's EXIF rotation."""

    def fits(self, size: Size) -> bool | None:
        """Say whether the boxes can be of a picture of this shape, if their file tells."""
        if self.size == FRACTIONS:
            return None
        if self.size and not math.isclose(
            self.size[0] / self.size[1], size[0] / size[1], rel_tol=0.02
        ):
            return False
        width, height = self.size or size
        return all(box[2] <= 1.05 * width and box[3] <= 1.05 * height for _, box in self.objects)

    def turned(self, orientation: int, stored: Size) -> Self:
        """Move boxes from the pixels as stored to the picture that an EXIF orientation shows."""
        width, height = self.size or stored

        def shown(x: float, y: float) -> tuple[float, float]:
            x = width - x if orientation in (2, 3, 7, 8) else x
            y = height - y if orientation in (3, 4, 6, 7) else y
            return (y, x) if orientation > 4 else (x, y)

        objects = [(name, around([*shown(*b[:2]), *shown(*b[2:])])) for name, b in self.objects]
        return replace(
            self, objects=objects, size=(height, width) if orientation > 4 else (width, height)
        )

    def _mapping(self, size: Size) -> tuple[Size, Size]:
        """Return the scale and the shift, along x and y, from the boxes' units to the frame's."""
        drawn = self.size or (self.resize.size if self.resize else size)
        across, down = size[0] / drawn[0], size[1] / drawn[1]
        if self.resize and self.resize.way != "stretch":
            copy, choose = self.resize.size, max if self.resize.way == "pad" else min
            by = choose(size[0] / copy[0], size[1] / copy[1])
            scale = by * copy[0] / drawn[0], by * copy[1] / drawn[1]
            return scale, ((size[0] - by * copy[0]) / 2, (size[1] - by * copy[1]) / 2)
        reshaped = drawn != FRACTIONS and not math.isclose(across, down, rel_tol=0.02)
        if reshaped and self.resize and self.resize.assumed:
            warn(
                "The export's pictures have another shape than your frames, and there is no "
                "README.roboflow.txt to say why. They are taken to be stretched, as is usual."
            )
        elif reshaped and not self.resize:
            raise ZooError(
                f"{self.where}: the boxes are for a {drawn[0]:g}x{drawn[1]:g} picture, but the "
                f"frame is {size[0]}x{size[1]}. Give the frames that they were drawn on."
            )
        return (across, down), (0, 0)

    def graph(
        self, size: tuple[int, int], crop: tuple[int, int, int, int], tissues: Collection[str]
    ) -> SceneGraph:
        """Fit the boxes to a frame of this size, and then to its crop."""
        scale, shift = self._mapping(size)
        origin = crop[0] - shift[0], crop[1] - shift[1]
        width, height = crop[2] - crop[0], crop[3] - crop[1]
        objects: list[dict[str, Any]] = []
        for label, box in self.objects:
            moved = zip(box, scale * 2, origin * 2, strict=True)
            objects.append({"label": label, "box": [round(v * by - at, 2) for v, by, at in moved]})
            if canonical_label(label) in (*tissues, WHOLE_FRAME):
                objects[-1]["kind"] = "tissue"
        document = {"width": width, "height": height, "objects": objects}
        if objects:  # Alone first: the whole frame would hide that boxes are fractions.
            graph = parse_graph(document, self.where)
            if any("kind" in found for found in objects):
                return graph
        objects.append({"label": WHOLE_FRAME, "box": [0, 0, width, height], "kind": "tissue"})
        return parse_graph(document, self.where)
