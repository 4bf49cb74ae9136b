"""Leave out each labelled video in turn, and measure how far the pixel model can be believed.

    python benchmarks/pixels.py --data cholect50/ --phases cholec80/ --familiar seen/* \\
        --hospital unseen/* --others operations/* --photos Flickr8k/Images --out runs/pixels

A second run goes on where the first stopped, and OUT/weights is the model trained on every video.
With --teacher and its --start from distil.py, only the large network's facts are recorded, for the
--large of another run.
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image

import zoo
from alterations import ALTERATIONS, noise, slide
from distil import unlabelled
from distil_labels import shows_tissue
from pixels_readings import EVERY, LEXICON, WAYS, Folds, Reading, reading_of
from pixels_tables import findings, page
from zoo.catalog import locate
from zoo.cli.allocator import keep_freed_memory
from zoo.data.batches import Reader, chunks
from zoo.data.images import open_image
from zoo.data.neighbours import Neighbours
from zoo.data.sample import Data, Sample
from zoo.evaluation.floors import floor_predictions, shuffled
from zoo.facts.records import Finding
from zoo.files import read_json, write_json, write_text
from zoo.importers.datasets import load_data
from zoo.model import provenance
from zoo.store.folder import read_config
from zoo_plugins.datasets import cholec80, cholect50, endoscapes
from zoo_plugins.features.surgical_scene.losses import supervision_of

NAME = "sgt-cholecystectomy"
FOLDER = Path(__file__).parents[1] / "plugins/cholecystectomy/distilled"
TEACHER = {
    "feature.backbone": "vit_small_patch14_dinov2.lvd142m",
    "feature.size": [224, 294],
    "feature.neck": 0,
    "feature.outside": 0,
    "feature.views": 0,
    "xe.epochs": 1,
}
THINNED = 3
"""The heads learn from one in so many frames of a long video without captions."""
FORMAT_VERSION = 2
USUAL = "Its instruments, each with its commonest action"
MOST_PHOTOS, DRAWN, TIMED = 400, 24, 24
DISTILLED = (
    "Its network was distilled from DINOv2-S on these boxes and masks, and on model-labelled "
    "frames of four videos of Cholec80, of clips from six other videos of CholecT50, and of seven "
    "recordings of the Intermountain-Stanford Laparoscopic Surgery Dataset (MIT licence). It "
    "learned what is no operation from 300 photographs of Flickr8k (Hodosh et al. 2013), which is "
    "for non-commercial use."
)


def everything(given: argparse.Namespace) -> tuple[Data, list[Sample]]:
    """Return the data with every video in training, and the frames that only distillation saw."""
    data, whole = load_data(given.data), load_data(given.phases, labels="phases")
    timed = [sample for split in whole.splits.values() for sample in split]
    listed = [replace(sample, phase=None) for sample in timed if sample.instruments is not None]
    splits = {
        "train": [s for name in ("train", "val", "test") for s in data.splits.get(name, ())],
        "boxes": [*data.split("boxes"), *listed, *unlabelled(given.familiar)],
    }
    about = f"{data.about} {cholec80.ABOUT}"
    return replace(data, splits=splits, about=about), [s for s in timed if s.instruments is None]


def leaving_out(data: Data, video: str | None) -> Data:
    splits = {name: [s for s in own if s.group != video] for name, own in data.splits.items()}
    test = [sample for own in data.splits.values() for sample in own if sample.group == video]
    return replace(data, splits=splits | {"test": test})


def train(data: Data, out: Path, given: argparse.Namespace) -> zoo.Captioner:
    boxes = data.split("boxes")
    sizes = Counter(sample.group for sample in boxes)
    boxes = [s for n, s in enumerate(boxes) if n % THINNED == 0 or sizes[s.group] < 100]
    # A view of the room or of a menu must not become familiar.
    boxes = [
        s for s in boxes if s.graph or s.mask or (s.image and shows_tissue(open_image(s.image)))
    ]
    data = replace(data, splits={**data.splits, "boxes": boxes})
    settings = {"feature.start": str(given.start), **(TEACHER if given.teacher else {})}
    zoo.train(FOLDER / f"{NAME}.toml", data=data, out=out, overrides=settings, resume=True)
    return zoo.load(out, precision="fp32")


def read(model: zoo.Captioner, frames: Sequence[Sample], way: str = WAYS[2]) -> list[Reading]:
    usual = model.feature.neighbours
    if usual and way != WAYS[0]:
        model.feature.neighbours = Neighbours(usual.before if way == WAYS[1] else 0, 0)
    batches = Reader(model.feature, cached=True).follow(frames).batches(chunks(frames, 16))
    model.feature.neighbours = usual
    return [reading_of(c) for items in batches for c in model.describe(items, model.search())]


def usual_actions(said: Mapping[str, str], training: Sequence[Sample]) -> dict[str, str]:
    seen = Counter(fact for sample in training for fact in LEXICON.read(sample.references[0]))
    usual = {fact.subject: fact for fact, _ in reversed(seen.most_common()) if fact.verb}

    def rewritten(text: str) -> str:
        found = (usual[f.subject] for f in LEXICON.read(text) if f.subject in usual)
        return cholect50.sentence((f.subject, f.verb or "", f.target or "") for f in found)

    return {key: rewritten(text) for key, text in said.items()}


def floors(data: Data, own: Sequence[Reading]) -> dict[str, list[str]]:
    said, _ = floor_predictions(data, "test", "image")
    guesses = {sample.id: r.guess for sample, r in zip(data.split("test"), own, strict=True)}
    said["Shuffled frames"] = shuffled(guesses)
    said[USUAL] = usual_actions(guesses, data.split("train"))
    return {name: [texts[key] for key in guesses] for name, texts in said.items()}


def strangers(given: argparse.Namespace) -> Iterator[tuple[str, list[Sample]]]:
    """Yield the pictures that no model trained on, under the table and the row that they go in."""
    files = sorted(given.photos.glob("*.jpg")) if given.photos else []
    kinds: dict[str, Sequence[Path | Image.Image]] = {
        "Everyday photographs": files[:: max(1, len(files) // MOST_PHOTOS)][:MOST_PHOTOS],
        "Static (synthetic)": [noise(seed) for seed in range(DRAWN)],
        "Slides (synthetic)": [slide(seed) for seed in range(DRAWN)],
    }
    for kind, pictures in kinds.items():
        yield f"strangers/{kind}", [Sample(str(n), image=p) for n, p in enumerate(pictures)]
    for table in ("hospital", "others"):
        yield from ((f"{table}/{f.name}", unlabelled([f])) for f in getattr(given, table))


@torch.no_grad()
def milliseconds(model: zoo.Captioner, frames: Sequence[Sample]) -> float:
    """Return the CPU time that the backbone takes for a frame."""
    views = [view for s in frames[:TIMED] if (view := model.feature.read(s)) is not None]
    model.feature.embed_each(views[:4])
    began = time.process_time()
    model.feature.embed_each(views)
    return 1000 * (time.process_time() - began) / len(views)


def record(model: zoo.Captioner, data: Data, given: argparse.Namespace) -> dict[str, Any]:
    frames = data.split("test")
    readings = {way: read(model, frames, way) for way in WAYS}
    found: dict[str, Any] = {"readings": readings, "milliseconds": milliseconds(model, frames)}
    if given.teacher:
        return found
    readings |= {name: read(model, samples) for name, samples in strangers(given) if samples}
    if frames[0].references:
        some = [(sample, open_image(sample.image)) for sample in frames[::EVERY] if sample.image]
        for name, alter in ALTERATIONS.items():
            readings[f"cameras/{name}"] = read(model, [replace(s, image=alter(x)) for s, x in some])
        found["floors"] = floors(data, readings[WAYS[0]])
    return found


@torch.no_grad()
def anatomy(model: zoo.Captioner, samples: Sequence[Sample]) -> dict[str, float]:
    """Return each region's IoU, patch by patch."""
    feature: Any = model.feature.eval()
    pairs, labelled = [], feature.labelled
    for sample in samples:
        (tokens,) = feature.embed(feature.read(sample)).float()
        true = supervision_of(sample, tokens[1:, -2:], feature.names, set(), labelled).regions
        said = feature.heads(tokens[None, 1:, :-2]).regions[0]
        pairs.append(torch.stack([true.argmax(1), said.argmax(1)])[:, true.sum(1) > 0.5])
    both = torch.cat(pairs, 1)
    return {
        name: float((both == place).all(0).sum() / (both == place).any(0).sum())
        for place, name in list(enumerate(feature.names.regions))[1:]
    }


def ship(
    model: zoo.Captioner, folds: Folds, tables: Sequence[Finding], data: Data, seen: list[Sample]
) -> None:
    """Calibrate it by the folds, and add their tables, and the installed licence and example."""
    model.path = locate(NAME)
    old, config = read_config(model.path).about, folds.calibration().applied_to(model.config)
    feature = config.parts["feature"].model_copy(update={"start": "distilled.safetensors"})
    config = config.with_parts({"feature": feature})
    config = config.having_seen(provenance.record(replace(data, name="cholec80"), seen, "trained"))
    about = f"{config.about.data_about} {DISTILLED}"
    model.config = config.described(
        findings=tables, license=old.license, example=old.example, data_about=about
    )


def stored(out: Path, data: Data, videos: Sequence[str]) -> Folds:
    found = {video: read_json(out / f"without-{video}.json")["found"] for video in videos}
    return Folds.of({video: leaving_out(data, video).split("test") for video in videos}, found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="CholecT50, with its two companions inside")
    parser.add_argument("--phases", required=True, help="Cholec80, for its labels of instruments")
    parser.add_argument("--start", type=Path, default=FOLDER / "distilled.safetensors")
    parser.add_argument("--teacher", action="store_true")
    parser.add_argument("--large", type=Path, help="the OUT of a run with --teacher")
    for name, frames in {
        "--familiar": "unlabelled, and seen in distillation",
        "--hospital": "of another hospital, and unseen",
        "--others": "of other operations",
    }.items():
        parser.add_argument(name, type=Path, nargs="*", default=[], help=f"folders, {frames}")
    parser.add_argument("--photos", type=Path, help="a folder of everyday photographs")
    parser.add_argument("--only", nargs="+", help="do just these folds, or `all`, and stop")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    keep_freed_memory()
    (data, distilled), out = everything(given), given.out
    judged = (s for own in data.splits.values() for s in own if s.references or s.instruments)
    videos = sorted({str(sample.group) for sample in judged})
    for video in given.only or videos:
        if video == "all":
            train(data, out / video, given)
        elif not (file := out / f"without-{video}.json").exists():
            fold = leaving_out(data, video)
            found = record(train(fold, out / f"without-{video}", given), fold, given)
            write_json(file, {"format_version": FORMAT_VERSION, "found": found})
    if given.teacher or given.only:
        return
    folds, model = stored(out, data, videos), train(data, out / "all", given)
    large = stored(given.large, data, videos) if given.large else None
    masks = endoscapes.read_masks(Path(given.data, endoscapes.FOLDER), "val")
    tables = tuple(findings(folds, large, anatomy(model, masks)))
    write_text(out / "results.md", page(tables))
    ship(model, folds, tables, data, distilled)
    model.save(out / "weights", half=True)
    print(page(tables))


if __name__ == "__main__":
    main()
