"""Calibrating on a model's own training groups, each judged by a model trained without it."""

import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from zoo import registry
from zoo._util.progress import note
from zoo.data.batches import Reader
from zoo.data.sample import Data, Sample
from zoo.data.splits import group_of
from zoo.errors import ZooError
from zoo.evaluation import calibrate
from zoo.evaluation.calibrate import LEAST_SAMPLES, SHARE, Abstention, Aim, Outcome
from zoo.importers.datasets import load_data
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.model.preflight import preflight
from zoo.recipe import Overrides, Recipe, load_recipe
from zoo.store import saving
from zoo.training import finetune
from zoo.training.run_folder import Position, RunFolder, RunRecord, read_run
from zoo.training.sampling import fold_groups
from zoo.training.stages import Stages


def cross_fit(
    stages: Stages,
    samples: Sequence[Sample],
    known: Collection[str],
    epochs: Sequence[int],
    folds: int,
    aim: Aim,
    store: RunFolder,
) -> Abstention | None:
    """Return None, before any work, if too little can be left out.

    A sample is judged by its captions, or by its list of instruments. The `known` groups are never
    left out, since the starting weights were trained on them.
    """
    labelled = (s for s in samples if s.references or s.instruments is not None)
    fresh = [sample for sample in labelled if group_of(sample) not in known]
    captioned = {group_of(sample) for sample in samples if sample.references}
    if len(fresh) < LEAST_SAMPLES or len(captioned) < 2:
        return None
    parts, outcomes = fold_groups(fresh, folds), list[Outcome]()
    note(f"Calibrating: {len(parts)} more models are trained, each without some of the groups.")
    for number, left_out in enumerate(parts, 1):
        others = [sample for sample in samples if group_of(sample) not in left_out]
        place = store.fold(number)
        resumed = place.read_checkpoint()
        position = resumed.position if resumed else Position(f"fold {number}", chosen=list(epochs))
        model, reader = stages.untrained(others)
        stages.train(model, reader, others, place, position, resumed)
        held_out = [sample for sample in fresh if group_of(sample) in left_out]
        outcomes += calibrate.observe(model, held_out, aim.lexicon, stages.team)
    return calibrate.fit(outcomes, aim, len(parts))


def _recipe_of(
    model: LoadedModel,
    run: RunRecord | None,
    source: str | Path | Recipe | None,
    overrides: Overrides,
) -> Recipe:
    """Find how a model was trained. Its config has the last word on what it records."""
    about = model.config.about
    source = source or (run.recipe if run else None)
    if source is None and about.name not in registry.names("recipe"):
        raise ZooError(
            f"{model.path} holds no run.json, so its recipe is not known. Give it as --recipe."
        )
    recipe = load_recipe(source or about.name, overrides)
    if [phase.objective for phase in recipe.phase] != [p.get("objective") for p in about.phases]:
        raise ZooError(
            f"{model.path} was not trained through the phases of the recipe {recipe.name}. "
            "Give its own as --recipe."
        )
    recorded = {
        f"phase.{place}.{key}": phase[key]
        for place, phase in enumerate(about.phases)
        for key in ("batch_size", "lr")
    }
    return load_recipe(recipe, recorded | {"seed": about.seed})


def _check_start(model: LoadedModel, run: RunRecord | None, base: LoadedModel | None) -> None:
    if bool(base) != bool(model.config.about.lineage):
        raise ZooError(
            f"{model.path} was not fine-tuned. Leave out --init."
            if base
            else f"{model.path} was made from another model. Give that one as --init."
        )
    if run and base and run.init != finetune.identity(base):
        raise ZooError(f"{model.path} was not fine-tuned from {base!r}. Give its parent as --init.")


def calibrate_by_folds(
    model: LoadedModel,
    data: str | Path | Data,
    folds: int,
    share: float = SHARE,
    *,
    recipe: str | Path | Recipe | None = None,
    overrides: Overrides = (),
    init: LoadedModel | None = None,
    lexicon: str | Path | None = None,
    min_precision: float | None = None,
) -> Abstention:
    """Cross-fit a finished model on the data that it was trained on, and store the result."""
    if folds < 2:
        raise ZooError(f"--folds must be at least 2, not {folds}.")
    if any(line.startswith(finetune.TAUGHT) for line in model.config.about.lineage[:1]):
        raise ZooError(
            f"{model.path} was cross-fitted when it was taught. Calibrate it on other videos "
            "without --folds, or teach it again with --set calibration.folds=N."
        )
    team = Team(model.network.device)
    run = team.once(lambda: read_run(saving.check_updatable(model.path)))
    chosen = _recipe_of(model, run, recipe, overrides)
    _check_start(model, run, init)
    loaded = load_data(data, model.feature.track)
    samples = [*loaded.split("train"), *loaded.splits.get("val", ())]
    aim = calibrate.aim_for(model, loaded, samples, share, lexicon, min_precision)
    preflight(model.feature, Reader(model.feature, cached=True), samples, team)
    if model.config.about.seen and not calibrate.trained_groups(model.config, samples, loaded):
        raise ZooError(
            f"{model.path} was not trained on {loaded.name}, so there is nothing to cross-fit. "
            "Leave out --folds."
        )
    samples += loaded.splits.get("boxes", ()) if chosen.has_feature_phase else ()
    known = calibrate.trained_groups(init.config, samples, loaded) if init else ()
    config = model.config.model_copy(update={"facts": None, "familiarity": None})
    stages = Stages(chosen, loaded, config, model.vocabulary, init, team)
    epochs = [phase["epochs"] for phase in config.about.phases]
    with tempfile.TemporaryDirectory() as scratch:
        found = cross_fit(
            stages, samples, known, epochs, folds, aim, RunFolder(Path(scratch), chosen)
        )
    if found is None:
        raise ZooError(
            f"{loaded.name} is too small to cross-fit on: it takes two groups, and {LEAST_SAMPLES} "
            "captioned samples that no earlier model was trained on. Add another video."
        )
    team.once(lambda: calibrate.store(model, found))
    return found
