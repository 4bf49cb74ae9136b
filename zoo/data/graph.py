"""The scene graph: labelled boxes, and optionally which of them interact."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from zoo import limits
from zoo._util.documents import validated
from zoo._util.words import plain
from zoo.errors import explain
from zoo.files import check_version, read_json

FORMAT_VERSION = 1
EXAMPLE = """{"width": 1280, "height": 1024,
 "objects": [{"label": "kidney", "box": [300, 340, 900, 940]},
             {"label": "prograsp_forceps", "box": [10, 420, 520, 640]}]}"""
FOUR_NUMBERS = "a box is four numbers, [xmin, ymin, xmax, ymax]"

Box = tuple[float, float, float, float]


def canonical_label(label: str) -> str:
    """`Bipolar Forceps` and `bipolar-forceps` are `bipolar_forceps`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", plain(label)).lower())


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, fields: Any) -> Any:
        return any_case(fields)


class SceneObject(_Record):
    label: str
    box: Box
    """xmin, ymin, xmax, ymax, in pixels."""
    kind: Literal["instrument", "tissue"] | None = None
    """Needed only for a tissue whose label the feature does not know as one."""

    @field_validator("label")
    @classmethod
    def _named(cls, label: str) -> str:
        return checked_label(label)

    @field_validator("kind", mode="before")
    @classmethod
    def _lowered(cls, kind: Any) -> Any:
        return lowered_kind(kind)

    @field_validator("box", mode="before")
    @classmethod
    def _four(cls, box: Any) -> Any:
        if isinstance(box, dict | str) or (isinstance(box, list | tuple) and len(box) != 4):
            raise ValueError(FOUR_NUMBERS)
        return box

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_box(self.label, self.box)
        return self


class Relation(_Record):
    subject: Annotated[int, Field(ge=0)]
    """The instrument's place in `objects`, from 0."""
    object: Annotated[int, Field(ge=0)]


class SceneGraph(_Record):
    """Objects in a frame. Without `relations`, each instrument is linked to each tissue."""

    width: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    height: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    objects: Annotated[tuple[SceneObject, ...], Field(min_length=1, max_length=limits.OBJECTS)]
    relations: Annotated[tuple[Relation, ...], Field(max_length=limits.RELATIONS)] | None = None
    image: Path | None = None

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise explain(error, "Scene graph") from None

    # Without this mark pydantic would send `model_validate` through the constructor above.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @field_validator("image", mode="before")
    @classmethod
    def _portable(cls, image: Any) -> Any:
        return portable_path(image)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_consistent(self)
        return self

    def unit_boxes(self) -> list[Box]:
        """Return the boxes as fractions of the frame, clipped to it."""
        return [unit_box(found.box, self.width, self.height) for found in self.objects]


# The rules below need no pydantic, so that an exported model reads a graph by the same ones.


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


def check_consistent(graph: SceneGraph) -> None:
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


def parse_graph(document: Any, where: str) -> SceneGraph:
    if isinstance(document, dict) and "format_version" in document:
        check_version(document, FORMAT_VERSION, where)
        document = {key: value for key, value in document.items() if key != "format_version"}
    return validated(SceneGraph, document, where)


def read_graph(path: Path) -> SceneGraph:
    graph = parse_graph(read_json(path, limits.SMALL_FILE_BYTES), str(path))
    return graph.model_copy(update={"image": path.parent / graph.image}) if graph.image else graph


def as_json(graph: SceneGraph) -> str:
    fields = graph.model_dump(mode="json", exclude_none=True)
    return json.dumps({"format_version": FORMAT_VERSION} | fields, ensure_ascii=False) + "\n"
