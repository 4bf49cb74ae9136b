"""What a benchmark was asked to do, checked before any work."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from zoo import limits
from zoo.data.sample import Data, Track
from zoo.errors import ZooError, suggest
from zoo.evaluation.scoring import MetricNames, tokenised
from zoo.leaderboard.experiment import Experiment, load_experiment
from zoo.recipe import Overrides, Recipe

Source = str | Path | Data
TRACKS: tuple[Track, ...] = get_args(Track)


def listed(value: Any) -> list[Any]:
    """Take one thing, or several."""
    return [value] if isinstance(value, str | os.PathLike | Data | Recipe) else list(value)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `zoo.benchmark`."""

    recipes: list[Any]
    out: Path
    data: list[Source]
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
