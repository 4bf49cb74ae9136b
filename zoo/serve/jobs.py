"""Asking several models about one upload in the background, and forgetting it afterwards."""

import secrets
import shutil
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

from zoo.errors import ZooError, ZooWarning
from zoo.serve import uploads
from zoo.serve.answers import Answer, Models

KEPT_SECONDS = 3600
"""How long an upload stays after its answers were last fetched."""
SETTLING = 2.0
"""The seconds of work before the time left is guessed."""
UNEXPECTED = "Something went wrong that is not your file's fault. The terminal says more."


class _Cancelled(Exception):
    pass


class Turns:
    """Lets one job work at a time: neither a model nor the catching of warnings can be shared."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.holder: Job | None = None

    @contextmanager
    def take(self, job: "Job") -> Iterator[None]:
        while not self._lock.acquire(timeout=0.05):
            if job.cancelled:
                raise _Cancelled
        self.holder = job
        try:
            yield
        finally:
            self.holder = None
            self._lock.release()


class Job:
    """One upload's answers so far. Its own thread runs it, and others may look or cancel."""

    def __init__(
        self, models: Models, turns: Turns, folder: Path, paths: list[Path], names: Sequence[str]
    ) -> None:
        self._models, self._turns = models, turns
        self.folder, self.paths = folder, paths
        self.names = [name for name in models.names if name in names]
        self.answers: dict[str, Answer] = {}
        self.warnings: dict[str, list[str]] = {}
        """By the model that gave them, or under "" if they are the upload's own."""
        self.failures: dict[str, str] = {}
        """Likewise."""
        self.unsuited: dict[str, str] = {}
        """Each model that cannot read this kind of file, and what it reads."""
        self.working_on, self.finished, self.cancelled = "", False, False
        self.frames: tuple[int, int | None] | None = None
        """A video's frames read, and their number."""
        self.seconds_left: float | None = None
        self.seen = self._began = monotonic()
        self._worker = threading.Thread(target=self._run, daemon=True)
        self._worker.start()

    @property
    def waiting_for(self) -> "Job | None":
        holder = self._turns.holder
        return None if holder is self else holder

    def cancel(self) -> None:
        self.cancelled |= not self.finished

    def wait(self) -> None:
        self._worker.join()

    def _run(self) -> None:
        try:
            with suppress(_Cancelled):
                self._ask_all()
        except Exception:
            self.failures[self.working_on] = UNEXPECTED
            raise
        finally:
            self.finished = True

    def _ask_all(self) -> None:
        with self._turn(""):
            upload = uploads.read(self.paths)
            if not self.names:
                raise ZooError("Choose at least one model.")
        for name in () if self.failures else self.names:
            with self._turn(name):
                if lacking := upload.lacks(self._models.get(name).feature):
                    self.unsuited[name] = lacking
                elif isinstance(upload.content, Path):
                    self.answers[name] = self._models.report(name, upload.content, self._progress)
                else:
                    self.answers[name] = self._models.describe(name, upload.content)

    @contextmanager
    def _turn(self, name: str) -> Iterator[None]:
        """Work alone, and keep warnings and errors for the page. One error stops no other model."""
        if self.cancelled:
            raise _Cancelled
        with self._turns.take(self), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ZooWarning)
            self.working_on, self.frames, self.seconds_left = name, None, None
            try:
                yield
            except ZooError as error:
                self.failures[name] = uploads.for_a_page(error, self.paths)
            ours = (each.message for each in caught if issubclass(each.category, ZooWarning))
            told = (uploads.for_a_page(message, self.paths) for message in ours)
            self.warnings[name] = list(dict.fromkeys(told))

    def _progress(self, done: int, count: int | None) -> None:
        if self.cancelled:
            raise _Cancelled
        self._began = self._began if done else monotonic()
        self.frames, spent = (done, count), monotonic() - self._began
        if count and done and spent > SETTLING:
            self.seconds_left = spent * max(count - done, 0) / done


def by_message(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Turn (model, message) pairs into each different message and its models, to say it once."""
    found: dict[str, list[str]] = defaultdict(list)
    for model, message in pairs:
        found[message] += [model] * bool(model)
    return found


class Jobs:
    """Each has a key that cannot be guessed, so that no visitor sees another's file."""

    def __init__(self, models: Models, folder: Path) -> None:
        self.models, self._folder = models, folder
        self._turns = Turns()
        self._jobs: dict[str, Job] = {}

    def find(self, key: str) -> Job | None:
        if job := self._jobs.get(key):
            job.seen = monotonic()
        return job

    def start(self, files: uploads.Files, names: Sequence[str]) -> str:
        folder = self._folder / secrets.token_hex(8)
        return self._add(folder, uploads.store(files, folder), names)

    def repeat(self, key: str, names: Sequence[str]) -> str | None:
        """Put other models to a job's files, in its place. Return the new key."""
        before = self._stop(key)
        return self._add(before.folder, before.paths, names) if before else None

    def delete(self, key: str) -> None:
        if job := self._stop(key):
            shutil.rmtree(job.folder, ignore_errors=True)

    def expire(self, unseen_for: float = KEPT_SECONDS) -> None:
        """Delete the uploads and the answers that nobody has looked at for so many seconds."""
        old = {
            k: job for k, job in self._jobs.copy().items() if monotonic() - job.seen >= unseen_for
        }
        for job in old.values():
            job.cancel()
        for key in old:
            self.delete(key)

    def _add(self, folder: Path, paths: list[Path], names: Sequence[str]) -> str:
        key = secrets.token_hex(16)
        self._jobs[key] = Job(self.models, self._turns, folder, paths, names)
        return key

    def _stop(self, key: str) -> Job | None:
        if job := self._jobs.pop(key, None):
            job.cancel()
            job.wait()
        return job
