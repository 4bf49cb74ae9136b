"""Results as grids of text, which every output format then writes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from zoo.evaluation.uncertainty import Interval
from zoo.leaderboard import wording
from zoo.leaderboard.results import SHOWN_GROUPS, Published, Results, Row, Table
from zoo.leaderboard.verdicts import headline
from zoo.model.provenance import in_words


@dataclass(frozen=True)
class Grid:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    lead: str = ""
    """What to read before the grid."""

    def columns(self, places: Sequence[int]) -> "Grid":
        rows = [[row[place] for place in places] for row in self.rows]
        return replace(self, header=[self.header[place] for place in places], rows=rows)

    def filled(self) -> list[int]:
        """Return the places of the columns that are not empty."""
        return [at for at in range(len(self.header)) if any(row[at] for row in self.rows)]

    def parts(self, width: int) -> list["Grid"]:
        """Continue a wide grid below, with its first column again."""
        places = range(1, len(self.header))
        return [self.columns([0, *places[at : at + width]]) for at in range(0, len(places), width)]


def _interval(ends: Interval | None) -> str:
    return f"{ends[0]:.2f} to {ends[1]:.2f}" if ends else ""


def _name(row: Row) -> str:
    prefix = {"model": "", "outside": "Outside: ", "floor": "Floor: "}[row.kind]
    return prefix + row.name + wording.marks(row)


def _score(row: Row, key: str) -> str:
    if key not in row.scores:
        return "unavailable"
    spread = row.spread(key)
    return f"{row.mean(key):.3f}" + ("" if spread is None else f" ± {spread:.3f}")


def remarks(table: Table) -> list[str]:
    """Return each note of the rows once."""
    notes = []
    for text in dict.fromkeys(row.note for row in table.rows if row.note):
        notes.append(f"{', '.join(row.name for row in table.rows if row.note == text)}: {text}")
    for text in dict.fromkeys(in_words(row.seen) for row in table.rows if row.seen):
        names = ", ".join(row.name for row in table.rows if in_words(row.seen) == text)
        notes.append(f"{names}: Not held out: the weights were {text}.")
    return notes


def ranking(table: Table) -> Grid:
    first, *others = table.columns
    label, *labels = table.columns.values()
    header = ["Model", label, "Interval", *labels, "Parameters", "ms"]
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
    notes = [
        f"{wording.scope(table)} {wording.TRACKS[table.track]} {wording.FLOOR}",
        *(f"{term.lstrip('+ ')}: {meaning}" for term, meaning in wording.terms(table).items()),
        *table.notes,
        *remarks(table),
        f"Signature of {table.best.name}: {table.best.signature}",
    ]
    return Grid(table.title, header, rows, notes, lead=headline(table))


def breakdowns(table: Table) -> list[Grid]:
    """Return every row's scores by group, and by fold."""
    label, best, grids = table.columns[table.rank_by], table.best, []
    if 0 < len(best.by_group) <= SHOWN_GROUPS:
        rows = [[_name(row), *(f"{v:.3f}" for v in row.by_group.values())] for row in table.rows]
        grids.append(Grid(f"{label} by group", ["Model", *best.by_group], rows))
    if best.by_fold:
        rows = [[_name(row), *(f"{v:.3f}" for v in row.by_fold)] for row in table.rows]
        header = ["Model", *(f"Fold {n}" for n in range(1, len(best.by_fold) + 1))]
        grids.append(Grid(f"{label} by fold", header, rows))
    return grids


def differences(table: Table) -> Grid:
    """A reason that all the pairs share is given once, under the grid."""
    reasons = {(pair.verdict, pair.reason) for pair in table.comparisons}
    shared = len(reasons) == 1 and len(table.comparisons) > 1
    rows = [
        [
            pair.first,
            pair.second,
            f"{pair.difference:+.3f}",
            "" if pair.margin is None else f"{pair.margin:.3f}",
            pair.verdict if shared or not pair.reason else f"{pair.verdict}: {pair.reason}",
        ]
        for pair in table.comparisons
    ]
    notes = [f"In every pair, {reason}." for _, reason in reasons if shared and reason]
    header = ["Row", "Against", "Difference", "Margin", "Verdict"]
    title = f"Paired differences in {table.columns[table.rank_by]}"
    grid = Grid(title, header, rows, [*notes, wording.method(table)])
    return grid.columns(grid.filled())


def published(table: Published) -> Grid:
    rows = [[name, *cells] for name, cells in table.rows.items()]
    title = f"Published, not measured here: {table.description}"
    return Grid(
        title, ["Model", *table.columns], rows, [" ".join(table.note.split())] if table.note else []
    )


def all_grids(results: Results) -> list[Grid]:
    measured = [
        grid
        for table in results.tables
        for grid in (ranking(table), *breakdowns(table), differences(table))
    ]
    return measured + [published(table) for table in results.published]


def closing_notes(results: Results) -> list[str]:
    return [
        *(f"Skipped: {reason}" for reason in results.skipped),
        *results.failed,
        *["Data sets and groups that are not public are numbered here, in place of their names."]
        * ("names" in results.withheld),
        f"ms is the median time to caption one sample, on: {results.machine}.",
    ]
