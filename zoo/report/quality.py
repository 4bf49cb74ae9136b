"""`zoo evaluate --report`: scoring what a report would state at each labelled frame's time."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median_low
from typing import Any

from zoo.data.batches import Reader
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, warn
from zoo.evaluation.calibrate import lexicon_of
from zoo.evaluation.evaluate import caption_samples
from zoo.evaluation.scoring import (
    Scores,
    belief_metrics,
    choose_metrics,
    data_signature,
    score,
    seen_signature,
)
from zoo.facts.lexicon import Lexicon
from zoo.facts.parsing import implied
from zoo.importers.datasets import load_data
from zoo.model import provenance
from zoo.model.distributed import Team
from zoo.model.loaded import BATCH_SIZE, LoadedModel
from zoo.model.preflight import preflight
from zoo.report.report import check_range
from zoo.report.segments import merge
from zoo.report.smoothing import WINDOW, Frame, adjacent, borne_out, smooth, usable_window


def evaluate_report(
    model: LoadedModel,
    data: str | Path | Data,
    split: str = "test",
    *,
    window: float | None = None,
    lexicon: str | Path | None = None,
    keep_names: bool = False,
    batch_size: int = BATCH_SIZE,
    **search: Any,
) -> Scores:
    """Score the facts of every frame. Where a report says nothing, its true facts are missed."""
    check_range("window", window, 0, 120)
    check_range("batch-size", batch_size, 1)
    loaded, options = load_data(data, model.feature.track), model.search(**search)
    words = lexicon_of(model, loaded, loaded.split(split), lexicon)
    if not words:
        raise ZooError("--report scores facts, and needs a lexicon to read them. Give --lexicon.")
    videos = _videos(loaded.split(split))
    pairs = [(a, b) for video in videos for a, b in pairwise(video)]
    step = median_low([gap for a, b in pairs if (gap := _time(b) - _time(a))] or [1.0])
    window, speaker = usable_window(WINDOW if window is None else window, step), model.speaker()

    samples, team = [sample for video in videos for sample in video], Team(model.network.device)
    reader = Reader(model.feature, cached=True).follow(samples)
    preflight(model.feature, reader, samples, team)
    captions = iter(caption_samples(model, samples, options, team, reader, batch_size))
    said: dict[str, str] = {}
    for video in videos:
        frames = [Frame(_time(sample), next(captions)) for sample in video]
        claims = borne_out(smooth(frames, window, step, speaker), model)
        segments = merge(claims, step, speaker=speaker)
        texts = (segment.text for segment, _ in segments for _ in range(segment.frames))
        said |= {sample.id: text for sample, text in zip(video, texts, strict=True)}

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* predictions are empty")  # `described` counts them.
        references = {sample.id: sample.references for sample in samples}
        usual = choose_metrics(None, words)
        metrics = [
            name for name in usual if usual[name].needs_lexicon and name not in belief_metrics()
        ]
        scores = score(said, references, metrics=metrics, lexicon=words)
    changes = [said[a.id] != said[b.id] for a, b in pairs if adjacent(_time(a), _time(b), step)]
    own = {"described": fmean(map(bool, said.values())), **_statements(samples, said, words)}
    if changes:
        own["changes_per_minute"] = 60 * fmean(changes) / step
    if seen := provenance.seen_groups(model.config, samples, loaded):
        warn(f"These weights were {provenance.in_words(seen)}, so the scores overstate them.")
    signature = (
        data_signature(loaded, split, model.feature.track, keep_names=keep_names)
        + f"{seen_signature(seen)}|decoding:{model.decoding(options)}"
        + f"|report:every={step:g},window={window:g}|{scores.signature}"
    )
    return replace(scores, scores=own | scores.scores, signature=signature, seen=seen)


def _time(sample: Sample) -> float:
    if sample.time is None:
        raise ZooError(f"{sample.id} has no time, which --report needs. Add a `time` column.")
    return sample.time


def _videos(samples: Sequence[Sample]) -> list[list[Sample]]:
    videos = defaultdict(list)
    for sample in sorted(samples, key=_time):
        videos[sample.group].append(sample)
    return list(videos.values())


def _statements(
    samples: Sequence[Sample], said: dict[str, str], lexicon: Lexicon
) -> dict[str, float]:
    """A statement is true if every part that it states is. Without any, there are no shares."""
    true, with_verb = [], []
    for sample in samples:
        truth = implied(fact for sentence in sample.references for fact in lexicon.read(sentence))
        for fact in lexicon.read(said[sample.id]):
            true.append(fact in truth)
            with_verb += [fact.verb is not None] if fact.instrument else []
    shares = {"statements_true": true, "statements_with_verb": with_verb}
    return {name: fmean(found) for name, found in shares.items() if found}
