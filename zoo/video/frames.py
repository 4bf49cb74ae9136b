"""A video or a folder, as inputs with times."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from PIL.Image import Image

from zoo.data.inputs import VIDEO_SUFFIXES, list_inputs
from zoo.errors import ZooError, warn
from zoo.video import reader as video
from zoo.video import recordings

ASSUMED_TIMES = (
    "The files' names do not give times, so each file counts as one second. Give --fps, and "
    "--numbered if the names hold frame numbers."
)
VIDEOS_PASSED_OVER = (
    "The folder holds both frames and video, and this report is of the frames. For the video, give "
    "its file or add --chapters."
)


@dataclass(frozen=True)
class Footage:
    frames: Iterator[tuple[float, Path | Image | None]]
    """Each input with its time in seconds, in order. None where a video is damaged."""
    step: float
    """The seconds that one frame stands for."""
    count: int | None
    duration: float | None = None
    assumed_times: bool = False
    """The names gave no times and the user no rate, so each file counts as one second."""
    warnings: Callable[[], list[str]] = list
    """What the report must say of its source, once the frames have been read."""
    files: Sequence[Path] = ()
    starts: Sequence[float] = ()
    """When each of the files starts, if they are videos."""


def open_footage(
    source: Path,
    suffixes: frozenset[str],
    every: float | None,
    fps: float | None,
    numbered: bool,
    stream: int | None = None,
    chapters: bool = False,
) -> Footage:
    if source.is_dir():
        videos = recordings.files_in(source, VIDEO_SUFFIXES)
        if chapters and not videos:
            raise ZooError(f"{source}: --chapters needs a folder of videos.")
        stills = any(f.name != "report.json" for f in recordings.files_in(source, suffixes))
        if not videos or (stills and not chapters):
            return _stills(source, suffixes, every, fps, numbered, bool(videos))
        videos, doubts = recordings.in_order(videos, chapters)
    elif not source.exists():
        raise ZooError(f"{source}: no such video or folder.")
    elif source.suffix.lower() not in VIDEO_SUFFIXES:
        raise ZooError(
            f"{source}: a report needs a video ({', '.join(sorted(VIDEO_SUFFIXES))}) or a folder "
            "of frames. For one frame use `zoo caption`."
        )
    else:
        videos, doubts = [source], recordings.other_chapters(source)
    if fps or numbered:
        raise ZooError(
            f"{source}: a video has its own times, so --fps and --numbered are for folders of "
            "frames. Use --every to choose the seconds between captioned frames."
        )
    recording = video.Recording(videos, stream)
    step, duration = every or 1.0, recording.duration
    return Footage(
        recordings.pictures(recording, step),
        step,
        math.ceil(duration / step) if duration else None,
        duration,
        warnings=lambda: doubts + recording.warnings(),
        files=videos,
        starts=recording.starts,
    )


def _stills(
    folder: Path,
    suffixes: frozenset[str],
    every: float | None,
    fps: float | None,
    numbered: bool,
    has_videos: bool,
) -> Footage:
    files = [file for file in list_inputs([folder], suffixes) if file.name != "report.json"]
    if not files:
        raise ZooError(f"{folder}: the folder holds a report, but no frames.")
    footage = _folder(files, every, fps, numbered)
    return replace(footage, files=files, warnings=lambda: [VIDEOS_PASSED_OVER] * has_videos)


def frame_numbers(files: Sequence[Path]) -> list[int] | None:
    """Return the one number that tells the names apart, or None if there is no such number."""
    parts = [re.split(r"([0-9]+)", file.stem) for file in files]
    if len({tuple(name[::2]) for name in parts}) != 1:
        return None
    columns = [list(map(int, column)) for column in zip(*(p[1::2] for p in parts), strict=True)]
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    return varying[0] if len(varying) == 1 and len(set(varying[0])) == len(files) else None


def _positions(
    files: Sequence[Path], fps: float | None, numbered: bool
) -> tuple[list[int], int] | None:
    """Return each file's place in frames and the frames it stands for, if the names tell."""
    numbers = frame_numbers(files)
    stride = min((b - a for a, b in pairwise(numbers or ())), default=1)
    if numbered and numbers is None:
        raise ZooError(
            f"{files[0].parent}: --numbered needs names that differ in one number only, such as "
            "frame_0012.png. Without it, files are taken in order, --fps to a second."
        )
    if numbers and (numbered or stride == 1):
        first = numbers[0] if fps and not numbered else 0
        return [number - first for number in numbers], stride
    return None


def _folder(
    files: Sequence[Path], every: float | None, fps: float | None, numbered: bool
) -> Footage:
    named = _positions(files, fps, numbered)
    if assumed := named is None and fps is None:
        warn(ASSUMED_TIMES)
    positions, stride = named or (list(range(len(files))), 1)
    rate = fps or 1.0
    # A whole number of files to a step, or the uneven ones would be taken for gaps.
    stride *= max(1, round((every or 0.0) * rate / stride))
    kept: dict[int, tuple[float, Path]] = {}
    for position, file in zip(positions, files, strict=True):
        kept.setdefault((position - positions[0]) // stride, (position / rate, file))
    return Footage(iter(kept.values()), stride / rate, len(kept), assumed_times=assumed)
