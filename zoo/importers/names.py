"""Finding the file that a person means: in any case, with or without a suffix or a tool's hash."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from zoo.data import images
from zoo.data.inputs import VIDEO_SUFFIXES, natural_order
from zoo.errors import ZooError, some

MEDIA = images.SUFFIXES | VIDEO_SUFFIXES


class NotFound(ZooError):
    pass


def files_under(paths: Sequence[Path], suffixes: Collection[str] | None) -> list[Path]:
    """Return the files given, and those with these suffixes, or any, in the folders given."""
    found, seen = [], set()
    for path in paths:
        if not path.exists():
            raise ZooError(f"{path}: no such file or folder.")
        if not path.is_dir():
            found.append(path)
        for folder, folders, files in os.walk(path, followlinks=True):
            again = os.path.realpath(folder) in seen
            seen.add(os.path.realpath(folder))
            folders[:] = sorted(name for name in folders if not (again or name.startswith(".")))
            shown = (Path(folder, name) for name in files if not (again or name.startswith(".")))
            found += [file for file in shown if suffixes is None or file.suffix.lower() in suffixes]
    return sorted(set(found), key=lambda file: (natural_order(file), file))


def as_text(name: str) -> str:
    """Return a file's name as a table can hold it. One that is not UTF-8 is taken as Latin-1."""
    return re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), name)


def _parts(name: str) -> list[str]:
    text = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return [part.strip() for part in text.split("/") if part not in ("", ".", "..")] or [""]


def _key(part: str) -> str:
    """A spreadsheet turns `000045` into `45`, or `45.0`."""
    stem, dot, suffix = re.sub(r"^(\d+)\.0$", r"\1", part).rpartition(".")
    part = stem + dot + suffix
    return re.sub(r"(?<!\d)0+(?=\d)", "", stem if dot + suffix in MEDIA and stem else part)


def _family(folder: str) -> str:
    return re.sub(r"\d+", "#", folder)


Entry = tuple[Path, str, set[str]]
"""A file, its name, and its folders."""


class Finder:
    """Looks files up by name. The folders in a name choose between files of the same name."""

    def __init__(self, files: Sequence[Path], root: Path) -> None:
        self._files: dict[str, list[Entry]] = defaultdict(list)
        self._families: set[str] = set()
        self._root = root
        for file in files:
            path = f"{root.name}/{file.relative_to(root).as_posix()}"
            # Stored corrections have a question mark for each byte that is not UTF-8.
            for spelling in {as_text(path), path.encode(errors="replace").decode()}:
                *folders, name = _parts(spelling)
                self._files[_key(name)].append((file, name, set(map(_key, folders))))
                self._families |= set(map(_family, folders))

    @cached_property
    def _loose(self) -> tuple[dict[str, list[Entry]], dict[str, list[Entry]]]:
        """The files by their names loosely spelled, and by those that they had before a hash."""
        now, earlier = defaultdict(list), defaultdict(list)
        for key, entries in self._files.items():
            for entry in entries:
                flattened = f"{entry[0].parent.name.casefold()}_{key}"
                for stem in {loosely(key), loosely(flattened)}:
                    now[stem].append(entry)
                for stem in earlier_names(entry[1]):
                    earlier[loosely(stem)].append(entry)
        return now, earlier

    def find(self, name: str) -> Path:
        """Folders of another machine are passed over. But `case2/a.png` is never `case1/a.png`."""
        return self._choose(name, self._files.get(_key(_parts(name)[-1]), ()))

    def find_renamed(self, name: str) -> Path:
        """Also see through what annotation tools do to a name, be it this one or the file's."""
        with suppress(NotFound):
            return self.find(name)
        last, (now, earlier) = _parts(name)[-1], self._loose
        # Never from both: 20240105_a and 20240106_a are two frames.
        tries = [(now, _key(last)), (earlier, _key(last)), *((now, n) for n in earlier_names(last))]
        for files, stem in tries:
            with suppress(NotFound):
                return self._choose(name, files.get(loosely(stem), ()))
        raise NotFound(f'"{name}" not found in {self._root}.')

    def _choose(self, name: str, entries: Iterable[Entry]) -> Path:
        *folders, last = _parts(name)
        named = set(map(_key, folders))
        needed = {folder for folder in named if _family(folder) in self._families}
        ranked = defaultdict(list)
        for file, own, inside in entries:
            if needed <= inside:
                ranked[own == last, own.rpartition(".")[0] == last].append(file)
        if not ranked:
            raise NotFound(f'"{name}" not found in {self._root}.')
        if len(best := list(dict.fromkeys(ranked[max(ranked)]))) > 1:
            choices = some((file.relative_to(self._root) for file in best), 3)
            raise ZooError(f'"{name}" could be any of {choices}. Give its folder and suffix too.')
        return best[0]


_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ROBOFLOW = re.compile(r"(?:[_-](?:jpe?g|png|bmp|webp|tiff?|heic|avif))?[.-]rf[.-][0-9a-z]{16,}$")
_HASHES = (
    _ROBOFLOW,
    re.compile(rf"^(?:{_UUID}|[0-9a-f]{{8,}}+)(?:__|[-_.])"),  # Label Studio's, and the like.
    # A number at the end is a frame's, so a hash there needs a letter.
    re.compile(
        rf"(?:__|[-_.])(?:{_UUID}|(?=[0-9]*[a-f])(?=[a-f]*[0-9])(?:[0-9a-f]{{6,}}|[0-9a-f]{{4}}))$"
    ),
)
_SUFFIX = re.compile(r"\.[a-z]{3,4}$")


def without_address(name: str) -> str:
    """Label Studio names a picture by its address, as in /data/local-files/?d=case%201/a.png."""
    return re.sub(r"/data/upload/\d+|\?[^/]*=.*$", "", unquote(name).replace("?d=", "/"))


def earlier_names(name: str) -> list[str]:
    """Return the file's name without its suffix and with one hash after another taken off."""
    stem, found = _SUFFIX.sub("", name.lower()), list[str]()
    for pattern in _HASHES * 2:
        if (shorter := pattern.sub("", stem)) not in ("", stem):
            found.append(stem := shorter)
    return found


def by_roboflow(name: str) -> bool:
    return bool(_ROBOFLOW.search(_SUFFIX.sub("", name.lower())))


def loosely(stem: str) -> str:
    """Tools replace or drop the spaces, dots and brackets in a name."""
    return "_".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<!\d)0+(?=\d)", "", stem)))
