"""A video, a recorder's chapters or a folder of frames, as inputs with times."""

import glob
import math
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

from PIL.Image import Image

from zoo._util.progress import note
from zoo.data import dicom
from zoo.data.chapters import chapters, is_whole
from zoo.data.images import is_dicom
from zoo.data.inputs import VIDEO_SUFFIXES, files_in, inputs_among, is_video, suffix_of
from zoo.errors import ZooError, counted, some
from zoo.video import reader as video

VIDEOS_PASSED_OVER = (
    "The folder holds both frames and video, and this report is of the frames. For the video, give "
    "its file or add --chapters."
)
VIDEO_RATE = 10
"""From this many frames a second, --fps may well be the rate of the video that stills came from."""
CLOCK_TICKS = 15
"""Numbers that always lie this far apart are a clock's, and may jitter."""
_DECIMAL = r"([0-9]+(?:\.[0-9]+)?)"
_STATED_TIME = re.compile(
    rf"(?<![0-9.])(?:(?:([0-9]+)h[ _-]?)?([0-9]+)m(?:in)?[ _-]?)?{_DECIMAL}(ms|sec|s)(?![a-z0-9])"
)


@dataclass(frozen=True)
class Footage:
    frames: Iterator[tuple[float, Path | Image | None]]
    """Each input with its time in seconds, in order. None where a video is damaged."""
    step: float
    """The seconds that one frame stands for."""
    count: int | None
    duration: float | None = None
    warnings: Callable[[], list[str]] = list
    """What the report must say of its source, once the frames have been read."""
    files: Sequence[Path] = ()
    starts: Sequence[float] = ()
    """When each of the files starts, if they are videos."""
    since: Callable[[int], Iterator[tuple[float, Image | None]]] | None = None
    """In place of a video's `frames`: those from this place on, at little cost for the others."""


class Chapters(tuple[Path, ...]):
    """The videos of one operation, which may lie among those of others."""

    def __str__(self) -> str:
        return some(map(str, self), 3)


def open_footage(
    source: Path | Chapters,
    suffixes: frozenset[str],
    every: float | None,
    fps: float | None,
    numbered: bool,
    stream: int | None = None,
    chapters: bool = False,
) -> Footage:
    if isinstance(source, Chapters):
        videos, doubts = in_order(source, chapters)
    elif source.is_dir():
        files = [file for file in files_in(source) if file.name != "report.json"]
        videos = list(filter(is_video, files))
        if chapters and not videos:
            raise ZooError(f"{source}: --chapters needs a folder of videos.")
        stills = any(suffix_of(file) in suffixes for file in files)
        if not videos or (stills and not chapters):
            return _stills(source, files, suffixes, every, fps, numbered)
        videos, doubts = in_order(videos, chapters)
        doubts += _left_out(files, videos)
    elif not source.exists():
        raise ZooError(f"{source}: no such video or folder.")
    elif not is_video(source):
        if is_dicom(source):
            dicom.frames_in(source)  # It names what keeps the file from being read.
        raise ZooError(
            f"{source}: a report needs a video ({', '.join(sorted(VIDEO_SUFFIXES))}) or a folder "
            "of frames. For one frame use `zoo caption`."
        )
    else:
        videos, doubts = [source], other_chapters(source)
    if fps or numbered:
        raise ZooError(
            f"{source}: a video has its own times, so --fps and --numbered are for folders of "
            "frames. Use --every to choose the seconds between captioned frames."
        )
    recording = video.Recording(videos, stream)
    step, duration = every or 1.0, recording.duration
    return Footage(
        pictures(recording, step),
        step,
        math.ceil(duration / step) if duration else None,
        duration,
        warnings=lambda: doubts + recording.warnings(),
        files=videos,
        starts=recording.starts,
        since=partial(pictures, recording, step),
    )


def _left_out(files: Sequence[Path], taken: Sequence[Path]) -> list[str]:
    names = sorted(file.name for file in {*files} - {*taken})
    said = f"{some(names, 3)}: left out {counted(len(names), 'file')} of another kind."
    return [said] * bool(names)


def _stills(
    folder: Path,
    everything: Sequence[Path],
    suffixes: frozenset[str],
    every: float | None,
    fps: float | None,
    numbered: bool,
) -> Footage:
    files, has_videos = inputs_among(everything, suffixes, folder), any(map(is_video, everything))
    if has_videos and not fps and not stated_times(files):
        raise ZooError(
            f"{folder} holds both frames and video. For the video, give its file or add "
            "--chapters. For the frames, give their rate as --fps."
        )
    footage = _folder(files, every, fps, numbered)
    # A picture beside a scene graph of its name is that graph's frame.
    stems = {file.stem for file in files}
    others = _left_out([file for file in everything if file.stem not in stems], ())
    return replace(
        footage, files=files, warnings=lambda: [VIDEOS_PASSED_OVER] * has_videos + others
    )


def frame_numbers(files: Sequence[Path]) -> list[int] | None:
    """Return the one number that tells the names apart, or None if there is no such number."""
    parts = [re.split(r"([0-9]+)", file.stem) for file in files]
    if len({tuple(name[::2]) for name in parts}) != 1:
        return None
    columns = [list(map(int, column)) for column in zip(*(p[1::2] for p in parts), strict=True)]
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    return varying[0] if len(varying) == 1 and len(set(varying[0])) == len(files) else None


def stated_times(files: Sequence[Path]) -> list[float] | None:
    """Return the seconds that names state with a unit, as `t83.5s`, `1m23s` and `1500ms` do.

    A bare number may count frames, and `10-41-07` may be a date or the hour of an export.
    """
    times, others = [], set()
    for file in files:
        if len(found := _STATED_TIME.findall(name := file.stem.lower())) != 1:
            return None
        hours, minutes, number, unit = found[0]
        seconds = float(number) / (1000 if unit == "ms" else 1)
        times.append(round(3600 * int(hours or 0) + 60 * int(minutes or 0) + seconds, 3))
        others.add(re.sub("[0-9]+", "", _STATED_TIME.sub("", name)))
    return times if len(others) == 1 and len(set(times)) == len(files) else None


def _positions(files: Sequence[Path], fps: float, numbered: bool) -> list[int]:
    """Return each file's place, where `fps` places make a second."""
    folder, numbers = files[0].parent, frame_numbers(files)
    if numbers is None:
        if numbered:
            raise ZooError(
                f"{folder}: --numbered needs names that differ in one number only, such as "
                "frame_0012.png. Without it, files are taken in order, --fps to a second."
            )
        return list(range(len(files)))
    if numbered:
        return numbers
    steps = [b - a for a, b in pairwise(numbers)] or [1]
    unit = statistics.median_low(steps) if min(steps) >= CLOCK_TICKS else math.gcd(*steps)
    if unit == 1:
        # Frames with gaps were picked from a longer recording, and keep their time in it.
        first = numbers[0] if numbers[0] <= 1 or max(steps) == 1 else 0
        return [number - first for number in numbers]
    counts_time = any(math.isclose(unit * fps, 10**n, rel_tol=0.05) for n in (3, 6, 9))
    if fps >= VIDEO_RATE and not counts_time:
        raise ZooError(
            f"{folder}: the names' numbers rise by {unit}. If they are frame numbers of a video at "
            f"{fps:g} a second, add --numbered. If the files themselves are {fps:g} to a second, "
            f"give --fps {fps * unit:g} --numbered."
        )
    return list(accumulate((max(1, round(step / unit)) for step in steps), initial=0))


def _folder(
    files: Sequence[Path], every: float | None, fps: float | None, numbered: bool
) -> Footage:
    if fps:
        positions, rate = _positions(files, fps, numbered), fps
    elif len(files) > 1 and not numbered and (times := stated_times(files)):
        positions, rate = [round(1000 * time) for time in times], 1000.0
    else:
        raise ZooError(
            f"{files[0].parent}: the frames' rate is not known, since a name such as "
            f"{files[0].name} states no time. Give --fps (fps= in Python): 1 for a frame a second, "
            "or 25 for every frame of a video at that rate."
        )
    placed = sorted(zip(positions, files, strict=True))
    stride = min((b - a for a, b in pairwise(sorted(positions))), default=1)
    stride = stride if numbered or not fps else 1
    # A whole number of files to a step, or the uneven ones would be taken for gaps.
    stride *= max(1, round((every or 0.0) * rate / stride))
    kept: dict[int, tuple[float, Path]] = {}
    for position, file in placed:
        kept.setdefault((position - placed[0][0]) // stride, (position / rate, file))
    return Footage(iter(kept.values()), stride / rate, len(kept))


def in_order(videos: Sequence[Path], as_chapters: bool) -> tuple[list[Path], list[str]]:
    """Return a folder's videos as the chapters of one operation, with any doubts about that."""
    named, doubts = {file.stem: file for file in videos}, []
    parts = max(chapters(named).values(), key=len, default={})
    if len(parts) == len(videos) > 1:
        videos = [named[name] for name in parts]
        if not is_whole(parts.values()):
            if not as_chapters:
                raise ZooError(
                    f"{videos[0].parent}: a chapter seems to be missing among "
                    f"{some(file.name for file in videos)}, so later times would be too early. Add "
                    "it, or add --chapters to join these as they are."
                )
            doubts.append("a chapter seems to be missing, so times after it are too early")
        elif not (as_chapters or all(chapter.clear for chapter in parts.values())):
            raise ZooError(
                f"{videos[0].parent}: {some(file.name for file in videos)} may be one operation's "
                "chapters, or several operations. Add --chapters to join them, or use `zoo cases`."
            )
    elif len(videos) > 1 and not as_chapters:
        raise ZooError(
            f"{videos[0].parent}: its videos are not named as the chapters of one operation "
            f"({some(file.name for file in videos)}). Give one of them, or add --chapters to join "
            "them in this order."
        )
    names = some(file.name for file in videos)
    if len(videos) > 1 and not doubts:
        note(f"Joining the chapters {names}.")
    return list(videos), [f"{names}: {doubt}." for doubt in doubts]


def other_chapters(file: Path) -> list[str]:
    """Warn of the chapters that lie beside the one video that was given."""
    beside = {other.stem: other for other in file.parent.glob(f"*{glob.escape(file.suffix)}")}
    for parts in chapters(beside).values():
        if file.stem in parts and len(parts) > 1 and parts[file.stem].clear:
            return [
                f"{file.name}: this seems to be one of {len(parts)} chapters. For a report of "
                "the whole operation, give a folder that holds just those."
            ]
    return []


def pictures(
    recording: video.Recording, step: float, first: int = 0
) -> Iterator[tuple[float, Image | None]]:
    """Yield a picture each step, or None where the second that it stands for is damaged."""

    def judged(frame: video.Frame) -> tuple[float, Image | None]:
        lost = recording.is_damaged(frame.time + 0.001, frame.time + min(step, 1.0) - 0.001)
        return frame.time, None if lost else frame.image

    held = None  # Its second has been read only once the next frame is there.
    try:
        for frame in recording.frames_every(step, first):
            if held:
                yield judged(held)
            held = frame
    except video.Truncated:
        if held:
            yield judged(held)
        raise
    if held:
        yield judged(held)
