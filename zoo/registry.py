"""Discovery and look-up of everything that plugins provide. Nothing here imports torch."""

import functools
import pkgutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

from zoo._util.arguments import typed
from zoo.errors import ZooError, suggest, warn
from zoo.files import read_json

COMPONENTS = (
    *("feature", "encoder", "decoder", "whole-model", "phase-model"),
    *("reward", "metric", "dataset"),
)
KINDS = ("model", "recipe", *COMPONENTS, "text", "lexicon", "procedure", "experiment", "published")

hookimpl = pluggy.HookimplMarker("zoo")
_hookspec = pluggy.HookspecMarker("zoo")

Target = str | Path | type


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    target: Target
    summary: str
    source: str
    """The distribution that registered it."""

    def load(self) -> Any:
        """Import a component's class."""
        if not isinstance(self.target, str):
            return self.target
        try:
            return pkgutil.resolve_name(self.target)
        except Exception as error:
            raise ZooError(
                f"The {self.kind} {self.name!r} of {self.source} failed to import: "
                f"{type(error).__name__}: {error}"
            ) from error


class Registrar:
    """What a plugin's `zoo_register` hook receives."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._entries: list[Entry] = []

    def add(self, kind: str, name: str, target: Target, summary: str = "") -> None:
        """Register one thing.

        A component's target is `"module:Class"`, imported on first use. A recipe, a text preset,
        a lexicon and a procedure are paths of TOML files. A model is the path of its folder, or
        `"owner/name@revision"` on the Hugging Face Hub.
        """
        _check_kind(kind)
        self._entries.append(Entry(kind, name, target, summary, self._source))

    def add_folder(self, folder: Path) -> None:
        """Register `folder/recipes/NAME.toml` as recipes and `folder/weights/NAME/` as models."""
        for recipe in sorted(folder.glob("recipes/*.toml")):
            self.add("recipe", recipe.stem, recipe)
        for config in sorted(folder.glob("weights/*/config.json")):
            self.add("model", config.parent.name, config.parent)
        if (optional := folder / "optional.toml").is_file():
            self._entries.append(Entry("optional", folder.name, optional, "", self._source))

    def add_default(self, role: str, name: str) -> None:
        """Offer what the core uses in a role, such as the `reward` of recipes that name none."""
        self._entries.append(Entry("default", role, name, "", self._source))


class _Hooks:
    @_hookspec
    def zoo_register(self, registry: Registrar) -> None:
        """Add the plugin's components, recipes and weights to `registry`."""


def _check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise ZooError(f"There is no kind {kind!r}. {suggest(kind, KINDS)}")


@functools.cache
def _installed() -> list[Entry]:
    found: list[Entry] = []
    for point in sorted(metadata.entry_points(group="zoo"), key=lambda point: point.value):
        registrar = Registrar(point.dist.name if point.dist else point.module)
        # A manager for each plugin: one that fails adds nothing, and stops no other.
        manager = pluggy.PluginManager("zoo")
        manager.add_hookspecs(_Hooks)
        try:
            manager.register(point.load())
            manager.check_pending()
            if not manager.hook.zoo_register.get_hookimpls():
                raise LookupError("it has no zoo_register function marked with @zoo.hookimpl")
            manager.hook.zoo_register(registry=registrar)
        except (Exception, SystemExit) as error:
            warn(
                f"Skipped the plugin {point.value} of {registrar._source}: "
                f"{type(error).__name__}: {error}"
            )
        else:
            found += registrar._entries
    return found


_scripted: dict[tuple[str, str], Entry] = {}


@typed
def register(kind: str, name: str, target: Target, summary: str = "") -> None:
    """Register from a script or notebook. A second call replaces the first, as a cell is rerun."""
    _check_kind(kind)
    for entry in _installed():
        if (entry.kind, entry.name) == (kind, name):
            raise ZooError(f"{entry.source} already has the {kind} {name!r}. Choose another name.")
    _scripted[kind, name] = Entry(kind, name, target, summary, "this program")


def entries(kind: str) -> list[Entry]:
    _check_kind(kind)
    found = [entry for entry in (*_installed(), *_scripted.values()) if entry.kind == kind]
    return sorted(found, key=lambda entry: entry.name)


def names(kind: str) -> list[str]:
    return sorted({entry.name for entry in entries(kind)})


def find(kind: str, name: str) -> Entry:
    found = [entry for entry in entries(kind) if entry.name == name]
    if not found:
        raise ZooError(f"There is no {kind} {name!r}. {suggest(name, names(kind))}")
    if len(found) > 1:
        sources = " and by ".join(entry.source for entry in found)
        raise ZooError(f"The {kind} {name!r} is registered by {sources}. Uninstall one of them.")
    return found[0]


def find_file(kind: str, name: str | Path) -> Path:
    """Return the TOML file of a recipe, text preset or lexicon, given its name or its path."""
    if isinstance(name, Path) or name.lower().endswith(".toml"):
        return Path(name)
    return Path(str(find(kind, name).target))


def default(role: str) -> str:
    """Return the name that the plugins offer for a role."""
    offers = {str(e.target) for e in _installed() if (e.kind, e.name) == ("default", role)}
    if len(offers) != 1:
        raise ZooError(f"The plugins offer {len(offers)} default {role}s. Name one in the recipe.")
    return offers.pop()


def optional_files() -> list[Path]:
    """Return each plugin's `optional.toml`, which names models that other distributions hold."""
    return [Path(str(entry.target)) for entry in _installed() if entry.kind == "optional"]


def _track(entry: Entry) -> object:
    try:
        return read_json(Path(str(entry.target)) / "config.json")["about"]["track"]
    except (ZooError, KeyError, TypeError):
        return None


def list_models(track: str | None = None) -> list[str]:
    """Return the registered models' names, or those of the installed ones on a track."""
    return sorted({e.name for e in entries("model") if track is None or _track(e) == track})
