"""Experiments and published tables: TOML files that plugins register."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field

from zoo import registry
from zoo._util.documents import Record, read_versioned, validated
from zoo.errors import ZooError, warn
from zoo.leaderboard.results import Point, Published
from zoo.recipe import parse_value

FORMAT_VERSION = 1

R = TypeVar("R", bound=Record)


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


def _read(schema: type[R], path: Path) -> R:
    return validated(schema, read_versioned(path, FORMAT_VERSION), path)


def load_experiment(source: str | Path | None, **options: Any) -> Experiment:
    """Read an experiment, if one is named. Options that are not None replace its own."""
    base = _read(Experiment, registry.find_file("experiment", source)) if source else Experiment()
    given = {key: value for key, value in options.items() if value is not None}
    return validated(Experiment, base.model_dump() | given, "Benchmark options")


def published_for(data: set[str]) -> tuple[Published, ...]:
    tables = []
    for entry in registry.entries("published"):
        try:
            tables.append(_read(Published, Path(str(entry.target))))
        except ZooError as error:
            warn(str(error))
    return tuple(table for table in tables if table.data in data)
