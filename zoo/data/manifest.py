"""The manifest: a table with a row for each caption, or for a frame's phase."""

import csv
import io
import os
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoo import limits
from zoo._util.words import words
from zoo.data.cells import ERROR_CELL, Clock, listed_in
from zoo.data.graph import canonical_label, read_graph
from zoo.data.images import open_image
from zoo.data.paths import groups_by_path, split_along, split_named
from zoo.data.problems import Problem, group_by_patient, unused, unused_columns, unused_in_manifest
from zoo.data.sample import Data, Mask, Sample
from zoo.data.splits import (
    UNGROUPED,
    draw_by_operation,
    draw_splits,
    leaks,
    near_leaks,
    tells_splits,
    whole_groups,
)
from zoo.data.table import JSON_LINES, WORKBOOKS, Names, Required, Row, read_table
from zoo.errors import ZooError, listed, some, warn
from zoo.files import check_version, write_text

FORMAT_VERSION = 1
SUFFIXES = (".csv", ".tsv", *JSON_LINES, *WORKBOOKS)
FILES = ("image", "graph", "features")
NAMES: Names = {
    "id": ("id", "image_id"),
    "caption": (
        *("caption", "captions", "sentence", "text"),
        *("sentences", "reference", "references", "description", "narration"),
    ),
    "phase": ("phase", "phase_name", "surgical_phase"),
    **{column: (column, f"{column}_path") for column in FILES},
    "group": ("group", "patient", "patient_id", "case", "case_id", "video", "video_id"),
    "time": ("time",),
    "split": (
        *("split", "subset", "set", "partition", "data_split", "dataset_split", "split_name"),
        *("train_test", "train/test", "train_val_test", "train/val/test", "train_test_split"),
    ),
}
FURTHER = ("mask", "mask_labels", "origin")
"""Columns with no other name. Cells that mean something else in a user's table are passed over."""
TRANSCRIBED = "machine-transcribed"
ORIGINS = {
    TRANSCRIBED: "{} captions are machine-transcribed from speech. Words may be misheard, and a "
    "narrator does not always speak of what is in view.",
    "model-labelled": "{} captions are model-labelled: a model wrote them. "
    "Scores on them favour that model and those taught from it.",
}
"""What a caption's `origin` may be, with the caveat that follows it into cards and tables."""
PREDICTIONS = ("prediction", "predictions", "predicted", "pred", "hypothesis", "generated")
REFERENCES = ("reference", "references", "ref", "refs", "ground_truth", "gt", "target")
SENTENCE_NAMES: Names = {
    **NAMES,
    "id": ("image_id", "id"),  # Where COCO's records have both, `id` numbers the caption.
    "caption": ("prediction", *NAMES["caption"][:4], *PREDICTIONS, *NAMES["caption"], *REFERENCES),
}
REFERENCE_NAMES: Names = {
    **SENTENCE_NAMES,
    "caption": (*NAMES["caption"][:4], *REFERENCES, *NAMES["caption"], *PREDICTIONS),
}
DECODED_ON_FAILURE = 2000
# A spreadsheet would run such a cell as a formula. An apostrophe before it keeps it text.
_FORMULA = re.compile(r"'*[=+\-@]")


def read_rows(
    path: Path,
    required: Required = ("caption", ("id", *FILES)),
    names: Names = NAMES,
    sheet: str | None = None,
) -> list[Row]:
    """Read a table. If `write_rows` wrote it, check its version and undo its apostrophes."""
    rows = read_table(path, required, names, sheet)
    for row in rows:
        if version := row.cells.get("format_version"):
            whole = re.fullmatch("([0-9]{1,6})(?:[.,]0+)?", version)  # As pandas saves it: 1.0.
            number = int(whole[1]) if whole else None
            check_version({"format_version": number}, FORMAT_VERSION, f"{path}, row {row.number}")
            for name, cell in row.cells.items():
                if cell[0] == "'" and _FORMULA.match(cell):
                    row.cells[name] = cell[1:]
    return rows


def write_manifest(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    columns = [name for name in (*NAMES, *FURTHER) if any(row.get(name) for row in rows)]
    write_rows(path, columns, ([row.get(name, "") for name in columns] for row in rows))


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*columns, "format_version"])
    for cells in rows:
        writer.writerow([*(f"'{c}" if _FORMULA.match(c) else c for c in cells), FORMAT_VERSION])
    # Without the byte order mark, Excel shows other letters than those written.
    write_text(path, f"\ufeff{text.getvalue()}")


def _with_ids(rows: list[Row]) -> list[Row]:
    """Where no row has an id, each is known by its file."""
    if not any("id" in row.cells for row in rows):
        for row in rows:
            if name := next((row.cells[key] for key in FILES if key in row.cells), None):
                row.cells["id"] = name
    return rows


def read_sentences(path: Path, names: Names = SENTENCE_NAMES) -> dict[str, list[str]]:
    """Return the captions of each id, without opening any image or graph."""
    sentences, rows = defaultdict(list), _with_ids(read_rows(path, names=names))
    roles = {*PREDICTIONS, *REFERENCES}  # One table may hold both, each under its own name.
    roles = roles if rows and rows[0].headers.get("caption") in roles else set()
    for header, column in unused(NAMES, unused_columns(rows, {*names, *roles})).items():
        warn(
            f"{path}: the {column}s are read from {rows[0].headers.get(column)!r}, not {header!r}."
        )
    for row in rows:
        if "id" not in row.cells:
            raise ZooError(f"{path}, row {row.number}: the id is empty. Fill it in.")
        sentences[row.cells["id"]].append(row.cells.get("caption", ""))
    return dict(sentences)


def checked_caption(caption: str) -> str:
    if (
        len(caption) > limits.SENTENCE_CHARACTERS
        or len(found := words(caption)) > limits.SENTENCE_WORDS
    ):
        raise ZooError(
            f"the caption is over the limit of {limits.SENTENCE_WORDS} words or "
            f"{limits.SENTENCE_CHARACTERS:,} characters. Shorten it."
        )
    if not found:
        raise ZooError("the caption is empty. Write one, or delete the row.")
    if ERROR_CELL.fullmatch(caption):
        raise ZooError(f"the caption is {caption}, a spreadsheet's error. Type it again as text.")
    return caption


def origin_of(cells: Mapping[str, str]) -> str:
    """Return one of `ORIGINS`, or nothing for a caption that a person wrote."""
    origin = canonical_label(cells.get("origin", "")).replace("_", "-")
    return origin if origin in ORIGINS else ""


def _caveats(rows: Iterable[Row]) -> tuple[str, ...]:
    origins = {origin_of(row.cells) for row in rows if "caption" in row.cells}
    share = "The" if len(origins) == 1 else "Some"
    return tuple(caveat.format(share) for origin, caveat in ORIGINS.items() if origin in origins)


def phase_name(cell: str) -> str:
    """`CalotTriangleDissection` and `Calot triangle dissection` are `calot_triangle_dissection`."""
    if ERROR_CELL.fullmatch(cell):
        raise ZooError(f"the phase is {cell}, a spreadsheet's error. Type it again as text.")
    name = unicodedata.normalize("NFKC", cell.rstrip(".") or cell)
    return canonical_label(re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name))


def one_spelling(rows: Iterable[Row], first: dict[str, str]) -> None:
    """Make `Case 1` and `case 1` one group, so that they cannot fall on both sides of a split.

    `first` collects the spellings that were met first.
    """
    for row in rows:
        if name := row.cells.get("group"):
            key = " ".join(unicodedata.normalize("NFC", name).casefold().split())
            row.cells["group"] = first.setdefault(key, name)


@dataclass
class Inspection:
    """All that could be read of a data set, and all that could not."""

    data: Data
    problems: list[Problem] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    """The first row of each id."""


class _Reading:
    def __init__(self, path: Path) -> None:
        self.folder, self.rows = (
            path.parent,
            _with_ids(read_rows(path, (("caption", "phase"), ("id", *FILES)))),
        )
        if not self.rows:
            raise ZooError(f"{path}: no rows under the header.")
        self.names_groups = any("group" in row.cells for row in self.rows)
        group_by_patient(self.rows)
        one_spelling(self.rows, {})
        self.clock = Clock(row.cells["time"] for row in self.rows if "time" in row.cells)
        self.problems: list[Problem] = []
        self.filled = {name for row in self.rows for name in row.cells}
        self.mask_labels = {row.cells.get("mask_labels") for row in self.rows} - {None}
        if "mask" in self.filled and not self.mask_labels:
            message = (
                "the masks are not used. Name their values from 0 in a column mask_labels, as in "
                "background|liver|tool."
            )
            self.problems.append(Problem("mask", message, fatal=False))

    def fault(self, kind: str, row: Row, message: object, *, fatal: bool = True) -> None:
        self.problems.append(Problem(kind, str(message), row.number, fatal))

    def by_id(self) -> Iterable[list[Row]]:
        found = defaultdict(list)
        for row in self.rows:
            if "id" in row.cells:
                found[row.cells["id"]].append(row)
            else:
                self.fault("id", row, "the id is empty. Fill it in, or delete the row.")
        return found.values()

    def references(self, rows: list[Row]) -> tuple[str, ...]:
        first, captions = rows[0], []
        for row in rows:
            for name in () if row is first else (*FILES, "group", "split"):
                # A later row may leave out what the first has said.
                if (cell := row.cells.get(name)) and cell != first.cells.get(name):
                    if name == "split" and cell.lower() == first.cells.get(name, "").lower():
                        continue
                    self.fault(
                        "id",
                        row,
                        f"the id {row.cells['id']!r} has another {name} in row {first.number}. "
                        "Rows share an id only as captions of one sample.",
                    )
                    break
            try:
                if "caption" in row.cells or "phase" not in row.cells:
                    captions.append(checked_caption(row.cells.get("caption", "")))
            except ZooError as error:
                self.fault("caption", row, error)
        return tuple(captions)

    def phase(self, rows: list[Row]) -> str | None:
        """A fault here does not stop captions from being used."""
        try:
            names = {phase_name(row.cells["phase"]) for row in rows if "phase" in row.cells}
            if len(names) > 1:
                raise ZooError(f"one frame has the phases {some(sorted(names))}. Keep one.")
        except ZooError as error:
            self.fault("phase", rows[0], error, fatal=not any("caption" in r.cells for r in rows))
            return None
        return next(iter(names), None)

    def file(self, row: Row, column: str) -> Path | None:
        if not (cell := row.cells.get(column)):
            return None
        path = self.folder / cell.replace("\\", "/")
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long.)
            return path
        hint = "Paths are relative to the manifest's folder."
        self.fault("missing", row, f'{column} "{cell}" not found. {hint}')
        return None

    def mask(self, rows: list[Row]) -> Mask | None:
        row = next((row for row in rows if "mask" in row.cells), None)
        if not (row and self.mask_labels and (file := self.file(row, "mask"))):
            return None
        # Where all masks have the same labels, one row may give them.
        usual = next(iter(self.mask_labels)) if len(self.mask_labels) == 1 else None
        cells = listed_in(row.cells.get("mask_labels", usual) or "")
        labels = [canonical_label(name) for cell in cells for name in re.split("[|,;]", cell)]
        if len(labels) < 2 or "" in labels or len(set(labels)) < len(labels):
            self.fault(
                "mask",
                row,
                "mask_labels must give the mask's values from 0 a name each, as in "
                "background|liver|tool.",
            )
            return None
        return Mask(file, tuple(labels))

    def sample(self, rows: list[Row]) -> tuple[Sample, str | None]:
        row, graph, time, split = rows[0], None, None, None
        image, graph_file, features = (self.file(row, column) for column in FILES)
        for column in ("group", "split"):
            if column in self.filled and column not in row.cells:
                self.fault(column, row, f"the {column} is empty. Fill it in every row or in none.")
        if row.cells.keys().isdisjoint(FILES):
            self.fault("missing", row, "no image, graph or features. Give a file in such a column.")
        try:
            graph = read_graph(graph_file) if graph_file else None
        except ZooError as error:
            self.fault("graph", row, error)
        try:
            time = self.clock.seconds(row.cells["time"]) if "time" in row.cells else None
        except ZooError as error:
            self.fault("time", row, error)
        try:
            split = split_named(row.cells["split"]) if "split" in row.cells else None
        except ZooError as error:
            self.fault("split", row, error)
        image, group = image or (graph.image if graph else None), row.cells.get("group")
        name, references, phase = row.cells["id"], self.references(rows), self.phase(rows)
        mask = self.mask(rows)
        sample = Sample(name, references, image, graph, group, time, features, mask, phase=phase)
        return sample, split


def _by_split(
    samples: Sequence[Sample], placed: Mapping[str, str | None]
) -> dict[str, list[Sample]]:
    """Those that are not placed train. If none is, the splits are drawn."""
    if not any(placed.values()):
        return draw_by_operation(samples) if samples else {}
    splits = defaultdict(list)
    for sample in samples:
        splits[placed.get(sample.id) or "train"].append(sample)
    return dict(splits)


def _as_paths_tell(
    samples: list[Sample], placed: Mapping[str, str | None], paths: Mapping[str, list[str]]
) -> tuple[dict[str, list[Sample]], list[Problem]]:
    """Take from the files' paths the groups and the splits that no column gives."""
    problems = []
    if not any(sample.group for sample in samples):
        groups = groups_by_path(paths)
        grouped = [replace(sample, group=groups.get(sample.id)) for sample in samples]
        if not groups:
            problems.append(Problem("ungrouped", UNGROUPED, fatal=False))
        elif leaks(_by_split(grouped, placed), {}):
            message = (
                "the split column puts frames of one folder or video in several splits, which "
                "inflates scores. Remove that column, and the splits are by video."
            )
            problems.append(Problem("ungrouped", message, fatal=False))
        else:
            samples = grouped
    stated = {key: split for key, path in paths.items() if (split := split_along(path[:-1]))}
    if any(placed.values()) or not tells_splits(stated, len(samples)):
        return _by_split(samples, placed), problems
    placed, moved = whole_groups(samples, stated)
    if moved:
        message = (
            f"frames of {some(moved)} lie in the folders of several splits. Each such group is "
            "put in one split."
        )
        problems.append(Problem("split", message, fatal=False))
    splits = _by_split(samples, placed)
    if "train" not in splits:
        return draw_by_operation(samples), problems
    if "test" in stated.values() and "test" not in splits:
        splits |= draw_by_operation(splits["train"])
    return splits, problems


def _phase_order(samples: Iterable[Sample]) -> tuple[str, ...]:
    times = defaultdict(list)
    for sample in samples:
        if sample.phase:
            times[sample.phase].append(sample.time or 0.0)
    return tuple(sorted(times, key=lambda name: statistics.median(times[name])))


def inspect_manifest(path: Path) -> Inspection:
    reading = _Reading(path)
    samples, placed, paths, numbers = [], {}, {}, {}
    for rows in reading.by_id():
        sample, placed[rows[0].cells["id"]] = reading.sample(rows)
        samples.append(sample)
        numbers[sample.id] = rows[0].number
        if file := next(filter(None, map(rows[0].cells.get, FILES)), None):
            paths[sample.id] = re.split(r"[/\\]", file)
    splits, doubts = _as_paths_tell(samples, placed, paths)
    known = {name: [s for s in split if placed[s.id]] for name, split in splits.items()}
    problems = [*reading.problems, *leaks(known, numbers), *doubts, *near_leaks(splits)]
    problems += unused_in_manifest(reading.rows, NAMES)
    name = path.resolve().parent.name if path.stem == "manifest" else path.stem
    if not reading.names_groups:
        samples = [replace(sample, group=None) for sample in samples]
    former = Data(
        name, _by_split(samples, placed) if any(placed.values()) else draw_splits(samples)
    )
    data = Data(name, splits, caveats=_caveats(reading.rows), phases=_phase_order(samples))
    return Inspection(
        data if former.splits == splits else replace(data, former=former), problems, numbers
    )


def read_manifest(path: Path) -> Data:
    found = inspect_manifest(path)
    if fatal := [problem for problem in found.problems if problem.fatal]:
        # Name the damaged images with the missing ones, where that takes only moments.
        samples = [sample for split in found.data.splits.values() for sample in split]
        for sample in samples if len(samples) <= DECODED_ON_FAILURE else ():
            try:
                if sample.image:
                    open_image(sample.image)
            except ZooError as error:
                fatal.append(Problem("unreadable", str(error), found.rows[sample.id]))
        lines = listed(p.at(path) for p in sorted(fatal, key=lambda p: p.row or 0))
        raise ZooError(f"{lines}\n`zoo data check` lists every problem.")
    for problem in found.problems:
        warn(problem.at(path))
    return found.data
