"""An import's options, and the frames that its labels describe. No pixel is read here."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from zoo import limits
from zoo.data.inputs import is_video
from zoo.data.manifest import origin_of
from zoo.data.paths import split_named
from zoo.data.sample import PhaseSpan
from zoo.errors import ZooError, listed, some, warn
from zoo.importers.labels import Label
from zoo.importers.media import Media, Operation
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
    captions: dict[str, str] = field(default_factory=dict)
    """Each with its origin."""
    group_is_guessed: bool = False
    """It is the name of the video or the folder, since the sheet gives none."""
    offset: float = 0.0
    """When its chapter starts, where the group is a whole operation."""
    phase: str | None = None


class Plan:
    def __init__(self, media: Media, every: float) -> None:
        self._media, self._every = media, every
        self.shots: dict[tuple[Path, float | None], Shot] = {}
        self._phases: dict[Path, list[tuple[PhaseSpan, str]]] = defaultdict(list)
        """The spans in each recording, each with its row."""

    def add(self, labels: Sequence[Label | str]) -> None:
        """Find the frames of these labels. Any text among them is a fault, and all are listed."""
        if sum(self._steps(label) for label in labels if isinstance(label, Label)) > limits.ROWS:
            raise ZooError(f"That is over the limit of {limits.ROWS:,} frames. Raise --every.")
        faults = []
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
                f"{self._media.root}: no captions. Give a table or subtitles as --captions."
            )
        used = {shot.source for shot in self.shots.values()}
        if idle := [
            self._media.name(r) for r in self._media.recordings if is_video(r) and r not in used
        ]:
            warn(f"These videos have no captions, and are left out: {some(idle)}.")

    def _steps(self, label: Label) -> int:
        """Count a row's frames, without making them."""
        if not self._media.is_recording(label.source):
            return 1
        with suppress(ZooError):  # It is listed with the other faults.
            start, end = self._span(label)
            return max(1, math.ceil((end - start) / self._every - 1e-6))
        return 0

    def _add(self, label: Label) -> None:
        source, cells, starts = label.source, label.cells, dict[Path, float]()
        split = split_named(cells["split"]) if "split" in cells else None
        group: str | None
        moments: Sequence[tuple[float | None, Path]]
        if self._media.is_recording(source):
            starts, (start, end) = self._media.starts(source), self._span(label)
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
            new = Shot(file, time, group, split, label.where, {}, guessed, starts.get(file, 0.0))
            shot = self.shots.setdefault(key, new)
            if (shot.group, shot.split) != (group, split):
                raise ZooError(f"the same frame has another group or split in {shot.where}.")
            if label.caption:
                shot.captions.setdefault(label.caption, origin_of(cells))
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

    def _span(self, label: Label) -> tuple[float, float]:
        """Return the part of its recording that a row is about. A moment ends where it starts."""
        start, end, name, length = (
            label.start,
            label.end,
            label.source.name,
            self._media.length(label.source),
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


@dataclass(frozen=True)
class Options:
    captions: Sequence[Path] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    every: float = 1.0
    fps: float | None = None
    crop: bool = False
    boxes: Path | None = None
    labels: Path | None = None
    tissues: Sequence[str] = ()
    held_out: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The groups of `val` and of `test`."""
    by_sample: bool = False
    boxes_on: str | None = None
    """`shown` or `stored`: what boxes were drawn on, where a picture has an EXIF rotation."""
    stream: int | None = None
    reviewed: bool = False
    """A person has read the transcripts, whatever their rows say."""

    def __post_init__(self) -> None:
        for flag, value in (("--every", self.every), ("--fps", self.fps)):
            if value is not None and not limits.FRAME_INTERVAL <= value <= 1e6:
                raise ZooError(f"{flag} must be from {limits.FRAME_INTERVAL} to a million.")
        if (self.labels or self.tissues or self.boxes_on) and not self.boxes:
            raise ZooError("--labels, --tissue and --boxes-on describe boxes. Add --boxes.")
        if self.boxes_on not in (None, "shown", "stored"):
            raise ZooError(f"--boxes-on is shown or stored, not {self.boxes_on!r}.")
