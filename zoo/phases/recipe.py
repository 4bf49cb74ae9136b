"""A phase model and its training, as data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from zoo import registry
from zoo._util.documents import Record, read_versioned, validated
from zoo.errors import ZooError
from zoo.phases.procedure import Procedure
from zoo.recipe import Component, Overrides, parse_value

FORMAT_VERSION = 1
"""Of phase recipes and of procedures."""


class PhaseRecipe(Record):
    name: str = ""
    title: str = ""
    description: str = ""
    benchmark: bool = True
    """Whether `zoo benchmark --all` runs it on data that has phases."""
    seed: Annotated[int, Field(ge=0)] = 0
    phase_model: Component
    base: str = ""
    """The model of pictures that it stands on, unless `--init` gives another."""
    procedure: str = ""
    """A name or a TOML file. By default, one that has the data's phases, or else the data's own."""
    splits: tuple[str, ...] = ("train", "val")
    without: tuple[str, ...] = ()
    """Groups of those splits to leave out."""


def is_phase_recipe(source: object) -> bool:
    """A recipe that cannot be read is none, and is left to explain itself when it is loaded."""
    try:
        return isinstance(source, str | Path) and "phase_model" in _read(source)
    except ZooError:
        return False


def _read(source: str | Path) -> dict[str, Any]:
    path = registry.find_file("recipe", source)
    document = {"name": path.stem} | read_versioned(path, FORMAT_VERSION)
    if str(document.get("procedure")).lower().endswith(".toml"):
        document["procedure"] = str(path.parent / document["procedure"])
    return document


def load_phase_recipe(source: str | Path, overrides: Overrides = ()) -> PhaseRecipe:
    document = _read(source)
    if not isinstance(overrides, Mapping):
        parted = (text.partition("=") for text in overrides)
        overrides = {key.strip(): parse_value(value) for key, _, value in parted}
    for key, value in overrides.items():
        table, _, option = key.partition(".")
        if option and isinstance(old := document.get(table), dict):
            document[table] = {"name": value} if option == "name" else old | {option: value}
        else:
            document[key] = value
    return validated(PhaseRecipe, document, f"Recipe {source}")


def load_procedure(source: str) -> Procedure:
    path = registry.find_file("procedure", source)
    document = read_versioned(path, FORMAT_VERSION)
    document.pop("description", None)
    return validated(Procedure, document, path)
