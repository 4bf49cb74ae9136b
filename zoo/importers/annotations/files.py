"""An export as it is downloaded: a folder, a zip archive or one file."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from zoo import limits
from zoo.errors import ZooError
from zoo.files import check_size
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
            raise ZooError(f"{path}: could not be unpacked ({error}). Unpack it first.") from None
        try:
            yield Export(path, root, files_under([root], SUFFIXES))
        except ZooError as error:
            raise ZooError(str(error).replace(str(root), str(path))) from None
