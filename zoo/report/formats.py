"""A report's output formats. A new one is a function here and a line in `FORMATS`.

What they write is meant to be sent, so none may use a report's `source`, `details` or `pictures`.
"""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from zoo._util.escaping import view
from zoo.files import digest
from zoo.report import wording
from zoo.report.contents import Contents
from zoo.report.draft import moment, plain
from zoo.report.rendering import data_uri, render
from zoo.report.segments import Segment
from zoo.report.stored import DOCUMENT, FORMAT_VERSION
from zoo.version import __version__

STYLESHEET = "private/page.css"
"""The page shows its pictures and the recording's name only if it finds this."""
NOTE = "note.md"


def page(report: Contents, embedded: bool = False) -> Iterable[str]:
    """Point to the pictures in private/. An `embedded` page holds them, so it is private too."""

    def picture(place: int) -> str:
        content = report.pictures[place]
        if not content:
            return ""
        return (
            data_uri(content, "image/jpeg")
            if embedded
            else picture_file(place, len(report.segments))
        )

    clip = report.clip.name if isinstance(report.clip, Path) else ""
    return render(
        "report.html",
        report=report,
        picture=picture,
        clip=clip and (clip if embedded else f"private/{clip}"),
        anchors=_anchors(report),
        stylesheet=None if embedded else STYLESHEET,
        key=page_key(report),
    )


def _anchors(report: Contents) -> dict[int, list[int]]:
    """Give each second that the note links to a segment, so that its links need no script."""
    if not (draft := report.draft):
        return {}
    times = [time for event in report.events for time in (event.start, event.key_time)]
    times += [draft.clip.start, draft.clip.end] if draft.clip else []
    for step in draft.steps:
        times += [
            *(step.span or ()),
            *(w.time for w in step.words + step.doubt if w.time is not None),
        ]
    shown = [place for place, segment in enumerate(report.segments) if segment.frames]
    found = defaultdict(list)
    for second, time in {int(time): time for time in sorted(times)}.items():
        after = bisect_right(shown, time, key=lambda place: report.segments[place].start)
        found[shown[max(after - 1, 0)]].append(second)
    return found


def note(report: Contents) -> Iterable[str]:
    return [report.note or ""]


def markdown(report: Contents) -> Iterable[str]:
    return render("report.md", report=report)


def subtitles(report: Contents) -> Iterable[str]:
    return render("report.vtt", report=report)


def json_text(report: Contents) -> Iterable[str]:
    return json.dumps(document(report), indent=1, ensure_ascii=False), "\n"


FORMATS: dict[str, Callable[[Contents], Iterable[str]]] = {
    "report.html": page,
    "report.md": markdown,
    "report.vtt": subtitles,
    DOCUMENT: json_text,
}
"""Each file that every report has, and what gives its text in pieces."""


def files_of(report: Contents) -> dict[str, Callable[[Contents], Iterable[str]]]:
    return FORMATS | {NOTE: note} if report.draft else FORMATS


def picture_file(place: int, segments: int) -> str:
    """The pictures of the events follow those of so many segments."""
    name = f"{place + 1:04d}" if place < segments else f"event-{place - segments + 1}"
    return f"private/frames/{name}.jpg"


def page_key(report: Contents) -> str:
    """Tie a page to its own private/, so that it never shows the pictures of another report."""
    times = [segment.key_frame and segment.key_frame.time for segment in report.segments]
    times += [event.key_time for event in report.events]
    return digest([report.fingerprint, report.settings.crop, times])[:16]


def document(report: Contents) -> dict[str, Any]:
    totals = {"status": report.coverage, "instrument": report.instruments, "action": report.actions}
    others = {"finding": report.findings, "unnamed": report.unnamed}
    totals |= {kind: each for kind, each in others.items() if each}
    return {
        "format_version": FORMAT_VERSION,
        "notice": wording.NOTICE,
        "zoo_version": __version__,
        "source": report.name,
        "fingerprint": report.fingerprint,
        "videos": [{"fingerprint": found, "start": start} for found, start in report.videos],
        "model": report.model,
        "caveats": list(report.caveats),
        "warnings": list(report.warnings),
        "truncated": report.truncated,
        "settings": asdict(report.settings),
        "measured_precision": report.measured_precision,
        "classes": to_jsonable_python(report.classes),
        "known_instruments": list(report.known_instruments),
        "frames": report.frames,
        "note": report.note,
        "no_note": report.no_note,
        "whole": report.whole,
        "flags": report.flags,
        "phases": to_jsonable_python(report.phases),
        "events": to_jsonable_python(report.events),
        "draft": to_jsonable_python(report.draft),
        "seconds_by": {kind: {t.name: t.seconds for t in each} for kind, each in totals.items()},
        "spans_by": {
            kind: {t.name: list(map(list, t.spans)) for t in each} for kind, each in totals.items()
        },
        "chapters": [{"start": c.start, "end": c.end, "title": c.title} for c in report.chapters],
        "segments": list(map(_segment, report.segments)),
    }


def _segment(segment: Segment) -> dict[str, Any]:
    found = asdict(replace(segment, files=()))
    found["supported"] = segment.supported
    found["facts"], found["files"] = list(found["facts"]), list(map(list, segment.files))
    if segment.key_frame:
        found["key_frame"]["facts"] = list(found["key_frame"]["facts"])
        found["key_frame"]["objects"] = [
            {"label": label, "box": [round(side, 4) for side in box]}
            for label, box in segment.key_frame.objects
        ]
    return found


def notebook_view(report: Contents) -> str:
    clock = wording.clock
    rows: Iterable[tuple[str, ...]]
    rows = ((clock(s.start), clock(s.end), wording.said(s)) for s in report.segments)
    if draft := report.draft:
        steps = ((step, step.span) for step in draft.steps if step.span)
        rows = ((*(moment(t).text for t in at), f"{s.title}. {plain(s.words)}") for s, at in steps)
    about = draft.scope if draft else report.refusal and f"No note. {report.refusal}"
    trust = wording.trust(report.settings.min_probability, report.measured_precision)
    return view(
        f"{report.name}, by {report.model}",
        ("From", "To", "What the model says"),
        rows,
        [about or "", *report.flags, trust, *report.warnings, *report.caveats],
        wording.NOTICE,
    )
