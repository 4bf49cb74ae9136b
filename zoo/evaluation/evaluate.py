"""`zoo.evaluate`: caption a split and score it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.captioner import BATCH_SIZE, Caption, Captioner
from zoo.data.batches import Reader, chunks
from zoo.data.preflight import preflight
from zoo.data.sample import Data, Sample
from zoo.data.sources import load_data
from zoo.distributed import Team
from zoo.errors import ZooError
from zoo.evaluation.metric import Metric
from zoo.evaluation.scoring import Scores, choose_metrics, score
from zoo.loading import load
from zoo.progress import track
from zoo.recipe import Search


def caption_samples(
    model: Captioner,
    samples: Sequence[Sample],
    search: Search,
    team: Team,
    reader: Reader,
    batch_size: int = BATCH_SIZE,
) -> list[Caption]:
    """Caption each sample once, whichever process it falls to."""

    def work(share: Sequence[Sample]) -> list[Caption]:
        batches = reader.batches(chunks(share, batch_size))
        shown = track(batches, "Captioning", -(-len(share) // batch_size))
        return [caption for items in shown for caption in model._write(items, search)]

    return team.map(work, samples)


def evaluate(
    model: Captioner | str | os.PathLike[str],
    *,
    data: str | Path | Data,
    split: str = "test",
    metrics: str | Sequence[str | Metric] | None = None,
    tokeniser: str = "zoo",
    batch_size: int = BATCH_SIZE,
    device: str | None = None,
    precision: str | None = None,
    **search: Any,
) -> Scores:
    """Caption a split and score it. Other keywords are those of the search, such as `beam`."""
    choose_metrics(metrics)
    if batch_size < 1:
        raise ZooError("The batch size must be at least 1.")
    if not isinstance(model, Captioner):
        model = load(model, device=device or "auto")
    team = Team(device or model.network.device)
    model.to(team.device, precision or model.precision)
    feature, options = model.network.feature, model._search(**search)
    loaded = load_data(data, feature.track)
    samples, reader = loaded.split(split), Reader(feature, cached=True)
    preflight(feature, reader, samples, team)
    captions = caption_samples(model, samples, options, team, reader, batch_size)
    predictions = {s.id: caption.text for s, caption in zip(samples, captions, strict=True)}
    references = {sample.id: sample.references for sample in samples}
    scores = team.once(lambda: score(predictions, references, metrics=metrics, tokeniser=tokeniser))
    source = f"data:{loaded.name}{'(synthetic)' * loaded.synthetic}/{split}|track:{feature.track}"
    decoding = f"decoding:{options.describe()},{model.precision}"
    return replace(scores, signature=f"{source}|{decoding}|{scores.signature}")
