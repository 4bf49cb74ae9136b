"""The manifest: a CSV or JSON Lines file with a row for each caption."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from zoo.data.graph import read_graph
from zoo.data.sample import Data, Sample
from zoo.data.splits import draw_splits
from zoo.data.table import Row, column_name, read_table
from zoo.errors import ZooError, some
from zoo.files import parse_json, read_text

SUFFIXES = (".csv", ".tsv", ".jsonl")
SPLITS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def read_rows(path: Path) -> list[Row]:
    if path.suffix.lower() != ".jsonl":
        return read_table(path, ("id", "caption"))
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            record = parse_json(line, f"{path}, row {number}")
            if not isinstance(record, dict):
                raise ZooError(f"{path}, row {number}: expected an object with id and caption.")
            cells = {column_name(k): str(v).strip() for k, v in record.items() if v is not None}
            rows.append(Row(number, {name: cell for name, cell in cells.items() if cell}))
    return rows


def read_sentences(path: Path) -> dict[str, list[str]]:
    """Return the captions of each id, without opening any image or graph."""
    sentences = defaultdict(list)
    for row in read_rows(path):
        if "id" not in row.cells:
            raise ZooError(f"{path}, row {row.number}: the id is empty.")
        sentences[row.cells["id"]].append(row.cells.get("caption", ""))
    return dict(sentences)


def _sample(folder: Path, cells: dict[str, str]) -> Sample:
    for column in ("id", "caption"):
        if column not in cells:
            raise ZooError(f"the {column} is empty.")
    files = {key: folder / cells[key] for key in ("image", "graph", "features") if key in cells}
    for key, file in files.items():
        if not file.is_file():
            raise ZooError(
                f'{key} "{cells[key]}" not found. Paths are relative to the manifest\'s folder.'
            )
    graph = read_graph(files["graph"]) if "graph" in files else None
    try:
        time = float(cells["time"]) if "time" in cells else None
    except ValueError:
        raise ZooError(f"the time {cells['time']!r} is not a number of seconds.") from None
    image = files.get("image") or (graph.image if graph else None)
    return Sample(cells["id"], (), image, graph, cells.get("group"), time, files.get("features"))


def read_manifest(path: Path) -> Data:
    samples: dict[str, tuple[Sample, str | None]] = {}
    problems = []
    for row in read_rows(path):
        try:
            sample = _sample(path.parent, row.cells)
            split = row.cells.get("split")
            if split and not (split := SPLITS.get(split.lower())):
                raise ZooError(f"the split {row.cells['split']!r} is not train, val or test.")
            first, first_split = samples.get(sample.id, (sample, split))
            if (replace(first, references=()), first_split) != (sample, split):
                raise ZooError(f"the id {sample.id!r} is used above for another sample.")
            references = (*first.references, row.cells["caption"])
            samples[sample.id] = replace(sample, references=references), split
        except ZooError as error:
            problems.append(f"{path}, row {row.number}: {error}")
    if problems:
        raise ZooError("\n".join(problems))
    if not samples:
        raise ZooError(f"{path}: no rows.")
    unassigned = [sample for sample, split in samples.values() if split is None]
    if len(unassigned) == len(samples):
        return Data(path.stem, draw_splits(unassigned))
    if unassigned:
        raise ZooError(f"{path}: no split for {some(s.id for s in unassigned)}. Fill all or none.")
    splits = defaultdict(list)
    for sample, split in samples.values():
        splits[str(split)].append(sample)
    return Data(path.stem, dict(splits))
