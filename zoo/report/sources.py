"""What a report is about: a video, a folder, or frames that a program hands over."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from PIL.Image import Image

from zoo.data.images import Borders, open_image
from zoo.data.inputs import Input, as_sample, held, is_several
from zoo.data.sample import Sample
from zoo.errors import ZooError, warn
from zoo.interfaces import Feature
from zoo.report.problems import Problems, encodable, without_folders
from zoo.video.frames import open_footage
from zoo.video.reader import Truncated

BORDER_EXAMPLES = 12
SAMPLED_BYTES, SAMPLED_FILES = 2**18, 16
Timed = Iterator[tuple[float, Input | None]]


@dataclass(frozen=True)
class Source:
    name: str
    frames: Timed
    step: float
    count: int | None
    assumed_times: bool
    borders: Borders | None
    duration: float | None = None
    fingerprint: str | None = None
    videos: Sequence[tuple[str, float]] = ()


def _borders(frames: Timed) -> Borders:
    def pictures() -> Iterator[Image]:
        with suppress(Truncated):
            for _, frame in frames:
                # The report's own pass names a bad frame.
                with suppress(ZooError):
                    if frame is not None and (image := as_sample(frame).image) is not None:
                        yield open_image(image)

    return Borders(pictures())


def _fingerprint(files: Sequence[Path]) -> str | None:
    """Tell one recording from another by its content, without reading gigabytes of it."""
    found = hashlib.sha256()
    try:
        found.update(repr([file.stat().st_size for file in files]).encode())
        for file in files[:: len(files) // SAMPLED_FILES + 1]:
            with file.open("rb") as content:
                for third in range(3):
                    content.seek(file.stat().st_size * third // 3)
                    found.update(content.read(SAMPLED_BYTES))
    except OSError:
        return None
    return found.hexdigest()[:32]


def stored(
    path: Path,
    feature: Feature,
    problems: Problems,
    every: float | None,
    crop: bool,
    **options: Any,
) -> Source:
    """Open a video or a folder. The options are those of `open_footage`."""
    footage, borders = open_footage(path, feature.suffixes, every, **options), None
    if crop:
        apart = footage.step * ((footage.count or 0) // BORDER_EXAMPLES + 1)
        borders = _borders(open_footage(path, feature.suffixes, apart, **options).frames)

    def frames() -> Timed:
        try:
            for time, frame in footage.frames:
                if isinstance(frame, Image):
                    # A model that refuses one frame of a video refuses all: stop now.
                    feature.check(Sample(str(path), image=frame))
                yield time, frame
        except Truncated as error:
            problems.truncated = True
            reason = without_folders(str(error), footage.files)
            problems.add(f"{reason} The report covers only what came before.")
        for message in footage.warnings():
            problems.add(message)

    # Never the folder's name, which is often the patient's.
    names = [encodable(file.name) for file in footage.files]
    return Source(
        names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}",
        frames(),
        footage.step,
        footage.count,
        footage.assumed_times,
        borders,
        footage.duration,
        _fingerprint(footage.files),
        tuple(zip(names, footage.starts, strict=False)),
    )


def given(
    inputs: Iterable[Input], every: float | None, fps: float | None, numbered: bool, crop: bool
) -> Source:
    """Take frames in order, `fps` to a second. They are read once, and none is kept."""
    if not is_several(inputs):
        raise ZooError(
            "A report needs the path of a video or a folder, or several frames in order. For one "
            "frame use `model.caption`."
        )
    if numbered:
        raise ZooError("numbered=True is for a folder. Frames are taken in order, fps to a second.")
    if fps is None:
        warn("The frames have no times, so each counts as one second. Give fps=.")
    rate = fps or 1.0
    stride = max(1, round((every or 0.0) * rate))
    frames: Timed = (
        (place / rate, held(frame)) for place, frame in islice(enumerate(inputs), 0, None, stride)
    )
    first = list(islice(frames, BORDER_EXAMPLES if crop else 0))
    count = -(-len(inputs) // stride) if isinstance(inputs, Sized) else None
    borders = _borders(iter(first)) if crop else None
    return Source("frames", chain(first, frames), stride / rate, count, not fps, borders)
