"""A stored report's names and version, and the summary that the table and the search read of it.

Unlike `read_report`, a summary opens no picture and imports no torch, so hundreds take a moment.
"""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from zoo import outputs
from zoo._util.documents import validated
from zoo.facts.lexicon import OWN, Lexicon, LexiconFile, kept_as
from zoo.files import check_version, read_json

FORMAT_VERSION = 3
"""Version 2 has no findings, and no record of each class."""
PRIVATE, DOCUMENT = "private", "report.json"
DETAILS = "private/source.json"


class Span(BaseModel):
    name: str
    start: float
    end: float
    probability: float


class _Fact(BaseModel):
    instrument: str | None
    verb: str | None
    target: str | None
    probability: float


class Line(BaseModel):
    """A segment."""

    start: float
    end: float
    status: str
    text: str
    supported: str | None = None
    facts: list[_Fact] = []

    @property
    def said(self) -> str:
        """In version 1, beside calibrated facts, `text` was only a guess."""
        said = self.text if self.supported is None else self.supported
        return said if self.status == "described" else ""


class _Settings(BaseModel):
    lexicon: str | None = None
    stream: int | None = None


class _Video(BaseModel):
    fingerprint: str


class _Step(BaseModel):
    phase: str | None
    title: str


class _Draft(BaseModel):
    scope: str
    steps: list[_Step]
    event_titles: dict[str, str]


class Summary(BaseModel):
    fingerprint: str | None = None
    videos: list[_Video] | None = None
    model: str
    caveats: list[str]
    settings: _Settings
    truncated: bool
    segments: list[Line] = Field(min_length=1)
    phases: list[Span] = []
    events: list[Span] = []
    draft: _Draft | None = None
    no_note: str | None = None
    whole: bool = False
    flags: list[str] = []

    def abridged(self) -> Self:
        """Keep only the first and last segments, so that a thousand reports fit in memory."""
        return self.model_copy(update={"segments": [self.segments[0], self.segments[-1]]})

    @property
    def parts(self) -> list[str]:
        """The fingerprint of each video. Version 1 has only that of all the files together."""
        if self.videos is None:
            return [self.fingerprint] if self.fingerprint else []
        return [video.fingerprint for video in self.videos]

    @property
    def phase_titles(self) -> dict[str, str]:
        steps = self.draft.steps if self.draft else ()
        return {step.phase: step.title for step in steps if step.phase}

    @property
    def event_titles(self) -> dict[str, str]:
        return self.draft.event_titles if self.draft else {}


def case_name(fingerprint: str) -> str:
    """What a recording is called wherever its own name must not be."""
    return f"case-{fingerprint[:8]}"


def read_document(file: Path) -> Any:
    outputs.settle(file.parent)
    check_version(document := read_json(file), FORMAT_VERSION, file)
    return document


class _Details(BaseModel):
    fingerprint: str | None = None
    lexicon: LexiconFile | None = None


def read_lexicon(folder: Path, report: Summary) -> Lexicon | None:
    """A lexicon of the user's own lies in private/, and so may have been left behind."""
    file = folder / DETAILS
    own = report.settings.lexicon == OWN and file.exists()
    details = validated(_Details, read_json(file) if own else {}, file)
    same = details.fingerprint == report.fingerprint
    return kept_as(details.lexicon if same else None, report.settings.lexicon)


def read_summary(folder: Path) -> Summary:
    return validated(Summary, read_document(folder / DOCUMENT), folder / DOCUMENT)
