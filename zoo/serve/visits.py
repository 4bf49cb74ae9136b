"""The local page's uploads, and the comparisons that run on them in the background."""

import secrets
import shutil
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from zoo.errors import ZooError
from zoo.serve.comparing import Comparison
from zoo.serve.shelf import Shelf

KEPT_SECONDS = 3600


@dataclass
class _Visit:
    comparison: Comparison
    folder: Path
    worker: threading.Thread
    seen: float


def _run(comparison: Comparison) -> None:
    try:
        for _ in comparison.steps():
            pass
    except Exception:
        message = "Something went wrong that is not your file's fault. The terminal says more."
        comparison.failures.append((comparison.working_on, message))
        raise
    finally:
        comparison.finished = True


class Visits:
    """Each has a key that cannot be guessed, so that no visitor sees another's file."""

    def __init__(self, shelf: Shelf, folder: Path) -> None:
        self.shelf, self._folder = shelf, folder
        self._visits: dict[str, _Visit] = {}

    def find(self, key: str) -> Comparison | None:
        if visit := self._visits.get(key):
            visit.seen = time.monotonic()
        return visit.comparison if visit else None

    def start(
        self, files: Iterable[tuple[str, BinaryIO]], names: Sequence[str], replaces: str = ""
    ) -> str:
        """Begin to compare, and return the key. With no files, those of `replaces` are used."""
        key = secrets.token_hex(16)
        folder, uploads = self._folder / key, []
        try:
            for place, (name, content) in enumerate(files):
                own = PureWindowsPath(name).name.replace("\0", "").lstrip(".") or "upload"
                uploads.append(path := folder / str(place) / own)
                path.parent.mkdir(parents=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise ZooError(f"The file could not be stored: {error.strerror}.") from None
        if before := self._stop(replaces):
            if uploads:
                shutil.rmtree(before.folder, ignore_errors=True)
            else:
                folder, uploads = before.folder, list(before.comparison.uploads)
        comparison = Comparison(self.shelf, uploads, names)
        worker = threading.Thread(target=_run, args=[comparison], daemon=True)
        worker.start()
        self._visits[key] = _Visit(comparison, folder, worker, time.monotonic())
        return key

    def _stop(self, key: str) -> _Visit | None:
        if visit := self._visits.pop(key, None):
            visit.comparison.cancelled = True
            visit.worker.join()
        return visit

    def forget(self, unseen_for: float = KEPT_SECONDS) -> None:
        """Delete the uploads and the answers that nobody has looked at for so many seconds."""
        old = {
            k: v for k, v in self._visits.copy().items() if time.monotonic() - v.seen >= unseen_for
        }
        for visit in old.values():
            visit.comparison.cancelled = True
        for key, visit in old.items():
            self._stop(key)
            shutil.rmtree(visit.folder, ignore_errors=True)
