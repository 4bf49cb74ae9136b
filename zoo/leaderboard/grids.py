"""Results as grids of text, which every output format then writes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass

from zoo.evaluation.uncertainty import Interval
from zoo.leaderboard.results import Published, Results, Row, Table

MARK = "†"


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def _interval(ends: Interval | None, sign: str = "") -> str:
    return f"{ends[0]:{sign}.2f} to {ends[1]:{sign}.2f}" if ends else ""


def _name(row: Row) -> str:
    prefix = {"model": "", "outside": "Outside: ", "floor": "Floor: "}[row.kind]
    return prefix + row.name + f" {MARK}" * (row.beats_floors is False)


def _score(row: Row, key: str) -> str:
    if key not in row.scores:
        return "unavailable"
    spread = row.spread(key)
    return f"{row.mean(key):.3f}" + ("" if spread is None else f" ± {spread:.3f}")


def ranking(table: Table) -> Grid:
    first, *others = table.columns
    rows = [
        [
            _name(row),
            _score(row, first),
            _interval(row.intervals.get(first)),
            *(_score(row, key) for key in others),
            "" if row.parameters is None else f"{row.parameters:,}",
            "" if row.latency_ms is None else f"{row.latency_ms:.1f}",
        ]
        for row in table.rows
    ]
    label, *labels = table.columns.values()
    seeds = max(len(row.seeds) for row in table.rows)
    legend = f"{table.count} samples."
    legend += f" Mean ± standard deviation over {seeds} seeds." * (seeds > 1)
    if any(row.intervals for row in table.rows):
        legend += " The interval is a 95% bootstrap over groups (videos or patients)."
    if any(row.beats_floors is False for row in table.rows):
        legend += f" {MARK} Does not beat the best floor on {label}."
    notes = [legend, *table.notes]
    for text in dict.fromkeys(row.note for row in table.rows if row.note):
        notes.append(f"{', '.join(row.name for row in table.rows if row.note == text)}: {text}")
    notes.append(f"Signature of {table.best.name}: {table.best.signature}")
    return Grid(table.title, ["Model", label, "Interval", *labels, "Parameters", "ms"], rows, notes)


def details(table: Table) -> list[Grid]:
    label, best, grids = table.columns[table.rank_by], table.best, []
    if best.by_group:
        rows = [[_name(row), *(f"{v:.3f}" for v in row.by_group.values())] for row in table.rows]
        grids.append(Grid(f"{label} by group", ["Model", *best.by_group], rows))
    if best.by_fold:
        rows = [[_name(row), *(f"{v:.3f}" for v in row.by_fold)] for row in table.rows]
        header = ["Model", *(f"Fold {n}" for n in range(1, len(best.by_fold) + 1))]
        grids.append(Grid(f"{label} by fold", header, rows))
    rows = [
        [
            pair.first,
            pair.second,
            f"{pair.difference:+.3f}",
            _interval(pair.over_groups, "+"),
            _interval(pair.over_seeds, "+"),
            pair.verdict,
        ]
        for pair in table.comparisons
    ]
    header = ["Row", "Against", "Difference", "Over groups", "Over seeds", "Verdict"]
    legend = "95% intervals: a paired bootstrap over groups, and a paired t interval over seeds."
    return [*grids, Grid(f"Paired differences in {label}", header, rows, [legend])]


def published(table: Published) -> Grid:
    rows = [[name, *cells] for name, cells in table.rows.items()]
    title = f"Published, not measured here: {table.description}"
    return Grid(
        title, ["Model", *table.columns], rows, [" ".join(table.note.split())] if table.note else []
    )


def all_grids(results: Results) -> list[Grid]:
    measured = [grid for table in results.tables for grid in (ranking(table), *details(table))]
    return measured + [published(table) for table in results.published]


def closing_notes(results: Results) -> list[str]:
    return [
        *(f"Skipped: {reason}" for reason in results.skipped),
        *results.failed,
        f"ms is the median time to caption one sample, on: {results.machine}.",
    ]
