"""What a finished report holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from zoo.report.chapters import Chapter, outline
from zoo.report.pictures import Album
from zoo.report.segments import Segment
from zoo.report.totals import Total, time_by


@dataclass(frozen=True)
class Settings:
    every: float
    window: float
    """The seconds smoothed over. 0 if frames lie too far apart for the window asked for."""
    min_confidence: float
    decoding: str
    lexicon: str | None
    min_precision: float | None = None
    min_probability: float | None = None
    """The probability from which a fact is stated. None for a model without calibrated facts."""
    frames: bool = True
    crop: bool = False
    fps: float | None = None
    numbered: bool = False


@dataclass(frozen=True)
class Contents:
    fingerprint: str
    """Of the recording's content. Random for frames that could be read only once."""
    model: str
    settings: Settings
    segments: Sequence[Segment] = field(repr=False)
    instruments: Sequence[Total] = field(repr=False)
    actions: Sequence[Total] = field(repr=False)
    caveats: Sequence[str]
    warnings: Sequence[str]
    """They name no file."""
    truncated: bool
    """True if the recording ended before it should have."""
    videos: Sequence[tuple[str, float]]
    """The fingerprint and the start of each video file of the recording."""
    measured_precision: float | None
    """The share of facts that were true at this setting, when the model was calibrated."""
    known_instruments: Sequence[str] = field(repr=False)
    """All that the lexicon names, so that each has one colour in every report."""

    # What follows can identify a patient, and is written only to private/.
    source: str = field(repr=False)
    """The name of the recording's file, or of its first and last."""
    details: Sequence[str] = field(repr=False)
    """The warnings in full, with the files that they are about."""
    pictures: Album = field(repr=False, compare=False)
    """The key frame of each segment as JPEG, or no bytes if it has none."""

    @property
    def name(self) -> str:
        """What the recording is called wherever its own name must not be."""
        return f"case-{self.fingerprint[:8]}"

    @property
    def start(self) -> float:
        return self.segments[0].start

    @property
    def end(self) -> float:
        return self.segments[-1].end

    @property
    def frames(self) -> int:
        return sum(segment.frames for segment in self.segments)

    @property
    def coverage(self) -> Sequence[Total]:
        """Time by status."""
        return time_by(self.segments, lambda segment: [segment.status])

    @cached_property
    def chapters(self) -> Sequence[Chapter]:
        return outline(self.segments, self.instruments, self.actions)
