"""YOLO's text files: boxes, polygons, turned boxes and poses, and the names of their classes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase, translate
from functools import cache
from pathlib import Path

import yaml

from zoo import limits
from zoo.data import images
from zoo.data.shapes import Box, around, centred, numbers
from zoo.errors import ZooError
from zoo.files import read_json, read_lines, read_text
from zoo.importers.annotations.annotation import FRACTIONS, Annotation
from zoo.importers.annotations.export import Export, is_list

CLASS_FILES = (
    *("classes.txt", "obj.names", "data.yaml", "dataset.yaml", "*.names", "*.labels"),
    *("*_classes.txt", "labels.txt", "labelmap.txt", "names.txt", "*.yaml", "*.yml", "notes.json"),
)
_CLASS_FILE = re.compile("|".join(map(translate, CLASS_FILES)))
FORM = "class, centre x, centre y, width and height"
_NOTES = re.compile(r"(readme|licen[cs]e|requirements)\b", re.IGNORECASE)
_NUMBERS = re.compile(r"\d[\s,;]++[-.\d]")
_DOTA = re.compile(r"(?:[-\d.]++ +){8}[^\d\s].* \d")
"""Four corners in pixels, the label, and whether the object is difficult."""
_KERAS = re.compile(r"(.+?\.[A-Za-z]{3,4})((?: +[-\d.]++(?:,[-\d.]++){4})*+)")


@dataclass(frozen=True)
class Classes:
    names: Mapping[str, str]
    poses: bool = False

    def name(self, kind: float, where: str) -> str:
        if f"{kind:g}" not in self.names:
            raise ZooError(f"{where}: class {kind:g} has no name. Add it to the list of --labels.")
        return self.names[f"{kind:g}"]


def read_classes(path: Path) -> Classes:
    """Read a name on each line, `names` in YAML, or `categories` in JSON."""
    if (suffix := path.suffix.lower()) not in (".yaml", ".yml", ".json"):
        lines = [line for _, line in read_lines(path, limits.SMALL_FILE_BYTES) if line]
        return Classes({str(index): name for index, name in enumerate(lines)})
    try:
        if suffix == ".json":
            return Classes({str(c["id"]): str(c["name"]) for c in read_json(path)["categories"]})
        # Every value as text: to YAML, a class called `no` or `007` is neither.
        document = yaml.load(read_text(path, limits.SMALL_FILE_BYTES), yaml.BaseLoader)
        given = document["names"]
        pairs = enumerate(given) if isinstance(given, list) else given.items()
        names = {str(index): name for index, name in pairs if isinstance(name, str)}
        return Classes(names, "kpt_shape" in document)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError):
        wanted = "JSON with `categories`" if suffix == ".json" else "YAML with `names`"
        raise ZooError(f"{path}: expected {wanted}, the list of classes.") from None


def _is_class_file(file: Path) -> bool:
    return bool(_CLASS_FILE.match(file.name.lower()))


def _classes_in(folder: Path) -> Classes | None:
    files = sorted(filter(_is_class_file, folder.glob("*.*")))
    for pattern in CLASS_FILES:
        for file in (file for file in files if fnmatchcase(file.name.lower(), pattern)):
            try:
                return read_classes(file)
            except ZooError:
                if "*" not in pattern and pattern != "notes.json":  # Those may be about anything.
                    raise
    return None


def _box(values: list[float], poses: bool, where: str) -> Box:
    # A lone last number is a detector's confidence, or a track's number.
    points = values[: len(values) // 2 * 2]
    seen = values[6::3]
    visibilities = len(values) % 3 == 1 and 2 in seen and set(seen) <= {0, 1, 2}
    if poses or visibilities:
        points = points[:4]
    if len(points) < 4 or max(points) > 1.5:
        raise ZooError(f"{where}: expected {FORM}, or a polygon, as fractions of the frame.")
    return centred(*points) if len(points) == 4 else around(points)


class Yolo:
    """Reads the text files of one export."""

    def __init__(self, export: Export, labels: Path | None) -> None:
        self._export, self._labels = export, labels
        self._given = read_classes(labels) if labels else None
        self._classes_for = cache(self._find_classes)

    def _find_classes(self, folder: Path) -> Classes:
        near = map(_classes_in, self._export.upward(folder))
        if classes := self._given or next(filter(None, near), None):
            return classes
        raise ZooError(
            f"{self._export.given}: YOLO files only number their classes. Name them with --labels."
        )

    def read(self, file: Path) -> list[Annotation] | None:
        """Return no boxes for an export's own notes and lists, and None for any other text."""
        own = self._labels and file.samefile(self._labels)
        if own or _is_class_file(file) or _NOTES.match(file.name):
            return []
        lines = [(f"{file}, line {number}", line) for number, line in read_lines(file) if line]
        listing = [found for _, line in lines if (found := _KERAS.fullmatch(line))]
        if listing and Path(listing[0][1]).suffix.lower() in images.SUFFIXES:
            return list(self._keras(file, lines)) if any(found[2] for found in listing) else []
        if lines and not any(_NUMBERS.search(line) for _, line in lines):
            return [] if is_list(file) else None
        name = (self._export.name(file),)
        if lines and all(_DOTA.fullmatch(line) for _, line in lines):
            cells = [(where, line.split()) for where, line in lines]
            objects = [
                (" ".join(c[8:-1]), around(numbers(c[:8], at, "corners"))) for at, c in cells
            ]
            return [Annotation(name, str(file), objects)]
        objects = []
        for where, line in lines:
            kind, *values = numbers(re.split(r",?\s+", line), where, FORM)
            classes = self._classes_for(file.parent)
            box = _box(values, classes.poses, where)
            objects.append((classes.name(kind, where), box))
        return [Annotation(name, str(file), objects, FRACTIONS)]

    def _keras(self, file: Path, lines: list[tuple[str, str]]) -> Iterator[Annotation]:
        """A line is a picture's name, and then xmin,ymin,xmax,ymax,class for each box."""
        for where, line in lines:
            if not (found := _KERAS.fullmatch(line)):
                raise ZooError(f"{where}: expected a picture, then xmin,ymin,xmax,ymax,class.")
            rows = (numbers(cell.split(","), where, "a box") for cell in found[2].split())
            objects = [
                (self._classes_for(file.parent).name(k, where), (a, b, c, d))
                for a, b, c, d, k in rows
            ]
            yield Annotation((f"{self._export.folder(file)}/{found[1]}",), where, objects)
