"""`zoo.train`: a whole run, from a recipe and data to a model folder."""

import itertools
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from zoo._util.progress import note
from zoo.catalog import load_model
from zoo.data.batches import Reader
from zoo.data.problems import without_boxes
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, warn
from zoo.evaluation.scoring import unavailable_metrics
from zoo.importers.datasets import fingerprint, load_data
from zoo.model import provenance
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.model.preflight import preflight
from zoo.recipe import Overrides, Recipe, SCSTPhase, load_earlier, load_recipe
from zoo.text import SPECIAL_WORDS
from zoo.training import finetune, setup
from zoo.training.acquainting import acquaint
from zoo.training.checkpoint import Position
from zoo.training.probing import check_function
from zoo.training.store import RunFolder
from zoo.training.trainer import Trainer, seed_all
from zoo.training.validation import Validator, training_and_validation


def train(
    recipe: str | Path | Recipe | None = None,
    *,
    data: str | Path | Data,
    out: str | os.PathLike[str],
    overrides: Overrides = (),
    init: LoadedModel | str | os.PathLike[str] | None = None,
    resume: bool = False,
    device: str = "auto",
    tensorboard: bool = False,
    keep_names: bool = False,
) -> torch.device:
    """Do the work of `zoo.train`, and return the device that this process used."""
    base = init if init is None or isinstance(init, LoadedModel) else load_model(init, device="cpu")
    if base:
        chosen = finetune.recipe_for(base, recipe, overrides)
    elif recipe:
        chosen = load_recipe(recipe, overrides)
    else:
        raise ZooError("Give a recipe from `zoo list recipes`, or a model to fine-tune as --init.")
    if resume and recipe:
        chosen = _as_begun(chosen, recipe, overrides, base, Path(out))
    _check(chosen)
    team = Team(device)
    store = RunFolder(Path(out), chosen, tensorboard=tensorboard)
    team.once(lambda: store.check_free(resume))
    loaded = load_data(data, chosen.front.track)
    try:
        _run(chosen, replace(loaded, public=True) if keep_names else loaded, store, team, base)
    finally:
        store.close()
        team.accelerator.free_memory()
    return team.device


def _as_begun(
    now: Recipe,
    source: str | Path | Recipe,
    changes: Overrides,
    base: LoadedModel | None,
    out: Path,
) -> Recipe:
    """A run that was begun before its recipe changed goes on with the recipe as it was."""
    with suppress(ZooError):
        if base:
            then = finetune.recipe_for(base, load_earlier(source), changes)
        else:
            then = load_earlier(source, changes)
        if then != now and RunFolder(out, then).holds_this_recipe():
            note(f"{out} was begun with an earlier version of {now.name}, and keeps it.")
            return then
    return now


def _check(recipe: Recipe) -> None:
    """Find a recipe's mistakes now, not after the first phase."""
    if not any(phase.epochs for phase in recipe.phase):
        raise ZooError("Every phase has 0 epochs, so there is nothing to train.")
    for phase in recipe.phase:
        if isinstance(phase, SCSTPhase):
            for term in phase.reward:
                term.with_defaults("reward")


def _run(
    recipe: Recipe, data: Data, store: RunFolder, team: Team, base: LoadedModel | None
) -> None:
    training, held_out = training_and_validation(data, recipe.validation)
    if not held_out and any(phase.patience and phase.epochs for phase in recipe.phase):
        warn("`patience` has no effect without validation. Raise validation.share above 0.")
    if recipe.has_feature_phase:
        training += data.splits.get("boxes", ())
    everything = training + held_out
    stages: dict[str, tuple[Sequence[Sample], Validator | None]] = {
        "fit": (training, Validator(held_out, recipe.validation, team) if held_out else None)
    }
    if recipe.validation.refit and held_out:
        stages["refit"] = (everything, None)
    config = setup.configure(recipe, data, everything)
    known = base.vocabulary.words if base else SPECIAL_WORDS
    vocabulary = setup.learn_vocabulary(
        config, everything if "refit" in stages else training, known
    )
    if base:
        config = finetune.inherit_terms(config, base)
        vocabulary.spellings = base.vocabulary.spellings | vocabulary.spellings

    def fresh_model(samples: Sequence[Sample]) -> tuple[LoadedModel, Reader]:
        seed_all(recipe.seed)
        model = setup.build(config, vocabulary, len(samples))
        reader = Reader(model.network.to(team.device).feature, cached=True)
        return model, reader.follow(held_out, samples)

    model, reader = fresh_model(training)
    # A feature whose weights are about to change has nothing worth caching yet.
    learns_boxes = recipe.has_feature_phase and not model.feature.learns_from_embeddings
    first = Reader(model.feature, cached=False) if base or learns_boxes else reader
    if learns_boxes or model.feature.track != "image":
        for problem in without_boxes(itertools.chain(*data.splits.values())):
            warn(problem.message)
    preflight(model.feature, first, everything, team)
    if base:
        check_function(model.config, vocabulary, base, training)
    identity = "-".join(fingerprint(part, inputs=True) for part in (training, held_out))
    if team.once(lambda: store.open(identity, finetune.identity(base) if base else None)):
        note(f"{store.path} is already finished.")
        return
    parameters = sum(p.numel() for p in model.network.parameters() if p.requires_grad)
    note(
        f"{recipe.name} on {data.with_protocol(data.name)}: {len(training)} training and "
        f"{len(held_out)} validation samples, {len(vocabulary)} words, {parameters:,} parameters, "
        f"{team.size} x {team.device}."
    )
    if base:
        note(f"The network is that of {base!r}, with {len(vocabulary) - len(known)} new words.")
        team.once(lambda: finetune.inherit_licence(base, store.path))
        if seen := provenance.seen_groups(base.config, held_out, data):
            warn(
                f"{base!r} was {provenance.in_words(seen)}, which this run validates on. That "
                "favours the starting weights. Choose others with --set validation.groups=[...]."
            )
    for name, reason in unavailable_metrics().items():
        note(f"{name} will be unavailable in evaluation: {reason}")

    resumed = store.read_checkpoint()
    position = resumed.position if resumed else Position()
    for stage, (samples, validator) in stages.items():
        if stage == "fit" and position.stage == "refit":
            continue
        if stage == "refit":
            model, reader = fresh_model(samples)
        model.config = model.config.having_seen(
            provenance.record(data, samples, "trained"),
            *([provenance.record(data, held_out, "validated")] if validator else []),
        )
        if stage != position.stage:
            position = Position(stage, chosen=position.chosen, log=position.log)
        start = None
        if base:
            finetune.inherit_weights(model.network, base, samples)
            start = validator(model, reader)[0] if validator else None
        if resumed:
            model.network.load_state_dict(resumed.weights)
        elif not base:
            seed_all(recipe.seed, stage)
            model.network.prepare(samples)
            if not recipe.has_feature_phase:
                setup.prepare_encoder(model.network, samples, reader)
        trainer = Trainer(recipe, model, samples, validator, reader, team, store, tuning=bool(base))
        trainer.run(position, resumed, start)
        resumed = None
    acquaint(model, everything, team)
    team.once(lambda: store.finish(model, position))
