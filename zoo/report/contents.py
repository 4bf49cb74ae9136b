"""What a finished report holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from zoo.facts.lexicon import LexiconFile
from zoo.facts.records import ClassRecord
from zoo.phases import Event, Phase
from zoo.report.chapters import Chapter, by_step, outline
from zoo.report.draft import Draft, as_markdown
from zoo.report.pictures import Album
from zoo.report.segments import Segment
from zoo.report.stored import case_name
from zoo.report.totals import Total, time_by, unnamed
from zoo.report.wording import NO_PHASES, step_length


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
    """No fact is stated below this probability. None for a model without calibrated facts."""
    frames: bool = True
    crop: bool = False
    fps: float | None = None
    numbered: bool = False
    stream: int | None = None


@dataclass(frozen=True)
class Contents:
    fingerprint: str
    """Of the recording's content. Random for frames that could be read only once."""
    model: str
    settings: Settings
    segments: Sequence[Segment] = field(repr=False)
    instruments: Sequence[Total] = field(repr=False)
    actions: Sequence[Total] = field(repr=False)
    findings: Sequence[Total] = field(repr=False)
    caveats: Sequence[str]
    warnings: Sequence[str]
    """They name no file."""
    truncated: bool
    """True if the recording ended before it should have."""
    videos: Sequence[tuple[str, float]]
    """The fingerprint and the start of each video file of the recording."""
    measured_precision: float | None
    """The share of facts that were true at this setting, when the model was calibrated."""
    classes: Sequence[ClassRecord] = field(repr=False)
    """The same for each instrument and finding, and for verbs and targets."""
    known_instruments: Sequence[str] = field(repr=False)
    """All that the lexicon names, so that each has one colour in every report."""
    phases: Sequence[Phase] = field(repr=False)
    """In order of time. There are none without a note."""
    events: Sequence[Event] = field(repr=False)
    draft: Draft | None = field(repr=False)
    no_note: str | None
    """Why there is no note, if there is none."""

    # What follows can identify a patient, and is written only to private/.
    source: str = field(repr=False)
    """The name of the recording's file, or of its first and last."""
    lexicon: LexiconFile | None = field(repr=False)
    """The user's own, if the report was read with one. `zoo find` takes its synonyms."""
    details: Sequence[str] = field(repr=False)
    """The warnings in full, with the files that they are about."""
    pictures: Album = field(repr=False, compare=False)
    """The key frame of each segment and then of each event as JPEG, or no bytes if it has none."""
    clip: Path | Callable[[Path], Path] | None = field(repr=False, compare=False)
    """The draft's clip: its file, or what cuts it under about the name given and returns that."""

    @property
    def name(self) -> str:
        return case_name(self.fingerprint)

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
    def unnamed(self) -> Sequence[Total]:
        return unnamed(self.segments)

    @property
    def note(self) -> str | None:
        """The draft operative note as Markdown, or None where none can be stood by."""
        return as_markdown(self.draft, self.provenance, self.cautions) if self.draft else None

    @property
    def provenance(self) -> str:
        length = step_length(self.start, self.end)
        return f"Drafted by {self.model} from {length} of video ({self.name})."

    @property
    def cautions(self) -> list[str]:
        """What stands above the note. Its scope replaces a truncation's warning."""
        own = (self.draft.scope, *self.draft.caveats) if self.draft else ()
        return list(filter(None, [*own, *self.warnings[self.truncated :]]))

    @property
    def refusal(self) -> str | None:
        """Why a model that writes notes wrote none."""
        return None if self.no_note == NO_PHASES else self.no_note

    @property
    def whole(self) -> bool:
        """Whether the note covers the operation from its first step to its last."""
        return bool(self.draft and self.draft.whole)

    @property
    def flags(self) -> list[str]:
        """What a reviewer of the note would look at."""
        if not (draft := self.draft):
            return []
        return [f"{step.title}. {flag}" for step in draft.steps for flag in draft.flags(step)]

    @cached_property
    def chapters(self) -> Sequence[Chapter]:
        if self.draft:
            return by_step(self.draft.steps, self.segments, self.instruments)
        return outline(self.segments, self.instruments, self.actions)
