"""The user's videos and frames."""

import bisect
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo.data.chapters import chapters, is_whole
from zoo.data.inputs import VIDEO_SUFFIXES
from zoo.errors import ZooError, some
from zoo.importers.names import MEDIA, Finder, files_under
from zoo.video import reader as video


def absolute(path: Path) -> Path:
    """Follow links to folders above, but keep the name by which the user knows the file."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


@dataclass(frozen=True)
class Operation:
    """Videos that are named as the chapters of one recording."""

    name: str
    files: tuple[Path, ...]
    clear: bool


class Media:
    """With `fps`, a folder of numbered frames is a recording too: frame n shows at n / fps."""

    def __init__(self, paths: Sequence[Path], fps: float | None, stream: int | None = None) -> None:
        given = [absolute(path) for path in paths]
        files = files_under(given, MEDIA)
        if not files or any(file.suffix.lower() not in MEDIA for file in files):
            raise ZooError(
                f"{some(paths)}: expected videos, frames or folders of them "
                f"({', '.join(sorted(MEDIA))}). Tables and subtitles go after --captions."
            )
        self.root = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in given]))
        self.frames = [file for file in files if not is_video(file)]
        self.recordings = [file for file in files if is_video(file)]
        self._numbered: dict[Path, list[tuple[float, Path]]] = defaultdict(list)
        for file in self.frames if fps else ():
            if fps and (numbers := re.findall(r"[0-9]+", file.stem)):
                bisect.insort(self._numbered[file.parent], (int(numbers[-1]) / fps, file))
        self.recordings += self._numbered
        self._fps, self._lengths = fps or 1.0, dict[Path, float | None]()
        self._stream = stream
        self.find_file = Finder(files, self.root).find_renamed
        self.find_frame = Finder(self.frames, self.root).find_renamed
        above = self.root.parent if self.root in self._numbered else self.root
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

    def open(self, file: Path) -> video.Recording:
        return video.Recording(file, self._stream)

    def starts(self, files: Sequence[Path]) -> dict[Path, float]:
        """Return when each chapter starts on its operation's clock."""
        lengths = (self.length(file) or 0.0 for file in files[:-1])
        return dict(zip(files, itertools.accumulate(lengths, initial=0.0), strict=True))

    def name(self, path: Path) -> str:
        """Return the path from the common folder, without its suffix."""
        if path == self.root:
            return path.name
        twins = len(self._videos.get(path.with_suffix(""), ())) > 1
        whole = twins or path.suffix.lower() not in MEDIA
        return (path if whole else path.with_suffix("")).relative_to(self.root).as_posix()

    def length(self, recording: Path) -> float | None:
        if recording in self._numbered:
            return self._numbered[recording][-1][0] + 1 / self._fps
        if recording not in self._lengths:
            self._lengths[recording] = self.open(recording).duration
        return self._lengths[recording]

    def frame_at(self, folder: Path, time: float) -> tuple[float, Path] | None:
        """Return the first frame that has not left the screen by this time, and its own time."""
        frames = self._numbered[folder]
        place = bisect.bisect_right(frames, time + 1e-6 - 1 / self._fps, key=lambda f: f[0])
        return frames[place] if place < len(frames) else None
