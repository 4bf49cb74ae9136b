"""Finding and reading inputs as `zoo.data` does, without pydantic. Tests hold the two together."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from PIL.Image import Image

from zoo import limits
from zoo.data import images, scene
from zoo.errors import ZooError
from zoo.files import check_version, read_json

T = TypeVar("T")


class SceneObject(NamedTuple):
    label: str
    box: scene.Box
    kind: str | None


class Relation(NamedTuple):
    subject: int
    object: int


@dataclass(frozen=True)
class SceneGraph:
    width: float
    height: float
    objects: list[SceneObject]
    relations: list[Relation] | None
    image: Path | None

    def unit_boxes(self) -> list[scene.Box]:
        return [scene.unit_box(found.box, self.width, self.height) for found in self.objects]


@dataclass(frozen=True)
class Sample:
    id: str
    image: Path | Image | None = None
    graph: SceneGraph | None = None
    features: Path | None = None


def list_inputs(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    """Replace each folder by its files with these suffixes, `frame2` before `frame10`."""

    def order(file: Path) -> list[int | str]:
        parts = re.split(r"([0-9]+)", file.name.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    def inside(folder: Path) -> list[Path]:
        try:
            files = [f for f in folder.iterdir() if not (f.is_dir() or f.name.startswith("."))]
        except OSError as error:
            raise ZooError(f"{folder}: {error.strerror}.") from None
        for wanted in (suffixes, images.SUFFIXES | {".json"}):
            if chosen := [file for file in files if file.suffix.lower() in wanted]:
                return sorted(chosen, key=order)
        raise ZooError(f"{folder}: the folder holds no {', '.join(sorted(suffixes))} files.")

    return [file for path in paths for file in (inside(path) if path.is_dir() else [path])]


def as_sample(source: object) -> Sample:
    if isinstance(source, Image):
        return Sample("image", source)
    if not isinstance(source, str | os.PathLike):
        raise ZooError(f"Cannot caption a {type(source).__name__}. Give a path or a PIL image.")
    if not os.path.isfile(path := Path(source)):  # noqa: PTH113 Path's raises for too long a name.
        raise ZooError(f"{path}: no such file.")
    if path.suffix.lower() == ".json":
        graph = read_graph(path)
        return Sample(str(path), graph.image, graph)
    if path.suffix.lower() in (".npy", ".npz"):
        return Sample(str(path), features=path)
    return Sample(str(path), path)


def read_graph(path: Path) -> SceneGraph:
    document = read_json(path, limits.SMALL_FILE_BYTES)
    if isinstance(document, dict) and "format_version" in document:
        check_version(document, scene.FORMAT_VERSION, path)
        del document["format_version"]
    with _at(path):
        keys = _keys(document, ("width", "height", "objects"), ("relations", "image"))
        width, height = (_number(keys[side], side) for side in ("width", "height"))
        if not (0 < width < float("inf") and 0 < height < float("inf")):
            raise ValueError("width and height must be above 0")
        if not (objects := _each(keys, "objects", _object, limits.OBJECTS)):
            raise ValueError("objects: give at least one")
        links = keys.get("relations")
        links = links if links is None else _each(keys, "relations", _relation, limits.RELATIONS)
        if not isinstance(image := scene.portable_path(keys.get("image")), str | None):
            raise ValueError("image: expected a path")
        found = SceneGraph(width, height, objects, links, path.parent / image if image else None)
        scene.check_consistent(found)
        return found


@contextmanager
def _at(place: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, ZooError) as error:
        raise ZooError(f"{place}: {str(error).rstrip('.')}.") from None


def _keys(given: Any, needed: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(keys := scene.any_case(given), dict):
        raise ValueError("expected keys and values, as in {...}")
    problems = [f"{key}: no such key" for key in keys if key not in needed + optional]
    if problems := problems + [f"{key}: missing" for key in needed if key not in keys]:
        raise ValueError("; ".join(problems[:5]))
    return keys


def _each(keys: dict[str, Any], name: str, read: Callable[[Any], T], most: int) -> list[T]:
    if not isinstance(keys[name], list) or len(keys[name]) > most:
        raise ValueError(f"{name}: expected a list of at most {most} items")
    found = []
    for index, item in enumerate(keys[name]):
        with _at(f"{name}[{index}]"):
            found.append(read(item))
    return found


def _number(value: Any, name: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name}: expected a number") from None


def _object(given: Any) -> SceneObject:
    keys = _keys(given, ("label", "box"), ("kind",))
    if not isinstance(keys["label"], str):
        raise ValueError("label: expected a name")
    if not isinstance(keys["box"], list) or len(keys["box"]) != 4:
        raise ValueError(scene.FOUR_NUMBERS)
    if (kind := scene.lowered_kind(keys.get("kind"))) not in (None, "instrument", "tissue"):
        raise ValueError("kind: expected instrument or tissue")
    left, top, right, bottom = (_number(side, "box") for side in keys["box"])
    found = SceneObject(scene.checked_label(keys["label"]), (left, top, right, bottom), kind)
    scene.check_box(found.label, found.box)
    return found


def _relation(given: Any) -> Relation:
    ends = {key: _number(end, key) for key, end in _keys(given, ("subject", "object")).items()}
    if not all(end >= 0 and end.is_integer() for end in ends.values()):
        raise ValueError("subject and object are places in objects, from 0")
    return Relation(**{key: int(end) for key, end in ends.items()})
