"""`zoo.evaluate`: caption a split and score it."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from zoo._util.arguments import typed
from zoo._util.progress import note, track
from zoo.catalog import load_model
from zoo.data.batches import Reader, chunks
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, warn
from zoo.evaluation.beliefs import BeliefScorer
from zoo.evaluation.calibrate import lexicon_of
from zoo.evaluation.floors import SHUFFLED, Predictions, floor_predictions, shuffled
from zoo.evaluation.phases import record_phases, score_phases
from zoo.evaluation.scoring import (
    MetricNames,
    Scores,
    choose_metrics,
    data_signature,
    score,
    seen_signature,
    tokenised,
)
from zoo.facts.lexicon import OWN, Lexicon, LexiconSource
from zoo.importers.datasets import load_data
from zoo.model import provenance
from zoo.model.captions import Caption
from zoo.model.config import Config, Evaluation
from zoo.model.distributed import Team
from zoo.model.loaded import BATCH_SIZE, LoadedModel
from zoo.model.preflight import preflight
from zoo.recipe import Search
from zoo.store import folder, saving

T = TypeVar("T")


def _kept_of_each(
    keep: Callable[[Sample, Caption], T],
    model: LoadedModel,
    samples: Sequence[Sample],
    search: Search,
    team: Team,
    reader: Reader,
    batch_size: int,
) -> list[T]:
    """Describe each sample once, whichever process it falls to."""

    def work(share: Sequence[Sample]) -> list[T]:
        batches = reader.batches(chunks(share, batch_size))
        shown = track(batches, "Captioning", -(-len(share) // batch_size))
        captions = (caption for items in shown for caption in model.describe(items, search))
        return [keep(sample, caption) for caption, sample in zip(captions, share, strict=True)]

    return team.map(work, samples)


def caption_samples(
    model: LoadedModel,
    samples: Sequence[Sample],
    search: Search,
    team: Team,
    reader: Reader,
    batch_size: int = BATCH_SIZE,
) -> list[Caption]:
    return _kept_of_each(lambda _, c: c, model, samples, search, team, reader, batch_size)


def _checked_reader(model: LoadedModel, samples: Sequence[Sample], team: Team) -> Reader:
    reader = Reader(model.feature, cached=True).follow(samples)
    preflight(model.feature, reader, samples, team)
    return reader


def predict(
    model: LoadedModel,
    samples: Sequence[Sample],
    search: Search,
    team: Team,
    batch_size: int = BATCH_SIZE,
) -> Predictions:
    """Check that every sample can be read, then caption them."""
    reader = _checked_reader(model, samples, team)
    captions = caption_samples(model, samples, search, team, reader, batch_size)
    return {sample.id: caption.guess for sample, caption in zip(samples, captions, strict=True)}


def _own_folder(model: LoadedModel) -> Path:
    """Return the folder to record in. It must be the user's, not a package's or a download."""
    path = saving.check_updatable(model.path)
    if folder.read_config(path).parts != model.config.parts:
        raise ZooError("This model has no folder of its own. Save it, and record in that folder.")
    return path


def _record(model: LoadedModel, data: Data, split: str, scores: Scores) -> None:
    split = f"{data.protocol} {split}".strip()
    entry = Evaluation(
        data=data.shared_name,
        split=split,
        count=scores.count,
        signature=scores.signature,
        scores=scores.scores,
        floors={name: floor.scores for name, floor in scores.floors.items()},
        seen=provenance.in_words(scores.seen, names=data.public),
    )
    same = {(name, split) for name in (data.name, replace(data, public=False).shared_name)}

    def with_entry(config: Config) -> Config:
        others = [e for e in config.about.evaluations if (e.data, e.split) not in same]
        return config.described(evaluations=(*others, entry)).naming(*[data.name] * data.public)

    model.config = saving.update_config(_own_folder(model), with_entry)


def _without_file_name(scores: Scores, lexicon: Lexicon | None) -> Scores:
    """A card may be published, and the name of a lexicon's file may tell whose it is."""
    if lexicon is None or lexicon.registered:
        return scores
    neutral = OWN + lexicon.signature.removeprefix(lexicon.name)
    return replace(scores, signature=scores.signature.replace(lexicon.signature, neutral))


def _warn_if_seen(seen: Mapping[str, str]) -> None:
    if seen:
        warn(
            f"These weights were {provenance.in_words(seen)}, so the scores overstate what "
            "they do on a new video. Score videos that they have not seen."
        )


def _phases(
    model: LoadedModel, data: Data, split: str, batch_size: int, keep_names: bool, record: bool
) -> Scores:
    scores = score_phases(model, data, split, batch_size, keep_names)
    _warn_if_seen(scores.seen)
    if record:
        record_phases(model, replace(data, public=data.public or keep_names), split, scores)
    return scores


@typed
def evaluate(
    model: LoadedModel | str | os.PathLike[str],
    *,
    data: str | Path | Data,
    split: str = "test",
    metrics: MetricNames = None,
    tokeniser: str = "zoo",
    lexicon: LexiconSource | None = None,
    floors: bool = False,
    record: bool = False,
    keep_names: bool = False,
    phases: bool = False,
    batch_size: int = BATCH_SIZE,
    device: str | None = None,
    precision: str | None = None,
    **search: Any,
) -> Scores:
    """Caption a split and score it. Other keywords are those of the search, such as `beam`.

    `record` stores the scores and the floors in the model's folder, and so on its card. Data
    that is not public is named there, and in the signature, only with `keep_names`. With
    `phases`, or on data without captions, the phases are scored instead.
    """
    choose_metrics(metrics, lexicon)
    tokenised([], tokeniser)
    if batch_size < 1:
        raise ZooError("The batch size must be at least 1.")
    captioner = (
        model if isinstance(model, LoadedModel) else load_model(model, device=device or "auto")
    )
    if record:
        _own_folder(captioner)
    team = Team(device or captioner.network.device)
    captioner.to(team.device, precision or captioner.precision)
    feature, options = captioner.feature, captioner.search(**search)
    loaded = load_data(data, feature.track, "any")
    labelled = [sample for part in loaded.splits.values() for sample in part]
    knows = captioner.phases and any(sample.phase for sample in labelled)
    if phases or (knows and not any(sample.references for sample in labelled)):
        if metrics:
            raise ZooError("Phases have scores of their own. Leave out --metrics.")
        loaded = loaded.having("phases")
        return team.once(lambda: _phases(captioner, loaded, split, batch_size, keep_names, record))
    if knows:
        note("The data has phases too. Score them with --phases.")
    loaded = loaded.having("captions")
    samples = loaded.split(split)
    references = {sample.id: sample.references for sample in samples}
    words = lexicon_of(captioner, loaded, samples, lexicon)
    scorer, reader = (
        BeliefScorer(metrics, words, loaded),
        _checked_reader(captioner, samples, team),
    )
    kept = _kept_of_each(
        lambda sample, caption: (caption.guess, scorer.rows(sample, caption)),
        *(captioner, samples, options, team, reader, batch_size),
    )
    predictions = {sample.id: text for sample, (text, _) in zip(samples, kept, strict=True)}
    scored = functools.partial(
        score, references=references, metrics=metrics, tokeniser=tokeniser, lexicon=words
    )

    def work() -> Scores:
        scores = scorer.added_to(scored(predictions), [rows for _, rows in kept])
        _warn_if_seen(seen := provenance.seen_groups(captioner.config, samples, loaded))
        source = data_signature(
            loaded, split, feature.track, keep_names=keep_names
        ) + seen_signature(seen)
        decoding = f"decoding:{captioner.decoding(options)}"
        scores = replace(scores, signature=f"{source}|{decoding}|{scores.signature}", seen=seen)
        if floors or record:
            said, missing = floor_predictions(loaded, split, feature.track, team.device)
            said[SHUFFLED] = shuffled(predictions)
            found = {name: scored(sentences) for name, sentences in said.items()}
            scores = replace(scores, floors=found, missing_floors=missing)
        if record:
            shown = scores if keep_names else _without_file_name(scores, words)
            _record(captioner, replace(loaded, public=loaded.public or keep_names), split, shown)
        return scores

    return team.once(work)
