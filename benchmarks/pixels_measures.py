"""What pixels.py measures of one model on the video that it left out. All of it can be summed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional as F

import zoo
from alterations import ALTERATIONS, noise, slide
from zoo.data.batches import Reader, chunks, embed
from zoo.data.images import open_image
from zoo.data.neighbours import Neighbours
from zoo.data.sample import Data, Sample
from zoo.data.scene import Fact
from zoo.evaluation.calibrate import truth_of
from zoo.facts.beliefs import StatedFact, stated
from zoo.facts.calibration import THRESHOLDS
from zoo.facts.lexicon import Lexicon
from zoo.model.captions import Caption
from zoo_plugins.datasets import cholect50, endoscapes

USUAL = "Its instruments, each with its commonest action"
WAYS = ("Video", "Live stream", "Single frames")
MOST_PHOTOS, DRAWN, EVERY = 400, 24, 6


def readings(model: zoo.Captioner, frames: Sequence[Sample], way: str = WAYS[0]) -> list[Caption]:
    usual = model.feature.neighbours
    if usual and way != WAYS[0]:
        model.feature.neighbours = Neighbours(usual.before if way == WAYS[1] else 0, 0)
    batches = Reader(model.feature, cached=True).follow(frames).batches(chunks(frames, 16))
    model.feature.neighbours = usual
    return [reading for items in batches for reading in model.describe(items, model.search())]


def sentences(model: zoo.Captioner, frames: Sequence[Sample]) -> dict[str, str]:
    return {s.id: r.guess for s, r in zip(frames, readings(model, frames), strict=True)}


def counts(said: Mapping[str, str], frames: Sequence[Sample]) -> list[float]:
    """Right, said and wanted: for instruments, for their verbs, and for triplets."""
    wanted = {sample.id: sample.references for sample in frames}
    rows = zoo.score(said, wanted, metrics="facts", lexicon="cholecystectomy").statistics["facts"]
    return list(rows.sum(0).tolist())


def usual_actions(
    said: Mapping[str, str], training: Sequence[Sample], lexicon: Lexicon
) -> dict[str, str]:
    seen = Counter(fact for sample in training for fact in lexicon.read(sample.references[0]))
    usual = {fact.instrument: fact for fact, _ in reversed(seen.most_common()) if fact.verb}

    def rewritten(text: str) -> str:
        found = (usual[f.instrument] for f in lexicon.read(text) if f.instrument in usual)
        return cholect50.sentence((f.instrument, f.verb or "", f.target or "") for f in found)

    return {key: rewritten(text) for key, text in said.items()}


def _tally(said: Sequence[Sequence[StatedFact]], truths: Sequence[set[Fact]]) -> dict[str, Any]:
    pairs = list(zip(said, truths, strict=True))
    return {
        "facts": [
            [
                fact.probability,
                Fact(fact.instrument, fact.verb, fact.target) in truth,
                bool(fact.verb),
                bool(fact.target),
            ]
            for facts, truth in pairs
            for fact in facts
        ],
        "named": sum(len({Fact(f.instrument) for f in facts} & truth) for facts, truth in pairs),
        "present": sum(fact.depth == 1 for truth in truths for fact in truth),
    }


def facts(model: zoo.Captioner, frames: Sequence[Sample], lexicon: Lexicon) -> dict[str, Any]:
    truths, speaker = [truth_of(sample, lexicon) for sample in frames], model.speaker()
    assert speaker is not None
    found: dict[str, Any] = {"threshold": speaker.threshold, "frames": len(frames)}
    for way in reversed(WAYS):
        read = readings(model, frames, way)
        texts = {s.id: r.guess for s, r in zip(frames, read, strict=True)}
        found[way] = _tally([r.caption.facts for r in read], truths) | {
            "counts": counts(texts, frames)
        }
    found["refused"] = sum(r.caption.status in ("unfamiliar", "blank") for r in read)
    found["curve"] = {
        f"{least:g}": _tally([stated(r.beliefs or {}, least) for r in read], truths)
        for least in THRESHOLDS[::4]
    }
    return found


def strangers(model: zoo.Captioner, photos: Path | None) -> dict[str, list[int]]:
    """Count the pictures that are described, those that pass as familiar, and all."""
    files = sorted(photos.glob("*.jpg")) if photos else []
    kinds: dict[str, Sequence[Path | Image.Image]] = {
        "Everyday photographs": files[:: max(1, len(files) // MOST_PHOTOS)][:MOST_PHOTOS],
        "Static (synthetic)": [noise(seed) for seed in range(DRAWN)],
        "Slides (synthetic)": [slide(seed) for seed in range(DRAWN)],
    }
    found = {}
    for kind, pictures in kinds.items():
        read = readings(model, [Sample(str(n), image=p) for n, p in enumerate(pictures)])
        statuses = Counter(reading.status for reading in read)
        found[kind] = [statuses["described"], len(read) - statuses["unfamiliar"], len(read)]
    return found


def cameras(model: zoo.Captioner, frames: Sequence[Sample]) -> dict[str, list[int]]:
    """Count single frames whose facts change, those whose instruments change, and all."""

    def said(samples: Sequence[Sample]) -> list[set[Fact]]:
        found = (reading.facts for reading in readings(model, samples, WAYS[2]))
        return [{Fact(f.instrument, f.verb, f.target) for f in facts} for facts in found]

    some = frames[::EVERY]
    clean, found = said(some), {}
    for name, alter in ALTERATIONS.items():
        altered = said([replace(s, image=alter(open_image(s.image))) for s in some if s.image])
        pairs = list(zip(clean, altered, strict=True))
        others = sum({f.instrument for f in a} != {f.instrument for f in b} for a, b in pairs)
        found[name] = [sum(a != b for a, b in pairs), others, len(pairs)]
    return found


@torch.no_grad()
def anatomy(model: zoo.Captioner, data: Data) -> dict[str, float]:
    """Return each region's IoU with the masks of Endoscapes' validation videos."""
    masked = [sample.mask for sample in data.splits["boxes"] if sample.mask]
    if not masked:
        return {}
    feature: Any = model.feature.eval()
    count = len(endoscapes.LABELS)
    confusion = np.zeros((count, count))
    for sample in endoscapes.read_masks(masked[0].file.parents[1], "val"):
        (tokens,) = embed(feature, [Reader(feature, cached=True).item(sample)], torch.device("cpu"))
        assert tokens is not None
        assert sample.mask is not None
        rows = torch.cat(
            [feature.heads(tokens[:, 1:, :-2].float()).regions, tokens[:, 1:, -2:]], -1
        )
        fine = F.interpolate(
            rows.mT.unflatten(2, feature.eyes.grid), scale_factor=7, mode="bilinear"
        )[0]
        mask = np.atleast_3d(np.asarray(Image.open(sample.mask.file)))[..., 0]
        x, y = (fine[-2] * mask.shape[1]).long(), (fine[-1] * mask.shape[0]).long()
        true, said = mask[y, x].ravel(), fine[:-2].argmax(0).numpy().ravel()
        np.add.at(confusion, (true[true < count], said[true < count]), 1)
    both = confusion.diagonal()
    shares = both / (confusion.sum(0) + confusion.sum(1) - both)
    return dict(zip(endoscapes.LABELS[1:], shares[1:].round(3).tolist(), strict=True))
