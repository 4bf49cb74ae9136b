"""From the rows of sheets and subtitles to the frames that they describe. No pixel is read."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zoo import limits
from zoo.data import manifest
from zoo.data.split_names import split_named
from zoo.data.table import Row
from zoo.data.times import Clock
from zoo.errors import ZooError, listed, some, warn
from zoo.importers import subtitles
from zoo.importers.columns import TIMES, read_sheet
from zoo.importers.media import Media, Operation, absolute, is_video
from zoo.importers.names import NotFound, files_under
from zoo.video.decoding import SLACK


@dataclass
class Shot:
    """One frame to be: a picture's file, or a moment of a video."""

    source: Path
    time: float | None
    group: str | None
    split: str | None
    where: str
    captions: list[str] = field(default_factory=list)
    group_is_guessed: bool = False
    """It is the name of the video or the folder, since the sheet gives none."""
    offset: float = 0.0
    """When its chapter starts, where the group is a whole operation."""


def _read(path: Path, columns: Mapping[str, str], sheet: str | None) -> list[Row]:
    if path.suffix.lower() in subtitles.SUFFIXES:
        return subtitles.read_subtitles(path)
    return read_sheet(path, columns, sheet)


class Plan:
    def __init__(self, media: Media, every: float) -> None:
        self._media, self._every = media, every
        self.shots: dict[tuple[Path, float | None], Shot] = {}
        self._count, self._alone, self._overlong = 0, True, list[str]()

    def read(self, paths: Sequence[Path], columns: Mapping[str, str], sheet: str | None) -> None:
        """Add every row of these files. A folder stands for the subtitles in it."""
        problems: list[object] = []
        rows: list[tuple[Path, Row, Clock]] = []
        for path in files_under(paths, subtitles.SUFFIXES):
            try:
                found = _read(path, columns, sheet)
            except ZooError as error:
                problems.append(error)
                continue
            clock = Clock(row.cells.get(key, "") for row in found for key in TIMES)
            rows += [(path, row, clock) for row in found]
        manifest.one_spelling((row for _, row, _ in rows), "group")
        # Rows that name no video are of the only one, unless they tell of several cases.
        self._alone = len({(path, row.cells.get("group")) for path, row, _ in rows}) == 1
        for path, row, clock in rows:
            unit = "line" if path.suffix.lower() in subtitles.SUFFIXES else "row"
            where = f"{path}, {unit} {row.number}"
            try:
                self._add(path, row.cells, clock, where)
            except ZooError as error:
                problems.append(f"{where}: {error}")
        if problems:
            raise ZooError(listed(problems))
        if not self.shots:
            raise ZooError(
                f"{some(paths) or self._media.root}: no captions. Give a table or subtitles as "
                "--captions."
            )
        if self._overlong:
            warn(
                f"{some(self._overlong, 3)}: the end lies far past the video's, so the caption "
                "runs to the last frame. 1:30 is 90 seconds, but 1:30:00 is 90 minutes."
            )
        used = {shot.source for shot in self.shots.values()}
        if idle := [
            self._media.name(r) for r in self._media.recordings if is_video(r) and r not in used
        ]:
            warn(f"These videos have no captions, and are left out: {some(idle)}.")

    def _add(self, path: Path, cells: dict[str, str], clock: Clock, where: str) -> None:
        for column in ("video", "group", "split"):
            if cells.get(column) == "":
                raise ZooError(f"the {column} is empty. Fill it in every row, not just the first.")
        caption = " ".join(manifest.checked_caption(cells.get("caption", "")).split())
        split = split_named(cells["split"]) if "split" in cells else None
        start, end = (clock.seconds(cells[k]) if k in cells else None for k in ("start", "end"))
        if start is not None and end is None and "duration" in cells:
            end = start + clock.seconds(cells["duration"])
        source, starts = self._source(path, cells), dict[Path, float]()
        group: str | None
        if isinstance(source, Operation):
            starts, group = self._media.starts(source.files), source.name
            moments = list(self._moments(starts, group, start, end, where))
        elif source.is_dir() or is_video(source):
            moments = list(self._moments({source: 0.0}, source.name, start, end, where))
            if not moments:
                raise ZooError(f"{source} has no frame at that time. Check --fps.")
            group = self._media.name(source)
        else:
            folder = self._media.name(source.parent) if source.parent != self._media.root else None
            moments, group = [(start, source)], cells.get("video", folder)
        guessed = "group" not in cells and (is_video(moments[0][1]) or "video" not in cells)
        group = cells.get("group", group)
        for time, file in moments:
            key = file, time if is_video(file) else None
            new = Shot(file, time, group, split, where, [], guessed, starts.get(file, 0.0))
            shot = self.shots.setdefault(key, new)
            if (shot.group, shot.split) != (group, split):
                raise ZooError(f"the same frame has another group or split in {shot.where}.")
            if caption not in shot.captions:
                shot.captions.append(caption)

    def _source(self, path: Path, cells: dict[str, str]) -> Path | Operation:
        media = self._media
        if "file" in cells and media.frames and not media.recordings:
            # As in a manifest, a path may start from the table's own folder.
            beside = path.parent / cells["file"].replace("\\", "/")
            try:
                return media.find_frame(f"{cells.get('video', '')}/{cells['file']}".lstrip("/"))
            except ZooError:
                if beside.exists() and (file := absolute(beside)).is_relative_to(media.root):
                    return file
                raise
        # Beside a time, a bare number in a `frame` column names no video.
        timed = "start" in cells and ("video" in cells or cells.get("file", "").isdigit())
        if "file" in cells and not timed:
            return self._named(
                media.find_file, f"{cells.get('video', '')}/{cells['file']}".lstrip("/")
            )
        if not media.recordings:
            raise ZooError(
                "no file is named. Give each frame's name in a file column, or add --fps to find "
                "numbered frames by their time."
            )
        if "video" in cells:
            return self._named(media.find_recording, cells["video"])
        if len(media.recordings) == 1 and self._alone:
            return media.recordings[0]
        for name in (path.stem, Path(path.stem).stem):  # As in case1.en.srt.
            try:
                return self._named(media.find_recording, f"{absolute(path).parent.name}/{name}")
            except NotFound:
                continue
        for operation in media.operations if self._alone else ():
            if operation.clear and len(operation.files) == len(media.recordings):
                return operation
        raise ZooError(
            "which video is meant? Name this file as its video, or give the table a video column "
            "(--column video=HEADER)."
        )

    def _named(self, find: Callable[[str], Path], name: str) -> Path | Operation:
        try:
            return find(name)
        except NotFound as error:
            try:
                return self._media.find_operation(name)
            except NotFound:
                raise error from None

    def _moments(
        self,
        starts: Mapping[Path, float],
        name: str,
        start: float | None,
        end: float | None,
        where: str,
    ) -> Iterator[tuple[float | None, Path]]:
        """Yield frames of a recording, whose chapters begin at `starts`."""
        last = next(reversed(list(starts)))
        length = (own := self._media.length(last)) and starts[last] + own
        if start is None:
            if end is not None or length is None:
                raise ZooError("the start is empty. Fill it in.")
            start, end = 0.0, length  # The caption is of the whole clip.
        if end is not None and end < start:
            raise ZooError(f"the end ({end:g} s) is before the start ({start:g} s).")
        if length is not None and start >= length:
            raise ZooError(
                f"the start ({start:g} s) is past the end of {name} ({length:g} s). "
                "Times count from the video's start. 1:30 is 90 seconds, and 1:30:00 is 90 minutes."
            )
        if end and length and end > 2 * length + 60:
            self._overlong.append(where)
        end = min(end or start, length or math.inf)
        steps = max(1, math.ceil((end - start) / self._every - 1e-6))
        self._count += steps
        if self._count > limits.ROWS:
            raise ZooError(f"over the limit of {limits.ROWS:,} frames. Raise --every.")
        for time in (round(start + step * self._every, 3) for step in range(steps)):
            recording = max(
                (f for f in starts if starts[f] <= time + SLACK), key=starts.__getitem__
            )
            if is_video(recording):
                yield max(round(time - starts[recording], 3), 0.0), recording
            elif (frame := self._media.frame_at(recording, time)) and frame[0] < max(
                end, start + 2e-6
            ) - 1e-6:
                yield round(frame[0], 3), frame[1]
