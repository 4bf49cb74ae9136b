"""The journal of a report in progress, from which a killed one carries on.

It holds each captioned frame, so all that follows the captions is simply computed again. A record
is its length, its checksum and its JSON. The first says what the frames are of.
"""

import base64
import hashlib
import json
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from zoo._util.progress import note
from zoo.data.scene import Fact
from zoo.facts.beliefs import StatedFact
from zoo.files import digest
from zoo.model.captions import Caption
from zoo.model.loaded import LoadedModel
from zoo.report.folder import JOURNAL
from zoo.report.smoothing import JUDGED, Frame
from zoo.report.wording import clock
from zoo.version import __version__
from zoo.video.frames import Footage

FORMAT_VERSION = 1
_HEAD = struct.Struct("<II")
_RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Frame, Caption, StatedFact, Fact)}


class Journal:
    """Without a file it keeps nothing, and every frame remains to be read."""

    def __init__(self, footage: Footage) -> None:
        self.skipped = 0
        """The frames before `remaining`."""
        self.remaining = footage.frames
        """What must be captioned. It starts a little early, for the neighbours' sake."""
        self.worth_keeping = False
        self._footage, self._doubts = footage, footage.warnings()
        self._file: IO[bytes] | None = None
        self._done = 0

    def take_up(self, file: IO[bytes], subject: str, reach: float, batch_size: int) -> None:
        """Keep what `file` holds if it is of this subject, whose captions see `reach` s back."""
        self._file, header = file, {"format_version": FORMAT_VERSION, "subject": subject}
        records, times, end, flawed = _read(file), [], 0, False
        if next(records, None) == header:
            end = file.tell()
            for record in records:
                times.append(record["time"])
                end, flawed = file.tell(), record["flawed"]
        file.truncate(end)
        if not end:
            _append(file, header)
        if not times:
            return
        note(f"Carrying on from {clock(times[-1])}, where an earlier run stopped.")
        self._done, self.worth_keeping = len(times), True
        # The last frame is always read again: the video may turn out to be cut short there.
        needless = sum(time < times[-1] - reach for time in times)
        # The batches are those of an unbroken run, since rounding can depend on them.
        self.skipped = needless - needless % batch_size
        # Only decoding tells where a video is damaged, and the report must say that in full.
        if self._footage.since and not flawed:
            self.remaining = self._footage.since(self.skipped)
        else:
            self.remaining = islice(self.remaining, self.skipped, None)

    def completed(self, captioned: Iterable[Frame]) -> Iterator[Frame]:
        """Yield every frame of the recording, given the captions of `remaining`."""
        if self._file is None:
            yield from captioned
            return
        for record in islice(_read(self._file), 1, None):
            yield _restored(record["frame"])
        for frame in islice(captioned, self._done - self.skipped, None):
            # What is not surgery may be a face, and is never shown.
            kept = frame if frame.status in JUDGED else replace(frame, picture=None)
            flawed = self._footage.warnings() != self._doubts
            _append(self._file, {"time": frame.time, "flawed": flawed, "frame": _plain(kept)})
            self.worth_keeping |= frame.caption is not None
            yield frame


@contextmanager
def journal(
    out: str | os.PathLike[str] | None,
    model: LoadedModel,
    footage: Footage,
    settings: object,
    batch_size: int,
) -> Iterator[Journal]:
    """Open the journal in a locked report folder. Frames that a program hands over have none.

    It is void once the recording, the model or anything in `settings` has changed.
    """
    opened = Journal(footage)
    if out is None or not footage.files:
        yield opened
        return
    subject = digest(
        [__version__, identity_of(model), model.precision, _stamps(footage), repr(settings)]
    )
    near = model.feature.neighbours
    reach = near.before + near.step if near else 0.0
    try:
        with Path(out, JOURNAL).open("a+b") as file:
            opened.take_up(file, subject, reach, batch_size)
            yield opened
    except BaseException:
        if not opened.worth_keeping:
            Path(out, JOURNAL).unlink(missing_ok=True)
        raise


def identity_of(model: LoadedModel) -> str:
    """Hash all that decides a caption. The weights in memory may not be those of any folder."""
    said = model.config.model_dump_json(), model.vocabulary.words, model.network.signature
    found = hashlib.sha256(digest(said).encode())
    for tensor in model.network.state_dict().values():
        found.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return found.hexdigest()


def _stamps(footage: Footage) -> list[object]:
    """A fingerprint reads only parts, and would miss an edit. A still's name gives its time."""
    stats = [(file.name, file.stat()) for file in footage.files if file.exists()]
    if footage.starts:
        return [stat.st_mtime_ns for _, stat in stats]
    return [(name, stat.st_mtime_ns, stat.st_mode) for name, stat in stats]


def _append(file: IO[bytes], record: object) -> None:
    content = json.dumps(record, separators=(",", ":")).encode()
    file.write(_HEAD.pack(len(content), zlib.crc32(content)) + content)
    file.flush()


def _read(file: IO[bytes]) -> Iterator[Any]:
    """Yield the records, up to one that was cut off or that a power cut left unwritten."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        length, checksum = _HEAD.unpack(head)
        if not 0 < length <= size or zlib.crc32(content := file.read(length)) != checksum:
            return
        yield json.loads(content)


def _plain(value: Any) -> Any:
    """Return a value as JSON holds it. All but a scalar is a list, led by the name of its kind."""
    if value is None or isinstance(value, str | int | float):
        return value
    if (kind := type(value).__name__) in _RECORDS:
        parts = [getattr(value, f.name) for f in fields(value)] if is_dataclass(value) else value
        return [kind, *map(_plain, parts)]
    match value:
        case bytes():
            return ["bytes", base64.b64encode(value).decode()]
        case np.ndarray() | np.generic():
            return ["array", value.dtype.str, _plain(value.shape), _plain(value.tobytes())]
        case Mapping():
            return ["dict", *(_plain(part) for pair in value.items() for part in pair)]
        case list() | tuple():
            return ["list" if isinstance(value, list) else "tuple", *map(_plain, value)]
    raise TypeError(f"A journal cannot hold a {kind}.")


def _restored(stored: Any) -> Any:
    if not isinstance(stored, list):
        return stored
    kind, *parts = map(_restored, stored)
    match kind:
        case "bytes":
            return base64.b64decode(parts[0])
        case "array":
            return np.frombuffer(parts[2], parts[0]).reshape(parts[1]).copy()[()]
        case "dict":
            return dict(zip(parts[::2], parts[1::2], strict=True))
        case "list" | "tuple":
            return parts if kind == "list" else tuple(parts)
    return _RECORDS[kind](*parts)
