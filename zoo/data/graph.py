"""The scene graph: labelled boxes, and optionally which of them interact."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from zoo import limits
from zoo._util.documents import validated
from zoo.data.scene import EXAMPLE as EXAMPLE
from zoo.data.scene import (
    FORMAT_VERSION,
    FOUR_NUMBERS,
    any_case,
    check_box,
    check_consistent,
    checked_label,
    lowered_kind,
    portable_path,
    unit_box,
)
from zoo.data.scene import Box as Box
from zoo.data.scene import canonical_label as canonical_label
from zoo.errors import explain
from zoo.files import check_version, read_json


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
