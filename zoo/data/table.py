"""Tables as people save them: any common separator, a title above the header, empty rows."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from zoo import limits
from zoo._util.words import plain
from zoo.data.cells import ERROR_CELL, cell_text, listed_in, looks_listed
from zoo.data.workbook import read_workbook
from zoo.errors import ZooError, listed, some, warn
from zoo.files import parse_json, read_lines, read_text

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
JSON_LINES = (".jsonl", ".ndjson")
WORKBOOKS = (".xlsx", ".xlsm")

Names = Mapping[str, Sequence[str]]
"""For each column, the headers that stand for it, the preferred one first."""
Required = Collection[str | tuple[str, ...]]
"""Columns that must be there. A tuple asks for any one of its columns."""

_LINE = re.compile(r"[^\r\n]+(?:\r?\n|\r)?|\r?\n|\r")
# Any other unit stays in the name, so that milliseconds are never read as seconds.
_SECONDS = re.compile(r"[(\[]\s*((in )?(s|secs?|seconds)|(h+:)?m+:ss[.,\w]*)\s*[)\]]")


class NoHeader(ZooError):
    """No row names all the columns that are needed."""


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    """From 1, as a spreadsheet shows it."""
    cells: dict[str, str]
    """The cells that are not empty, by column."""
    headers: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The header that each known column was found under."""


@lru_cache(4096)
def column_name(header: str) -> str:
    """`Start Time (s)` is `start_time`."""
    name = _SECONDS.sub("", unicodedata.normalize("NFC", plain(header)).lower())
    return re.sub(r"[\s_-]+", "_", name.strip(" *:#\"'"))


class _Header:
    def __init__(self, cells: Iterable[str], names: Names) -> None:
        self.given = [column_name(cell) for cell in cells]
        present, self.headers = set(self.given), dict[str, str]()
        for column, headers in names.items():
            if found := next((h for h in map(column_name, headers) if h in present), None):
                self.headers[column] = found
        # With no plain caption column, `caption_1`, `caption_2` and so on are one row's captions.
        numbered = []
        for stem in () if "caption" in self.headers else names.get("caption", ()):
            if numbered := [n for n in self.given if n != stem == n.rstrip("_0123456789")]:
                self.headers["caption"] = numbered[0]
                break
        self.further = [self.given.index(name) for name in dict.fromkeys(numbered[1:])]
        taken = {"", *names, *numbered, *self.headers.values()}
        self.places = {name: i for i, name in enumerate(self.given) if name not in taken}
        self.places |= {column: self.given.index(name) for column, name in self.headers.items()}
        self.width = max((i + 1 for i, name in enumerate(self.given) if name), default=0)

    def is_repeated(self, cells: Sequence[str]) -> bool:
        """Files that were joined end to end hold their header more than once."""
        last = self.width - 1
        if len(cells) <= last or cells[last][:2].lower() != self.given[last][:2]:
            return False
        return [column_name(cell) for cell in cells[: self.width]] == self.given[: self.width]

    def errors(self, cells: Sequence[str]) -> list[str]:
        places = ((name, self.places[column]) for column, name in self.headers.items())
        used = ((name, cells[place]) for name, place in places if place < len(cells))
        return [f"the {name} is {cell}" for name, cell in used if ERROR_CELL.fullmatch(cell)]

    def lacks(self, required: Required) -> list[tuple[str, ...]]:
        choices = [(need,) if isinstance(need, str) else need for need in required]
        return [choice for choice in choices if self.places.keys().isdisjoint(choice)]

    def rows(self, number: int, cells: Sequence[str]) -> list[Row]:
        """Return a row for each of the line's captions, or none if it is empty."""
        found = {name: cells[i] for name, i in self.places.items() if i < len(cells) and cells[i]}
        further = [cells[i] for i in self.further if i < len(cells)]
        if not further and found.get("caption", "")[-1:] not in ("]", ")", "}"):
            return [Row(number, found, self.headers)] if found else []
        captions = [
            plain(c) for cell in (found.pop("caption", ""), *further) for c in listed_in(cell)
        ]
        several = [found | {"caption": caption} for caption in captions if caption]
        return [Row(number, each, self.headers) for each in several or [found] if each]


def read_table(
    path: Path, required: Required, names: Names | None = None, sheet: str | None = None
) -> list[Row]:
    """Read CSV, TSV, a workbook or JSON Lines, from the first line with the required columns."""
    names = {need: (need,) for need in required if isinstance(need, str)} | dict(names or {})
    if path.suffix.lower() in JSON_LINES:
        rows = _records(path, required, names)
    else:
        rows = _sheet(path, required, names, sheet)
    if doubted := [row.number for row in rows if looks_listed(row.cells.get("caption", ""))]:
        warn(
            f"{path}, row {some(doubted, 3)}: the caption is read as one sentence. If it is "
            'several, give each a row, or write them as ["one", "another"].'
        )
    return rows


def _sheet(path: Path, required: Required, names: Names, sheet: str | None) -> list[Row]:
    if (suffix := path.suffix.lower()) in (".xls", ".ods", ".numbers"):
        raise ZooError(f"{path}: {suffix} files are not read. Save the table as .xlsx or CSV.")
    readings: dict[str, Iterator[Sequence[str] | None]]
    if suffix in WORKBOOKS:
        readings = {title: iter(rows) for title, rows in read_workbook(path, sheet).items()}
    else:
        text = read_text(path)
        _check_count(path, max(text.count("\n"), text.count("\r")))
        if any(line.end() - line.start() > limits.LINE_CHARACTERS for line in _LINE.finditer(text)):
            raise ZooError(
                f"{path}: a line is over the limit of {limits.LINE_CHARACTERS:,} characters. "
                "Give a table with a row on each line."
            )
        readings = {separator: _lines(text, separator) for separator in SEPARATORS}
    found, nearest = [], _Header((), names)
    for title, lines in readings.items():
        for number, cells in enumerate(itertools.islice(lines, HEADER_WITHIN), 1):
            header = _Header(cells or (), names)
            if not header.lacks(required):
                found.append((number, title, header))
                break
            nearest = max(nearest, header, key=lambda h: (-len(h.lacks(required)), h.width))
    if not found:
        raise _no_header(path, nearest, required, names)
    if len(found) > 1 and suffix in WORKBOOKS:
        raise ZooError(
            f"{path}: several sheets hold such a table ({some(title for _, title, _ in found)}). "
            "Keep one, or choose one with `zoo data import --sheet`."
        )
    number, title, header = min(found, key=lambda hit: (hit[0], -hit[2].width))
    for column in names.keys() & header.places.keys():
        if header.given.count(name := header.given[header.places[column]]) > 1:
            raise ZooError(f"{path}, row {number}: two columns are called {name!r}. Rename one.")
    return _rows(path, header, enumerate(readings[title], number + 1), suffix not in WORKBOOKS)


def _no_header(path: Path, nearest: _Header, required: Required, names: Names) -> ZooError:
    if not nearest.width:
        return ZooError(f"{path}: no rows. The file is empty.")
    wanted = ", and one called ".join(
        " or ".join(names.get(column, (column,))[0] for column in choice)
        for choice in nearest.lacks(required)
    )
    return NoHeader(
        f"{path}: found no header row with a column called {wanted}. The likeliest header has: "
        f"{some(name[:40] for name in nearest.given if name)}. Add or rename that column."
    )


def _lines(text: str, separator: str) -> Iterator[Sequence[str] | None]:
    """Yield each row's cells, or None for a row whose quotes do not pair up."""
    # Spaces between a closing quote and the separator are no fault.
    padding = re.compile(rf'(?<=[^"]") +(?={re.escape(separator)}|\r?$)')
    lines = (
        padding.sub("", line[0]) if '" ' in line[0] else line[0] for line in _LINE.finditer(text)
    )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield None


def _check_count(path: Path, number: int) -> None:
    if number > limits.ROWS:
        raise ZooError(f"{path}: more than the limit of {limits.ROWS:,} rows. Divide the table.")


def _rows(
    path: Path, header: _Header, lines: Iterable[tuple[int, Sequence[str] | None]], typed: bool
) -> list[Row]:
    rows, problems = list[Row](), []
    for number, line in lines:
        _check_count(path, number)
        if line is not None and not any(line):
            continue
        cells = [plain(cell) for cell in line or ()]
        if line is None:
            problems.append(
                f"{path}, row {number}: a quote is not closed where its cell ends, or the cell is "
                f"over the limit of {csv.field_size_limit():,} characters. Put the whole cell in "
                "quotes, and double those inside it."
            )
        elif typed and any(cells[header.width :]):
            problems.append(
                f"{path}, row {number}: more cells than the header has columns. "
                "Put quotes around a cell that holds the separator, or name every column."
            )
        elif not typed and (faulty := header.errors(cells)):
            problems.append(
                f"{path}, row {number}: {some(faulty)}, a spreadsheet's error. Mend the formula, "
                "or type the value."
            )
        elif not header.is_repeated(cells):
            rows += header.rows(number, cells)
    if problems:
        raise ZooError(listed(problems))
    return rows


def _records(path: Path, required: Required, names: Names) -> list[Row]:
    """Read JSON Lines. A list of sentences makes a row for each."""
    rows: list[Row] = []
    headers: dict[tuple[str, ...], _Header] = {}
    for number, line in read_lines(path):
        _check_count(path, number)
        if not line:
            continue
        record = parse_json(line, where := f"{path}, row {number}")
        if not isinstance(record, dict):
            raise ZooError(f"{where}: expected one {{...}} object on each line.")
        if (keys := tuple(record)) not in headers:
            headers[keys] = _Header(keys, names)
        header, values = headers[keys], list(record.values())
        place = header.places.get("caption")
        several = place is not None and isinstance(values[place], list)
        for sentence in (values[place or 0] or [""]) if several else [None]:
            if several:
                values[place or 0] = sentence
            for name in names.keys() & header.places.keys():
                if isinstance(values[header.places[name]], dict | list | bool):
                    raise ZooError(f"{where}: {name} must be text or a number.")
            cells = [plain(cell_text(value)) for value in values]
            rows += header.rows(number, cells)
    if all(header.lacks(required) for header in headers.values()):
        raise _no_header(path, next(iter(headers.values()), _Header((), names)), required, names)
    return rows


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
