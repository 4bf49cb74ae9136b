"""Teach the bipolar and the irrigator to a model that was never told of them.

    python benchmarks/teaching.py --data cholect50/ --out runs/teaching
    python benchmarks/teaching.py --data cholect50/ --time sgt-cholecystectomy

A second run goes on where the first stopped. The first writes OUT/results.md. The second teaches
that model from 200 frames, with an empty cache, and prints how long it took.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import zoo
from zoo.cli.allocator import keep_freed_memory
from zoo.data.batches import Reader, chunks
from zoo.data.sample import Data, Sample
from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.evaluation.calibrate import calibrate
from zoo.facts.lexicon import Lexicon, load_lexicon
from zoo.files import digest, read_json, write_json, write_text
from zoo.importers.datasets import load_data
from zoo.labelling.choice import most_instructive
from zoo.recipe import Recipe, load_recipe
from zoo_plugins.features.pixels import boxes_of

FORMAT_VERSION = 1
LEXICON = load_lexicon("cholecystectomy")
NEW, OLD = ("bipolar", "irrigator"), ("grasper", "hook", "scissors", "clipper")
BASE_VIDEO, CALIBRATION = "VID75", ("m2cai16/v01", "m2cai16/v05")
TESTS = ("VID68", "VID70", "VID74")
"""Each is tested on in turn, after teaching from the other two."""
SIZES, USUAL, TIMED = (10, 30, 100), 30, 200
FEATURE = {"name": "predicted-scene", "backbone": "vit_small_patch14_dinov2.lvd142m"}
SILENT = {"xe.epochs": 1}
"""Stated facts do not depend on the sentences, so most runs hardly train those."""

Counts = dict[str, int]


def shown(sample: Sample) -> set[str]:
    facts = (fact for sentence in sample.references for fact in LEXICON.read(sentence))
    return {fact.subject for fact in facts} | dict(boxes_of(sample)).keys()


def video(data: Data, *names: str) -> list[Sample]:
    return [sample for split in data.splits.values() for sample in split if sample.group in names]


def captions_only(data: Data, samples: Iterable[Sample]) -> Data:
    return replace(data, splits={"train": [replace(s, graph=None, phase=None) for s in samples]})


def shuffled(pool: Sequence[Sample]) -> list[Sample]:
    """The order is the same in every pool, so that runs share their frames' cached features."""
    return sorted(pool, key=lambda sample: digest(sample.id))


def drawn(pool: Sequence[Sample], each: int) -> list[Sample]:
    """Return so many frames of each new instrument, from its videos in turn, or all there are."""
    chosen: set[str] = set()
    for name in NEW:
        videos = defaultdict[str | None, list[str]](list)
        for sample in shuffled(pool):
            videos[sample.group] += [sample.id] * (name in shown(sample))
        chosen.update(islice(filter(None, chain(*zip_longest(*videos.values()))), each))
    return [sample for sample in pool if sample.id in chosen]


def recipe(epochs: int, views: int) -> Recipe:
    changes = {"feature": FEATURE | {"views": views}, "phase.0.epochs": epochs, **SILENT}
    changes |= {"validation.share": 0, "calibration.method": "none", "precision": "fp32"}
    return load_recipe("sgt-cholecystectomy", changes)


def untold(data: Data, out: Path) -> zoo.Captioner:
    """Train the base without any frame that is labelled with one of the new instruments."""
    known = {name: words for name, words in LEXICON.file.instruments.items() if name not in NEW}
    lexicon = Lexicon("untold", LEXICON.file.model_copy(update={"instruments": known}), "")
    boxed = [sample for sample in data.split("boxes") if not shown(sample) & set(NEW)]
    splits = {
        "train": video(data, BASE_VIDEO),
        "boxes": [sample for sample in boxed if sample.group not in CALIBRATION],
    }
    own = replace(data, splits=splits, lexicon=None)
    model = zoo.train(recipe(8, 0), data=own, out=out, lexicon=lexicon, resume=True)
    if not model.config.facts:
        listed = [replace(s, instruments=tuple(shown(s))) for s in boxed if s.group in CALIBRATION]
        calibrate(model, replace(own, splits={"val": listed}), min_precision=0.8)
    return model


def examine(model: zoo.Captioner, frames: Sequence[Sample], sentences: bool = False) -> Counts:
    """Count each instrument where it is present, said and both, in each way of saying it."""
    search = model.search() if sentences else model.search(beam=1, max_length=1)
    batches = Reader(model.feature, cached=True).follow(frames).batches(chunks(frames, 32))
    captions = (caption for items in batches for caption in model.describe(items, search))
    counts = Counter[str]()
    for sample, caption in zip(frames, captions, strict=True):
        there, beliefs = shown(sample), caption.beliefs or {}
        ways = {
            "stated": {fact.claim.subject for fact in caption.facts},
            "likely": {name for name in (*NEW, *OLD) if beliefs.get(Fact(name), 0) >= 0.5},
            "sentence": {fact.subject for fact in LEXICON.read(caption.guess) if sentences},
        }
        counts.update(f"present {name}" for name in there)
        for way, said in ways.items():
            counts.update(f"{way} {name}" for name in said)
            counts.update(f"{way} true {name}" for name in said & there)
        counts.update(["frames", *["refused"] * (caption.status in ("unfamiliar", "blank"))])
        if not there & set(NEW):
            counts.update(f"apart present {name}" for name in there)
            counts.update(f"apart stated {name}" for name in ways["stated"])
            counts.update(f"apart stated true {name}" for name in ways["stated"] & there)
        else:
            wrong = ways["stated"] - there - {ANY_INSTRUMENT}
            unnamed = ANY_INSTRUMENT in ways["stated"]
            company = "beside" if there & set(OLD) else "alone"
            counts[f"{company} {'wrong' if wrong else 'unnamed' if unnamed else 'nothing'}"] += 1
    return dict(counts)


def runs(data: Data, base: zoo.Captioner, name: str) -> dict[str, Callable[[Path], Counts]]:
    pool, tests = video(data, *set(TESTS) - {name}), video(data, name)

    def counted(model: zoo.Captioner, samples: Sequence[Sample], sentences: bool) -> Counts:
        examples = Counter(f"examples {name}" for sample in samples for name in shown(sample))
        return examine(model, tests, sentences) | examples | {"examples": len(samples)}

    def taught(choose: Callable[[], list[Sample]], out: Path, sentences: bool = False) -> Counts:
        own, changes = captions_only(data, samples := choose()), {} if sentences else SILENT
        model = zoo.train(init=base, data=own, out=out, lexicon=LEXICON, overrides=changes)
        return counted(model, samples, sentences)

    def scratch(each: int, out: Path) -> Counts:
        samples = drawn(pool, each)
        epochs = max(12, 800 // len(samples))
        model = zoo.train(recipe(epochs, 2), data=captions_only(data, samples), out=out)
        return counted(model, samples, False)

    count = 2 * USUAL
    return {
        "base": lambda _: examine(base, tests),
        **{
            f"taught {n}": partial(taught, partial(drawn, pool, n), sentences=n == USUAL)
            for n in (USUAL, *SIZES)
        },
        "proposed": partial(taught, lambda: most_instructive(base, pool, count)),
        "random": partial(taught, lambda: shuffled(pool)[:count]),
        **{f"scratch {n}": partial(scratch, n) for n in SIZES},
    }


def f1(counts: Mapping[str, int], name: str, way: str = "stated") -> float:
    counts = Counter(counts)
    said, present = counts[f"{way} {name}"], counts[f"present {name}"]
    return 2 * counts[f"{way} true {name}"] / max(said + present, 1)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def page(results: Mapping[str, Mapping[str, Counts]]) -> str:
    results = {run: found for run, found in results.items() if len(found) == len(TESTS)}

    def pooled(run: str) -> Counter[str]:
        return sum(map(Counter, results.get(run, {}).values()), Counter[str]())

    def row(title: str, counts: Counts, base: Counts, way: str = "stated") -> list[str]:
        before = "stated" if way == "sentence" else way
        change = sum(f1(counts, n, way) - f1(base, n, before) for n in OLD) / len(OLD)
        shows = (n if counts.get(f"present {n}") else None for n in (*NEW, *OLD))
        return [
            title,
            *(f"{f1(counts, n, way):.2f}" if n else "" for n in shows),
            f"{change:+.3f}",
        ]

    def rows(titles: Mapping[str, str], way: str = "stated") -> list[list[str]]:
        return [row(t, pooled(run), base, way) for run, t in titles.items() if run in results]

    base, usual = pooled("base"), f"taught {USUAL}"
    header = ["", *(name.capitalize() for name in (*NEW, *OLD)), "Change in the old four"]
    curve = {"base": "The base"} | {f"taught {n}": f"Taught from {n} each" for n in SIZES}
    scratch = {f"scratch {n}": f"From scratch on {n} each" for n in SIZES}
    chosen = {"random": f"{2 * USUAL} random frames", "proposed": f"{2 * USUAL} proposed frames"}

    def apart(run: str) -> Counts:
        return {k.removeprefix("apart "): n for k, n in pooled(run).items() if "apart " in k}

    kept = [row(title, apart(run), apart("base")) for run, title in curve.items() if run in results]
    each = [row(f"On {v}", c, results["base"][v]) for v, c in results.get(usual, {}).items()]
    whole = rows({usual: "On all, by its full sentences"}, "sentence")
    examples = [
        [
            title,
            name,
            *(counts.get(key, 0) for key in ("examples", *(f"examples {n}" for n in NEW))),
        ]
        for run, title in (curve | chosen).items()
        for name, counts in results.get(run, {}).items()
        if run != "base"
    ]
    outcomes = ("wrong", "unnamed", "nothing")
    unknown = [
        [title, sum(found := [base[f"{company} {o}"] for o in outcomes]), *found]
        for company, title in (("alone", "Alone"), ("beside", "Beside a known instrument"))
    ]
    refused = max(pooled(run)["refused"] for run in (curve | chosen))
    parts = [
        "# Teaching two instruments",
        "Written by `benchmarks/teaching.py`, from one seed and one draw of frames. The captions "
        "are templated from the labels of CholecT50 (Nwoye et al. 2022). See "
        "[the method](../../docs/results.md#teaching). Each figure is an instrument's F1 over the "
        f"{base['frames']} frames of the three test operations, read as video. A model "
        f"refused at most {refused} of them.",
        "## What it states",
        table(header, rows(curve | chosen)),
        "## On the frames that show neither new instrument",
        "Here the old instruments gain nothing from the end of the base's wrong names.",
        table([header[0], *header[3:]], ([line[0], *line[3:]] for line in kept)),
        f"## Taught from {USUAL} each, by operation",
        table(header, each + whole),
        "## From probability 0.5",
        "Models from scratch are not calibrated, so they are compared in this way.",
        table(header, rows(curve | scratch, "likely")),
        "## The frames that it learned from",
        table(["", "Tested on", "Frames", "With the bipolar", "With the irrigator"], examples),
        "## What the base says of an instrument that it does not know",
        table(["It is", "Frames", "A wrong name", '"An instrument"', "Neither"], unknown),
    ]
    return "\n\n".join(parts) + "\n"


def timed(data: Data, model: str) -> str:
    pool = video(data, *TESTS)
    own = captions_only(data, shuffled(pool)[:TIMED])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZOO_CACHE"] = f"{scratch}/cache"
        clock, processor = time.perf_counter(), time.process_time()
        zoo.train(init=model, data=own, out=f"{scratch}/taught", lexicon=LEXICON, device="cpu")
        clock, processor = time.perf_counter() - clock, time.process_time() - processor
    return f"Teaching {model} from {TIMED} frames: {clock:.0f} s, and {processor:.0f} s of CPU."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="CholecT50, with its two companions inside")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--out", type=Path)
    task.add_argument("--time", metavar="MODEL")
    arguments = parser.parse_args()
    keep_freed_memory()
    data, out = load_data(arguments.data), arguments.out
    if arguments.time:
        print(timed(data, arguments.time))
        return
    base, file = untold(data, out / "base"), out / "counts.json"
    results: dict[str, Any] = read_json(file)["found"] if file.exists() else {}
    planned = {name: runs(data, base, name) for name in TESTS}
    for run, name in ((run, name) for run in planned["VID68"] for name in TESTS):
        if name not in results.setdefault(run, {}):
            shutil.rmtree(folder := out / f"{run}-{name}".replace(" ", "-"), ignore_errors=True)
            results[run][name] = planned[name][run](folder)
            write_json(file, {"format_version": FORMAT_VERSION, "found": results})
    write_text(out / "results.md", page(results))
    print(page(results))


if __name__ == "__main__":
    main()
