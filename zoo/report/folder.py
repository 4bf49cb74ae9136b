"""A report's folder: writing it, and reading it again.

Whatever can identify a patient lies in private/, from the first byte written. The files beside that
folder are safe to send.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from zoo import outputs
from zoo.errors import ZooError, explain, warn
from zoo.facts.lexicon import LexiconFile, kept_as
from zoo.facts.records import ClassRecord
from zoo.files import digest, read_bytes, read_json, sha256
from zoo.phases import Event, Phase
from zoo.report import formats, totals
from zoo.report.contents import Contents, Settings
from zoo.report.draft import Draft
from zoo.report.formats import FORMATS
from zoo.report.pictures import Album
from zoo.report.segments import Segment
from zoo.report.stored import DETAILS, DOCUMENT, FORMAT_VERSION, PRIVATE, read_document
from zoo.report.totals import Total
from zoo.report.wording import NO_PHASES

EMBEDDED_PAGE = "private/report.html"
CLIP = "private/clip.mp4"
JOURNAL = "private/.zoo-journal"


@contextmanager
def staging(out: Path, fingerprint: str) -> Iterator[Path]:
    """Check and lock `out`, and give the folder to `write` in."""
    with outputs.folder(
        out,
        "report",
        subject=fingerprint,
        names=[*FORMATS, formats.NOTE, DETAILS, formats.STYLESHEET],
        earlier=partial(_replaceable_version_1, fingerprint),
        within=PRIVATE,
    ) as staged:
        yield staged
    (out / JOURNAL).unlink(missing_ok=True)


def write(report: Contents, staged: Path, embed_frames: bool = False) -> None:
    def put(name: str, pieces: Iterable[bytes | str]) -> None:
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        with (staged / name).open("wb") as file:
            # A file's name need not be valid UTF-8.
            file.writelines(
                p if isinstance(p, bytes) else p.encode(errors="replace") for p in pieces
            )

    report = replace(report, clip=_write_clip(report, staged / CLIP))
    for name, writer in formats.files_of(report).items():
        put(name, writer(report))
    details = {
        "format_version": FORMAT_VERSION,
        "fingerprint": report.fingerprint,
        "source": report.source,
        "warnings": list(report.details),
    } | ({"lexicon": report.lexicon.model_dump()} if report.lexicon else {})
    put(DETAILS, [json.dumps(details, indent=1, ensure_ascii=False), "\n"])
    put(formats.STYLESHEET, [_stylesheet(report)])
    for place in range(len(report.segments) + len(report.events)):
        if picture := report.pictures[place]:
            put(formats.picture_file(place, len(report.segments)), [picture])
    if embed_frames:
        put(EMBEDDED_PAGE, formats.page(report, embedded=True))


def _write_clip(report: Contents, target: Path) -> Path | None:
    """A clip that cannot be had does not cost the whole report."""
    if report.clip is None:
        return None
    target.parent.mkdir(exist_ok=True)
    try:
        if isinstance(report.clip, Path):
            return Path(shutil.copyfile(report.clip, target.with_suffix(report.clip.suffix)))
        return report.clip(target)
    except (ZooError, FileNotFoundError) as error:
        warn(f"The report has no clip. {error}")
        return None


def _stylesheet(report: Contents) -> str:
    own = f'body[data-page="{formats.page_key(report)}"]'
    name = "".join(f"\\{ord(letter):06x}" for letter in report.source)
    return (
        f"{own} .pictured {{ display: block; }}\n{own} #unpictured {{ display: none; }}\n"
        f'{own} #source::before {{ content: "{name}" " \\b7  "; }}\n'
    )


def others_in(out: Path) -> list[str]:
    """Name what lies beside a report and is no part of it, so that nobody vouches for it."""
    ours = {*FORMATS, formats.NOTE, PRIVATE, outputs.RECORD}
    return sorted({entry.name for entry in out.iterdir()} - ours)


def _replaceable_version_1(fingerprint: str, out: Path) -> Iterable[str]:
    """Version 1 kept its checksums in report.json. Without them, an edit cannot be ruled out."""
    try:
        document = read_json(out / DOCUMENT)
        written = dict(document.pop("checksums"))
    except (ZooError, AttributeError, KeyError, TypeError, ValueError):
        return ()
    if document.get("fingerprint") != fingerprint:
        raise ZooError(f"{out} holds the report of another recording. Choose another folder.")
    found = {name: sha256(out / name) for name in FORMATS if (out / name).exists()}
    found[DOCUMENT] = digest(document)
    if edited := [name for name in found if found[name] != written.get(name)]:
        raise ZooError(
            f"{out}: {', '.join(edited)} was edited since it was written, and would be lost. "
            "Choose another folder."
        )
    return found


def read(path: Path) -> Contents:
    """Read a folder or its report.json. Pictures and names come with it if private/ is there."""
    file = path / DOCUMENT if path.is_dir() else path
    document = read_document(file)
    try:
        return _contents(document, file.parent)
    except ValidationError as error:
        raise explain(error, str(file)) from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ZooError(f"{file}: not a whole report ({error!r}). Run `zoo report` again.") from None


def _contents(document: dict[str, Any], out: Path) -> Contents:
    document = {"phases": (), "events": (), "draft": None, "no_note": NO_PHASES} | document
    settings = TypeAdapter(Settings).validate_python(document["settings"])
    segments = TypeAdapter(list[Segment]).validate_python(list(map(_flat, document["segments"])))
    if not segments:
        raise ValueError("no segments")
    if document["format_version"] == 1:
        document, private = _from_version_1(document, segments, settings), document
    else:
        private = read_json(out / DETAILS) if (out / DETAILS).exists() else {}
        private = private if private.get("fingerprint") == document["fingerprint"] else {}
    events, album = TypeAdapter(tuple[Event, ...]).validate_python(document["events"]), Album()
    draft: Draft | None = TypeAdapter(Draft | None).validate_python(document["draft"])
    clips = sorted((out / PRIVATE).glob(f"{Path(CLIP).stem}.*")) if private and draft else []
    for place in range(len(segments) + len(events)):
        picture = out / formats.picture_file(place, len(segments))
        album.append(read_bytes(picture) if private and picture.exists() else b"")

    def time_by(kind: str) -> list[Total]:
        spans = document["spans_by"].get(kind, {})
        return [
            Total(name, seconds, tuple((start, end) for start, end in spans.get(name, ())))
            for name, seconds in document["seconds_by"].get(kind, {}).items()
        ]

    return Contents(
        fingerprint=document["fingerprint"],
        model=document["model"],
        settings=settings,
        segments=segments,
        instruments=time_by("instrument"),
        actions=time_by("action"),
        findings=time_by("finding"),
        caveats=tuple(document["caveats"]),
        warnings=document["warnings"],
        truncated=document["truncated"],
        videos=[(video["fingerprint"], video["start"]) for video in document["videos"]],
        measured_precision=document.get("measured_precision"),
        classes=TypeAdapter(list[ClassRecord]).validate_python(document.get("classes", [])),
        known_instruments=tuple(document["known_instruments"]),
        phases=TypeAdapter(tuple[Phase, ...]).validate_python(document["phases"]),
        events=events,
        draft=draft,
        no_note=document["no_note"],
        source=private.get("source", document["source"]),
        lexicon=TypeAdapter(LexiconFile | None).validate_python(private.get("lexicon")),
        details=private.get("warnings", []),
        pictures=album,
        clip=clips[0] if clips else None,
    )


def _flat(segment: dict[str, Any]) -> dict[str, Any]:
    """Turn a stored segment into the fields of `Segment`.

    In version 1 `text` was the guess, and what the report stood by was `supported`, if any.
    """
    if key := segment["key_frame"]:
        objects = [(found["label"], found["box"]) for found in key["objects"]]
        key = {"confidence": segment["confidence"], **key, "objects": objects}
    text = segment.get("supported", segment["text"])
    return {"guess": segment["text"], **segment, "text": text, "key_frame": key}


def _from_version_1(
    document: dict[str, Any], segments: list[Segment], settings: Settings
) -> dict[str, Any]:
    """Version 1 stored no spans, and its warnings named files."""
    lexicon = kept_as(None, settings.lexicon)
    found = totals.of_facts(segments, lexicon)._asdict()
    known = lexicon.file.instruments if lexicon else document["seconds_by"]["instrument"]
    warnings = {
        "The recording is cut short.": document["truncated"],
        "Times are assumed: each frame counts as one second.": document.get("assumed_times"),
        f"There were warnings about the recording's files. See {DETAILS}.": document["warnings"],
    }
    return document | {
        "fingerprint": document.get("fingerprint") or digest(document)[:32],
        "videos": [],
        "warnings": list(filter(warnings.get, warnings)),
        "known_instruments": list(map(totals.spoken, known)),
        "spans_by": {kind: {t.name: t.spans for t in each} for kind, each in found.items()},
    }
