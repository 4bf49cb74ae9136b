"""Facts, labels and boxes, and the rules of a scene graph. Exports run this file too."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from zoo._util.words import plain

FORMAT_VERSION = 1
EXAMPLE = """{"width": 1280, "height": 1024,
 "objects": [{"label": "kidney", "box": [300, 340, 900, 940]},
             {"label": "prograsp_forceps", "box": [10, 420, 520, 640]}]}"""
FOUR_NUMBERS = "a box is four numbers, [xmin, ymin, xmax, ymax]"

# `Fact(ANY_INSTRUMENT)` says that some instrument is in view, and names none.
ANY_INSTRUMENT = "instrument"

Box = tuple[float, float, float, float]


class Fact(NamedTuple):
    """An instrument, what it does, and what to. A finding, such as smoke, is a target alone."""

    instrument: str | None
    verb: str | None = None
    target: str | None = None

    @classmethod
    def of_finding(cls, name: str) -> "Fact":
        return cls(None, None, name)

    @property
    def finding(self) -> str | None:
        return None if self.instrument else self.target

    @property
    def subject(self) -> str:
        """What it is about: its instrument, or the finding."""
        return self.instrument or self.target or ""

    @property
    def depth(self) -> int:
        """How many parts it states."""
        return 3 - self.count(None)

    def cut(self, depth: int) -> "Fact":
        """Return the fact that states only the first parts of this one."""
        return Fact(*self[:depth]) if self.instrument else self


def canonical_label(label: str) -> str:
    """`Bipolar Forceps` and `bipolar-forceps` are `bipolar_forceps`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", plain(label)).lower())


def any_case(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return fields
    lowered = {str(key).strip().lower(): value for key, value in fields.items()}
    return lowered if len(lowered) == len(fields) else fields


def checked_label(label: str) -> str:
    if not plain(label):
        raise ValueError("the label is empty")
    return canonical_label(label)


def lowered_kind(kind: Any) -> Any:
    return kind.strip().lower() or None if isinstance(kind, str) else kind


def portable_path(image: Any) -> Any:
    return image.strip().replace("\\", "/") or None if isinstance(image, str) else image


def unit_box(box: Box, width: float, height: float) -> Box:
    left, top, right, bottom = box[0] / width, box[1] / height, box[2] / width, box[3] / height
    return (
        min(max(left, 0.0), 1.0),
        min(max(top, 0.0), 1.0),
        min(max(right, 0.0), 1.0),
        min(max(bottom, 0.0), 1.0),
    )


def check_box(label: str, box: Sequence[float]) -> None:
    xmin, ymin, xmax, ymax = box
    if not (all(map(math.isfinite, box)) and xmin < xmax and ymin < ymax):
        raise ValueError(
            f"the box of {label}, {list(box)}, must be finite "
            "[xmin, ymin, xmax, ymax] with xmin < xmax and ymin < ymax"
        )


def check_consistent(graph: Any) -> None:
    for index, (found, box) in enumerate(zip(graph.objects, graph.unit_boxes(), strict=True)):
        if box[0] == box[2] or box[1] == box[3]:
            raise ValueError(
                f"objects[{index}]: the box of {found.label} lies wholly outside the "
                f"{graph.width:g}x{graph.height:g} frame"
            )
    if graph.width > 16 and all(max(found.box) <= 1 for found in graph.objects):
        raise ValueError("the boxes look like fractions of the frame; give them in pixels")
    for index, link in enumerate(graph.relations or ()):
        if max(link.subject, link.object) >= len(graph.objects) or link.subject == link.object:
            raise ValueError(
                f"relations[{index}]: subject and object must be two different places in "
                f"objects, from 0 to {len(graph.objects) - 1}"
            )
