"""Claiming the folders that a benchmark writes to, before any work."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from zoo.errors import ZooError, warn

LOCK = ".benchmark.lock"


def _unwritable(path: Path, option: str, error: OSError) -> ZooError:
    return ZooError(f"Could not write to {path}: {error.strerror}. Choose another {option}.")


def check_writable(folder: Path, option: str) -> None:
    """Try the folder, or the nearest above it that exists. Nothing is left behind."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"0")
    except OSError as error:
        raise _unwritable(folder, option, error) from None


def check_export(export: Path, out: Path) -> None:
    check_writable(export, "--export")
    if out.resolve().is_relative_to(export.resolve()):
        warn(
            f"--export {export} also holds --out, whose runs keep sentences and names. "
            "Share only the results files, or export to a folder of its own."
        )


@contextlib.contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Keep other benchmarks out of a folder. The system frees the lock of a killed process."""
    check_writable(out, "--out")
    new, lock = not out.exists(), FileLock(out / LOCK, timeout=0)
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise ZooError(
            f"{out}: another benchmark is running here. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise _unwritable(out, "--out", error) from None
    try:
        yield
    finally:
        unused = [path.name for path in out.glob("*")] == [LOCK]
        lock.release()
        with contextlib.suppress(OSError):  # A refused command leaves things as they were.
            if unused:
                (out / LOCK).unlink(missing_ok=True)
            if unused and new:
                out.rmdir()
