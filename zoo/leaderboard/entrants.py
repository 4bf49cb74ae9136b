"""Which recipes or trained models make the rows of a table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from pathlib import Path
from typing import cast

from zoo import registry
from zoo.catalog import ModelSource, load_model, locate, members_of
from zoo.data.sample import Sample, Track
from zoo.errors import ZooError, some
from zoo.facts.lexicon import Lexicon
from zoo.leaderboard.request import Variant
from zoo.leaderboard.results import SCST, TUNED
from zoo.leaderboard.tasks import Task
from zoo.model.config import About
from zoo.model.loaded import LoadedModel
from zoo.phases.recipe import is_phase_recipe
from zoo.recipe import Component, Overrides, Recipe, load_recipe
from zoo.store import folder
from zoo.training import finetune

UNCALIBRATED = {"calibration.method": "none"}
"""Rows score the full sentence, so a run need not learn when to abstain."""


@dataclass(frozen=True)
class Trained:
    name: str
    path: Path
    about: About
    word: str
    """What a command calls it."""
    lexicon: Lexicon | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Start:
    """Weights to fine-tune."""

    model: Trained
    identity: str
    recipe: Recipe
    given: str
    """The name or the file of the recipe that the user chose, if any."""


@dataclass(frozen=True)
class Entrant:
    """A recipe to train. It gives a row after XE, and another after SCST."""

    title: str
    variant: Variant
    recipe: Recipe
    start: Start | None = None

    def name(self, suffix: str) -> str:
        return self.title + (f" ({self.variant.label})" if self.variant.label else "") + suffix

    @property
    def stages(self) -> dict[str, int]:
        """Return each row's suffix, with the place of the phase that it ends with."""
        stages, suffix = {}, ""
        for index, phase in enumerate(self.recipe.phase):
            if phase.epochs:
                suffix = SCST if phase.objective == "scst" else suffix
                stages[suffix] = index
        return stages


def track_of(recipe: Recipe) -> Track:
    track: Track = recipe.front.track
    return track


def _title(recipe: Recipe) -> str:
    return recipe.title or recipe.name


def registered_recipes(failed: list[str], large: bool = False) -> list[Recipe]:
    recipes = []
    for name in filterfalse(is_phase_recipe, registry.names("recipe")):
        try:
            recipe = load_recipe(name)
            if recipe.benchmark and (large or recipe.benchmark != "large"):
                track_of(recipe)
                recipes.append(recipe)
        except ZooError as error:
            failed.append(f"{name} failed: {error}")
    return recipes


def recipes_on(task: Task, recipes: Sequence[Recipe], skipped: list[str]) -> list[Recipe]:
    """Take the track's own recipes. A model with none swaps its feature for the track's."""
    chosen = [recipe for recipe in recipes if track_of(recipe) == task.track]
    for recipe in recipes:
        sibling = recipe.front.siblings.get(task.track)
        if sibling and _title(recipe) not in map(_title, chosen):
            kind, front = next(iter(recipe.parts.items()))
            chosen.append(recipe.with_parts({kind: Component(name=sibling, **front.options)}))
    if absent := sorted(set(map(_title, recipes)) - set(map(_title, chosen))):
        skipped.append(f"{task}: no recipe on this track for {some(absent, 30)}.")
    return chosen


def _applicable(recipe: Recipe, overrides: Overrides) -> Overrides:
    """Leave out `scst.` changes where there is no such phase, so that one --set serves all."""
    absent = tuple({"xe.", "scst."} - {f"{phase.objective}." for phase in recipe.phase})
    if isinstance(overrides, Sequence):
        return [text for text in overrides if not text.startswith(absent)]
    return {key: value for key, value in overrides.items() if not key.startswith(absent)}


def entrants_of(
    recipe: Recipe, among: Sequence[Recipe], variants: Sequence[Variant], overrides: Overrides
) -> list[Entrant]:
    shared = Counter(map(_title, among))[_title(recipe)] > 1
    title = f"{_title(recipe)} [{recipe.name}]" if shared else _title(recipe)
    base, found = load_recipe(load_recipe(recipe, UNCALIBRATED), _applicable(recipe, overrides)), []
    for variant in variants:
        changed = load_recipe(base, variant.changes)
        if track_of(changed) != track_of(recipe):
            raise ZooError(f"{recipe.name}: a change must keep the track. Choose it with --track.")
        # With every default spelled out, experiments that share a setting share its runs.
        parts = {k: part.with_defaults(k) for k, part in changed.parts.items() if k != "feature"}
        found.append(Entrant(title, variant, changed.with_parts(parts)))
    return found


def accepting_labels(samples: Sequence[Sample], recipe: Recipe) -> Recipe:
    """Add the labels of `samples` to those that the model accepts."""
    if not samples:
        return recipe
    kind, front = next(iter(recipe.parts.items()))
    options = recipe.front.configure(front.with_defaults(kind).options, samples)
    return recipe.with_parts({kind: Component(name=front.name, **options)})


def trained_model(source: ModelSource) -> Trained:
    path = locate(source)
    config = folder.read_config(path)
    about, lexicon = config.about, config.read_lexicon()
    if members := members_of(source):
        if any(isinstance(member, LoadedModel) for member in members):
            raise ZooError("A benchmark takes models by name or folder. Save this one first.")
        each = [trained_model(cast(ModelSource, member)) for member in members]
        name, word = (",".join(getattr(m, key) for m in each) for key in ("name", "word"))
        return Trained(name, path, about, word, lexicon)
    given = Path(str(source)).expanduser()
    if source in registry.list_models() or not given.is_dir():
        return Trained(str(source), path, about, str(source), lexicon)
    return Trained(given.resolve().name, path, about, str(given), lexicon)


def start_from(argument: str | Path) -> Start:
    """Read `MODEL` or `RECIPE=MODEL`."""
    given, equals, source = str(argument).partition("=")
    whole = not equals or Path(argument).expanduser().is_dir()
    model, given = trained_model(argument if whole else source), "" if whole else given
    base = load_model(model.path, device="cpu")
    return Start(
        model, finetune.identity(base), finetune.recipe_for(base, given or None, ()), given
    )


def tuned_entrants(
    start: Start, variants: Sequence[Variant], overrides: Overrides
) -> list[Entrant]:
    title = start.model.name + TUNED + f" [{Path(start.given).stem}]" * bool(start.given)
    found = entrants_of(start.recipe, [], variants, overrides)
    return [replace(entrant, title=title, start=start) for entrant in found]


def models_for(task: Task, models: Sequence[Trained], skipped: list[str]) -> list[Trained]:
    """Take the models of this data set. If it has none, try those of the same procedure."""
    here = [model for model in models if model.about.track == task.track]
    if any(model.about.is_of(task.data) for model in models):
        chosen = [model for model in here if model.about.is_of(task.data)]
    else:
        chosen = [model for model in here if task.data.lexicon in (None, model.about.lexicon)]
    chosen += [model for model in here if not model.about.data and model not in chosen]
    if others := [model.name for model in here if model not in chosen]:
        skipped.append(f"{task}: trained on other data: {some(others, 30)}.")
    return chosen


def common_lexicon(models: Sequence[Trained]) -> Lexicon | None:
    """Return the one lexicon that these models carry. All rows of a table are read alike."""
    found = {model.lexicon.signature: model.lexicon for model in models if model.lexicon}
    return found.popitem()[1] if len(found) == 1 else None


def registered_models(failed: list[str]) -> list[Trained]:
    models = []
    for name in registry.list_models():
        try:
            models.append(trained_model(name))
        except ZooError as error:
            failed.append(f"{name} failed: {error}")
    return models
