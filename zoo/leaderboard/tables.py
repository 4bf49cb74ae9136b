"""The results as words and grids of cells, which every output format then writes in its own way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from zoo.evaluation import floors
from zoo.evaluation.scoring import by_reason
from zoo.evaluation.uncertainty import Interval
from zoo.leaderboard.results import SCST, SHOWN_GROUPS, Published, Results, Row, Table
from zoo.leaderboard.verdicts import headline, units
from zoo.model.provenance import in_words
from zoo.phases.metrics import CLOCK

BELOW, SEEN = "†", "‡"

TRACKS = {
    "image": "On the image track, a model is given the pixels alone.",
    "boxes": "On the boxes track, a model is given each object's class and box, as annotated.",
    "links": "On the links track, a model is given each object's class and box, and which "
    "instruments act. That gives away part of the answer.",
    "phases": "On the phases track, a model is given a whole recording, and gives each frame its "
    "phase. Every recording counts equally. For the boundary error, lower is better.",
}
FLOOR = (
    "A floor is a simple method that needs no language model, or no true input. A model has shown "
    "something only if it beats every floor."
)
FLOORS = {
    floors.COMMONEST: "Says the commonest training caption, whatever the input.",
    floors.NEAREST: "Says the caption of the most similar training sample.",
    floors.LINEAR: "Picks one of the training captions, by logistic regression.",
    floors.CLASSES: "Picks one of the training captions, by logistic regression on which classes "
    "are in view, without their boxes.",
    floors.STANDARDISED: "Picks one of the training captions, by logistic regression on inputs "
    "that are scaled to unit variance.",
    CLOCK: "Says the phase that is usual at that share of an operation's length, without looking.",
}


def method(table: Table) -> str:
    return (
        "A difference gets a verdict only if it exceeds its margin, which is what chance could "
        "give. The margin comes from a paired sign-flip test over "
        f"{units(table.groups, table.count)[1]}, corrected for every pair of rows in the table, "
        "and grows with the spread over seeds."
    )


def marks(row: Row) -> str:
    return f" {BELOW}" * (row.beats_floors is False) + f" {SEEN}" * bool(row.seen)


def scope(table: Table) -> str:
    one, several = units(table.groups, table.count)
    groups = f"one {one}" if table.groups == 1 else f"{table.groups:,} {several}"
    return f"{table.count:,} samples{f' from {groups}' * (0 < table.groups < table.count)}."


def terms(table: Table) -> dict[str, str]:
    """Explain each term and mark that this table uses."""
    rows, label = table.rows, table.columns[table.rank_by]
    seeds = max(len(row.seeds) for row in rows)
    _, several = units(table.groups, table.count)
    known = {
        "+ SCST": any(row.name.endswith(SCST) for row in rows)
        and "The same model after self-critical sequence training, which rewards whole sentences "
        "for their score. It follows XE (cross-entropy), which trains word by word.",
        "±": seeds > 1
        and f"Scores are means over {seeds} seeds, that is, runs from different random starts. "
        "This is their standard deviation.",
        "Interval": any(row.intervals for row in rows)
        and f"The 95% interval of {label} over {several}. With few of them it is wide, "
        "and can run past the ends of the scale.",
        BELOW: any(row.beats_floors is False for row in rows)
        and f"Its {label} is no higher than the best floor's. A row without this mark may still be "
        "ahead by chance alone.",
        SEEN: any(row.seen for row in rows)
        and "Scored on data that its weights had already seen, so its scores are too high.",
        "Parameters": any(row.parameters for row in rows)
        and "The model's own weights. A frozen backbone counts only if the model stores it, or is "
        "a vision-language model.",
    }
    return {term: meaning for term, meaning in known.items() if meaning}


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
    return prefix + row.name + marks(row)


def _score(row: Row, key: str) -> str:
    if key not in row.scores:
        return "unavailable"
    spread = row.spread(key)
    return f"{row.mean(key):.3f}" + ("" if spread is None else f" ± {spread:.3f}")


def caveats(table: Table) -> list[str]:
    missing = by_reason(table.missing_floors).items()
    lines = (f"Missing floors, which may be higher: {names}. {why}" for names, why in missing)
    return [*table.notes, *(line.strip() for line in lines)]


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
        for row in table.ranked
    ]
    notes = [
        f"{scope(table)} {TRACKS[table.track]} {FLOOR}",
        *(f"{term.lstrip('+ ')}: {meaning}" for term, meaning in terms(table).items()),
        *caveats(table),
        *remarks(table),
        f"Signature of {table.best.name}: {table.best.signature}",
    ]
    return Grid(table.title, header, rows, notes, lead=headline(table))


def breakdowns(table: Table) -> list[Grid]:
    """Return every row's scores by group, and by fold."""
    label, best, grids = table.columns[table.rank_by], table.best, []
    if 0 < len(best.by_group) <= SHOWN_GROUPS:
        rows = [[_name(row), *(f"{v:.3f}" for v in row.by_group.values())] for row in table.ranked]
        grids.append(Grid(f"{label} by group", ["Model", *best.by_group], rows))
    if best.by_fold:
        rows = [[_name(row), *(f"{v:.3f}" for v in row.by_fold)] for row in table.ranked]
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
    grid = Grid(title, header, rows, [*notes, method(table)])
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
    omissions = Counter([*(f"Skipped: {reason}" for reason in results.skipped), *results.failed])
    return [
        *(line + f" ({count} times)" * (count > 1) for line, count in omissions.items()),
        *["Data sets, groups and models that are not public are numbered, in place of their names."]
        * ("names" in results.withheld),
        *[f"ms is the median time to caption one sample, on: {results.machine}."]
        * any(table.track != "phases" for table in results.tables),
    ]
