"""Tables as people save them: any common separator, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from zoo.errors import ZooError
from zoo.files import read_text

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """From 1, as a spreadsheet shows it."""
    cells: dict[str, str]
    """The cells that are not empty, by column."""


def column_name(header: str) -> str:
    return re.sub(r"[\s_]+", "_", header.strip().lower())


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """Read the rows under the first line that names all the required columns."""
    text = read_text(path)
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        try:
            for number, cells in zip(range(1, HEADER_WITHIN), reader, strict=False):
                header = [column_name(cell) for cell in cells]
                if set(required) <= set(header):
                    rows = [_row(path, n, header, r) for n, r in enumerate(reader, number + 1)]
                    return [row for row in rows if row.cells]
        except csv.Error as error:
            raise ZooError(f"{path}, line {reader.line_num}: {error}.") from None
    raise ZooError(f"{path}: found no header row with the columns {', '.join(required)}.")


def _row(path: Path, number: int, header: list[str], cells: list[str]) -> Row:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise ZooError(
            f"{path}, row {number}: more cells than the header has columns. "
            "Put quotes around a cell that holds the separator."
        )
    pairs = zip(header, cells, strict=False)
    return Row(number, {name: cell.strip() for name, cell in pairs if cell.strip()})
