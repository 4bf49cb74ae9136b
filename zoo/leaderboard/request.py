"""What a benchmark was asked to do, by its arguments and by an experiment's file."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from zoo import limits, registry
from zoo._util.documents import Record, read_versioned, validated
from zoo.data.sample import Data, Track
from zoo.errors import ZooError, suggest, warn
from zoo.evaluation.scoring import MetricNames, tokenised
from zoo.leaderboard.results import Point, Published
from zoo.recipe import Overrides, Recipe, parse_value

FORMAT_VERSION = 1
"""Of experiments and of published tables."""

DataArgument = str | Path | Data
TRACKS: tuple[Track, ...] = get_args(Track)


class Variant(Record):
    label: str = ""
    changes: dict[str, Any] = Field(default_factory=dict)
    swept: bool = False

    def point(self, series: str) -> Point | None:
        if not self.swept:
            return None
        ((key, value),) = self.changes.items()
        return Point(series=series, key=key, value=str(value))


class Experiment(Record):
    description: str = ""
    recipes: tuple[str, ...] = ()
    variants: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each row's label, with its changes to the recipe. Rows are compared with the first."""
    sweep: str | None = None
    folds: Annotated[int, Field(ge=2)] | None = None
    fold_by: Literal["group", "sample"] = "group"

    def rows(self) -> list[Variant]:
        if self.sweep is None:
            listed = [Variant(label=k, changes=v) for k, v in self.variants.items()]
            return listed or [Variant()]
        if self.variants:
            raise ZooError("An experiment has either variants or a sweep. Keep one of them.")
        key, _, text = (part.strip() for part in self.sweep.partition("="))
        if not (key and text):
            raise ZooError(f"--sweep {self.sweep}: write KEY=A,B,C, such as xe.lr=1e-3,3e-3.")
        values = parse_value(f"[{text}]")
        if not isinstance(values, list):
            values = [parse_value(part) for part in text.split(",") if part.strip()]
        short = key.rpartition(".")[2]
        rows = (Variant(label=f"{short}={v}", changes={key: v}, swept=True) for v in values)
        return list({row.label: row for row in rows}.values())


def load_experiment(source: str | Path | None, **options: Any) -> Experiment:
    """Read an experiment, if one is named. Options that are not None replace its own."""
    base = Experiment()
    if source:
        path = registry.find_file("experiment", source)
        base = validated(Experiment, read_versioned(path, FORMAT_VERSION), path)
    given = {key: value for key, value in options.items() if value is not None}
    return validated(Experiment, base.model_dump() | given, "Benchmark options")


def published_for(data: set[str]) -> tuple[Published, ...]:
    """Return the papers' tables that plugins register for these data sets."""
    tables = []
    for path in (Path(str(entry.target)) for entry in registry.entries("published")):
        try:
            tables.append(validated(Published, read_versioned(path, FORMAT_VERSION), path))
        except ZooError as error:
            warn(str(error))
    return tuple(table for table in tables if table.data in data)


def listed(value: Any) -> list[Any]:
    """Take one thing, or several."""
    return [value] if isinstance(value, str | os.PathLike | Data | Recipe) else list(value)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `zoo.benchmark`."""

    recipes: list[Any]
    out: Path
    data: list[DataArgument]
    tracks: list[Track]
    seeds: int
    overrides: Overrides
    pretrained: bool
    models: list[Any]
    init: list[str | Path]
    ensemble: bool
    large: bool
    experiment: str | Path | None
    sweep: str | None
    folds: int | None
    fold_by: str | None
    split: str
    predictions: Mapping[str, str | Path]
    compare: list[tuple[str, str]]
    metrics: MetricNames
    rank_by: str | None
    tokeniser: str
    lexicon: str | Path | None
    everything: bool | None
    jobs: int | None
    device: str
    precision: str

    def __post_init__(self) -> None:
        self.design.rows()
        for track in (track for track in self.tracks if track not in TRACKS):
            raise ZooError(f"There is no track {track!r}. {suggest(track, TRACKS)}")
        if self.split not in ("test", "val") or self.seeds < 1:
            raise ZooError("--split is test or val, and --seeds is at least 1.")
        if self.fold_by and not self.design.folds:
            raise ZooError("--fold-by needs --folds.")
        training = (self.experiment, self.sweep, self.folds, self.overrides, self.split != "test")
        if self.pretrained and any(training):
            raise ZooError(
                "--pretrained trains nothing, so it takes no --experiment, --sweep, --folds, --set "
                "or --split."
            )
        if self.pretrained and (self.init or self.ensemble):
            raise ZooError("--pretrained trains nothing, so it takes no --init or --ensemble.")
        if self.ensemble and not 2 <= self.seeds <= limits.MEMBERS:
            raise ZooError(
                f"--ensemble joins seeds, so it needs --seeds from 2 to {limits.MEMBERS}."
            )
        if self.large and (self.pretrained or not self.takes_all):
            raise ZooError("--large widens the recipes of --all. Add --all, or name the recipe.")
        tokenised([], self.tokeniser)

    @functools.cached_property
    def design(self) -> Experiment:
        changes = {"sweep": self.sweep, "folds": self.folds, "fold_by": self.fold_by}
        return load_experiment(self.experiment, **changes)

    @property
    def named(self) -> list[Any]:
        """The recipes or models that were asked for by name."""
        return self.recipes or list(self.design.recipes)

    @property
    def takes_all(self) -> bool:
        if self.everything is not None:
            return self.everything
        return not (self.named or self.predictions or self.models or self.init)

    @property
    def tables_folder(self) -> Path:
        """Experiments share the runs in `out`, and keep their tables apart."""
        if self.experiment:
            return self.out / Path(self.experiment).stem
        return self.out / "pretrained" if self.pretrained else self.out
