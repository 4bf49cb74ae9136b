"""What went wrong on the way to a report, in words that name no folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from zoo.errors import ZooError, warn
from zoo.report.smoothing import Observation

NAMED_ERRORS = 10


def encodable(text: str) -> str:
    """A file's name need not be valid UTF-8, but a report must be."""
    return text.encode(errors="replace").decode()


def without_folders(message: str, files: Iterable[object]) -> str:
    """Call each of these files by its name alone: a folder is often named after the patient."""
    given = [Path(file) for file in files if isinstance(file, str | os.PathLike)]
    names = {str(form): path.name for path in given for form in (path, path.absolute())}
    # The system's own messages quote a path as Python would.
    names |= {repr(path)[1:-1]: name for path, name in names.items()}
    for path in sorted(filter(names.get, names), key=len, reverse=True):
        message = message.replace(path, names[path])
    return message


class Problems:
    """Each is a warning, and is kept for the report."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.truncated = False

    def add(self, message: str) -> None:
        warn(message)
        self.warnings.append(encodable(message))

    def of_frames(self, frames: Iterable[Observation]) -> Iterator[Observation]:
        """Pass the frames on, and at the end name those that could not be read."""
        errors: list[str] = []
        count = unreadable = 0
        for frame in frames:
            count += 1
            if frame.status == "unreadable" and frame.text:
                unreadable += 1
                if unreadable <= NAMED_ERRORS:
                    errors.append(frame.text)
            yield frame
        if count and unreadable == count:
            raise ZooError(f"None of the {count} frames could be read. The first:\n{errors[0]}")
        for message in errors:
            self.add(message)
        if unreadable > NAMED_ERRORS:
            self.add(f"{unreadable - NAMED_ERRORS} more frames could not be read.")
