"""A finished report, and its four files."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from zoo._util.escaping import view
from zoo.files import atomic, sha256, write_json
from zoo.report import wording
from zoo.report.destination import FILES, make_room, sealed
from zoo.report.outline import Chapter, outline
from zoo.report.pictures import Album
from zoo.report.rendering import render
from zoo.report.segments import Segment
from zoo.report.totals import Total, time_by
from zoo.report.wording import NOTICE
from zoo.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Settings:
    every: float
    window: float
    min_confidence: float
    decoding: str
    lexicon: str | None
    min_precision: float | None = None
    min_probability: float | None = None
    """The probability from which a fact is stated. None for a model without calibrated facts."""
    frames: bool = True
    crop: bool = False


@dataclass(frozen=True)
class Report:
    source: str
    model: str
    settings: Settings
    segments: Sequence[Segment] = field(repr=False)
    instruments: Sequence[Total] = field(repr=False)
    actions: Sequence[Total] = field(repr=False)
    caveats: Sequence[str]
    warnings: Sequence[str]
    truncated: bool
    """True if the video ended before it should have."""
    pictures: Album = field(repr=False, compare=False)
    """The key frame of each segment as JPEG, or no bytes if it has none."""
    videos: Sequence[tuple[str, float]] = ()
    """The name of each file of the recording and its start, unless the source was frames."""
    fingerprint: str | None = None
    """Tells this recording from another of the same name."""
    assumed_times: bool = False
    measured_precision: float | None = None
    """The share of facts that were true at this setting, when the model was calibrated."""
    known_instruments: Sequence[str] = field(default=(), repr=False)
    """All that the lexicon names, so that each has one colour in every report."""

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

    def to_json(self) -> dict[str, Any]:
        """Return what report.json holds."""
        checksums = {}
        for name in FILES[:-1]:
            found = hashlib.sha256()
            for piece in render(name, report=self):
                found.update(piece.encode())
            checksums[name] = found.hexdigest()
        return self._document(checksums)

    def to_records(self) -> list[dict[str, Any]]:
        """Return the segments of report.json, without their key frames."""
        segments = map(_segment_json, self.segments)
        return [{key: s[key] for key in s if key != "key_frame"} for s in segments]

    def _repr_html_(self) -> str:
        rows = (
            (wording.clock(s.start), wording.clock(s.end), wording.said(s)) for s in self.segments
        )
        notes = [
            wording.trust(self.settings.min_probability, self.measured_precision),
            *[wording.ASSUMED_TIMES] * self.assumed_times,
            *self.warnings,
            *self.caveats,
        ]
        title = f"{self.source}, by {self.model}"
        return view(title, ("From", "To", "What the model says"), rows, notes, NOTICE)

    def _document(self, checksums: Mapping[str, str]) -> dict[str, Any]:
        totals = {"status": self.coverage, "instrument": self.instruments, "action": self.actions}
        document = {
            "format_version": FORMAT_VERSION,
            "notice": NOTICE,
            "zoo_version": __version__,
            "source": self.source,
            "fingerprint": self.fingerprint,
            "model": self.model,
            "caveats": list(self.caveats),
            "warnings": list(self.warnings),
            "truncated": self.truncated,
            "assumed_times": self.assumed_times,
            "settings": asdict(self.settings),
            "measured_precision": self.measured_precision,
            "frames": self.frames,
            "seconds_by": {
                kind: {total.name: total.seconds for total in found}
                for kind, found in totals.items()
            },
            "chapters": [{"start": c.start, "end": c.end, "title": c.title} for c in self.chapters],
            "segments": list(map(_segment_json, self.segments)),
        }
        return sealed(document, checksums)

    def save(self, out: str | os.PathLike[str]) -> None:
        """Write the four files. A report of another recording, or an edited one, is moved aside."""
        folder = Path(out)
        make_room(folder, self.fingerprint)
        for name in FILES[:-1]:
            with atomic(folder / name) as partial, partial.open("wb") as file:
                file.writelines(piece.encode() for piece in render(name, report=self))
        checksums = {name: sha256(folder / name) for name in FILES[:-1]}
        write_json(folder / FILES[-1], self._document(checksums))


def _segment_json(segment: Segment) -> dict[str, Any]:
    document = asdict(replace(segment, files=()))
    del document["files"]
    document["facts"] = list(document["facts"])
    if segment.key_frame:
        document["key_frame"]["facts"] = list(document["key_frame"]["facts"])
        document["key_frame"]["objects"] = [
            {"label": label, "box": [round(side, 4) for side in box]}
            for label, box in segment.key_frame.objects
        ]
    return document
