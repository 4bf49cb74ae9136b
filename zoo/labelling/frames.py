"""The frames among which to choose: a bounded number, spread over videos and folders."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

import numpy as np
from PIL import Image

from zoo.data.images import open_image
from zoo.data.inputs import is_video
from zoo.errors import ZooError, warn
from zoo.importers.media import Media
from zoo.labelling.page import PAGE
from zoo.report.stored import DETAILS, PRIVATE
from zoo.video.fingerprints import fingerprint

UNKNOWN_LENGTH = 3600.0
BLURRED = 0.125
"""The least `sharpness`. A smooth slope has 1/16, a hard edge 1/4, and a smoky view about 0.16."""


class Unreadable(ZooError):
    """A video that an import would refuse, so that labels of it would be lost."""


@dataclass(frozen=True, slots=True)
class Moment:
    """A time in a video, or a frame's own file."""

    file: Path
    time: float | None
    group: str
    """The operation, by the name that an import gives it."""
    offset: float = 0.0
    """When its chapter starts."""


def moments(media: Media, most: int) -> list[list[Moment]]:
    """Return those of each video and each folder: about `most` in all, and at most one a second.

    What short recordings leave of their equal shares goes to the long ones.
    """
    lengths, folders = _lengths(media), defaultdict(list)
    for file in filterfalse(_is_copy, media.frames):
        folders[file.parent].append(file)
    sizes = {video: math.ceil(length) for video, length in lengths.items()}
    sizes |= {folder: len(files) for folder, files in folders.items()}
    joined = {f: op for op in media.operations if op.clear for f in op.files if f in lengths}
    found = {}
    for done, source in enumerate(sorted(sizes, key=sizes.__getitem__)):
        count = max(1, min(sizes[source], most // (len(sizes) - done)))
        most, group, offset = most - count, media.name(source), 0.0
        middles = [(n + 0.5) / count for n in range(count)]
        if source in folders:
            times = _times(media, source)
            files = [folders[source][int(middle * sizes[source])] for middle in middles]
            found[source] = [Moment(file, times.get(file), group) for file in files]
            continue
        if source in joined:
            group, offset = joined[source].name, media.starts(joined[source])[source]
        seconds = (round(middle * lengths[source], 2) for middle in middles)
        found[source] = [Moment(source, time, group, offset) for time in seconds]
    return [found[source] for source in sizes]


def _is_copy(file: Path) -> bool:
    """An earlier round's or a report's pictures would make a second group of the same patient."""
    outputs = (folder.parent for folder in file.parents if folder.name == PRIVATE)
    return any((out / name).exists() for out in outputs for name in (PAGE, DETAILS))


def _times(media: Media, folder: Path) -> dict[Path, float]:
    times = media.times(folder) if media.is_recording(folder) else ()
    frames = filter(None, (media.frame_at(folder, time + 0.0005) for time in times))
    return {file: round(time, 3) for time, file in frames}


def _lengths(media: Media) -> dict[Path, float]:
    """A copy of a video is passed over, since an import takes the first with that content."""
    found, seen = {}, set()
    for video in filterfalse(_is_copy, filter(is_video, media.recordings)):
        try:
            if (content := fingerprint([video])) not in seen:
                found[video] = media.length(video) or UNKNOWN_LENGTH
        except ZooError as error:
            warn(f"{error} It is left out.")
        seen.add(content)
    return found


def pictures(media: Media, wanted: Sequence[Moment]) -> Iterator[tuple[Moment, Image.Image]]:
    """Read moments of one video or folder, in order. Damaged ones are left out.

    A video is read to its end, since one that is cut short is `Unreadable`.
    """
    if not is_video(wanted[0].file):
        for moment in wanted:
            try:
                yield moment, open_image(moment.file)
            except ZooError as error:
                warn(f"{error} It is left out.")
        return
    recording = media.open(wanted[0].file)
    frames = recording.frames_at([*(moment.time or 0 for moment in wanted), sys.float_info.max])
    try:
        for frame, moment in zip(frames, wanted, strict=False):
            if frame.image is not None:
                yield moment, frame.image
    except ZooError as error:
        raise Unreadable(str(error)) from None
    for message in recording.warnings():
        warn(message)


def sharpness(image: Image.Image) -> float:
    """Return the share of the middle's contrast that is in fine detail, in its worse direction.

    The middle lies inside a round scope's rim and away from burnt-in text, which are always sharp.
    """
    x, y, reach = image.width / 2, image.height / 2, 0.28 * min(image.size)
    middle = image.resize(
        (128, 128), Image.Resampling.BOX, (x - reach, y - reach, x + reach, y + reach)
    )
    grey = np.asarray(middle.convert("L"), np.float32)
    return min(
        float(np.square(g[2:] - g[:-2]).mean() / (np.square(g[8:] - g[:-8]).mean() + 4))
        for g in (grey, grey.T)
    )
