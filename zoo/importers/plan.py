"""From the rows of sheets and subtitles to the frames that they describe. No pixel is read."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from zoo import limits
from zoo.data import manifest
from zoo.data.sample import PhaseSpan
from zoo.data.split_names import split_named
from zoo.data.table import Row
from zoo.data.times import Clock
from zoo.errors import ZooError, listed, some, warn
from zoo.importers import subtitles
from zoo.importers.columns import TIMES, read_sheet
from zoo.importers.datasets import datasets
from zoo.importers.media import NOT_PICTURES, Media, Operation, absolute, is_video
from zoo.importers.names import NotFound, files_under
from zoo.video.decoding import SLACK

LATE_END = 60
"""People round an end up. More seconds than this, and than a tenth of the video, are a mistake."""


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
    phase: str | None = None


@dataclass(frozen=True)
class _Label:
    """What one row says, with its times in seconds."""

    source: Path | Operation
    start: float | None
    end: float | None
    caption: str | None
    phase: str | None
    cells: Mapping[str, str]
    where: str


class _Unplaced(ZooError):
    """The recording of a whole file cannot be found, so its rows are not listed one by one."""


def _read(path: Path, columns: Mapping[str, str], sheet: str | None) -> list[Row]:
    if path.suffix.lower() in subtitles.SUFFIXES:
        return subtitles.read_subtitles(path)
    return read_sheet(path, columns, sheet)


def _phase_names(rows: Sequence[Row]) -> Mapping[str, str]:
    """A public data set's own file gets the names that its plugin gives to the same phases."""
    cells = {row.cells["phase"] for row in rows if "phase" in row.cells}
    known = (dataset.phase_names for _, dataset in datasets()) if cells else ()
    return next((names for names in known if cells <= names.keys()), {})


def _frame_number(cell: str) -> int:
    if not re.fullmatch("[0-9]{1,12}", cell):
        raise ZooError(f"the frame number {cell[:40]!r} is not a whole number.")
    return int(cell)


class Plan:
    def __init__(self, media: Media, every: float) -> None:
        self._media, self._every, self._alone = media, every, True
        self.shots: dict[tuple[Path, float | None], Shot] = {}
        self._sources: dict[tuple[Path, str | None], Path | Operation] = {}
        self._rates: dict[Path | Operation, float] = {}
        self._phases: dict[Path, list[tuple[PhaseSpan, str]]] = defaultdict(list)
        """The spans in each recording, each with its row."""

    def read(self, paths: Sequence[Path], columns: Mapping[str, str], sheet: str | None) -> None:
        """Add every row of these files. A folder stands for the subtitles in it."""
        files, spellings, labels = files_under(paths, subtitles.SUFFIXES), dict[str, str](), []
        faults: list[object] = []
        for path in files:
            try:
                rows = _read(path, columns, sheet)
                manifest.one_spelling(rows, spellings)
                # Rows that name no video are of the only one, unless they tell of several cases.
                self._alone = len(files) == len({row.cells.get("group") for row in rows}) == 1
                labels += self._labels(path, rows)
            except ZooError as error:
                faults.append(error)
        if sum(self._steps(label) for label in labels if isinstance(label, _Label)) > limits.ROWS:
            raise ZooError(f"That is over the limit of {limits.ROWS:,} frames. Raise --every.")
        for label in labels:
            if isinstance(label, str):
                faults.append(label)
                continue
            try:
                self._add(label)
            except ZooError as error:
                faults.append(f"{label.where}: {error}")
        if faults := faults + list(self._share_phases()):
            raise ZooError(listed(faults))
        if not self.shots:
            raise ZooError(
                f"{some(paths) or self._media.root}: no captions. Give a table or subtitles as "
                "--captions."
            )
        used = {shot.source for shot in self.shots.values()}
        if idle := [
            self._media.name(r) for r in self._media.recordings if is_video(r) and r not in used
        ]:
            warn(f"These videos have no captions, and are left out: {some(idle)}.")

    def _labels(self, path: Path, rows: Sequence[Row]) -> list[_Label | str]:
        """Return a label for each row that is needed, or what is wrong with the row."""
        clock = Clock(row.cells.get(key, "") for row in rows for key in TIMES)
        unit = "line" if path.suffix.lower() in subtitles.SUFFIXES else "row"
        names, found, seen = _phase_names(rows), list[_Label | str](), Counter[str]()
        firsts = {row.cells.get("start_frame") for row in rows}
        for row in rows:
            cells, where = row.cells, f"{path}, {unit} {row.number}"
            try:
                for column in ("video", "group", "split"):
                    if cells.get(column) == "":
                        raise ZooError(
                            f"the {column} is empty. Fill it in every row, not just the first."
                        )
                phase = cells.get("phase")
                phase = phase and (names.get(phase) or manifest.phase_name(phase))
                caption = None
                if "caption" in cells or not phase:
                    caption = " ".join(manifest.checked_caption(cells.get("caption", "")).split())
                start, end = (
                    clock.seconds(cells[key]) if key in cells else None for key in ("start", "end")
                )
                if start is not None and end is None and "duration" in cells:
                    end = start + clock.seconds(cells["duration"])
                source = self._source(path, cells, seen)
                if start is None and "start_frame" in cells and self._is_recording(source):
                    start = _frame_number(cells["start_frame"]) / self._rate(source)
                if end is None and "end_frame" in cells and self._is_recording(source):
                    # The last frame belongs to the span, unless the next span begins with it.
                    last = _frame_number(cells["end_frame"]) + (cells["end_frame"] not in firsts)
                    end = last / self._rate(source)
                found.append(_Label(source, start, end, caption, phase, cells, where))
            except _Unplaced as error:
                raise ZooError(f"{path}: {error}") from None
            except ZooError as error:
                found.append(f"{where}: {error}")
        tracks, others = defaultdict(list), list[_Label | str]()
        for label in found:
            if isinstance(label, _Label) and self._is_of_a_track(label):
                tracks[label.source].append(label)
            else:
                others.append(label)
        return others + [label for track in tracks.values() for label in self._track(track)]

    def _is_recording(self, source: Path | Operation) -> bool:
        return isinstance(source, Operation) or is_video(source) or self._media.is_timed(source)

    def _chapters(self, source: Path | Operation) -> dict[Path, float]:
        return self._media.starts(source.files if isinstance(source, Operation) else [source])

    def _length(self, source: Path | Operation) -> float | None:
        last, start = list(self._chapters(source).items())[-1]
        return (own := self._media.length(last)) and start + own

    def _rate(self, source: Path | Operation) -> float:
        if source not in self._rates:
            self._rates[source] = self._media.rate(next(iter(self._chapters(source))))
        return self._rates[source]

    def _is_of_a_track(self, label: _Label) -> bool:
        """Whether it is a moment in a list that follows a recording, frame by frame or by phase."""
        moment = label.start is not None and label.end is None and self._is_recording(label.source)
        return moment and (label.caption is None or "start" not in label.cells)

    def _track(self, labels: list[_Label]) -> list[_Label]:
        """Thin out a row for every frame, and make spans of a row for each change of phase."""
        labels.sort(key=lambda label: label.start or 0)
        source, last = labels[0].source, labels[-1]
        length = self._length(source) or math.inf
        if not any((a.caption, a.phase) == (b.caption, b.phase) for a, b in pairwise(labels)):
            ends = [label.start for label in labels[1:]] + [length if length < math.inf else None]
            return [
                label if label.caption else replace(label, end=end)
                for label, end in zip(labels, ends, strict=True)
            ]
        if "start" not in last.cells and not self._media.fps:
            number, rate = int(last.cells["start_frame"]), self._rate(source)
            if (last.start or 0) > length + 1 or (rate > 2 and abs(number / length - 1) < 0.05):
                raise ZooError(
                    f"{last.where}: frame {number} is at {last.start:g} s by the video's rate of "
                    f"{rate:g}, and {source.name} lasts {length:g} s. Give the rate at which these "
                    "frames were numbered as --fps."
                )
        if isinstance(source, Path) and self._media.is_timed(source):
            # Frames are often kept at a lower rate than they were labelled at.
            present = self._media.times(source)
            labels = [a for a in labels if round(a.start or 0, 3) in present] or labels[:1]
        kept: dict[int, list[_Label]] = {}
        for label in labels:
            if not length <= (label.start or 0) <= length + 1:  # Such lists often run a row over.
                moment = kept.setdefault(int((label.start or 0) / self._every + 1e-6), [])
                moment += [label] * (not moment or moment[0].start == label.start)
        return [label for moment in kept.values() for label in moment]

    def _steps(self, label: _Label) -> int:
        """Count a row's frames, without making them."""
        if not self._is_recording(label.source):
            return 1
        with suppress(ZooError):  # It is listed with the other faults.
            start, end = self._span(label)
            return max(1, math.ceil((end - start) / self._every - 1e-6))
        return 0

    def _add(self, label: _Label) -> None:
        source, cells, starts = label.source, label.cells, dict[Path, float]()
        split = split_named(cells["split"]) if "split" in cells else None
        group: str | None
        moments: Sequence[tuple[float | None, Path]]
        if self._is_recording(source):
            starts, (start, end) = self._chapters(source), self._span(label)
            if not (moments := list(self._moments(starts, start, end))):
                raise ZooError(f"{source} has no frame at that time. Check --fps.")
            group = source.name if isinstance(source, Operation) else self._media.name(source)
            for file, offset in starts.items() if label.phase and end > start else ():
                span = PhaseSpan(str(label.phase), start - offset, end - offset)
                self._phases[file].append((span, label.where))
        else:
            assert isinstance(source, Path)
            folder = self._media.name(source.parent) if source.parent != self._media.root else None
            moments, group = [(label.start, source)], cells.get("video", folder)
        guessed = "group" not in cells and (is_video(moments[0][1]) or "video" not in cells)
        group = cells.get("group", group)
        for time, file in moments:
            key = file, time if is_video(file) else None
            new = Shot(file, time, group, split, label.where, [], guessed, starts.get(file, 0.0))
            shot = self.shots.setdefault(key, new)
            if (shot.group, shot.split) != (group, split):
                raise ZooError(f"the same frame has another group or split in {shot.where}.")
            if label.caption and label.caption not in shot.captions:
                shot.captions.append(label.caption)
            if label.phase and shot.phase not in (None, label.phase):
                raise ZooError(f"the same frame has the phase {shot.phase} in {shot.where}.")
            shot.phase = label.phase or shot.phase

    def _share_phases(self) -> Iterator[str]:
        """Give each frame the phase in which it lies, whichever row made it. Yield the faults."""
        for shot in self.shots.values():
            recording = shot.source if is_video(shot.source) else shot.source.parent
            for span, where in self._phases.get(recording, ()) if shot.time is not None else ():
                if span.start <= (shot.time or 0) + SLACK < span.end:
                    if shot.phase not in (None, span.name):
                        yield f"{where}: it overlaps {shot.phase} in {shot.where}. Keep one phase."
                    shot.phase = shot.phase or span.name

    def _source(self, path: Path, cells: dict[str, str], seen: Counter[str]) -> Path | Operation:
        media = self._media
        if mark := cells.get("fingerprint"):
            if not (files := media.with_fingerprint(mark)):
                raise _Unplaced(
                    f"these corrections are of another recording: no file in {media.root} has the "
                    "content that was reported on. Give the very video or frames, under any name."
                )
            # A row is of one frame, and a still view gives several files with the same content.
            seen[mark] += not is_video(files[0])
            return files[max(seen[mark] - 1, 0) % len(files)]
        timed = "start" in cells or "start_frame" in cells
        name = cells.get("file")
        if (
            name is None
            and not media.recordings
            and "caption" in cells
            and "end_frame" not in cells
        ):
            name = cells.get("start_frame")
        if name is not None:
            whole = f"{cells.get('video', '')}/{name}".lstrip("/")
            if Path(name).suffix.lower() in NOT_PICTURES:
                return media.find_other(whole)
            if media.frames and not media.recordings:
                # As in a manifest, a path may start from the table's own folder.
                beside = path.parent / name.replace("\\", "/")
                try:
                    return media.find_frame(whole)
                except ZooError:
                    if beside.exists() and (file := absolute(beside)).is_relative_to(media.root):
                        return file
                    raise
            # Beside a time, a bare number in a `frame` column names no video.
            if not (timed and ("video" in cells or name.isdigit())):
                return self._named(media.find_file, whole)
        if (key := (path, cells.get("video"))) not in self._sources:
            self._sources[key] = self._recording(*key)
        return self._sources[key]

    def _recording(self, path: Path, video: str | None) -> Path | Operation:
        media = self._media
        if not media.recordings:
            raise _Unplaced(
                "no file is named. Give each frame's name in a file column, or add --fps to find "
                "frames by their time, if the names in each folder differ in one number."
            )
        if video is not None:
            return self._named(media.find_recording, video)
        if len(media.recordings) == 1 and self._alone:
            return media.recordings[0]
        # As in case1.en.srt and case1-phase.txt.
        for name in (path.stem, Path(path.stem).stem, re.sub(r"[ _-][^\W\d_]+$", "", path.stem)):
            with suppress(NotFound):
                return self._named(media.find_recording, f"{absolute(path).parent.name}/{name}")
        for operation in media.operations if self._alone else ():
            if operation.clear and len(operation.files) == len(media.recordings):
                return operation
        raise _Unplaced(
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

    def _span(self, label: _Label) -> tuple[float, float]:
        """Return the part of its recording that a row is about. A moment ends where it starts."""
        start, end, name, length = (
            label.start,
            label.end,
            label.source.name,
            self._length(label.source),
        )
        if start is None:
            if end is not None or length is None:
                raise ZooError("the start is empty. Fill it in.")
            return 0.0, length  # The caption is of the whole clip.
        if length is not None:
            beyond = "start" if start >= length else None
            if end is not None and end > length + max(LATE_END, length / 10):
                beyond = beyond or "end"
            if beyond:
                raise ZooError(
                    f"the {beyond} ({start if beyond == 'start' else end:g} s) is past the end of "
                    f"{name} ({length:g} s). Check that it was copied whole. Times count from its "
                    "start: 1:30 is 90 seconds, and 1:30:00 is 90 minutes."
                )
        if end is not None and end < start:
            raise ZooError(f"the end ({end:g} s) is before the start ({start:g} s).")
        return start, min(end or start, length or math.inf)

    def _moments(
        self, starts: Mapping[Path, float], start: float, end: float
    ) -> Iterator[tuple[float, Path]]:
        """Yield frames of a recording, whose chapters begin at `starts`."""
        steps = max(1, math.ceil((end - start) / self._every - 1e-6))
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
