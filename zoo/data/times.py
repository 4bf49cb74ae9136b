"""Times as people write them: `83.5`, `83,5`, `1:23.5`, `00:01:23,500` or `1m23.5s`."""

import re
from collections.abc import Iterable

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
