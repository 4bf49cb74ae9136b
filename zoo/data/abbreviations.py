"""A user's table of abbreviations."""

from pathlib import Path

from zoo.data.table import read_table
from zoo.errors import ZooError


def read_abbreviations(path: Path) -> dict[str, str]:
    """Read a table with the columns `abbreviation` and `expansion`."""
    table: dict[str, str] = {}
    for row in read_table(path, ("abbreviation", "expansion")):
        short, full = row.cells.get("abbreviation"), row.cells.get("expansion")
        if not short or not full:
            raise ZooError(f"{path}, row {row.number}: fill both abbreviation and expansion.")
        if table.setdefault(short.lower(), full).lower() != full.lower():
            raise ZooError(f"{path}, row {row.number}: {short!r} already has another expansion.")
    return table
