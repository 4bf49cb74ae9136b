"""Reading `results.json`, and bringing that of format 1 up to date."""

import math
from pathlib import Path

import numpy as np

from zoo._util.documents import validated
from zoo.files import check_version, read_json
from zoo.leaderboard.results import FORMAT_VERSION, Comparison, Results, Table
from zoo.leaderboard.verdicts import UNKNOWN, Verdicts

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


def up_to_date(results: Results) -> Results:
    if results.format_version == FORMAT_VERSION:
        return results
    exported = not any(table.best.predictions for table in results.tables)
    return results.model_copy(
        update={
            "format_version": FORMAT_VERSION,
            "tables": tuple(map(_judged_again, results.tables)),
            "withheld": ("sentences",) * exported,
        }
    )


def results_file(source: Path) -> Path:
    return source / "results.json" if source.is_dir() else source


def read_results(path: Path) -> Results:
    document = read_json(path)
    check_version(document, FORMAT_VERSION, path)
    return up_to_date(validated(Results, document, path))
