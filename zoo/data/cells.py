"""What a cell holds: a time as people write it, or several sentences as a program lists them.

A time may be `83.5`, `83,5`, `1:23.5`, `00:01:23,500` or `1m23.5s`.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress

from zoo.errors import ZooError

_SECONDS = r"(\d{1,12}(?:[.,]\d*)?(?:e[-+]?\d{1,2})?|[.,]\d+)"
_CLOCK = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]\d(?:[.,]\d+)?)")
_UNITS = re.compile(
    rf"\+?(?=.)(?:(\d{{1,6}}) ?h ?)?(?:(\d{{1,6}}) ?m(?:in)? ?)?"
    rf"(?:{_SECONDS} ?(?:s|secs?|seconds?)?)?"
)
# A spreadsheet shows a typed 23:30 as it is, but a typed 24:30 as 24:30:00.
_PAST_A_DAY = re.compile(r"(2[4-9]|[3-9]\d|[1-9]\d{2,3}):([0-5]\d):00(?:\.0+)?")
_HOURS = re.compile(r"0*(?:[1-9]\d+):\d\d:(?!00(?:\.0+)?$).+")
ERROR_CELL = re.compile(r"#[A-Z/0]+[!?]|#N/A")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def is_time(cell: str) -> bool:
    match = _CLOCK.fullmatch(cell) or _UNITS.fullmatch(cell.lower())
    return bool(match and any(match.groups()))


class Clock:
    """Reads the times of one table. Together they tell whether `1,234` has a decimal comma."""

    def __init__(self, cells: Iterable[str] = ()) -> None:
        cells = list(cells)
        self._long = any(map(_HOURS.fullmatch, cells))
        """Some time is truly ten hours or more, so 24:30:00 may be."""
        plain = (cell for cell in cells if not _GROUPED.fullmatch(cell) and ":" not in cell)
        self._decimal = "," if any(re.fullmatch(r"\d+,\d+", cell) for cell in plain) else "."

    def seconds(self, cell: str) -> float:
        if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != self._decimal:
            whole, part = cell.split(grouped[1])
            raise ZooError(
                f"the time {cell!r} could be {whole}{part} seconds or just over {whole}. Write it "
                "without a thousands separator, or as h:mm:ss.fff."
            )
        if not self._long and (typed := _PAST_A_DAY.fullmatch(cell)):
            return 60.0 * int(typed[1]) + int(typed[2])
        text = " ".join(cell.lower().split())
        if not (match := _CLOCK.fullmatch(text) or _UNITS.fullmatch(text)) or not any(
            match.groups()
        ):
            raise ZooError(
                f"the time {cell[:40]!r} is not seconds, m:ss or h:mm:ss from the video's start."
            )
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
        return round(3600 * hours + 60 * minutes + seconds, 6)


_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_ITEMS = rf"\s*+(?:(?:{_STRING})\s*+,?\s*+)*+"
_LIST = re.compile(rf"\[{_ITEMS}\]|c?\({_ITEMS}\)|\{{{_ITEMS}\}}", re.DOTALL)
_LIKE_A_LIST = re.compile(r"""^\[\s*["'{\u201c\u2018]|\w\.? ?\|+ ?\w""")


def _unquoted(string: str) -> str:
    with suppress(ValueError):
        return str(json.loads(string, strict=False)).encode().decode()
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        return str(ast.literal_eval(string)).encode().decode()
    return string[1:-1]


def listed_in(cell: str) -> list[str]:
    """Return the strings of a cell that is a list of them, and else the cell alone."""
    if not _LIST.fullmatch(cell):
        return [cell]
    # Not `literal_eval` of the whole: it would join NumPy's items, which have no commas.
    return [_unquoted(string) for string in re.findall(_STRING, cell, re.DOTALL)] or [""]


def looks_listed(sentence: str) -> bool:
    """Say whether this may be several sentences, in a form that `listed_in` leaves whole."""
    return ("|" in sentence or sentence[:1] == "[") and bool(_LIKE_A_LIST.search(sentence))


def cell_text(value: object) -> str:
    """The number 2.0 is `2`, as a spreadsheet shows it."""
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)
