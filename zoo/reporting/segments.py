"""Merging frames with one verdict into timed segments."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from PIL.Image import Image

from zoo.data.graph import Box
from zoo.reporting.smoothing import Observation, Status, Verdict, adjacent


@dataclass(frozen=True, slots=True)
class KeyFrame:
    time: float
    objects: tuple[tuple[str, Box], ...]
    """Labelled boxes, in fractions of the frame."""


@dataclass(frozen=True, slots=True)
class Segment:
    start: float
    end: float
    status: Status
    text: str = ""
    """Empty unless the status is `described`."""
    frames: int = 0
    confidence: float | None = None
    """The mean over its frames, of each one's own sentence."""
    agreement: float | None = None
    """The share of its frames that gave this very sentence before smoothing."""
    key_frame: KeyFrame | None = None

    @property
    def seconds(self) -> float:
        return self.end - self.start


class _Growing:
    """A segment so far. It holds one picture: the surest frame that gave its sentence."""

    def __init__(self, first: Verdict) -> None:
        self.status, self.text = first.status, first.text
        self.start = self.last = first.frame.time
        self.key, self.frames, self.agreeing, self.confidence = first.frame, 0, 0, 0.0

    def _rank(self, frame: Observation) -> tuple[bool, bool, float]:
        return frame.status == self.status, frame.text == self.text, frame.confidence or 0.0

    def add(self, frame: Observation) -> None:
        self.key, self.last = max(self.key, frame, key=self._rank), frame.time
        self.frames += 1
        self.agreeing += frame.text == self.text
        self.confidence += frame.confidence or 0.0

    def close(self, end: float) -> tuple[Segment, Image | None]:
        key = self.key
        segment = Segment(
            round(self.start, 3),
            round(end, 3),
            self.status,
            self.text,
            self.frames,
            None if key.confidence is None else self.confidence / self.frames,
            self.agreeing / self.frames if self.status == "described" else None,
            KeyFrame(round(key.time, 3), tuple(key.objects)) if key.picture else None,
        )
        return segment, key.picture


def merge(
    verdicts: Iterable[Verdict], step: float, duration: float | None = None
) -> Iterator[tuple[Segment, Image | None]]:
    """Yield segments that tile the time, each with its key frame. Missing frames make a `gap`."""
    current: _Growing | None = None
    for verdict in verdicts:
        time = verdict.frame.time
        if current and not adjacent(current.last, time, step):
            yield current.close(current.last + step)
            yield Segment(round(current.last + step, 3), round(time, 3), "gap"), None
            current = None
        elif current and (current.status, current.text) != (verdict.status, verdict.text):
            yield current.close(time)
            current = None
        current = current or _Growing(verdict)
        current.add(verdict.frame)
    if current:
        end = current.last + step
        yield current.close(duration if duration and current.last < duration < end else end)
