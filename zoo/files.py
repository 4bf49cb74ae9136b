"""Reading text formats with errors that name the place, and writing without half-written files."""

import hashlib
import io
import json
import os
import re
import time
import tomllib
import unicodedata
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from zoo import limits
from zoo.errors import ZooError, some

T = TypeVar("T")


def cache_folder() -> Path:
    """Return the folder for what can be computed or fetched again: $ZOO_CACHE."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "surgical-zoo"
    return Path(os.environ.get("ZOO_CACHE") or default)


def check_size(size: int, limit: int, where: object) -> None:
    if size > limit:
        raise ZooError(f"{where}: larger than the limit of {limit >> 20} MB for this kind of file.")


def read_bytes(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> bytes:
    try:
        check_size(size := path.stat().st_size, limit, path)
        with path.open("rb") as file:
            content = file.read(-1 if size else limit + 1)  # A pipe states no size.
    except OSError as error:
        raise ZooError(f"{path}: {error.strerror}.") from None
    check_size(len(content), limit, path)
    return content


def read_text(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> str:
    """Read Unicode text. An older code page cannot be told from another, so it is refused."""
    return decoded(read_bytes(path, limit), path)


def decoded(content: bytes, where: object) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ZooError(
            f"{where}, line {line}: not UTF-8 text. Save the file with the encoding UTF-8 "
            '(in a spreadsheet, as "CSV UTF-8").'
        ) from None


def read_lines(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> Iterator[tuple[int, str]]:
    """Yield the lines, stripped and numbered from 1. Only CR and LF end one."""
    return enumerate(map(str.strip, io.StringIO(read_text(path, limit), newline=None)), 1)


def too_deep(where: object) -> ZooError:
    return ZooError(f"{where}: nested too deeply. The limit is {limits.NESTING} levels.")


def _shallow(document: T, where: object) -> T:
    level: list[Any] = [document] if isinstance(document, dict | list) else []
    for _ in range(limits.NESTING):
        inside = (node.values() if isinstance(node, dict) else node for node in level)
        level = [node for nodes in inside for node in nodes if isinstance(node, (dict, list))]
        if not level:
            return document
    raise too_deep(where)


def parse_json(text: str, where: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            repeated = some(repr(key) for key, n in counts.items() if n > 1)
            raise ZooError(f"{where}: repeated keys: {repeated}. Keep one of each.")
        return found

    try:
        return _shallow(json.loads(text, object_pairs_hook=without_repeats), where)
    except RecursionError:
        raise too_deep(where) from None
    except ValueError as error:
        reason = error if text.strip() else "it is empty"
        raise ZooError(f"{where}: not valid JSON: {reason}.") from None


def read_json(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> Any:
    return parse_json(read_text(path, limit), str(path))


def parse_toml(text: str, where: object) -> dict[str, Any]:
    text = io.StringIO(text, newline=None).read()
    try:
        return _shallow(tomllib.loads(text), where)
    except RecursionError:
        raise too_deep(where) from None
    except ValueError as error:
        raise ZooError(f"{where}: not valid TOML: {error}.{_lookalike(text, error)}") from None


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path, limits.SMALL_FILE_BYTES), path)


def _lookalike(text: str, error: ValueError) -> str:
    """Name the space or quotation mark from a web page or a word processor that stopped TOML."""
    place = re.search(r"line (\d+), column (\d+)\)$", str(error))
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    if found.isascii() or unicodedata.category(found) not in ("Zs", "Cf", "Pi", "Pf", "Ps"):
        return ""
    name = f"{unicodedata.name(found).lower()} (U+{ord(found):04X})"
    return f" There is a {name} there. Delete it, and type a plain space or quotation mark."


def check_version(document: Any, supported: int, where: object) -> None:
    """Refuse a stored document without a `format_version` that this release reads."""
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ZooError(f"{where}: no format_version, so surgical-zoo did not write this file.")
    if version > supported:
        raise ZooError(
            f"{where}: format version {version} is newer than this release reads ({supported}). "
            "Upgrade surgical-zoo."
        )


def sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ZooError(f"{path}: {error.strerror}.") from None


def digest(value: object) -> str:
    """Return the SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def move(source: Path, target: Path) -> None:
    """Rename, replacing a file. Windows refuses while a virus scanner or a reader has it open."""
    for wait in (0.02, 0.1, 0.3, 0.6, 1.0):
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(wait)
    source.replace(target)


def flush(path: Path) -> None:
    """Wait until a written file is on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write. It replaces `path` whole, or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if durable:
                flush(partial)
            move(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ZooError(f"Could not write {path}: {error.strerror or error}.") from None


def write_bytes(path: Path, content: bytes, *, durable: bool = True) -> None:
    with atomic(path, durable=durable) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, document: object) -> None:
    write_text(path, json.dumps(document, indent=1, ensure_ascii=False) + "\n")
