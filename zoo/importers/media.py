"""The user's videos and frames."""

import bisect
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from zoo._util.progress import note
from zoo._util.words import plain
from zoo.data.chapters import chapters, is_whole
from zoo.data.inputs import ARRAY_SUFFIXES, is_video, suffix_of
from zoo.errors import ZooError, counted, some
from zoo.importers.names import MEDIA, Finder, as_text, files_under
from zoo.video import reader as video
from zoo.video.fingerprints import fingerprint
from zoo.video.frames import frame_numbers, stated_times

TEXT = frozenset({".csv", ".tsv", ".xlsx", ".jsonl", ".srt", ".vtt", ".txt", ".xml", ".yaml"})
"""Captions and boxes, which often lie among the frames."""
NOT_PICTURES = {".json": "graph"} | dict.fromkeys(ARRAY_SUFFIXES, "features")
"""What else a report may be of, with the manifest's column for it."""


def absolute(path: Path) -> Path:
    """Follow links to folders above, but keep the name by which the user knows the file."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


@dataclass(frozen=True)
class Operation:
    """Videos that are named as the chapters of one recording."""

    name: str
    files: tuple[Path, ...]
    clear: bool


def _timed_folders(
    frames: Sequence[Path], fps: float | None
) -> Iterator[tuple[Path, list[tuple[float, Path]]]]:
    folders = defaultdict(list)
    for file in frames:
        if re.search("[0-9]", file.stem):
            folders[file.parent].append(file)
    for folder, files in folders.items():
        if not fps:
            times = stated_times(files) if len(files) > 1 else None
        else:
            times = [number / fps for number in frame_numbers(files) or ()]
        if times:
            yield folder, sorted(zip(times, files, strict=True))


class Media:
    """A folder of frames is a recording too, if its names state times or frame n is at n / fps."""

    def __init__(self, paths: Sequence[Path], fps: float | None, stream: int | None = None) -> None:
        given = [absolute(path) for path in paths]
        everything, named, kinds = files_under(given, None), set(given), {*MEDIA, *NOT_PICTURES}
        self._all = [f for f in everything if f in named or suffix_of(f) in kinds]
        others = [file for file in self._all if file.suffix.lower() in NOT_PICTURES]
        files = [file for file in self._all if suffix_of(file) in MEDIA]
        if not self._all or len(files) + len(others) < len(self._all):
            raise ZooError(
                f"{some(paths)}: expected videos, frames or folders of them "
                f"({', '.join(sorted(MEDIA))}). Tables and subtitles go after --captions."
            )
        if left := sorted(f.name for f in {*everything} - {*self._all} if suffix_of(f) not in TEXT):
            note(f"Left out {counted(len(left), 'file')} of another kind: {some(left, 3)}.")
        self.root = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in given]))
        self.frames = [file for file in files if not is_video(file)]
        self.recordings = [file for file in files if is_video(file)]
        self._timed = dict(_timed_folders(self.frames, fps))
        self.recordings += self._timed
        self.fps, self._opened = fps, dict[Path, video.Recording]()
        self._stream, self._steps = stream, dict[Path, float]()
        self.find_file = Finder(files, self.root).find_renamed
        self.find_other = Finder(others, self.root).find
        self.find_frame = Finder(self.frames, self.root).find_renamed
        above = self.root.parent if self.root in self._timed else self.root
        self.find_recording = Finder(self.recordings, above).find
        self._videos = defaultdict(list)
        for file in filter(is_video, files):
            self._videos[file.with_suffix("")].append(file)
        self.operations = list(self._operations())
        # An operation answers to its own name, and to its folder's if it is alone there.
        counts = Counter(found.files[0].parent for found in self.operations)
        self._places = {
            f.files[0].parent: f for f in self.operations if counts[f.files[0].parent] == 1
        }
        self._places |= {self.root / found.name: found for found in self.operations}
        self._find_place = Finder(list(self._places), self.root.parent).find

    def _operations(self) -> Iterator[Operation]:
        videos = {self.name(file): file for file in self.recordings if is_video(file)}
        for key, parts in chapters(videos).items():
            if len(parts) > 1 and is_whole(parts.values()):
                first = next(iter(parts))
                name = first[: len(key)] if first.lower().startswith(key) else key
                clear = all(chapter.clear for chapter in parts.values())
                yield Operation(
                    name or self.root.name, tuple(map(videos.__getitem__, parts)), clear
                )

    def find_operation(self, name: str) -> Operation:
        return self._places[self._find_place(name)]

    @cached_property
    def _by_content(self) -> dict[str | None, list[Path]]:
        found = defaultdict(list)
        for file in self._all:
            found[fingerprint([file])].append(file)
        return found

    def with_fingerprint(self, cell: str) -> list[Path]:
        """Return the files whose content a report's corrections name."""
        return self._by_content.get(cell.lower().removeprefix("fp-"), [])

    def open(self, file: Path) -> video.Recording:
        if file not in self._opened:
            self._opened[file] = video.Recording(file, self._stream)
        return self._opened[file]

    def starts(self, recording: Path | Operation) -> dict[Path, float]:
        """Return when each chapter starts on its operation's clock."""
        files = recording.files if isinstance(recording, Operation) else [recording]
        lengths = (self.length(file) or 0.0 for file in files[:-1])
        return dict(zip(files, itertools.accumulate(lengths, initial=0.0), strict=True))

    def name(self, path: Path) -> str:
        """Return the path from the common folder, without its suffix, as a manifest can hold it."""
        if path == self.root:
            name = path.name
        else:
            twins = len(self._videos.get(path.with_suffix(""), ())) > 1
            whole = twins or path.suffix.lower() not in MEDIA
            name = (path if whole else path.with_suffix("")).relative_to(self.root).as_posix()
        return plain(as_text(name)).replace("\\", "_")

    def rate(self, recording: Path | Operation) -> float:
        """Return how many frame numbers make a second."""
        file = recording.files[0] if isinstance(recording, Operation) else recording
        if not (rate := self.fps or (is_video(file) and self.open(file).rate)):
            raise ZooError(f"the rate of {recording.name} is not known. Give --fps.")
        return rate

    def is_recording(self, source: Path | Operation) -> bool:
        return isinstance(source, Operation) or source in self._timed or is_video(source)

    def times(self, folder: Path) -> set[float]:
        return {round(time, 3) for time, _ in self._timed[folder]}

    def _step(self, folder: Path) -> float:
        if self.fps:
            return 1 / self.fps
        if folder not in self._steps:
            times = (time for time, _ in self._timed[folder])
            self._steps[folder] = min(b - a for a, b in itertools.pairwise(times))
        return self._steps[folder]

    def length(self, recording: Path | Operation) -> float | None:
        if isinstance(recording, Operation):
            last = recording.files[-1]
            return (own := self.length(last)) and self.starts(recording)[last] + own
        if recording in self._timed:
            return self._timed[recording][-1][0] + self._step(recording)
        return self.open(recording).duration

    def frame_at(self, folder: Path, time: float) -> tuple[float, Path] | None:
        """Return the first frame that has not left the screen by this time, and its own time."""
        frames = self._timed[folder]
        place = bisect.bisect_right(frames, time + 1e-6 - self._step(folder), key=lambda f: f[0])
        return frames[place] if place < len(frames) else None
