"""What stands in for the library's code that needs pydantic or regex."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from zoo import limits
from zoo.data import graph
from zoo.data.sample import Fact
from zoo.errors import ZooError
from zoo.facts.lexicon import facts_in, scan
from zoo.files import check_version, read_json

STAND_INS = {
    "zoo.data.graph.read_graph": f"{__name__}.read_graph",
    "zoo.facts.lexicon.Lexicon": f"{__name__}.Lexicon",
}


class Lexicon:
    """Reads sentences whose words are already apart, with the phrases that the export stored."""

    def __init__(self, name: str, file: Any, where: object) -> None:
        self.file = file
        self._phrases = {tuple(key.split()): meanings for key, meanings in file.phrases.items()}
        self._longest = max(map(len, self._phrases))

    def read(self, sentence: str) -> frozenset[Fact]:
        return facts_in(scan(tuple(sentence.split()), self._phrases, self._longest))


@dataclass
class SceneGraph:
    width: float
    height: float
    objects: list[Any]
    relations: list[Any] | None
    image: Path | None

    def unit_boxes(self) -> list[graph.Box]:
        return [graph.unit_box(found.box, self.width, self.height) for found in self.objects]


def read_graph(path: Path) -> SceneGraph:
    document = read_json(path, limits.SMALL_FILE_BYTES)
    if isinstance(document, dict) and "format_version" in document:
        check_version(document, graph.FORMAT_VERSION, path)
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
        if not isinstance(image := graph.portable_path(keys.get("image")), str | None):
            raise ValueError("image: expected a path")
        found = SceneGraph(width, height, objects, links, path.parent / image if image else None)
        graph.check_consistent(found)  # type: ignore[arg-type]
        return found


@contextmanager
def _at(place: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, ZooError) as error:
        raise ZooError(f"{place}: {str(error).rstrip('.')}.") from None


def _keys(given: Any, needed: tuple[str, ...], optional: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(keys := graph.any_case(given), dict):
        raise ValueError("expected keys and values, as in {...}")
    problems = [f"{key}: no such key" for key in keys if key not in needed + optional]
    if problems := problems + [f"{key}: missing" for key in needed if key not in keys]:
        raise ValueError("; ".join(problems[:5]))
    return keys


def _each(keys: dict[str, Any], name: str, read: Any, most: int) -> list[Any]:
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


def _object(given: Any) -> SimpleNamespace:
    keys = _keys(given, ("label", "box"), ("kind",))
    if not isinstance(keys["label"], str):
        raise ValueError("label: expected a name")
    if not isinstance(keys["box"], list) or len(keys["box"]) != 4:
        raise ValueError(graph.FOUR_NUMBERS)
    if (kind := graph.lowered_kind(keys.get("kind"))) not in (None, "instrument", "tissue"):
        raise ValueError("kind: expected instrument or tissue")
    label, box = graph.checked_label(keys["label"]), tuple(_number(n, "box") for n in keys["box"])
    graph.check_box(label, box)
    return SimpleNamespace(label=label, box=box, kind=kind)


def _relation(given: Any) -> SimpleNamespace:
    ends = {key: _number(end, key) for key, end in _keys(given, ("subject", "object")).items()}
    if not all(end >= 0 and end.is_integer() for end in ends.values()):
        raise ValueError("subject and object are places in objects, from 0")
    return SimpleNamespace(**{key: int(end) for key, end in ends.items()})
