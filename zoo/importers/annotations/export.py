"""An export as it is downloaded: its files, its frames' splits, and what was done to its copies."""

import errno
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from zoo import limits
from zoo.data import images
from zoo.data.paths import own_folders, split_along, split_of
from zoo.errors import ZooError
from zoo.files import check_size, read_lines, read_text
from zoo.importers.annotations.annotation import Annotation, Resize
from zoo.importers.names import files_under

SUFFIXES = (".xml", ".json", ".txt", ".csv", ".yaml", ".yml", ".names", ".labels")
ABOVE = 2
"""Classes and notes are looked for so many folders up, as from export/train/labels."""


@dataclass(frozen=True)
class Export:
    given: Path
    root: Path
    files: list[Path]

    @cached_property
    def _title(self) -> str:
        return self.root.resolve().name

    def name(self, file: Path) -> str:
        """Return the file's path from the export's own folder on, without its suffix."""
        return f"{self._title}/{file.relative_to(self.root).with_suffix('').as_posix()}"

    def folder(self, file: Path) -> str:
        return self.name(file).rpartition("/")[0]

    def upward(self, folder: Path) -> list[Path]:
        """Return a folder of the export, and those above it that may hold its notes."""
        inside = [above for above in (folder, *folder.parents) if above.is_relative_to(self.root)]
        unpacked = self.root not in (self.given, self.given.parent)
        return inside + ([] if unpacked else list(self.root.resolve().parents)[:ABOVE])


@contextmanager
def open_export(path: Path) -> Iterator[Export]:
    if not (path.suffix.lower() == ".zip" and path.is_file()):
        yield Export(path, path if path.is_dir() else path.parent, files_under([path], SUFFIXES))
        return
    with TemporaryDirectory() as folder:
        (root := Path(folder, path.stem)).mkdir()
        try:
            with zipfile.ZipFile(path) as archive:
                members = [m for m in archive.infolist() if m.filename.lower().endswith(SUFFIXES)]
                unpacked = sum(member.file_size for member in members)
                check_size(unpacked, limits.TEXT_FILE_BYTES, f"{path}, unpacked")
                archive.extractall(root, members)
        except (zipfile.BadZipFile, zlib.error, OSError, RuntimeError, EOFError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise ZooError(
                    f"{path} could not be unpacked: the temporary folder, {Path(folder).parent}, "
                    "is full. Make room there, or set TMPDIR to another."
                ) from None
            raise ZooError(f"{path}: could not be unpacked ({error}). Unpack it first.") from None
        try:
            yield Export(path, root, files_under([root], SUFFIXES))
        except ZooError as error:
            raise ZooError(str(error).replace(str(root), str(path))) from None


_RESIZE = re.compile(r"Resize to ([1-9]\d{0,5})x([1-9]\d{0,5}) \((Stretch|Fit \(|Fill)")
_MOVING = re.compile(
    r"^\* .*?\b(static crop|dynamic crop|tile|isolate|flip|rotation|crop|shear|mosaic)",
    re.IGNORECASE | re.MULTILINE,
)


def is_list(file: Path) -> bool:
    """Say whether this is a list of frames, as train.txt and VOC's ImageSets are."""
    named = split_of(file.stem) or file.stem.lower() in ("default", "trainval")
    return file.suffix.lower() == ".txt" and bool(named or "ImageSets" in file.parts)


def _key(name: str) -> tuple[str, ...]:
    *folders, last = name.lower().replace("\\", "/").split("/")
    stem, dot, suffix = last.rpartition(".")
    return *own_folders(folders)[-1:], stem if dot + suffix in images.SUFFIXES else last


def _entries(export: Export) -> Iterator[tuple[str, Path]]:
    """Yield the lists and the folders that the export gives to each split."""
    near = (f for folder in export.upward(export.root) for f in folder.glob("ImageSets/Main/*.txt"))
    for file in {*export.files, *near}:
        if file.suffix.lower() == ".txt" and (split := split_of(file.stem)):
            yield split, file
        elif file.suffix.lower() in (".yaml", ".yml"):
            with suppress(yaml.YAMLError, ZooError, AttributeError, RecursionError):
                document = yaml.load(read_text(file, limits.SMALL_FILE_BYTES), yaml.BaseLoader)
                for key, value in document.items():
                    for path in value if isinstance(value, list) else [value]:
                        if isinstance(path, str) and path and (split := split_of(str(key))):
                            yield split, file.parent / path


def with_splits(annotations: Sequence[Annotation], export: Export) -> Iterator[Annotation]:
    """A list of frames counts first, then what the boxes' own file says, then its folders."""
    lists: dict[tuple[str, ...], set[str]] = defaultdict(set)
    folders: dict[str, set[str]] = defaultdict(set)
    known = set(export.files)
    for split, path in set(_entries(export)):
        if path.suffix.lower() != ".txt":
            for folder in own_folders(path.parts[-2:])[-1:]:
                folders[folder.lower()].add(split)
        elif path in known or (is_list(path) and "ImageSets" in path.parts and path.is_file()):
            for key in (_key(line) for _, line in read_lines(path) if line):
                lists[key].add(split)
                lists[key[-1:]].add(split)
    for annotation in annotations:
        key, along = (
            _key(annotation.names[0]),
            annotation.names[0].replace("\\", "/").split("/")[:-1],
        )
        listed = lists.get(key) or lists.get(key[-1:], set())
        named = annotation.split or split_along(along)
        placed = listed if len(listed) == 1 or named else folders.get(key[0], set())
        yield replace(annotation, split=min(placed) if len(placed) == 1 else named)


def roboflow_notes(export: Export) -> str | None:
    notes = [file for file in export.files if file.name.lower() == "readme.roboflow.txt"]
    notes += (folder / "README.roboflow.txt" for folder in export.upward(export.root))
    return next((read_text(f, limits.SMALL_FILE_BYTES) for f in notes if f.is_file()), None)


def resize_in(notes: str) -> Resize | None:
    if not (found := _RESIZE.search(notes)):
        return None
    size = float(found[1]), float(found[2])
    return Resize(
        "stretch" if found[3] == "Stretch" else "crop" if found[3] == "Fill" else "pad", size
    )


def moves_in(notes: str) -> tuple[list[str], list[str]]:
    """Return the steps that move boxes for good: those on all copies, and the augmentations."""
    before, _, after = _RESIZE.sub("\n", notes).partition("The following augmentation")
    return _MOVING.findall(before), _MOVING.findall(after)
