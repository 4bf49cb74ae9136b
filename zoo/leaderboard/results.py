"""What a benchmark found, as `results.json` holds it."""

import re
from statistics import fmean, stdev
from typing import Literal

from pydantic import Field

from zoo.data.sample import Track
from zoo.evaluation.uncertainty import Interval
from zoo.recipe import Record
from zoo.version import __version__

FORMAT_VERSION = 1


def _without_paths(messages: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(re.sub(r"(?<![\w:/])(/|[A-Z]:\\)\S+", "PATH", message) for message in messages)


class Point(Record):
    """A row's place in a sweep."""

    series: str
    key: str
    value: str


class Row(Record):
    name: str
    kind: Literal["model", "outside", "floor"] = "model"
    recipe: str = ""
    seeds: tuple[int, ...] = ()
    predictions: tuple[dict[str, str], ...] = ()
    """`{id: sentence}` for each seed."""
    scores: dict[str, list[float]] = Field(default_factory=dict)
    """Each score, for each seed."""
    intervals: dict[str, Interval] = Field(default_factory=dict)
    by_group: dict[str, float] = Field(default_factory=dict)
    by_fold: tuple[float, ...] = ()
    beats_floors: bool | None = None
    parameters: int | None = None
    latency_ms: float | None = None
    decoding: str = ""
    signature: str = ""
    note: str = ""
    point: Point | None = None

    def mean(self, key: str) -> float:
        return fmean(self.scores[key])

    def spread(self, key: str) -> float | None:
        """Return the standard deviation over seeds."""
        return stdev(self.scores[key]) if len(self.scores[key]) > 1 else None


class Comparison(Record):
    """The first row's score less the second's."""

    first: str
    second: str
    difference: float
    over_groups: Interval | None
    over_seeds: Interval | None
    verdict: str


class Case(Record):
    """One of the best model's worst sentences."""

    id: str
    score: float
    prediction: str
    references: tuple[str, ...]
    aspect: float = 1.25
    objects: tuple[tuple[str, tuple[float, float, float, float]], ...] = ()
    links: tuple[tuple[int, int], ...] = ()
    picture: str = ""
    """A small JPEG, in base 64."""


class Table(Record):
    """One track of one data set."""

    data: str
    track: Track
    split: str
    synthetic: bool
    count: int
    about: str
    notes: tuple[str, ...]
    columns: dict[str, str]
    rank_by: str
    rows: tuple[Row, ...]
    comparisons: tuple[Comparison, ...] = ()
    cases: tuple[Case, ...] = ()

    @property
    def title(self) -> str:
        return f"{'SYNTHETIC DATA: ' * self.synthetic}{self.data}, {self.track} track, {self.split}"

    @property
    def best(self) -> Row:
        return next(row for row in self.rows if row.kind != "floor")

    @property
    def best_floor(self) -> Row:
        return next(row for row in self.rows if row.kind == "floor")

    def row(self, name: str) -> Row:
        return {row.name: row for row in self.rows}[name]


class Published(Record):
    """A paper's table, as printed."""

    description: str
    data: str
    note: str = ""
    columns: tuple[str, ...]
    rows: dict[str, tuple[str, ...]]


class Results(Record):
    format_version: int = FORMAT_VERSION
    zoo_version: str = __version__
    machine: str
    tables: tuple[Table, ...]
    skipped: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    published: tuple[Published, ...] = ()

    def scores_only(self) -> "Results":
        """Drop every sentence and picture, the failures' messages, and local paths."""
        tables = tuple(
            table.model_copy(
                update={
                    "rows": tuple(row.model_copy(update={"predictions": ()}) for row in table.rows),
                    "cases": (),
                    "notes": _without_paths(table.notes),
                }
            )
            for table in self.tables
        )
        failed = tuple(reason.partition(" failed: ")[0] + " failed." for reason in self.failed)
        skipped = _without_paths(self.skipped)
        return self.model_copy(update={"tables": tables, "failed": failed, "skipped": skipped})
