"""The cells of an .xlsx workbook, as text.

python-calamine gives no cell's format, without which a typed 1:30 cannot be told from 1:30:00.
"""

import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from zoo import limits
from zoo.data.cells import cell_text
from zoo.errors import ZooError, suggest
from zoo.files import check_size

COLUMNS = 256
_EMPTY_ROWS = re.compile(
    rb'(?:<row r="[^<>]*+>(?:(?<=/>)|(?:<c [^<>]*+>(?:(?<=/>)|</c>))*+</row>))++'
)


def _span(cell: Any) -> datetime.timedelta | None:
    value = cell.value
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.datetime) and value.year in (1900, 1904):
        # Past 24:00, a cell in a plain time format holds one of the calendar's first days.
        zero = (
            datetime.datetime(1899, 12, 31) if value.year == 1900 else datetime.datetime(1904, 1, 1)
        )
        return None if re.search("[dy]", _format(cell)) else value - zero
    return value if isinstance(value, datetime.timedelta) else None


def _format(cell: Any) -> str:
    """Return the number format without its locale, colours and quoted text."""
    return re.sub(r'\[(?![hms]+\])[^]]*\]|"[^"]*"', "", cell.number_format.lower())


def _text(cell: Any) -> str:
    if (span := _span(cell)) is not None:
        minutes, seconds = divmod(round(span.total_seconds(), 3), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        # A spreadsheet takes a typed 1:30 for an hour and a half. Give what it shows, as CSV does.
        return f"{clock}:{seconds:06.3f}" if "s" in _format(cell) else clock
    return cell_text(cell.value)


def _without_empty_rows(path: Path) -> io.BytesIO:
    """Formatting whole columns can store a million empty rows, and openpyxl parses every cell."""
    slim = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(slim, "w") as copy:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_size(unpacked, limits.TEXT_FILE_BYTES, f"{path}, unpacked")
        for name in dict.fromkeys(archive.namelist()):
            content = archive.read(name)
            if "worksheets/" in name and (end := content.rfind(b"</sheetData>")) > 0:
                last = max(content.rfind(b"</v>"), content.rfind(b"</is>"))
                tail = content.find(b"</row>", last) + len(b"</row>") if last > 0 else end
                content = _EMPTY_ROWS.sub(b"", content[:tail]) + content[end:]
            copy.writestr(name, content)
    return slim


def read_workbook(path: Path, sheet: str | None = None) -> dict[str, list[Sequence[str]]]:
    """Return the rows of the named sheet, or of each visible one. A formula gives its value."""
    import openpyxl

    try:
        slim = _without_empty_rows(path)
        with (
            warnings.catch_warnings(action="ignore"),  # About styles and extensions.
            closing(openpyxl.load_workbook(slim, read_only=True, data_only=True)) as book,
        ):
            pages = [
                page
                for page in book.worksheets
                if (page.title.lower() == sheet.lower() if sheet else page.sheet_state == "visible")
            ]
            if sheet and not pages:
                raise ZooError(f"{path}: no sheet {sheet!r}. {suggest(sheet, book.sheetnames)}")
            return {page.title: _rows(page) for page in pages}
    except ZooError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file.
        raise ZooError(
            f"{path}: not a readable workbook ({error}). Save it again, without a password."
        ) from None


def _rows(page: Any) -> list[Sequence[str]]:
    page.reset_dimensions()  # Some programs state them wrongly.
    rows = itertools.islice(page.iter_rows(), limits.ROWS + 1)
    return [[_text(cell) for cell in row[:COLUMNS]] if row else () for row in rows]
