"""The columns of a sheet of captions or phases: their usual names, and those that look meant."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

from zoo.data import manifest
from zoo.data.cells import is_time
from zoo.data.problems import group_by_patient, unused, unused_columns
from zoo.data.table import NoHeader, Required, Row, column_name
from zoo.errors import ZooError, suggest, warn

_STARTS = ("start", "begin", "from", "onset", "beginning", "started", "starts", "in", "beginn")
_ENDS = ("end", "stop", "to", "finish", "until", "ended", "ends", "out", "ende")
_AFTER = (
    *("", "time", "timestamp", "ts", "t", "at", "point", "timecode", "tc", "offset"),
    *("s", "sec", "secs", "second", "seconds", "time_s", "time_sec", "time_secs", "time_seconds"),
    *("time_ss.msec", "time_hh:mm:ss.ms"),  # ELAN
)
_BEFORE = ("time", "timestamp", "t", "ts", "segment", "clip", "event", "temporal_segment")


def _spellings(words: Sequence[str]) -> tuple[str, ...]:
    """`stop`, `stop_time`, `StopTime`, `t_stop` and so on."""
    pairs = [*((word, after) for after, word in product(_AFTER, words)), *product(_BEFORE, words)]
    return tuple(dict.fromkeys(gap.join(pair).strip("_") for pair in pairs for gap in ("_", "")))


_MOMENTS = ("time", "timestamp", "seconds", "time_s", "time_sec", "time_seconds", "timecode", "t")
COLUMNS = {
    "caption": (
        *("caption", "sentence", "description", "text", "report", "narration"),
        *manifest.NAMES["caption"],
        *("transcript", "transcription", "commentary", "subtitle"),
    ),
    "phase": manifest.NAMES["phase"],
    "fingerprint": ("fingerprint",),
    "file": (
        *("file", "image", "filename", "file_name", "image_path", "path", "frame"),
        *("file_path", "filepath", "image_name", "image_file", "img", "img_path", "frame_path"),
    ),
    "video": (
        *("video", "video_id", "video_name", "video_file", "recording", "clip"),
        *("video_path", "video_filename", "videoid", "videoname", "vid"),
    ),
    "start": ("start", "start_time", "begin", "from", *_spellings(_STARTS), "tmin", *_MOMENTS),
    "end": ("end", "end_time", "stop", "to", *_spellings(_ENDS), "tmax"),
    "start_frame": (
        *("start_frame", "frame_start", "first_frame", "begin_frame", "from_frame", "startframe"),
        *("frame_number", "frame_no", "frame_nr", "frame_num", "frame_index", "frame_idx"),
    ),
    "end_frame": ("end_frame", "frame_end", "last_frame", "stop_frame", "to_frame", "endframe"),
    "group": ("group", "patient", "patient_id", "case", "case_id"),
    "split": manifest.NAMES["split"],
    **{column: (column,) for column in ("origin", "reviewed", "maybe_names")},
}
# A duration is read only on request: as often as not, it is the whole video's.
KNOWN = (*COLUMNS, "duration")
TIMES = ("start", "end", "duration")
_PLACES = ("file", "video", "start", "start_frame", "fingerprint")
_NUMBER = re.compile(r"\d+(?:\.0+)?")
_LENGTHS = frozenset({"duration", "length", "dur"})
_TIME_WORDS = {*_STARTS, *_ENDS, *_LENGTHS, *_MOMENTS, "offset", "ms", "sec", "minute", "minutes"}


def read_sheet(path: Path, columns: Mapping[str, str], sheet: str | None) -> list[Row]:
    """Read the rows, with the user's own headers for some columns."""
    for column in columns.keys() - KNOWN:
        raise ZooError(f"--column: there is no column {column!r}. {suggest(column, KNOWN)}")
    taken = set(map(column_name, columns.values()))
    names = {
        key: tuple(h for h in usual if h not in taken) or usual for key, usual in COLUMNS.items()
    }
    names = {key: usual for key, usual in names.items() if taken.isdisjoint(usual)}
    names |= {column: (header,) for column, header in columns.items()}
    try:
        required: Required = [*sorted(columns), ("caption", "phase"), _PLACES]
        rows = manifest.read_rows(path, required, names, sheet)
    except NoHeader as error:
        raise ZooError(f'{error} Or name yours, as in --column caption="Op note".') from None
    if rows and rows[0].headers.get("start", "").startswith("onset") and "end" not in columns:
        for row in rows:  # Alone, an `offset` could as well be the start.
            if offset := row.cells.pop(rows[0].headers["start"].replace("onset", "offset"), None):
                row.cells.setdefault("end", offset)
    group_by_patient(rows)
    _find_frame_numbers(rows)
    others = unused_columns(rows, {*COLUMNS, *columns})
    for row in rows:
        for header in others:
            row.cells.pop(header, None)
    filled = {name for row in rows for name in row.cells}
    _question_times(path, filled, others)
    times = [row.cells[key] for row in rows for key in TIMES if key in row.cells]
    if all(re.fullmatch(r"0([.,]\d+)?|\d([.,]\d+)?e-0?\d", t.lower()) for t in times) and any(
        len(time) > len("0.123") or "e" in time.lower() for time in times
    ):
        raise ZooError(
            f"{path}: every time is under one second, so they seem to be parts of a day, as a "
            "spreadsheet stores times. Give their cells the format h:mm:ss and save the sheet "
            "again. If they are seconds, round them to three decimals."
        )
    for header, column in unused(filled, others).items():
        warn(
            f"{path}: the column {header!r} is not used. If it holds the {column}, add "
            f'--column {column}="{header}".'
        )
    for row in rows:
        for column in filled & {"group", "split", "video"} - row.cells.keys():
            row.cells[column] = ""
    return rows


def _find_frame_numbers(rows: Sequence[Row]) -> None:
    """Numbers under a header such as `Frame` count frames, whichever column it stands for."""
    headers = rows[0].headers if rows else {}
    timed = any("start" in row.cells for row in rows)
    for column, meant in (("file", "start_frame"), ("start", "start_frame"), ("end", "end_frame")):
        words = set(re.findall("[a-z]+", headers.get(column, "")))
        counts = not words.isdisjoint({"frame", "frames"}) and words.isdisjoint(_MOMENTS)
        if counts and not (column == "file" and timed):
            filled = [row for row in rows if column in row.cells]
            if 2 * sum(bool(_NUMBER.fullmatch(row.cells[column])) for row in filled) > len(filled):
                for row in filled:
                    row.cells[meant] = row.cells.pop(column)


def _question_times(path: Path, filled: set[str], others: Mapping[str, list[str]]) -> None:
    for header, cells in others.items():
        words, timed = re.findall("[a-z]+", header), all(map(is_time, cells))
        named = next((c for c in ("start", "end") if header.startswith((f"{c}_", f"{c}("))), None)
        if named and filled.isdisjoint({named, f"{named}_frame"}):
            # Passing over `end_ms` would quietly take one frame for the whole span.
            raise ZooError(
                f"{path}: is {header!r} the {named} time? If it is in seconds or h:mm:ss, add "
                f"--column {named}={header}. If not, convert or rename it."
            )
        clocks = all(re.match(r"\d+:\d\d", cell) for cell in cells)
        rising = "start" in filled and "end" not in filled and re.fullmatch(r"t_?\d", header)
        if clocks or (timed and (rising or not _TIME_WORDS.isdisjoint(words))):
            column = "end" if "start" in filled and set(_STARTS).isdisjoint(words) else "start"
            column = column if _LENGTHS.isdisjoint(words) else "duration"
            if column != "duration" or filled.isdisjoint({"end", "duration"}):
                warn(
                    f"{path}: the column {header!r} looks like a time, and is not used. If it is "
                    f'the {column} in seconds or h:mm:ss, add --column {column}="{header}".'
                )
