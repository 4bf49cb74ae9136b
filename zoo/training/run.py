"""`zoo.train`: a whole run, from a recipe and data to a calibrated model folder."""

import itertools
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from zoo._util.progress import note
from zoo.catalog import load_model
from zoo.data.batches import Reader
from zoo.data.problems import without_boxes
from zoo.data.sample import Data, Sample
from zoo.data.splits import group_of
from zoo.errors import ZooError, some, warn
from zoo.evaluation import calibrate
from zoo.evaluation.calibrate import LEAST_SAMPLES, Abstention, Aim
from zoo.evaluation.scoring import unavailable_metrics
from zoo.facts.lexicon import Lexicon, LexiconSource, load_lexicon
from zoo.importers.datasets import fingerprint, load_data
from zoo.interfaces import Teachable
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.model.preflight import preflight
from zoo.recipe import Overrides, Recipe, SCSTPhase, load_recipe
from zoo.store import folder, privacy
from zoo.text import SPECIAL_WORDS
from zoo.training import finetune, setup, teaching
from zoo.training.cross_fitting import cross_fit
from zoo.training.familiar_pictures import learn_familiarity
from zoo.training.run_folder import Position, RunFolder, read_run
from zoo.training.sampling import training_and_validation
from zoo.training.stages import Stages
from zoo.training.syllabus import check_reads, check_same_classes
from zoo.training.validation import Validator

ENOUGH_GROUPS = 2
"""One video says little of the next, so with fewer held out, `auto` cross-fits."""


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
    lexicon: LexiconSource | None = None,
) -> torch.device:
    """Do the work of `zoo.train`, and return the device that this process used."""
    base = init if init is None or isinstance(init, LoadedModel) else load_model(init, device="cpu")
    words = load_lexicon(lexicon) if lexicon else None
    if base and words and isinstance(base.feature, Teachable):
        if recipe or tensorboard:
            raise ZooError("Teaching takes no recipe and no --tensorboard. --set changes its own.")
        return teaching.teach(
            base,
            words,
            data=data,
            out=out,
            overrides=overrides,
            resume=resume,
            device=device,
            keep_names=keep_names,
        )
    run = read_run(Path(out)) if resume else None
    begun = run.recipe if run else None
    if base:
        chosen = finetune.recipe_for(base, recipe, overrides, begun)
    elif source := recipe or begun:
        chosen = load_recipe(source, overrides, begun=begun)
    else:
        raise ZooError("Give a recipe from `zoo list recipes`, or a model to fine-tune as --init.")
    if words and issubclass(chosen.front, Teachable):
        chosen = load_recipe(chosen, {"feature.lexicon": words.file.model_dump(mode="json")})
    _check(chosen)
    team, store = Team(device), RunFolder(Path(out), chosen, tensorboard=tensorboard)
    try:
        team.once(lambda: store.claim(resume))
        loaded = load_data(data, chosen.front.track)
        _run(chosen, loaded, keep_names, store, team, base, words)
    finally:
        store.close()
    return team.device


def _check(recipe: Recipe) -> None:
    """Find a recipe's mistakes now, not after the first phase."""
    if not any(phase.epochs for phase in recipe.phase):
        raise ZooError("Every phase has 0 epochs, so there is nothing to train.")
    for phase in recipe.phase:
        if isinstance(phase, SCSTPhase):
            for term in phase.reward:
                term.with_defaults("reward")


def _run(
    recipe: Recipe,
    data: Data,
    keep_names: bool,
    store: RunFolder,
    team: Team,
    base: LoadedModel | None,
    lexicon: Lexicon | None,
) -> None:
    begun, options = team.once(lambda: read_run(store.path)), recipe.calibration
    first_format = begun is not None and begun.format_version == 1
    if first_format and data.former:
        # It was split by frame, so no held-out sample is of a video that it never saw.
        data, options = data.former, options.model_copy(update={"method": "none"})
    captioned = [*data.split("train"), *data.splits.get("val", ())]
    boxed = data.splits.get("boxes", ()) if recipe.has_feature_phase else ()
    known = calibrate.trained_groups(base.config, [*captioned, *boxed], data) if base else ()
    passed_over = () if first_format else known
    training, held_out = training_and_validation(data, recipe.validation, passed_over)
    captioned = training + held_out
    training += boxed
    everything, refit = training + held_out, bool(recipe.validation.refit and held_out)
    if base and base.lexicon and isinstance(base.feature, Teachable):
        check_same_classes(base.lexicon, captioned, base.config.about.name)
    if lexicon:
        check_reads(lexicon, captioned)
    aim, wanted = None, lexicon or options.lexicon
    if options.method != "none":
        aim = calibrate.aim_for(base, data, captioned, options.share, wanted, options.min_precision)
    validator = Validator(held_out, recipe.validation, team) if held_out else None
    stages = _stages(
        recipe, data, keep_names, everything, everything if refit else training, base, team
    )
    if carried := lexicon or (aim and aim.lexicon) or _inherited_lexicon(base, data, captioned):
        stages = replace(stages, config=stages.config.with_lexicon(carried))
    model, reader = stages.untrained(training)
    _check_samples(stages, model, reader.follow(held_out), training, held_out)
    identity = "-".join(fingerprint(part, inputs=True) for part in (training, held_out))
    if team.once(lambda: store.open(identity, finetune.identity(base) if base else None)):
        note(f"{store.path} is already finished.")
        return
    _announce(stages, model, training, held_out, known)
    if base:
        team.once(lambda: finetune.inherit_licence(base, store.path))

    resumed = store.read_checkpoint()
    position = resumed.position if resumed else Position()
    if position.stage == "fit":
        stages.train(model, reader, training, store, position, resumed, validator)
        if refit:
            team.once(lambda: store.save_best(model, position))
            position, resumed = Position("refit", chosen=position.chosen, log=position.log), None
    if refit:
        model, reader = stages.untrained(everything)
        stages.train(model, reader, everything, store, position, resumed)

    abstention = team.once(lambda: store.record.abstention)
    if aim and not abstention:
        trained = {*map(group_of, training), *known}
        unseen = [sample for sample in held_out if group_of(sample) not in trained]
        if _cross_fits(recipe, unseen):
            epochs = position.chosen
            abstention = cross_fit(stages, everything, known, epochs, options.folds, aim, store)
        abstention = abstention or _on_validation(
            None if refit else model, unseen, aim, store, team
        )
    if abstention:
        team.once(lambda: store.save_abstention(abstention))
        model.config = abstention.applied_to(model.config)
        note(abstention.in_words())
    elif aim:
        doubts = model.config.facts or model.config.min_confidence
        note(
            f"Calibration takes {LEAST_SAMPLES} samples of groups that can be left out, so the "
            f"model {'abstains as its parent does' if doubts else 'is not calibrated'}."
        )
    learn_familiarity(model, everything, base, team)
    team.once(lambda: store.finish(model, position))


def _inherited_lexicon(
    base: LoadedModel | None, data: Data, samples: Sequence[Sample]
) -> Lexicon | None:
    own = base.lexicon if base and not data.lexicon else None
    return own if own and calibrate.reads_most(own, samples) else None


def _stages(
    recipe: Recipe,
    data: Data,
    keep_names: bool,
    everything: Sequence[Sample],
    learned: Sequence[Sample],
    base: LoadedModel | None,
    team: Team,
) -> Stages:
    """Fix the config and the vocabulary. The final weights train on the `learned` samples."""
    named = replace(data, public=True) if keep_names else data
    config = setup.configure(recipe, named, everything)
    words = base.vocabulary.words if base else SPECIAL_WORDS
    vocabulary = setup.learn_vocabulary(config, learned, words)
    if base:
        config = finetune.inherit_terms(config, base)
        config = finetune.inherit_abstention(config, base, [s for s in learned if s.references])
        vocabulary.spellings = base.vocabulary.spellings | vocabulary.spellings
    config = privacy.with_shared_words(config, vocabulary, learned, public=data.public)
    return Stages(recipe, named, config, vocabulary, base, team)


def _check_samples(
    stages: Stages,
    model: LoadedModel,
    reader: Reader,
    training: list[Sample],
    held_out: list[Sample],
) -> None:
    base = stages.base
    # A feature whose weights are about to change has nothing worth caching yet.
    learns_boxes = stages.recipe.has_feature_phase and not model.feature.learns_from_embeddings
    first = Reader(model.feature, cached=False) if base or learns_boxes else reader
    if learns_boxes or model.feature.track != "image":
        for problem in without_boxes(itertools.chain(*stages.data.splits.values())):
            warn(problem.message)
    preflight(model.feature, first, training + held_out, stages.team)
    if base:
        finetune.check_function(model.config, stages.vocabulary, base, training)


def _announce(
    stages: Stages,
    model: LoadedModel,
    training: Sequence[Sample],
    held_out: Sequence[Sample],
    known: Collection[str],
) -> None:
    recipe, data, base, team = stages.recipe, stages.data, stages.base, stages.team
    words = len(stages.vocabulary)
    parameters = sum(p.numel() for p in model.network.parameters() if p.requires_grad)
    note(
        f"{recipe.name} on {data.with_protocol(data.name)}: {len(training)} training and "
        f"{len(held_out)} validation samples, {words} words, {parameters:,} parameters, "
        f"{team.size} x {team.device}."
    )
    if base:
        note(f"The network is that of {base!r}, with {words - len(base.vocabulary)} new words.")
    if seen := sorted(set(map(group_of, held_out)).intersection(known)):
        warn(
            f"The parent was trained on {some(seen)}, which this run validates on. That favours "
            "its weights. Add videos, or choose others with --set validation.groups=[...]."
        )
    if not held_out and any(phase.patience and phase.epochs for phase in recipe.phase):
        warn("`patience` has no effect without validation. Raise validation.share above 0.")
    for name, reason in unavailable_metrics().items():
        note(f"{name} will be unavailable in evaluation: {reason}")


def _cross_fits(recipe: Recipe, unseen: Sequence[Sample]) -> bool:
    few = len(unseen) < LEAST_SAMPLES or len(set(map(group_of, unseen))) < ENOUGH_GROUPS
    return recipe.calibration.method == "folds" or (recipe.calibration.method == "auto" and few)


def _on_validation(
    model: LoadedModel | None, unseen: Sequence[Sample], aim: Aim, store: RunFolder, team: Team
) -> Abstention | None:
    """Without a model, take the weights from before the refit, which the folder still holds."""
    if len(unseen) < LEAST_SAMPLES:
        return None
    model = model or LoadedModel(*folder.read(store.path)).to(team.device, "fp32")
    return calibrate.fit(calibrate.observe(model, unseen, aim.lexicon, team), aim)
