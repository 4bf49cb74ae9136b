"""What is wrong with a data set, or looks meant and is not used, as records to list at once."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from zoo.data.cells import is_time
from zoo.data.paths import split_of
from zoo.data.sample import Sample
from zoo.data.table import Row
from zoo.errors import some


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str
    message: str
    row: int | None = None
    fatal: bool = True

    def at(self, source: object) -> str:
        return f"{source}{f', row {self.row}' if self.row else ''}: {self.message}"


def _has_boxes(sample: Sample) -> bool:
    """A graph of nothing but the whole frame has none."""
    return bool(sample.graph and any(box != (0, 0, 1, 1) for box in sample.graph.unit_boxes()))


def without_boxes(samples: Iterable[Sample]) -> list[Problem]:
    """Find the videos with no box in any frame, in a set that has scene graphs."""
    groups = defaultdict(list)
    for sample in samples:
        if sample.references:
            groups[sample.group].append(sample)
    everything = [sample for group in groups.values() for sample in group]
    if not any(sample.graph for sample in everything):
        return []
    named = [name for name in groups if name is not None]
    bare = sum(not _has_boxes(sample) for sample in everything)
    if empty := sorted(name for name in named if not any(map(_has_boxes, groups[name]))):
        found = f"{len(empty)} of {len(named)} videos have captions but no boxes: {some(empty)}"
    elif 2 * bare > len(everything):
        found = f"{bare} of {len(everything)} frames have captions but no boxes"
    else:
        return []
    if empty and not any(sample.graph for name in empty for sample in groups[name]):
        effect = "A detector learns no boxes from them, and only the image track can use them."
    else:
        effect = (
            "A model that reads or learns boxes takes them to show no instrument, whatever their "
            "captions say. Add their boxes, leave them out, or use a recipe that reads frames."
        )
    return [Problem("no_boxes", f"{found}. {effect}", fatal=False)]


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
