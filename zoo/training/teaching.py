"""`zoo train --init MODEL --lexicon FILE`: teaching a model the classes of another lexicon."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from zoo._util.progress import note, track
from zoo.data.batches import Reader, assemble, chunks
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, counted, some
from zoo.evaluation import calibrate
from zoo.facts.beliefs import MIN_PRECISION, Speaker
from zoo.facts.lexicon import Lexicon
from zoo.facts.trials import Trial
from zoo.files import digest
from zoo.importers.datasets import fingerprint, load_data
from zoo.interfaces import Syllabus, Teachable
from zoo.model import provenance
from zoo.model.config import Config
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.model.network import Network
from zoo.model.preflight import preflight
from zoo.recipe import Component, FeaturePhase, Overrides, Phase, Recipe, XEPhase, load_recipe
from zoo.store import privacy
from zoo.training import finetune, phases, setup
from zoo.training.examination import Examination, Heirs, folds_of
from zoo.training.familiar_pictures import learn_familiarity
from zoo.training.rehearsal import Imagination, rehearsals
from zoo.training.run_folder import Position, RunFolder
from zoo.training.syllabus import check_reads, heirs, in_new_names, syllabus_for
from zoo.training.trainer import Trainer, seed_all

LEAST = 4
FRAMES, SENTENCES = 160, 1600
"""An epoch has at least so many, by repetition, so that few examples still get enough steps."""
BATCH_SIZE, GLANCED = 16, 64


def _recipe(
    base: LoadedModel, feature: Teachable, lexicon: Lexicon, overrides: Overrides
) -> Recipe:
    """The name must be safe to send, so it is not taken from a file's or a folder's."""
    losses = dict(feature.teaching_losses)
    heads = {"epochs": 6, "batch_size": BATCH_SIZE, "lr": 0.015, "clip": 0, "losses": losses}
    words = {"epochs": 6, "lr": 5e-3, "warmup": 0.1, "weight_decay": 0.05, "bucket": 4}
    config, name = base.config, f"taught-{digest(lexicon.file.model_dump())[:4]}"
    assert config.feature is not None
    recipe = Recipe(
        name=name,
        description=f"{config.about.name}, taught another lexicon.",
        feature=config.feature,
        encoder=config.encoder,
        decoder=config.decoder,
        text=config.text,
        search=config.search,
        precision="fp32",
        phase=(
            FeaturePhase.model_validate({"objective": "feature", "schedule": "cosine", **heads}),
            XEPhase.model_validate({"objective": "xe", "schedule": "cosine", **words}),
        ),
    )
    own, recipe = recipe.parts, load_recipe(recipe, overrides)
    if [phase.objective for phase in recipe.phase] != ["feature", "xe"]:
        raise ZooError("Teaching has a feature phase and an xe phase. --set cannot change that.")
    if recipe.parts != own:
        finetune.check_fits(base, config.with_parts(recipe.parts))
    return recipe


@dataclass
class _Lessons:
    """Trains the parts of one model in place. It is quick, so no checkpoint is kept."""

    recipe: Recipe
    model: LoadedModel
    parent: Teachable
    syllabus: Syllabus
    team: Team
    position: Position = field(default_factory=Position)

    @property
    def feature(self) -> Teachable:
        assert isinstance(self.model.feature, Teachable)
        return self.model.feature

    def _train(
        self, phase: Phase, model: LoadedModel, samples: Sequence[Sample], stage: str
    ) -> None:
        recipe, reader = self.recipe.model_copy(update={"phase": (phase,)}), self.reader(model)
        position = Position(stage, chosen=[phase.epochs], log=self.position.log)
        Trainer(recipe, model, samples, None, reader, self.team, None, tuning=True).run(
            position, None
        )

    @staticmethod
    def reader(model: LoadedModel) -> Reader:
        return Reader(model.feature, cached=True)

    def heads(self, samples: Sequence[Sample], stage: str) -> None:
        """Start from the parent, and learn from these samples alone."""
        feature = self.feature.eval()
        feature.inherit(self.parent, self.syllabus)
        mixed = sorted(samples, key=lambda sample: digest(sample.id))
        items = self.reader(self.model).batches(chunks(mixed, BATCH_SIZE))
        with torch.no_grad():
            feature.begin(samples, (assemble(feature, batch, self.team.device) for batch in items))
        repeated = list(samples) * max(1, round(FRAMES / len(samples)))
        self._train(self.recipe.phase[0], self.model, repeated, stage)

    def sentences(self, samples: Sequence[Sample]) -> None:
        own = self.model.network
        assert isinstance(own, Network)
        imagination = Imagination(self.feature.train().imagine)
        network = Network(own.vocabulary, imagination, own.encoder, own.decoder)
        model = LoadedModel(self.model.config, own.vocabulary, network.to(self.team.device))
        seed_all(self.recipe.seed)
        setup.prepare_encoder(network, samples[:: -(-len(samples) // FRAMES)], self.reader(model))
        self._train(self.recipe.phase[1], model, samples, "sentences")

    def trials(self, samples: Sequence[Sample], lexicon: Lexicon) -> list[Trial]:
        """Judge each labelled sample by heads that never saw it. Its trials weigh 1 in all."""
        labelled, found = list(filter(calibrate.is_labelled, samples)), list[Trial]()
        folds = folds_of(labelled, self.recipe.calibration.folds)
        for number, fold in enumerate(track(folds, "Leaving frames out", len(folds)), 1):
            ids, videos = {s.id for s in fold}, {s.group for s in fold}
            others = [s for s in labelled if s.id not in ids]
            others += [s for s in samples if not calibrate.is_labelled(s) and s.group not in videos]
            self.heads(others, f"fold {number}")
            outcomes = calibrate.observe(self.model, fold, lexicon, self.team)
            # Heads that never saw a frame without a class say it always, as the final ones won't.
            truths = (calibrate.truth_of(s, lexicon) for s in others if calibrate.is_labelled(s))
            always = {fact.subject for fact in set.intersection(*truths)}
            for trial in (trial for outcome in outcomes for trial in outcome.trials):
                beliefs = {f: p for f, p in trial.beliefs.items() if f.subject not in always}
                found.append(trial._replace(beliefs=beliefs))
        rounds = sum(map(len, folds)) / len(labelled)
        return [trial._replace(weight=trial.weight / rounds) for trial in found]


def teach(
    base: LoadedModel,
    lexicon: Lexicon,
    *,
    data: str | Path | Data,
    out: str | os.PathLike[str],
    overrides: Overrides = (),
    resume: bool = False,
    device: str = "auto",
    keep_names: bool = False,
) -> torch.device:
    """Write the taught model to `out`, and return the device that this process used."""
    parent = base.network.feature
    assert isinstance(parent, Teachable)
    recipe, team = _recipe(base, parent, lexicon, overrides), Team(device)
    store = RunFolder(Path(out), recipe)
    try:
        team.once(lambda: store.claim(resume))
        loaded = load_data(data, parent.track, "any")
        named = replace(loaded, public=True) if keep_names else loaded
        model = _run(recipe, base, parent, lexicon, named, store, team)
    finally:
        store.close()
    if model:
        team.once(lambda: phases.after_teaching(base, model, named))
    return team.device


def _run(
    recipe: Recipe,
    base: LoadedModel,
    parent: Teachable,
    lexicon: Lexicon,
    data: Data,
    store: RunFolder,
    team: Team,
) -> LoadedModel | None:
    syllabus = syllabus_for(base.lexicon, lexicon)
    given = [*data.split("train"), *data.splits.get("val", ()), *data.splits.get("boxes", ())]
    given = [s for s in given if calibrate.is_labelled(s) or s.graph or s.mask]
    if len(captioned := [sample for sample in given if sample.references]) < LEAST:
        raise ZooError(
            f"{data.name} has {counted(len(captioned), 'captioned frame')} to learn from. "
            "Caption about 30 of each instrument and finding."
        )
    check_reads(lexicon, captioned)
    samples = in_new_names(given, syllabus)
    preflight(parent, Reader(parent, cached=False), samples, team)
    start = f"{finetune.identity(base)}-{digest(syllabus.lexicon)[:8]}"
    if team.once(lambda: store.open(fingerprint(given, inputs=True), start)):
        note(f"{store.path} is already finished.")
        return None
    team.once(lambda: finetune.inherit_licence(base, store.path))

    labelled = list(filter(calibrate.is_labelled, samples))
    videos, inherited = len({s.group for s in labelled}), heirs(base.lexicon, syllabus)
    _announce(recipe.name, base, data, labelled, inherited, syllabus)
    usual = max(MIN_PRECISION, base.config.facts.min_precision if base.config.facts else 0)
    examination = Examination(
        lexicon,
        base.config.facts,
        inherited,
        recipe.calibration.min_precision or usual,
        videos,
        known=bool(calibrate.trained_groups(base.config, labelled, data)),
    )
    facts = examination.unmeasured()
    sentences = rehearsals(captioned, lexicon, Speaker(facts), SENTENCES, recipe.seed)
    config = _configure(recipe, base, parent, syllabus, data, samples).with_lexicon(lexicon)
    vocabulary = setup.learn_vocabulary(config, sentences)
    config = privacy.with_shared_words(config, vocabulary, captioned, public=data.public)
    seed_all(recipe.seed)
    model = setup.build(config, vocabulary, len(samples))
    model.network.to(team.device)

    lessons = _Lessons(recipe, model, parent, syllabus, team)
    lessons.feature.inherit(parent, syllabus)
    preflight(model.feature, lessons.reader(model), samples, team)
    lessons.sentences(sentences)
    if recipe.calibration.method != "none":
        facts = examination.calibration(lessons.trials(samples, lexicon), len(labelled))
    lessons.heads(samples, "heads")

    mistaken = examination.mistaken(_first_impressions(base, labelled, lexicon))
    table = examination.table(labelled, Speaker(facts), mistaken)
    folds = len(folds_of(labelled, recipe.calibration.folds)) if facts.points else 0
    config = model.config.model_copy(update={"facts": facts})
    model.config = config.described(findings=(table,), calibration_folds=folds)
    learn_familiarity(model, samples, base, team, taught=True)
    epochs = [phase.epochs for phase in recipe.phase]
    finished = replace(lessons.position, phase=len(epochs), chosen=epochs)
    team.once(lambda: store.finish(model, finished))
    model.path = store.path
    return model


def _first_impressions(
    base: LoadedModel, samples: Sequence[Sample], lexicon: Lexicon
) -> list[Trial]:
    """Return what the parent believes of some frames, in its names, and their truth in the new."""
    few = samples[:: -(-len(samples) // GLANCED)]
    batches = Reader(base.feature, cached=True).batches(chunks(few, BATCH_SIZE))
    search = base.search(beam=1, min_length=0, max_length=1)
    answers = (answer for items in batches for answer in base.answers(items, search))
    truths = (calibrate.truth_of(sample, lexicon) for sample in few)
    return [Trial(a.beliefs or {}, truth) for a, truth in zip(answers, truths, strict=True)]


def _configure(
    recipe: Recipe,
    base: LoadedModel,
    parent: Teachable,
    syllabus: Syllabus,
    data: Data,
    samples: Sequence[Sample],
) -> Config:
    assert recipe.feature is not None
    front = recipe.feature.with_defaults("feature")
    options = parent.taught_options(front.options, syllabus, samples)
    taught = recipe.with_parts({"feature": Component(name=front.name, **options)})
    config = finetune.inherit_terms(setup.configure(taught, data, samples), base, finetune.TAUGHT)
    config = config.described(shared_words=())  # The parent's would name what was dropped.
    return config.having_seen(provenance.record(data, samples, "trained"))


def _announce(
    name: str,
    base: LoadedModel,
    data: Data,
    samples: Sequence[Sample],
    inherited: Heirs,
    syllabus: Syllabus,
) -> None:
    videos = counted(len({sample.group for sample in samples}), "video")
    aside = len(data.splits.get("test", ()))
    note(
        f"Teaching {base.config.about.name} from {counted(len(samples), 'frame')} of {videos}. "
        f"{f'{aside} more are kept for `zoo evaluate`. ' * bool(aside)}It will be called {name}."
    )
    kept = {(role, new) for (role, _), new in inherited.items()}
    changes = {
        "Kept": [n if n == old else f"{old} (as {n})" for (_, old), n in inherited.items() if n],
        "New": [
            n for role, names in syllabus.names.items() for n in names if (role, n) not in kept
        ],
        "Dropped": [old for (_, old), new in inherited.items() if not new],
    }
    for change, names in changes.items():
        if names:
            note(f"{change}: {some(names, 40).replace('_', ' ')}.")
