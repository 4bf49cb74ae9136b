"""`zoo calibrate`: when a model should abstain, and which facts it may state."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo import registry
from zoo._util.progress import track
from zoo.data.batches import Reader, chunks
from zoo.data.sample import Data, Fact, Sample
from zoo.data.splits import group_of
from zoo.errors import ZooError, warn
from zoo.facts.beliefs import check_precision, speaks
from zoo.facts.calibration import Trial, fit_facts
from zoo.facts.lexicon import Lexicon, implied, load_lexicon
from zoo.facts.records import FactCalibration
from zoo.importers.datasets import load_data
from zoo.interfaces import Answer
from zoo.model import provenance
from zoo.model.captions import confidence_of
from zoo.model.distributed import Team
from zoo.model.loaded import BATCH_SIZE, LoadedModel
from zoo.model.preflight import preflight
from zoo.store import folder, saving

SHARE = 0.2
MIN_PRECISION = 0.8


@dataclass(frozen=True)
class Calibration:
    min_confidence: float
    below: int
    count: int
    facts: FactCalibration | None = None


def threshold_for(confidences: Sequence[float], share: float = SHARE) -> float:
    """Return the highest threshold that at most `share` of the confidences lie below."""
    if not 0 <= share < 1:
        raise ZooError(f"--share must be at least 0 and below 1, not {share:g}.")
    place = min(int(share * len(confidences) + 1e-9), len(confidences) - 1)
    return sorted(confidences)[place] if share else 0.0


def answers_to(
    model: LoadedModel, samples: Sequence[Sample], lexicon: Lexicon | None, *, alone: bool = False
) -> list[Answer]:
    """Ask the model about each sample: among its neighbours, or `alone`."""
    reader, search = Reader(model.feature, cached=True), model.search()
    batches = (reader if alone else reader.follow(samples)).batches(chunks(samples, BATCH_SIZE))
    shown = track(batches, "Captioning", -(-len(samples) // BATCH_SIZE))
    return [answer for items in shown for answer in model.answers(items, search, lexicon=lexicon)]


def truth_of(sample: Sample, lexicon: Lexicon) -> set[Fact]:
    return implied(fact for sentence in sample.references for fact in lexicon.read(sentence))


def trials_of(model: LoadedModel, samples: Sequence[Sample], lexicon: Lexicon) -> list[Trial]:
    """One calibration serves videos and single pictures, so a model with neighbours tries both."""
    ways = (False, True) if model.feature.neighbours else (False,)
    return [
        Trial(answer.beliefs or {}, truth_of(sample, lexicon))
        for alone in ways
        for sample, answer in zip(
            samples, answers_to(model, samples, lexicon, alone=alone), strict=True
        )
    ]


def _lexicon(model: LoadedModel, data: Data, given: str | Path | None) -> Lexicon | None:
    if chosen := given or data.lexicon:
        return load_lexicon(chosen)
    if speaker := model.speaker():
        return speaker.lexicon
    known = model.config.about.lexicon
    return load_lexicon(known) if known and known in registry.names("lexicon") else None


def calibrate(
    model: LoadedModel,
    data: str | Path | Data,
    split: str = "val",
    share: float = SHARE,
    *,
    lexicon: str | Path | None = None,
    min_precision: float | None = None,
) -> Calibration:
    """Calibrate on a split, and store the result in the model's folder."""
    if model.path is None or folder.is_generated(model.path):
        raise ZooError("This model has no folder of its own. Save it, and calibrate that folder.")
    wanted = MIN_PRECISION if min_precision is None else min_precision
    check_precision(wanted)
    loaded = load_data(data, model.feature.track)
    samples, words = loaded.split(split), _lexicon(model, loaded, lexicon)
    if split != "val":
        warn(f"A threshold chosen on {split!r} flatters any figure measured there. Prefer val.")
    if words and not any(truth_of(sample, words) for sample in samples):
        warn(f"The lexicon {words.name} finds no facts in these captions, so none are calibrated.")
        words = None
    elif min_precision is not None and not words:
        raise ZooError("--min-precision is about facts, which need a lexicon. Give --lexicon.")
    team = Team(model.network.device)
    preflight(model.feature, Reader(model.feature, cached=True), samples, team)
    seen = provenance.seen_groups(model.config, samples, loaded)
    if seen := {group: role for group, role in seen.items() if role == "trained"}:
        warn(
            f"These weights were {provenance.in_words(seen)}, so the calibration is too sure of "
            "itself. Calibrate on videos that they have not seen."
        )
    answers = answers_to(model, samples, None)
    confidences = [confidence_of(answer.candidates[0]) for answer in answers]
    threshold, facts = threshold_for(confidences, share), None
    if words:
        trials, groups = trials_of(model, samples, words), len(set(map(group_of, samples)))
        own = all(speaks(answer, words) for answer in answers)
        facts = fit_facts(
            trials, words, "heads" if own else "candidates", wanted, len(samples), groups
        )
    changes = {"min_confidence": threshold, "facts": facts or model.config.facts}
    config = model.config.having_seen(provenance.record(loaded, samples, "calibrated"))
    config = config.described(calibration_seen=provenance.in_words(seen, names=loaded.public))
    model.config = config.model_copy(update=changes)
    saving.write_config(model.path, model.config)
    return Calibration(threshold, sum(c < threshold for c in confidences), len(confidences), facts)
