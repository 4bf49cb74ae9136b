"""A leaderboard's folder: writing its files, and opening results.json of any format version."""

import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from zoo import outputs
from zoo._util.documents import validated
from zoo.errors import ZooError
from zoo.files import check_version, read_json
from zoo.leaderboard.formats import FORMATS
from zoo.leaderboard.results import FORMAT_VERSION, Comparison, Results, Table
from zoo.leaderboard.sharing import Blanks, for_export
from zoo.leaderboard.verdicts import UNKNOWN, Verdicts

RESULTS = "results.json"
OLD_INTERVALS = (
    "These intervals are percentile bootstraps from an earlier release. With few videos or "
    "patients they are much too narrow."
)
NOT_STORED = "the file holds no scores by video or patient (run the benchmark again)"


def _judged_again(table: Table) -> Table:
    """Format 1 has verdicts from a test that is often wrong, and scores by up to 30 groups."""
    groups = len(table.best.by_group) or int(any("all of one group" in n for n in table.notes))
    stored = {(pair.first, pair.second): pair for pair in table.comparisons}
    comparisons: list[Comparison]
    if groups:
        by_group = {
            row.name: np.array([*row.by_group.values()] or [row.mean(table.rank_by)])
            for row in table.rows
        }
        # The groups' sizes were not stored. The test holds with equal weights too.
        sizes = [math.ceil(table.count / groups)] * groups
        verdicts = Verdicts(table.rows, table.rank_by, by_group, sizes, list(stored)[1:])
        comparisons = [
            pair.model_copy(update={"over_groups": old.over_groups})
            if (old := stored.get((pair.first, pair.second)))
            else pair
            for pair in verdicts.comparisons()
        ]
    else:
        unknown = {"verdict": UNKNOWN, "reason": NOT_STORED}
        comparisons = [pair.model_copy(update=unknown) for pair in table.comparisons]
    notes = [note for note in table.notes if "the interval is weak" not in note]
    notes += [OLD_INTERVALS] * any(row.intervals for row in table.rows)
    rows = [
        row.model_copy(update={"cases": table.cases}) if row is table.best else row
        for row in table.rows
    ]
    return table.model_copy(
        update={
            "comparisons": tuple(comparisons),
            "notes": tuple(notes),
            "rows": tuple(rows),
            "groups": groups,
            "pictures": {case.id: case.picture for case in table.cases if case.picture},
        }
    )


def _with_blanks(table: Table) -> Table:
    """Format 2 has the one word PATH for all that a command or a recipe leaves out."""
    rows = (Blanks(lambda _, value: "PATH" not in value).of(row, table) for row in table.rows)
    return table.model_copy(update={"rows": tuple(rows)})


def up_to_date(results: Results) -> Results:
    tables, withheld = results.tables, results.withheld
    if results.format_version < 2:
        withheld = () if any(table.best.predictions for table in tables) else ("sentences",)
        tables = tuple(map(_judged_again, tables))
    if results.format_version < 3:
        tables = tuple(map(_with_blanks, tables))
    return results.model_copy(
        update={"format_version": FORMAT_VERSION, "tables": tables, "withheld": withheld}
    )


def read_results(path: Path) -> Results:
    outputs.settle(path.parent)
    document = read_json(path)
    check_version(document, FORMAT_VERSION, path)
    return up_to_date(validated(Results, document, path))


@contextmanager
def claimed(path: Path, *, export: bool) -> Iterator[Path]:
    """Check and lock a folder, and yield the place to write its new files."""
    names = [RESULTS, *FORMATS]

    def unrecorded(place: Path) -> list[str]:
        """Results of formats 1 and 2, and copied ones, come with no record of their files."""
        try:
            return names if bool(read_results(place / RESULTS).withheld) == export else []
        except ZooError:
            return []

    kind = "leaderboard export" if export else "leaderboard"
    with outputs.folder(path, kind, names=names, earlier=unrecorded) as staged:
        yield staged


def _write_formats(results: Results, staged: Path) -> None:
    for name, write in FORMATS.items():
        (staged / name).write_bytes(write(results).encode())


def write_results(results: Results, staged: Path) -> None:
    (staged / RESULTS).write_bytes(results.model_dump_json().encode() + b"\n")
    _write_formats(results, staged)


def check_apart(export: Path, private: Path) -> None:
    if private.resolve().is_relative_to(export.resolve()):
        raise ZooError(
            f"--export {export} would replace or hold the results in {private}, which are not for "
            "sharing. Export to a folder of its own."
        )


def render(source: Path, export: Path | None, keep_names: bool) -> Results:
    """Write the tables of stored results beside them, or export them. The JSON stays as it is."""
    file = source / RESULTS if source.is_dir() else source
    results = read_results(file)
    if export:
        check_apart(export, file.parent)
        with claimed(export, export=True) as staged:
            write_results(for_export(results, keep_names=keep_names)[0], staged)
        return results
    with claimed(file.parent, export=bool(results.withheld)) as staged:
        if (beside := file.with_name(RESULTS)).exists():
            shutil.copyfile(beside, staged / RESULTS)
        _write_formats(results, staged)
    return results
