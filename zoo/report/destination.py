"""A report's folder. Only an unedited report of the same recording is ever written over."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from zoo.errors import ZooError, warn
from zoo.files import digest, read_json, sha256
from zoo.report.wording import NOTICE

FILES = ("report.html", "report.md", "report.vtt", "report.json")


def sealed(document: Mapping[str, Any], checksums: Mapping[str, str]) -> dict[str, Any]:
    """Add to report.json the checksums of the other files, and that of its own content."""
    return {**document, "checksums": {**checksums, FILES[-1]: digest(document)}}


def _present(folder: Path) -> list[Path]:
    return [folder / name for name in FILES if (folder / name).exists()]


def check_destination(folder: Path) -> None:
    """Refuse a folder that has files of a report's names, and no report among them."""
    if folder.exists() and not folder.is_dir():
        raise ZooError(f"{folder}: a file, but a report needs a folder. Choose another --out.")
    present, ours = _present(folder), False
    for path in present:
        try:
            with path.open("rb") as file:
                ours |= NOTICE.encode() in file.read(1024)
        except OSError as error:
            raise ZooError(f"{path}: {error.strerror}. Choose another --out.") from None
    if present and not ours:
        raise ZooError(f"{present[0]}: not written by `zoo report`, so kept. Choose another --out.")


def _reason_to_keep(folder: Path, fingerprint: str | None) -> str | None:
    try:
        document = read_json(folder / FILES[-1])
        written = dict(document.pop("checksums"))
    except (ZooError, AttributeError, KeyError, TypeError, ValueError):
        return "may be of another recording, or edited"
    found = {path.name: sha256(path) for path in _present(folder)} | {FILES[-1]: digest(document)}
    if not found.items() <= written.items():
        return "was edited"
    if fingerprint is None:
        return "may be of another recording"
    return None if document.get("fingerprint") == fingerprint else "is of another recording"


def make_room(folder: Path, fingerprint: str | None) -> None:
    """Move an earlier report aside, unless running the command again could give it back."""
    check_destination(folder)
    present = _present(folder)
    if not present or not (reason := _reason_to_keep(folder, fingerprint)):
        return
    aside = next(path for n in count(1) if not (path := folder / f"earlier-{n}").exists())
    try:
        aside.mkdir()
        for path in present:
            path.rename(aside / path.name)
    except OSError as error:
        raise ZooError(
            f"Could not move the earlier report to {aside}: {error.strerror}. Choose another --out."
        ) from None
    warn(f"The report in {folder} {reason}, so it was moved to {aside}, with any frames in it.")
