"""What a benchmark found, as `results.json` holds it."""

from pathlib import Path
from statistics import fmean, stdev
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from zoo._util.documents import Record
from zoo.data.inputs import natural_order
from zoo.data.sample import Track
from zoo.evaluation.uncertainty import Interval
from zoo.model.config import Role
from zoo.version import __version__

FORMAT_VERSION = 3
SHOWN_GROUPS = 30
"""The most groups that a table has a column for."""
RECIPE_FILE = "recipe.toml"
"""What a row's command calls its `settings`, where no registered recipe gives them."""
TUNED, SCST, JOINED = ", fine-tuned", " + SCST", ", ensemble"
"""What a row's name gains when its model is fine-tuned, after SCST, or joined from its seeds."""
NOTES = {
    "no scst": "Validation kept 0 SCST epochs in {} of {} runs, whose weights are those after XE.",
    "unfinished": "Only {} of {} seeds finished.",
    "ensemble": "One ensemble of the {} seeds.",
    "other data": "Trained on {}.",
    "outside": "Outside predictions: what the model saw and was trained on is not checked.",
    "shuffled": "{}, given another sample's input.",
}
"""The sentences of a row's note."""
UNAVAILABLE = ": unavailable: "
"""In a table's note, between a metric's scores and why they are absent."""


class Point(Record):
    """A row's place in a sweep."""

    series: str
    key: str
    value: str


class Case(Record):
    """One of a row's worst sentences."""

    id: str
    score: float
    prediction: str
    references: tuple[str, ...]
    aspect: float = 1.25
    objects: tuple[tuple[str, tuple[float, float, float, float]], ...] = ()
    links: tuple[tuple[int, int], ...] = ()
    picture: str = ""
    """A small JPEG, in base 64."""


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
    """Whether its mean is above the best floor's. That alone is no verdict."""
    seen: dict[str, Role] = Field(default_factory=dict)
    """The scored groups that its weights had seen, and how."""
    parameters: int | None = None
    latency_ms: float | None = None
    decoding: str = ""
    signature: str = ""
    note: str = ""
    point: Point | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    """The recipe as it was trained, with every change."""
    command: tuple[str, ...] = ()
    """The words of a command that gives this row again."""
    blanks: tuple[str, ...] = ()
    """The words, such as `DATA`, that stand for something left out of `command` or `settings`."""
    cases: tuple[Case, ...] = ()

    @field_validator("by_group", "seen")
    @classmethod
    def _two_before_ten(cls, groups: dict[str, Any]) -> dict[str, Any]:
        return dict(sorted(groups.items(), key=lambda item: natural_order(Path(item[0]))))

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
    """These two are 95% intervals for this pair alone. The verdict does not rest on them."""
    verdict: str
    """`higher`, `lower` or `cannot tell`."""
    reason: str = ""
    margin: float | None = None
    """The largest difference that chance explains. None where it explains any."""


class Table(Record):
    """One track of one data set."""

    data: str
    track: Track | Literal["phases"]
    split: str
    synthetic: bool
    count: int
    about: str
    notes: tuple[str, ...]
    columns: dict[str, str]
    rank_by: str
    rows: tuple[Row, ...]
    """The models from the best down, then the floors likewise."""
    comparisons: tuple[Comparison, ...] = ()
    cases: tuple[Case, ...] = ()
    """Those of the best row."""
    pictures: dict[str, str] = Field(default_factory=dict)
    """The pictures of all rows' cases, by id. Rows share many."""
    groups: int = 0
    public: bool = False
    missing_floors: dict[str, str] = Field(default_factory=dict)
    """Why each floor that the track has is not here."""

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if len({row.kind == "floor" for row in self.rows}) < 2:
            raise ValueError("a table needs a model's row and a floor's")
        if self.rank_by not in self.columns or not all(
            r.scores.get(self.rank_by) for r in self.rows
        ):
            raise ValueError(f"{self.rank_by} needs a column, and a score in every row")
        if len({tuple(row.by_group) for row in self.rows}) > 1:
            raise ValueError("all rows need scores for the same groups")
        compared = {name for pair in self.comparisons for name in (pair.first, pair.second)}
        if absent := compared - {row.name for row in self.rows}:
            raise ValueError(f"there is no row {min(absent)!r} to compare")
        return self

    @property
    def title(self) -> str:
        return f"{'SYNTHETIC DATA: ' * self.synthetic}{self.data}, {self.track} track, {self.split}"

    @property
    def best(self) -> Row:
        return next(row for row in self.rows if row.kind != "floor")

    @property
    def best_floor(self) -> Row:
        return next(row for row in self.rows if row.kind == "floor")

    @property
    def ranked(self) -> list[Row]:
        """Models and floors together. A model must pass a floor to stand above it."""
        return sorted(self.rows, key=lambda row: (-row.mean(self.rank_by), row.kind != "floor"))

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
    private_names: dict[str, str] = Field(default_factory=dict)
    """What an export calls each data set, group and model that it may not name."""
    local_paths: tuple[str, ...] = ()
    """Only format 2 fills it."""
    withheld: tuple[Literal["sentences", "names"], ...] = ()
    """What this copy leaves out."""

    def scores_only(self) -> "Results":
        """Drop every sentence and picture."""
        tables = []
        for table in self.tables:
            rows = (row.model_copy(update={"predictions": (), "cases": ()}) for row in table.rows)
            bare = {"rows": tuple(rows), "cases": (), "pictures": {}}
            tables.append(table.model_copy(update=bare))
        withheld = tuple(dict.fromkeys(("sentences", *self.withheld)))
        return self.model_copy(
            update={"tables": tuple(tables), "private_names": {}, "withheld": withheld}
        )
