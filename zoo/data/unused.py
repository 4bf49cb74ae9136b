"""Columns and folders that a table's author seems to have meant, and that are not read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from zoo.data.problems import Problem
from zoo.data.split_names import split_of
from zoo.data.table import Row
from zoo.data.times import is_time

_CAPTION_WORDS = frozenset(
    {"caption", "captions", "sentence", "sentences", "reference", "references"}
)
_SPLIT_WORDS = frozenset({"split", "fold", "partition", "subset", "test", "train", "holdout"})
_GROUP_WORDS = frozenset({"patient", "subject", "case", "operation", "surgery", "procedure"})
_ID_WORDS = frozenset({"id", "no", "nr", "number", "code"})
_PATIENT = re.compile(r"(?:patient|subject|case)_?(?:id|no|nr|number|code)\.?")
LOOKED_AT = 200


def unused_columns(rows: Iterable[Row], used: Collection[str]) -> dict[str, list[str]]:
    """Return the first filled cells of each other column."""
    found: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        for header, cell in row.cells.items():
            if header not in used and len(found[header]) < LOOKED_AT:
                found[header].append(cell)
    return dict(found)


def group_by_patient(rows: Sequence[Row]) -> None:
    """Without a group column, take one such as `Subject ID` that is filled in every row."""
    if rows and not any("group" in row.cells for row in rows):
        for header in filter(_PATIENT.fullmatch, list(rows[0].cells)):
            if all(header in row.cells for row in rows):
                for row in rows:
                    row.cells["group"] = row.cells.pop(header)
                return


def unused(filled: Collection[str], others: Mapping[str, list[str]]) -> dict[str, str]:
    """Return each of the other headers that looks meant, with the column that it may stand for."""
    found = {}
    for header, cells in others.items():
        words = set(re.findall("[a-z]+", re.sub(r"(?<=[a-z])id$", "_id", header)))
        if "split" not in filled and (words & _SPLIT_WORDS or all(map(split_of, cells))):
            found[header] = "split"
        elif "group" not in filled and words & _GROUP_WORDS and words & _ID_WORDS:
            found[header] = "group"
        elif not words.isdisjoint(_CAPTION_WORDS) and any(" " in cell for cell in cells):
            found[header] = "caption"
    return found


def unused_in_manifest(rows: Sequence[Row], used: Collection[str]) -> Iterator[Problem]:
    filled = {name for row in rows for name in row.cells}
    others = unused_columns(rows, used)
    meant = unused(filled, others)
    for header, cells in () if "time" in filled else others.items():
        if re.search("time|^start|^sec", header) and all(map(is_time, cells)):
            meant[header] = "time"
    for header, column in meant.items():
        remedy = "give each a row" if column == "caption" else f"call it {column}"
        message = f"the column {header!r} is not used. If it holds {column}s, {remedy}."
        yield Problem("column", message, fatal=False)
