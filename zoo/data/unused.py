"""Columns and folders that a table's author seems to have meant, and that are not read."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from zoo.data.problems import Problem
from zoo.data.sample import Sample
from zoo.data.split_names import split_along, split_of
from zoo.data.table import Row
from zoo.data.times import is_time

_CAPTION_WORDS = frozenset(
    {"caption", "captions", "sentence", "sentences", "reference", "references"}
)
_SPLIT_WORDS = frozenset({"split", "fold", "partition", "subset", "test", "train", "holdout"})
_GROUP_WORDS = frozenset({"patient", "subject", "case", "operation", "surgery", "procedure"})
_ID_WORDS = frozenset({"id", "no", "nr", "number", "code"})
LOOKED_AT = 200


def unused_columns(rows: Iterable[Row], used: Collection[str]) -> dict[str, list[str]]:
    """Return the first filled cells of each other column."""
    found: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        for header, cell in row.cells.items():
            if header not in used and len(found[header]) < LOOKED_AT:
                found[header].append(cell)
    return dict(found)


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


def unused_folders(
    rows: Sequence[Row], files: Collection[str], splits: Mapping[str, Sequence[Sample]]
) -> Iterator[Problem]:
    """Find samples that were drawn into another split than their file's folder names."""
    # A split column is the user's word, unless it was drawn over groups called train and test.
    if any("split" in row.cells for row in rows) and not any(
        split_of(row.cells.get("group", "")) for row in rows
    ):
        return
    placed = {sample.id: split for split, samples in splits.items() for sample in samples}
    stated = {
        row.cells["id"]: split_along(re.split(r"[/\\]", row.cells[column])[:-1])
        for row in rows
        for column in files
        if column in row.cells and "id" in row.cells
    }
    moved = [name for name, split in stated.items() if split and split != placed[name]]
    if moved and len(set(stated.values()) - {None}) > 1:
        message = (
            f"{len(moved)} samples are not in the split that their folder names, such as "
            f"{moved[0]} ({placed[moved[0]]}). To keep those, add a split column."
        )
        yield Problem("split", message, fatal=False)
