"""SRT and WebVTT. A cue that cannot be read is an error, never a part of the cue before it.

pysubs2 would put such a cue, and WebVTT's notes and cue names, into the caption before them.
"""

import html
import io
import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from zoo import limits
from zoo._util.words import plain
from zoo.data.cells import Clock
from zoo.data.table import Row
from zoo.errors import ZooError, listed, some, warn
from zoo.files import read_text

SUFFIXES = (".srt", ".vtt")
ROLLED_LINES = 4
"""The most lines that rolling subtitles keep on screen."""
PAUSE = 0.5
"""Cues that lie these seconds apart do not run on."""

_TIMING = re.compile(r"([\d:.,]+)\s*-->\s*([\d:.,]+)(?:\s.*)?")
_BROKEN = re.compile(r"-->|^\d+:\d\d[\d:.,]*+\W{1,9}\d+:\d\d[\d:.,]*+$")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")
_MARKUP = re.compile(
    r"</?(?:[ibuscv]|font|lang|ruby|rt)(?:[.\s][^<>]*)?>|<\d+:[\d:.]+>|\{\\[^{}]*\}", re.IGNORECASE
)


@dataclass
class _Cue:
    number: int
    start: str
    end: str
    lines: list[str] = field(default_factory=list)


def read_subtitles(path: Path) -> list[Row]:
    """Return a row for each cue that has text, numbered by the line of its times."""
    cues = _cues(path)
    for cue in cues:
        text = html.unescape(_MARKUP.sub("", "\n".join(cue.lines)))
        cue.lines = [" ".join(line.split()) for line in text.split("\n") if line.split()]
    if not (cues := _unrolled([cue for cue in cues if cue.lines], path)):
        raise ZooError(f"{path}: holds no subtitles.")
    return [
        Row(cue.number, {"start": cue.start, "end": cue.end, "caption": " ".join(cue.lines)})
        for cue in cues
    ]


def _cues(path: Path) -> list[_Cue]:
    raw = list(io.StringIO(read_text(path, limits.SMALL_FILE_BYTES), newline=None))
    lines, vtt = [plain(line) for line in raw], path.suffix.lower() == ".vtt"
    cues: list[_Cue] = []
    problems, strays, skipping, in_cue = [], [], False, False
    for index, line in enumerate(lines):
        opens = not index or not lines[index - 1]
        labels = index + 1 < len(lines) and "-->" in lines[index + 1]
        if timing := _TIMING.fullmatch(line):
            cues.append(_Cue(index + 1, timing[1], timing[2]))
            skipping, in_cue = False, True
        elif not line:
            # In WebVTT an empty line ends a cue, and a line of spaces does not.
            skipping, in_cue = False, in_cue and not (vtt and raw[index] == "\n")
        elif skipping or (vtt and opens and _NOT_A_CUE.match(line)):
            skipping = True
        elif labels and (line.isdigit() or (vtt and opens)):
            continue  # The next cue's number or name.
        elif _BROKEN.search(line) or (not vtt and (not cues or (opens and line.isdigit()))):
            problems.append(
                f"{path}, line {index + 1}: expected a cue, with times as in "
                "00:01:02,500 --> 00:01:04,000."
            )
        elif in_cue:
            cues[-1].lines.append(line)
        else:
            strays.append(index + 1)
    if problems:
        raise ZooError(listed(problems, 10))
    if strays:
        warn(f"{path}: text without times is skipped, as players skip it (line {some(strays)}).")
    return cues


def _repeated(before: _Cue, cue: _Cue) -> int | None:
    """Count the cue's first lines that were the last of the one before. None after a pause."""
    try:
        if Clock().seconds(cue.start) - Clock().seconds(before.end) >= PAUSE:
            return None
    except ZooError:
        return None
    counts = range(min(ROLLED_LINES, len(before.lines), len(cue.lines)), 0, -1)
    return next((count for count in counts if before.lines[-count:] == cue.lines[:count]), 0)


def _unrolled(cues: list[_Cue], path: Path) -> list[_Cue]:
    """Where most cues repeat the end of the one before and some add to it, keep what is new."""
    counts = [_repeated(before, cue) for before, cue in pairwise(cues)]
    adds = any(
        count and count < len(cue.lines) for count, cue in zip(counts, cues[1:], strict=True)
    )
    if not adds or sum(map(bool, counts)) <= counts.count(0):
        return cues
    warn(f"{path}: these subtitles roll, so each line is read once, at the time when it is new.")
    kept = cues[:1]
    for count, cue in zip(counts, cues[1:], strict=True):
        del cue.lines[: count or 0]
        if cue.lines:
            kept.append(cue)
        else:
            kept[-1].end = cue.end
    return kept
