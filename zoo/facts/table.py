"""Each class's record on the calibration's samples, as cards, reports and commands show it."""

from collections.abc import Iterable

from zoo.errors import some
from zoo.facts.beliefs import NEVER
from zoo.facts.records import ClassRecord

HEADER = ("What", "Stated from", "Present", "Stated", "True")
_UNNAMED = {"unnamed": "an instrument, not named", "verb": "any verb", "target": "any target"}


def _title(record: ClassRecord) -> str:
    name = record.name.replace("_", " ")
    own = name if record.kind == "instrument" else f"{name} ({record.kind})"
    return own if name else _UNNAMED[record.kind]


def summary(table: Iterable[ClassRecord]) -> list[ClassRecord]:
    """Leave out the single verbs and targets, which their depth's record sums up."""
    return [row for row in table if not (row.name and row.kind in ("verb", "target"))]


def rows(table: Iterable[ClassRecord]) -> list[tuple[str, ...]]:
    """Return the cells under `HEADER`."""
    return [
        (
            _title(row),
            "never" if row.threshold == NEVER else f"{100 * row.threshold:g}%",
            str(row.present),
            str(row.stated),
            "" if row.precision is None else f"{row.precision:.0%}",
        )
        for row in table
    ]


def unstated(table: Iterable[ClassRecord]) -> str:
    """Say which instruments and findings the model passes over, if any."""
    names = [row.name.replace("_", " ") for row in summary(table) if row.threshold == NEVER]
    listed = some(filter(None, names), 20)
    return listed and f"It never names these, since it is wrong about them too often: {listed}."
