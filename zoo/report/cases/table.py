"""One table of many cases: the length of each phase and the time of each event."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import floor
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

from zoo._util.escaping import spreadsheet
from zoo.phases import Procedure
from zoo.report.cases.key import Key
from zoo.report.draft import LEAST_GAP
from zoo.report.rendering import render
from zoo.report.stored import Span, Summary
from zoo.report.totals import spoken
from zoo.report.usual import Usual, usual_lengths
from zoo.report.wording import NO_PHASES, NOTICE

FORMAT_VERSION = 1
PAGE, SHEET, KEY_SHEET = FILES = ("cases.html", "cases.csv", "private/key.csv")
FAILED = f"No report could be made. The reason is in {KEY_SHEET}."


class Cell(NamedTuple):
    mark: Literal["", "long", "short", "partly seen", "not seen"]
    start: int | None = None
    seconds: int | None = None
    whole: bool = False
    """Whether `seconds` is the phase's length, and not just the least that it can be."""


@dataclass(frozen=True)
class Row:
    name: str
    status: Literal["note", "partial note", "no note", "superseded", "failed"]
    reason: str = ""
    report: Summary | None = None
    phases: Mapping[str, Cell] = field(default_factory=dict)
    """Without a note there are none: it is not that they were not seen."""
    events: Mapping[str, Cell] = field(default_factory=dict)

    @property
    def seconds(self) -> int | None:
        return floor(self.report.segments[-1].end) if self.report else None

    @property
    def outliers(self) -> int:
        return sum(cell.mark in ("long", "short") for cell in self.phases.values())


def rows_of(cases: Mapping[str, Summary | None], procedure: Procedure | None) -> list[Row]:
    parts = {name: set(report.parts) for name, report in cases.items() if report}
    usual, rows = usual_lengths(procedure) if procedure else {}, []
    for name, report in cases.items():
        if report is None:
            rows.append(Row(name, "failed", FAILED))
        elif fuller := [other for other in parts if set() < parts[name] < parts[other]]:
            reason = f"Its video is part of {fuller[0]}, which has more chapters."
            rows.append(Row(name, "superseded", reason, report))
        elif report.draft is None:
            cut_short = " The recording is cut short." * report.truncated
            rows.append(Row(name, "no note", (report.no_note or NO_PHASES) + cut_short, report))
        else:
            order = procedure.names if procedure else []
            phases = {n: _phase(n, report, usual.get(n), order[:1]) for n in report.phase_titles}
            events = {n: _event(n, report.events) for n in report.event_titles}
            status: Literal["note", "partial note"] = "note" if report.whole else "partial note"
            rows.append(Row(name, status, report.draft.scope, report, phases, events))
    return rows


def _phase(name: str, report: Summary, usual: Usual | None, openers: Sequence[str]) -> Cell:
    """Add up a phase that came more than once."""
    if not (own := [phase for phase in report.phases if phase.name == name]):
        return Cell("not seen")
    # A phase may have gone on where nothing was recognised, or beyond the recording.
    starts, ends = [p.start for p in report.phases], [p.end for p in report.phases]
    starts += [report.segments[-1].end] * report.whole
    ends += [report.segments[0].start] * (report.whole or name in openers)
    whole = all(_near(p.start, ends, p.end) and _near(p.end, starts, p.start) for p in own)
    start, seconds = floor(own[0].start), sum(floor(p.end) - floor(p.start) for p in own)
    if usual and seconds > usual.longest:
        return Cell("long", start, seconds, whole)
    if not whole:
        return Cell("partly seen", start, seconds)
    return Cell("short" if usual and seconds < usual.shortest else "", start, seconds, whole)


def _near(time: float, others: Iterable[float], own: float) -> bool:
    return any(abs(other - time) <= LEAST_GAP and other != own for other in others)


def _event(name: str, events: Iterable[Span]) -> Cell:
    starts = [event.start for event in events if event.name == name]
    return Cell("", floor(min(starts))) if starts else Cell("not seen")


def write(
    cases: Mapping[str, Summary | None], key: Key, procedure: Procedure | None, staged: Path
) -> None:
    rows = rows_of(cases, procedure)
    reports = [row.report for row in rows if row.report]
    phases = _titles(procedure.phases if procedure else (), (r.phase_titles for r in reports))
    events = _titles(procedure.events if procedure else (), (r.event_titles for r in reports))
    _write_sheet(staged / SHEET, [_record(row, phases, events) for row in rows])
    listed = (
        {"case": name, "file": file, "problem": entry.problem}
        for name, entry in key.cases.items()
        for file in entry.files
    )
    _write_sheet(staged / KEY_SHEET, list(listed))
    measured = {
        name: [cell.seconds or 0 for row in rows if (cell := row.phases.get(name)) and cell.whole]
        for name in phases
    }
    page = render(
        PAGE,
        rows=rows,
        phases=phases,
        events=events,
        usual=procedure and usual_lengths(procedure),
        medians={name: (median(each), len(each)) for name, each in measured.items() if each},
        models=list(dict.fromkeys(report.model for report in reports)),
        caveats=list(dict.fromkeys(caveat for report in reports for caveat in report.caveats)),
    )
    (staged / PAGE).write_text("".join(page), "utf-8")


def _titles(names: Iterable[str], worded: Iterable[Mapping[str, str]]) -> dict[str, str]:
    found = {name: spoken(name).capitalize() for name in names}
    for titles in worded:
        found |= titles
    return found


def _record(row: Row, phases: Iterable[str], events: Iterable[str]) -> dict[str, object]:
    found: dict[str, object] = {"case": row.name, "status": row.status, "reason": row.reason}
    found |= {"recording_seconds": row.seconds, "outliers": row.outliers if row.phases else None}
    for name in phases:
        cell = row.phases.get(name, Cell(""))
        found |= {f"{name}_seconds": cell.seconds, f"{name}_mark": cell.mark}
    for name in events:
        cell = row.events.get(name, Cell(""))
        found |= {f"{name}_time": cell.start, f"{name}_seen": _seen(row.events.get(name))}
    found["flags"] = " ".join(row.report.flags) if row.report and row.phases else ""
    return found | {"model": row.report.model if row.report else "", "notice": NOTICE}


def _seen(event: Cell | None) -> str:
    return (event.mark or "seen") if event else ""


def _write_sheet(file: Path, records: Sequence[Mapping[str, object]]) -> None:
    """With a byte order mark, without which Excel misreads all but ASCII."""
    file.parent.mkdir(exist_ok=True)
    with file.open("w", encoding="utf-8-sig", errors="replace", newline="") as sheet:
        writer = csv.writer(sheet)
        writer.writerow(map(spreadsheet, [*records[0], "format_version"]))
        writer.writerows(map(spreadsheet, [*record.values(), FORMAT_VERSION]) for record in records)
