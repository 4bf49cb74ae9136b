"""Reading text formats with errors that name the place, and writing without half-written files."""

import hashlib
import json
import os
import tomllib
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoo import limits
from zoo.errors import ZooError


def cache_folder() -> Path:
    """Return the folder for what can be computed or fetched again: $ZOO_CACHE."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "surgical-zoo"
    return Path(os.environ.get("ZOO_CACHE") or default)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.TEXT_FILE_BYTES:
            raise ZooError(f"{path}: larger than the limit of {limits.TEXT_FILE_BYTES >> 20} MB.")
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ZooError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise ZooError(f"{path}: {error.strerror}.") from None


def parse_json(text: str, where: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            repeated = ", ".join([repr(key) for key, n in counts.items() if n > 1][:10])
            raise ZooError(f"{where}: repeated keys: {repeated}. Keep one of each.")
        return found

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except RecursionError:
        raise ZooError(f"{where}: nested too deeply.") from None
    except ValueError as error:
        raise ZooError(f"{where}: not valid JSON: {error}.") from None


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except RecursionError:
        raise ZooError(f"{path}: nested too deeply.") from None
    except ValueError as error:
        raise ZooError(f"{path}: not valid TOML: {error}.") from None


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


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write. It replaces `path` whole, or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if durable:
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
            partial.replace(path)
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
