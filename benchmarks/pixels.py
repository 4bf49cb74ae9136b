"""Leave out each CholecT50 video in turn, and measure how far the pixel models can be believed.

    python benchmarks/pixels.py --data cholect50/ --photos Flickr8k/Images --out runs/pixels

A second run goes on where the first stopped. OUT/weights is the model trained on every video.
"""

import argparse
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

import zoo
from alterations import ALTERATIONS, noise, slide
from pixels_tables import EVERY, WAYS, findings, page
from zoo.catalog import locate
from zoo.cli.allocator import keep_freed_memory
from zoo.data.batches import Reader, chunks
from zoo.data.images import open_image
from zoo.data.neighbours import Neighbours
from zoo.data.sample import Data, Sample
from zoo.data.scene import Fact
from zoo.evaluation.calibrate import truth_of
from zoo.evaluation.floors import floor_predictions, shuffled
from zoo.facts.beliefs import StatedFact, stated
from zoo.facts.calibration import THRESHOLDS
from zoo.facts.lexicon import Lexicon, load_lexicon
from zoo.facts.records import Finding
from zoo.files import read_json, write_json, write_text
from zoo.importers.datasets import load_data
from zoo.model.captions import Caption
from zoo.store.folder import read_config
from zoo_plugins.datasets import cholect50

RECIPE = "sgt-cholecystectomy"
STEPS = ("folds", "floors", "strangers", "cameras")
FORMAT_VERSION = 1
USUAL = "Its instruments, each with its commonest action"
MOST_PHOTOS, DRAWN = 400, 24


def leaving_out(data: Data, video: str | None) -> Data:
    samples = [s for name in ("train", "val", "test") for s in data.splits.get(name, ())]
    splits = {
        "train": [sample for sample in samples if sample.group != video],
        "test": [sample for sample in samples if sample.group == video],
        "boxes": [sample for sample in data.splits.get("boxes", ()) if sample.group != video],
    }
    return replace(data, splits=splits)


def train(data: Data, out: Path) -> zoo.Captioner:
    """Settings are fixed beforehand, so nothing is validated. Each video is a calibration fold."""
    videos = len({sample.group for sample in data.split("train")})
    settings = {
        "validation.share": 0,
        "calibration.folds": videos,
        "calibration.min_precision": 0.8,
    }
    zoo.train(RECIPE, data=data, out=out, overrides=settings, resume=True)
    return zoo.load(out, precision="fp32")


def captions(model: zoo.Captioner, frames: Sequence[Sample], way: str = WAYS[0]) -> list[Caption]:
    usual = model.feature.neighbours
    if usual and way != WAYS[0]:
        model.feature.neighbours = Neighbours(usual.before if way == WAYS[1] else 0, 0)
    batches = Reader(model.feature, cached=True).follow(frames).batches(chunks(frames, 16))
    model.feature.neighbours = usual
    return [caption for items in batches for caption in model.describe(items, model.search())]


def sentences(model: zoo.Captioner, frames: Sequence[Sample]) -> dict[str, str]:
    return {s.id: r.guess for s, r in zip(frames, captions(model, frames), strict=True)}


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
        read = captions(model, frames, way)
        texts = {s.id: r.guess for s, r in zip(frames, read, strict=True)}
        found[way] = _tally([r.facts for r in read], truths) | {"counts": counts(texts, frames)}
    found["refused"] = sum(r.status in ("unfamiliar", "blank") for r in read)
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
        read = captions(model, [Sample(str(n), image=p) for n, p in enumerate(pictures)])
        statuses = Counter(caption.status for caption in read)
        found[kind] = [statuses["described"], len(read) - statuses["unfamiliar"], len(read)]
    return found


def cameras(model: zoo.Captioner, frames: Sequence[Sample]) -> dict[str, list[int]]:
    """Count single frames whose facts change, those whose instruments change, and all."""

    def said(samples: Sequence[Sample]) -> list[set[Fact]]:
        found = (caption.facts for caption in captions(model, samples, WAYS[2]))
        return [{Fact(f.instrument, f.verb, f.target) for f in facts} for facts in found]

    some = frames[::EVERY]
    clean, found = said(some), {}
    for name, alter in ALTERATIONS.items():
        altered = said([replace(s, image=alter(open_image(s.image))) for s in some if s.image])
        pairs = list(zip(clean, altered, strict=True))
        others = sum({f.instrument for f in a} != {f.instrument for f in b} for a, b in pairs)
        found[name] = [sum(a != b for a, b in pairs), others, len(pairs)]
    return found


def measure(step: str, model: zoo.Captioner, data: Data, photos: Path | None) -> Any:
    frames, lexicon = data.split("test"), load_lexicon(str(data.lexicon))
    if step == "folds":
        return facts(model, frames, lexicon)
    if step == "strangers":
        return strangers(model, photos)
    if step == "cameras":
        return cameras(model, frames)
    said, _ = floor_predictions(data, "test", "image")
    own = sentences(model, frames)
    said["Shuffled frames"] = shuffled(own)
    said[USUAL] = usual_actions(own, data.split("train"), lexicon)
    return {name: counts(texts, frames) for name, texts in said.items()}


def ship(model: zoo.Captioner, tables: Sequence[Finding], out: Path) -> None:
    """Save the model with the tables on its card, and the installed one's licence and example."""
    model.path = locate(RECIPE)
    old = read_config(model.path).about
    model.config = model.config.described(findings=tables, license=old.license, example=old.example)
    model.save(out, half=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="CholecT50, with its two companions inside")
    parser.add_argument("--photos", type=Path, help="a folder of everyday photographs")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--videos", nargs="+", help="leave out only these, such as VID70")
    arguments = parser.parse_args()
    keep_freed_memory()
    data, out = load_data(arguments.data), arguments.out
    whole, files = leaving_out(data, None), {step: out / f"{step}.json" for step in STEPS}
    results: dict[str, Any] = {
        step: read_json(f)["found"] if f.exists() else {} for step, f in files.items()
    }
    for video in arguments.videos or sorted({str(s.group) for s in whole.split("train")}):
        if steps := [step for step in arguments.steps if video not in results[step]]:
            fold = leaving_out(data, video)
            model = train(fold, out / f"without-{video}")
            for step in steps:
                results[step][video] = measure(step, model, fold, arguments.photos)
                write_json(files[step], {"format_version": FORMAT_VERSION, "found": results[step]})
    tables = tuple(findings(results))
    write_text(out / "results.md", page(tables))
    if not arguments.videos:
        ship(train(whole, out / "all"), tables, out / "weights")
    print(page(tables))


if __name__ == "__main__":
    main()
