"""Training a phase model on top of a model of pictures, which stays as it is."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch

from zoo import registry
from zoo._util.progress import note
from zoo.catalog import load_model, locate
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, counted, some, warn
from zoo.evaluation.phases import by_recording, observe
from zoo.importers.datasets import load_data
from zoo.model import provenance
from zoo.model.loaded import LoadedModel
from zoo.model.phases import KIND, PhaseConfig, TrainedPhases
from zoo.phases import Observations, Procedure
from zoo.phases.observations import runs
from zoo.phases.procedure import PhaseKind
from zoo.phases.recipe import PhaseRecipe, load_phase_recipe, load_procedure
from zoo.store import folder, saving

Base = LoadedModel | str | os.PathLike[str]
Timeline = list[tuple[str, float]]
"""One operation's phases, each with its length."""


def base_of(recipe: PhaseRecipe, init: Base | None, device: str) -> LoadedModel:
    if not (source := init or recipe.base):
        raise ZooError(f"{recipe.name} stands on a model of pictures. Give one as --init.")
    return source if isinstance(source, LoadedModel) else load_model(source, device=device)


def _procedure(recipe: PhaseRecipe, base: LoadedModel, phases: Sequence[str]) -> Procedure | None:
    """Return the one that is named, or else the first that has all these phases."""
    if recipe.procedure:
        return load_procedure(recipe.procedure)
    known = [*map(load_procedure, registry.names("procedure")), base.procedure]
    return next((each for each in known if each and set(phases) <= set(each.names)), None)


def _timeline(recording: Observations, names: Sequence[str]) -> Timeline:
    assert recording.phases is not None
    labelled = recording[recording.phases >= 0]
    edges = [*labelled.times.tolist(), labelled.end]
    found = runs(recording.phases[recording.phases >= 0])
    return [(names[phase], edges[last] - edges[first]) for phase, first, last in found]


def _own_procedure(names: Sequence[str], timelines: Collection[Timeline]) -> Procedure:
    """A recording gets no note unless it shows the phases that every operation had."""
    everywhere = set(names).intersection(*(dict(timeline) for timeline in timelines))
    phases = {name: PhaseKind(required=name in everywhere) for name in names}
    return Procedure(name="recorded operation", phases=phases)


@dataclass(frozen=True)
class TrainingSet:
    """Labelled recordings, as a model of pictures observes them."""

    data: Data
    names: Sequence[str]
    procedure: Procedure | None
    recordings: Mapping[str, Observations]

    @classmethod
    def of(
        cls, recipe: PhaseRecipe, base: LoadedModel, data: Data, samples: Iterable[Sample]
    ) -> Self:
        groups = by_recording(samples)
        used = (str(sample.phase) for own in groups.values() for sample in own)
        names = list(dict.fromkeys([*data.phases, *used]))
        if procedure := _procedure(recipe, base, names):
            names, procedure = procedure.names, procedure.seen_through(base.feature.cues)
        if len(names) < 2:
            raise ZooError(f"{data.name} has one phase only, so there is nothing to tell apart.")
        return cls(data, names, procedure, observe(base, groups, names))

    def fit(self, recipe: PhaseRecipe, without: Collection[str] = ()) -> TrainedPhases:
        """Nothing of the recordings that are left out is used, not even their lengths."""
        recordings = [own for group, own in self.recordings.items() if group not in without]
        timelines = [_timeline(recording, self.names) for recording in recordings]
        timelines += [
            [(span.name, span.end - span.start) for span in spans if span.end > span.start]
            for group, spans in self.data.timelines.items()
            if group not in without
        ]
        procedure = self.procedure or _own_procedure(self.names, timelines)
        config = PhaseConfig(
            model=recipe.phase_model.with_defaults(KIND),
            distribution=registry.find(KIND, recipe.phase_model.name).source,
            procedure=procedure.counted(timelines),
            cues=recordings[0].cue_names,
            channels=recordings[0].appearance.shape[1],
        )
        with torch.random.fork_rng([]), torch.enable_grad():
            torch.manual_seed(recipe.seed)
            model = config.build()
            model.fit(recordings)
        return TrainedPhases(config, model)


def _fitted(recipe: PhaseRecipe, base: LoadedModel, data: Data) -> TrainedPhases:
    given = [sample for name in recipe.splits for sample in data.splits.get(name, ())]
    if unknown := sorted(set(recipe.without) - {sample.group for sample in given}):
        raise ZooError(f"without: the splits {some(recipe.splits)} lack {some(unknown)}.")
    if not (samples := [sample for sample in given if sample.group not in recipe.without]):
        raise ZooError(
            f"{data.name} has no phases to train on in {some(recipe.splits)}. "
            """Choose other splits, as in --set 'splits=["train", "test"]'."""
        )
    labelled = TrainingSet.of(recipe, base, data, samples)
    count = len(labelled.recordings)
    size = f"{counted(len(samples), 'frame')} of {counted(count, 'operation')}"
    note(f"{recipe.name} on {data.name}: {size}.")
    return labelled.fit(recipe).described(
        data=data.shared_name,
        data_about=data.about,
        caveats=data.caveats,
        operations=count,
        seed=recipe.seed,
        seen=(provenance.record(data, samples, "trained"),),
    )


def _wording(parent: LoadedModel, phases: TrainedPhases) -> str | None:
    """A note's template belongs to one operation's phases and events."""
    old, new = parent.procedure, phases.config.procedure
    same = old and (old.names, list(old.events)) == (new.names, list(new.events))
    return parent.note_template if same else None


def train(
    recipe: PhaseRecipe,
    *,
    data: str | Path | Data,
    out: Path,
    init: Base | None,
    device: str,
    keep_names: bool,
) -> None:
    """Write a folder that holds the model of pictures, and the new phase model beside it."""
    recipe.phase_model.with_defaults(KIND)
    with saving.destination(out) as staged:
        base, loaded = base_of(recipe, init, device), load_data(data, labels="phases")
        named = replace(loaded, public=loaded.public or keep_names)
        phases = _fitted(recipe, base, named)
        wording = _wording(base, phases)
        model = LoadedModel(base.config, base.vocabulary, base.network, base.path, phases, wording)
        saving.fill(staged, model)


def inherit(init: Base, tuned: LoadedModel) -> None:
    """Give a fine-tuned model its parent's phases, if it still sees frames as its parent does."""
    if not (isinstance(init, LoadedModel) or folder.read_phase_config(locate(init))):
        return
    base = init if isinstance(init, LoadedModel) else load_model(init, device="cpu")
    if base.phases is None or tuned.phases or tuned.path is None:
        return
    old, new = (folder.weights_hash(m.network.feature.state_dict()) for m in (base, tuned))
    if old == new and base.config.feature == tuned.config.feature:
        tuned.phases, tuned.note_template = base.phases, base.note_template
        saving.update_phases(tuned)
    else:
        warn(
            f"The feature has changed, so {tuned.path} does not keep its parent's phase model. "
            f"Train one on it: a phase recipe from `zoo list recipes`, with --init {tuned.path}."
        )


def after_teaching(parent: LoadedModel, taught: LoadedModel, data: Data) -> None:
    """Learn the data's own phases. The parent's may be of another operation, and never stay."""
    recipe = load_phase_recipe(registry.default("phase-recipe"))
    given = (sample for name in recipe.splits for sample in data.splits.get(name, ()))
    if len({sample.phase for sample in given} - {None}) < 2:
        if parent.phases:
            note(
                "It keeps neither its parent's phases nor its note. To give it phases, add a "
                "`phase` column to the data."
            )
        return
    try:
        taught.phases = _fitted(recipe, taught, data.having("phases"))
    except ZooError as error:
        warn(f"{taught.path} is taught, but has no phases: {error}")
        return
    taught.note_template = _wording(parent, taught.phases)
    saving.update_phases(taught)
