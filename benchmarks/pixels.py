"""Leave out each CholecT50 video in turn, and measure how far the pixel models can be believed.

    python benchmarks/pixels.py --data cholect50/ --photos Flickr8k/Images --out runs/pixels

A second run goes on where the first stopped. OUT/weights is the model trained on every video.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pixels_measures as measures
import zoo
from pixels_tables import findings, page
from zoo.catalog import locate
from zoo.cli.allocator import keep_freed_memory
from zoo.data.sample import Data, Sample
from zoo.evaluation.calibrate import MIN_PRECISION, trials_of
from zoo.evaluation.floors import floor_predictions, shuffled
from zoo.facts.calibration import Trial, fit_facts
from zoo.facts.lexicon import load_lexicon
from zoo.facts.records import Finding
from zoo.files import read_json, write_json, write_text
from zoo.importers.datasets import load_data
from zoo.store import saving
from zoo.store.folder import read_config

RECIPE, EARLIER = "sgt-cholecystectomy", "sgt-cholecystectomy-resnet"
STEPS = ("folds", "anatomy", "floors", "strangers", "cameras", "no-anatomy", "resnet")
FORMAT_VERSION = 1
EXAMPLE = (
    "The example is a drawing, which the model should not take for surgery: real frames may not "
    "be passed on with it. Use a frame of your own, or register for CholecT50 at "
    "github.com/CAMMA-public/cholect50."
)


class Folds:
    def __init__(self, data: Data, out: Path) -> None:
        self._data, self.out = data, out
        self.samples = [s for name in ("train", "val", "test") for s in data.splits.get(name, ())]
        self.videos = sorted({str(sample.group) for sample in self.samples})
        self.lexicon = load_lexicon(str(data.lexicon))

    def frames(self, video: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.group == video]

    def data(self, left_out: Sequence[str], masks: bool = True) -> Data:
        splits = {
            "train": [sample for sample in self.samples if sample.group not in left_out],
            "test": [sample for sample in self.samples if sample.group in left_out],
            "boxes": [s for s in self._data.splits.get("boxes", ()) if masks or not s.mask],
        }
        return replace(self._data, splits=splits)

    def train(self, name: str, left_out: Sequence[str], *changes: str) -> zoo.Captioner:
        """Settings are fixed beforehand, so nothing is validated and the last epoch is kept."""
        path = self.out / name / ("-".join(sorted(left_out)) or "all")
        if not ((path / "run.json").exists() and read_json(path / "run.json")["finished"]):
            zoo.train(
                EARLIER if name == "resnet" else RECIPE,
                data=self.data(left_out, masks=name not in ("resnet", "no-anatomy")),
                out=path,
                overrides=["validation.share=0", *changes],
                resume=True,
            )
        return zoo.load(path, precision="fp32")

    def calibrated(self, left_out: Sequence[str]) -> zoo.Captioner:
        """Calibrate on each training video, as seen by heads that trained without it as well."""
        model, trials = self.train("scene", left_out), list[Trial]()
        if model.config.facts:
            return model
        inside = [video for video in self.videos if video not in left_out]
        for video in inside:
            only_heads = ["xe.epochs=0"] if left_out else []
            judge = self.train("scene", [*left_out, video], *only_heads)
            trials += trials_of(judge, self.frames(video), self.lexicon)
        count = sum(len(self.frames(video)) for video in inside)
        facts = fit_facts(trials, self.lexicon, "heads", MIN_PRECISION, count, len(inside))
        model.config = model.config.model_copy(update={"facts": facts})
        assert model.path is not None
        saving.write_config(model.path, model.config)
        return model


def measure(step: str, folds: Folds, video: str, photos: Path | None) -> Any:
    frames = folds.frames(video)
    if step in ("resnet", "no-anatomy"):
        return measures.counts(measures.sentences(folds.train(step, [video]), frames), frames)
    model = folds.calibrated([video])
    if step == "folds":
        return measures.facts(model, frames, folds.lexicon)
    if step == "strangers":
        return measures.strangers(model, photos)
    if step == "cameras":
        return measures.cameras(model, frames)
    said, _ = floor_predictions(data := folds.data([video]), "test", "image")
    own = measures.sentences(model, frames)
    said["Shuffled frames"] = shuffled(own)
    said[measures.USUAL] = measures.usual_actions(own, data.split("train"), folds.lexicon)
    return {name: measures.counts(sentences, frames) for name, sentences in said.items()}


def run(step: str, folds: Folds, videos: Sequence[str], photos: Path | None) -> Any:
    """Measure what has not been measured yet, and return all that has."""
    file = folds.out / f"{step}.json"
    found = read_json(file)["found"] if file.exists() else {}
    for video in videos:
        if step == "anatomy":
            found = found or measures.anatomy(folds.calibrated([]), folds.data([]))
        elif video not in found:
            found[video] = measure(step, folds, video, photos)
        write_json(file, {"format_version": FORMAT_VERSION, "found": found})
    return found


def ship(model: zoo.Captioner, tables: Sequence[Finding], out: Path) -> None:
    """Save the model with the tables on its card, and the installed one's licence and example."""
    model.path = locate(RECIPE)
    terms = read_config(model.path).about
    model.config = model.config.described(findings=tables, license=terms.license, example=EXAMPLE)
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
    folds = Folds(load_data(arguments.data), arguments.out)
    videos = arguments.videos or folds.videos
    results = {
        step: run(step, folds, videos * (step in arguments.steps), arguments.photos)
        for step in STEPS
    }
    tables = tuple(findings(results))
    write_text(arguments.out / "results.md", page(tables))
    if results["anatomy"]:
        ship(folds.calibrated([]), tables, arguments.out / "weights")
    print(page(tables))


if __name__ == "__main__":
    main()
