"""Calibration: when a model abstains and which facts it states, from groups that it never saw."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from zoo._util.documents import Record, optional
from zoo._util.progress import track
from zoo._util.words import words
from zoo.data.batches import Reader, chunks
from zoo.data.sample import Data, Sample
from zoo.data.scene import Fact
from zoo.data.splits import group_of
from zoo.errors import ZooError, warn
from zoo.facts.beliefs import (
    LEAST_STATED,
    MIN_PRECISION,
    UNNAMED,
    Beliefs,
    Speaker,
    check_precision,
    speaks,
)
from zoo.facts.calibration import fit_facts, within_reach
from zoo.facts.lexicon import Lexicon, LexiconSource, kept_as, load_lexicon
from zoo.facts.parsing import implied
from zoo.facts.records import FactCalibration
from zoo.facts.table import unstated
from zoo.facts.trials import Trial
from zoo.importers.datasets import load_data
from zoo.model import provenance
from zoo.model.captions import confidence_of
from zoo.model.config import Config, Seen
from zoo.model.distributed import Team
from zoo.model.loaded import BATCH_SIZE, LoadedModel
from zoo.model.preflight import preflight
from zoo.store import saving

SHARE = 0.2
LEAST_SAMPLES = 30
"""Fewer samples set no threshold, and fewer captions with a fact calibrate no facts."""
LEAST_TO_SILENCE = 200
"""Fewer samples cannot show that none of a model's facts is ever worth stating."""
CROSS_FIT = "`zoo calibrate --folds 3` cross-fits on the training groups instead."


class Outcome(NamedTuple):
    """What weights made of a sample whose group they did not train on."""

    group: str
    confidence: float
    trials: list[Trial]
    """With a lexicon: among the sample's neighbours, and alone if the model reads neighbours."""
    source: Literal["heads", "candidates"]


class Abstention(Record):
    """The result of a calibration."""

    min_confidence: float
    below: int
    count: int
    facts: FactCalibration | None = None
    lexicon: str | None = optional()
    """The name of the facts' lexicon, if it is a registered one."""
    folds: int = 0
    no_facts: str = ""
    """Why there are none, though there is a lexicon."""

    def applied_to(self, config: Config) -> Config:
        """Facts that could not be calibrated anew stay as they are."""
        config = config.model_copy(update={"min_confidence": self.min_confidence})
        if config.facts and not self.facts:
            return config
        config = config.described(calibration_seen="", calibration_folds=self.folds)
        if self.facts:
            config = config.with_lexicon(
                kept_as(self.facts.lexicon, self.lexicon or config.about.lexicon)
            )
        return config.model_copy(update={"facts": self.facts})

    def in_words(self) -> str:
        if not self.facts:
            return (
                f"It abstains below confidence {self.min_confidence:.3f}, as on {self.below} of "
                f"{self.count} held-out samples. {self.no_facts}"
            ).rstrip()
        speaker = Speaker(self.facts)
        points = [point for point in self.facts.points if point.stated >= LEAST_STATED]
        said = f"Facts are now stated from probability {speaker.threshold:g}"
        where = f"{self.count} held-out samples"
        if speaker.point and speaker.measured is not None:
            return (
                f"{said}, for a precision of {speaker.min_precision:g}. On {where}, "
                f"{speaker.measured:.0%} of those were true, and {speaker.point.verbs:.0%} had a "
                f"verb. {unstated(speaker.table)}"
            ).rstrip()
        if not points:
            return (
                f"{said}, but on {where} hardly any was even as likely as not, so the model will "
                "mostly say `uncertain`. It needs more videos, or more training."
            )
        best = max(points, key=lambda point: point.precision)
        wanted = self.facts.min_precision
        cause = (
            "which is too few to promise that. More samples would help"
            if best.precision >= wanted
            else "so the model will say little. Train it further, or lower --min-precision"
        )
        return (
            f"{said}, and no precision is claimed. {wanted:.0%} was asked for, and on {where} at "
            f"best {best.precision:.0%} of {best.stated} facts were true, {cause}."
        )


@dataclass(frozen=True)
class Aim:
    """What a calibration is to reach."""

    share: float
    lexicon: Lexicon | None
    min_precision: float | None
    """None for `MIN_PRECISION`, or the most below it that leaves the model something to say."""


def threshold_for(confidences: Sequence[float], share: float = SHARE) -> float:
    """Return the highest threshold that at most `share` of the confidences lie below."""
    place = min(int(share * len(confidences) + 1e-9), len(confidences) - 1)
    return sorted(confidences)[place] if share else 0.0


def is_labelled(sample: Sample) -> bool:
    return bool(sample.references) or sample.instruments is not None


def _instruments_in(label: str, lexicon: Lexicon) -> set[Fact]:
    """A label is a whole phrase: a `suction_tube_holder` is no `suction`."""
    name = lexicon.phrases.get(tuple(words(label.replace("_", " "))), {}).get("instrument")
    return {Fact(name)} if name else set()


def truth_of(sample: Sample, lexicon: Lexicon) -> set[Fact]:
    """Return what its captions state, and the labelled instruments that the lexicon knows."""
    labelled = (_instruments_in(label, lexicon) for label in sample.instruments or ())
    return implied(set[Fact]().union(*labelled, *map(lexicon.read, sample.references)))


def trial_of(beliefs: Beliefs, sample: Sample, lexicon: Lexicon, weight: float = 1.0) -> Trial:
    """Keep the beliefs that the sample's labels can prove true or false."""
    truth, captioned = truth_of(sample, lexicon), bool(sample.references)
    judged = {f: p for f, p in beliefs.items() if captioned or (f.instrument and f.depth == 1)}
    # What the lexicon does not know may be an instrument, or may not.
    unread = any(map(lexicon.unread, sample.references))
    unknown = unread if sample.instruments is None else bool(sample.instruments)
    if unknown and not any(fact.instrument for fact in truth):
        judged.pop(UNNAMED, None)
    return Trial(judged, truth, captioned, weight, sample.group)


def reads_most(lexicon: Lexicon, samples: Sequence[Sample]) -> bool:
    """Say whether a lexicon is one for these labels. An empty view tells nothing of that."""
    telling = [sample for sample in samples if sample.references or sample.instruments]
    return 2 * sum(bool(truth_of(sample, lexicon)) for sample in telling) >= len(telling)


def lexicon_of(
    model: LoadedModel | None, data: Data, samples: Sequence[Sample], given: LexiconSource | None
) -> Lexicon | None:
    """Take the given lexicon, or else the model's, unless these are another operation's captions.

    The words that a model's lexicon lacks would then drop out of the truth, and flatter it.
    """
    own = model.lexicon if model else None
    if given or not (model and own and data.lexicon):
        return load_lexicon(chosen) if (chosen := given or data.lexicon) else own
    theirs, captions = load_lexicon(data.lexicon), {s for each in samples for s in each.references}

    def unread(lexicon: Lexicon) -> int:
        return sum(len(lexicon.unread(sentence)) for sentence in captions)

    return own if model.config.about.is_of(data) or unread(own) <= unread(theirs) else theirs


def aim_for(
    model: LoadedModel | None,
    data: Data,
    samples: Sequence[Sample],
    share: float = SHARE,
    lexicon: LexiconSource | None = None,
    min_precision: float | None = None,
) -> Aim:
    if not 0 <= share < 1:
        raise ZooError(f"--share must be at least 0 and below 1, not {share:g}.")
    words = lexicon_of(model, data, samples, lexicon)
    if words and not (lexicon or data.lexicon or reads_most(words, samples)):
        words = None
    if words and not any(truth_of(sample, words) for sample in samples):
        warn(f"The lexicon {words.name} finds no facts in these captions, so none are calibrated.")
        words = None
    elif min_precision is not None and not words:
        raise ZooError("A minimum precision is about facts, which need a lexicon. Give one.")
    if min_precision is not None:
        check_precision(min_precision)
    elif model and model.config.facts and model.config.facts.min_precision > MIN_PRECISION:
        min_precision = model.config.facts.min_precision
    return Aim(share, words, min_precision)


def observe(
    model: LoadedModel, samples: Sequence[Sample], lexicon: Lexicon | None, team: Team
) -> list[Outcome]:
    """Caption the samples. One calibration serves videos and single pictures, so it tries both."""
    search, readers = (
        model.search(sample=False),
        [Reader(model.feature, cached=True).follow(samples)],
    )
    if lexicon and model.feature.neighbours:
        readers.append(Reader(model.feature, cached=True))
    heads = False
    if lexicon and samples:
        (first,) = readers[0].batches([samples[:1]])
        heads = speaks(model.answers(first, search.changed(beam=1, max_length=1))[0], lexicon)

    def work(share: Sequence[Sample]) -> list[Outcome]:
        ways = zip(*(reader.batches(chunks(share, BATCH_SIZE)) for reader in readers), strict=True)
        found = []
        for batches in track(ways, "Calibrating", -(-len(share) // BATCH_SIZE)):
            answers = [model.answers(items, search, lexicon=lexicon) for items in batches]
            for item, *each in zip(batches[0], *answers, strict=True):
                trials = [
                    trial_of(answer.beliefs or {}, item.sample, lexicon, 1 / len(each))
                    for answer in each
                    if lexicon and is_labelled(item.sample)
                ]
                confidence = confidence_of(each[0].candidates[0])
                source: Literal["heads", "candidates"] = "heads" if heads else "candidates"
                found.append(Outcome(group_of(item.sample), confidence, trials, source))
        return found

    return team.map(work, samples)


def fit(outcomes: Sequence[Outcome], aim: Aim, folds: int = 0) -> Abstention | None:
    """Return None if the outcomes are too few to go by."""
    if len(outcomes) < LEAST_SAMPLES:
        return None
    confidences = [outcome.confidence for outcome in outcomes]
    # Rounded down, so that the sample which set it does not waver with its batch.
    threshold = math.floor(threshold_for(confidences, aim.share) * 1e6) / 1e6
    below = sum(confidence < threshold for confidence in confidences)
    found = Abstention(min_confidence=threshold, below=below, count=len(outcomes), folds=folds)
    if not aim.lexicon:
        return found
    try:
        facts = _fit_facts(outcomes, aim.lexicon, aim)
        return found.model_copy(update={"facts": facts, "lexicon": aim.lexicon.registered})
    except _TooFew as cause:
        why = f"Facts were not calibrated, and any earlier ones stay as they were: {cause}"
        return found.model_copy(update={"no_facts": why})


class _TooFew(Exception):
    """The outcomes cannot calibrate facts."""


def _fit_facts(outcomes: Sequence[Outcome], lexicon: Lexicon, aim: Aim) -> FactCalibration:
    telling = sum(any(trial.truth for trial in outcome.trials) for outcome in outcomes)
    if telling < LEAST_SAMPLES:
        raise _TooFew(f"{telling} samples hold a fact, and it takes {LEAST_SAMPLES}.")
    trials = [trial for outcome in outcomes for trial in outcome.trials]
    groups = len({outcome.group for outcome in outcomes})
    source, wanted = outcomes[0].source, aim.min_precision or MIN_PRECISION
    facts = fit_facts(trials, lexicon, source, wanted, len(outcomes), groups)
    if aim.min_precision is not None:  # Or to ask for more would get whole guesses stated.
        return facts
    if (reached := within_reach(facts)) < wanted:
        facts = fit_facts(trials, lexicon, source, reached, len(outcomes), groups)
    speaker = Speaker(facts)
    speaks_ever = any(speaker.facts(speaker.calibrated(trial.beliefs)) for trial in trials)
    if not speaks_ever and len(outcomes) < LEAST_TO_SILENCE:
        raise _TooFew(
            f"none was probable enough to state, and it takes {LEAST_TO_SILENCE} samples to be "
            "sure of that. Add videos, or train further."
        )
    return facts


def trained_groups(config: Config, samples: Sequence[Sample], data: Data) -> Collection[str]:
    """Return the groups of these samples that the weights were trained or refitted on."""
    about = config.about
    if about.seen or not about.is_of(data):
        seen = provenance.seen_groups(config, samples, data)
        return dict.fromkeys(group for group, role in seen.items() if role == "trained")
    # The first format marks no samples. More of them than `train` holds tell of a refit.
    trained = list(data.splits.get("train", ()))
    trained += data.splits.get("val", ()) if about.samples > len(trained) else ()
    return sorted(set(map(group_of, trained)) & set(map(group_of, samples)))


def store(model: LoadedModel, found: Abstention, *seen: Seen) -> None:
    path = saving.check_updatable(model.path)
    model.config = saving.update_config(path, lambda old: found.applied_to(old).having_seen(*seen))


def calibrate(
    model: LoadedModel,
    data: str | Path | Data,
    split: str = "val",
    share: float = SHARE,
    *,
    lexicon: LexiconSource | None = None,
    min_precision: float | None = None,
) -> Abstention:
    """Calibrate on a split, and store the result in the model's folder."""
    team = Team(model.network.device)
    team.once(lambda: saving.check_updatable(model.path))
    loaded = load_data(data, model.feature.track, "any")
    if split == "val" and not loaded.splits.get(split):
        raise ZooError(f"{loaded.name} has no 'val' split to calibrate on. {CROSS_FIT}")
    samples = [s for s in loaded.split(split) if is_labelled(s) or s.phase is None]
    aim = aim_for(model, loaded, samples, share, lexicon, min_precision)
    preflight(model.feature, Reader(model.feature, cached=True), samples, team)
    if trained := trained_groups(model.config, samples, loaded):
        raise ZooError(
            f"These weights were {provenance.in_words(dict.fromkeys(trained, 'trained'))}, so a "
            f"calibration on {split!r} would flatter them. Use videos that they have not seen. "
            f"{CROSS_FIT}"
        )
    found = fit(observe(model, samples, aim.lexicon, team), aim)
    if found is None:
        raise ZooError(
            f"{len(samples)} samples are too few to calibrate on: it takes {LEAST_SAMPLES}. "
            f"Add another video. {CROSS_FIT}"
        )
    team.once(lambda: store(model, found, provenance.record(loaded, samples, "calibrated")))
    return found
