"""From the rows of sheets and subtitles to labels: what is said of which recording, and when."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from zoo.data import manifest
from zoo.data.cells import Clock
from zoo.data.inputs import is_video
from zoo.data.table import Row
from zoo.errors import ZooError
from zoo.importers import subtitles
from zoo.importers.columns import TIMES, read_sheet
from zoo.importers.datasets import datasets
from zoo.importers.media import NOT_PICTURES, Media, Operation, absolute
from zoo.importers.names import NotFound, files_under
from zoo.importers.speech import transcripts


@dataclass(frozen=True)
class Label:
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
    with suppress(ValueError):
        if (number := float(cell)) >= 0 and number.is_integer():
            return int(number)
    raise ZooError(f"the frame number {cell[:40]!r} is not a whole number.")


class LabelReader:
    def __init__(self, media: Media, every: float, *, reviewed: bool = False) -> None:
        self._media, self._every, self._alone, self._reviewed = media, every, True, reviewed
        self._sources: dict[tuple[Path, str | None], Path | Operation] = {}

    def read(
        self, paths: Sequence[Path], columns: Mapping[str, str], sheet: str | None
    ) -> list[Label | str]:
        """Return the labels of these files, and their faults. A folder stands for its subtitles."""
        files, spellings = files_under(paths, subtitles.SUFFIXES), dict[str, str]()
        labels: list[Label | str] = []
        for path in files:
            try:
                rows = _read(path, columns, sheet)
                if transcripts.is_transcript(rows):
                    transcripts.refuse_copies(path, files)
                    rows = transcripts.passed_rows(path, rows, all_read=self._reviewed)
                manifest.one_spelling(rows, spellings)
                # Rows that name no video are of the only one, unless they tell of several cases.
                self._alone = len(files) == len({row.cells.get("group") for row in rows}) == 1
                labels += self._labels(path, rows)
            except ZooError as error:
                labels.append(str(error))
        return labels

    def _labels(self, path: Path, rows: Sequence[Row]) -> list[Label | str]:
        """Return a label for each row that is needed, or what is wrong with the row."""
        clock = Clock(row.cells.get(key, "") for row in rows for key in TIMES)
        unit = "line" if path.suffix.lower() in subtitles.SUFFIXES else "row"
        names, found, seen = _phase_names(rows), list[Label | str](), Counter[str]()
        firsts = {row.cells.get("start_frame") for row in rows}
        for row in rows:
            cells, where = row.cells, f"{path}, {unit} {row.number}"
            try:
                for column in ("video", "group", "split"):
                    if cells.get(column) == "":
                        raise ZooError(
                            f"the {column} is empty. Fill it in every row, not just the first."
                        )
                if len(firsts) > 1 and cells.keys().isdisjoint({"start_frame", "start", "file"}):
                    raise ZooError("the frame number is empty. Fill it in.")
                if (
                    not (phase := cells.get("phase"))
                    and row.headers
                    and "caption" not in row.headers
                ):
                    raise ZooError("the phase is empty. Write one, or delete the row.")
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
                if start is None and "start_frame" in cells and self._media.is_recording(source):
                    start = _frame_number(cells["start_frame"]) / self._media.rate(source)
                if end is None and "end_frame" in cells and self._media.is_recording(source):
                    # The last frame belongs to the span, unless the next span begins with it.
                    last = _frame_number(cells["end_frame"]) + (cells["end_frame"] not in firsts)
                    end = last / self._media.rate(source)
                found.append(Label(source, start, end, caption, phase, cells, where))
            except _Unplaced as error:
                raise ZooError(f"{path}: {error}") from None
            except ZooError as error:
                found.append(f"{where}: {error}")
        tracks, others = defaultdict(list), list[Label | str]()
        for label in found:
            if isinstance(label, Label) and self._is_of_a_track(label):
                tracks[label.source].append(label)
            else:
                others.append(label)
        return others + [label for track in tracks.values() for label in self._track(track)]

    def _is_of_a_track(self, label: Label) -> bool:
        """Whether it is a moment in a list that follows a recording, frame by frame or by phase."""
        moment = (
            label.start is not None and label.end is None and self._media.is_recording(label.source)
        )
        return moment and (label.caption is None or "start" not in label.cells)

    def _track(self, labels: list[Label]) -> list[Label]:
        """Thin out a row for every frame, and make spans of a row for each change of phase."""
        labels.sort(key=lambda label: label.start or 0)
        source, last = labels[0].source, labels[-1]
        length = self._media.length(source) or math.inf
        if not any((a.caption, a.phase) == (b.caption, b.phase) for a, b in pairwise(labels)):
            ends = [label.start for label in labels[1:]] + [length if length < math.inf else None]
            return [
                label if label.caption else replace(label, end=end)
                for label, end in zip(labels, ends, strict=True)
            ]
        if "start" not in last.cells and not self._media.fps:
            number, rate = _frame_number(last.cells["start_frame"]), self._media.rate(source)
            if (last.start or 0) > length + 1 or (rate > 2 and abs(number / length - 1) < 0.05):
                raise ZooError(
                    f"{last.where}: frame {number} is at {last.start:g} s by the video's rate of "
                    f"{rate:g}, and {source.name} lasts {length:g} s. Give the rate at which these "
                    "frames were numbered as --fps."
                )
        if isinstance(source, Path) and not is_video(source):
            # Frames are often kept at a lower rate than they were labelled at.
            present = self._media.times(source)
            labels = [a for a in labels if round(a.start or 0, 3) in present] or labels[:1]
        kept: dict[int, list[Label]] = {}
        for label in labels:
            if not length <= (label.start or 0) <= length + 1:  # Such lists often run a row over.
                moment = kept.setdefault(int((label.start or 0) / self._every + 1e-6), [])
                moment += [label] * (not moment or moment[0].start == label.start)
        return [label for moment in kept.values() for label in moment]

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
