"""Teach CIDA's extractor four of CholecT50's instruments and then two more, and see what it keeps.

python benchmarks/cida.py --data cholect50/ --out benchmarks/cida
"""

import argparse
import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo._util.progress import note
from zoo.cli.allocator import keep_freed_memory
from zoo.data.sample import Sample
from zoo.files import write_text
from zoo.importers.datasets import load_data
from zoo.model.devices import pick_device
from zoo_plugins.cida.extractor import Crops, Extractor, Schedule
from zoo_plugins.cida.feature import IncrementalGraph

OLD, NEW = ("grasper", "bipolar", "hook", "irrigator"), ("clipper", "scissors")
TESTED = "VID68"
"""Only this video and VID74 show all six, and VID74 holds nearly half of all crops."""


@torch.no_grad()
def _embedded(extractor: Extractor, crops: Crops) -> Tensor:
    parts = [extractor(part.to(extractor.epochs.device)) for part in crops.pixels.split(32)]
    return F.normalize(torch.cat(parts), dim=1).cpu()


def accuracies(extractor: Extractor, kept: Crops, tested: Crops) -> list[float]:
    """Give each crop the class whose kept crops' mean is nearest. Return each class's accuracy."""
    known, classes = _embedded(extractor, kept), range(len(OLD + NEW))
    means = F.normalize(torch.stack([known[kept.classes == each].mean(0) for each in classes]))
    right = (_embedded(extractor, tested) @ means.T).argmax(1) == tested.classes
    return [float(right[tested.classes == each].float().mean()) for each in classes]


def systems(
    start: Extractor, old: Crops, new: Crops, schedule: Schedule
) -> Iterator[tuple[str, Extractor]]:
    first = copy.deepcopy(start)
    kept = first.learn(old, None, schedule)
    yield "After the first period", first
    for name, before, crops, memory in (
        ("Then plain fine-tuning on the new classes", first, new, None),
        ("Then CIDA's second period", first, new, kept),
        ("Joint training on all six", start, old + new, None),
    ):
        extractor = copy.deepcopy(before)
        extractor.learn(crops, memory, schedule)
        yield name, extractor


def _feature(size: int, sigma: float) -> IncrementalGraph:
    return IncrementalGraph(labels=OLD + NEW, later=(NEW,), size=size, sigma=sigma)


def cut(samples: Sequence[Sample], size: int) -> tuple[Crops, Crops]:
    """Return the crops to learn from, and those to test on."""
    feature = _feature(size, 0)
    training = feature.crops([sample for sample in samples if sample.group != TESTED])
    return training, feature.crops([sample for sample in samples if sample.group == TESTED])


def measure(
    training: Crops, tested: Crops, sigma: float, schedule: Schedule, device: torch.device
) -> Iterator[tuple[str, list[float]]]:
    feature, plain = (_feature(training.pixels.shape[-1], each) for each in (sigma, 0))
    kept = training.some(schedule.kept)
    for each in (feature, plain):
        each.extractor.backbone.load_pretrained()
        each.to(device)
    yield "Floor: ImageNet's weights, untrained", accuracies(plain.extractor, kept, tested)
    old, new = feature.periods(training)
    for name, extractor in systems(feature.extractor, old, new, schedule):
        yield name, accuracies(extractor, kept, tested)


def page(found: dict[str, list[list[float]]], settings: str) -> str:
    def cell(seeds: np.ndarray) -> str:
        return f"{seeds.mean():.2f}" + (f" ± {seeds.std(ddof=1):.2f}" if len(seeds) > 1 else "")

    lines = [["Extractor", "Old classes", "New classes", "All", *OLD, *NEW], ["---"] * 10]
    for name, seeds in found.items():
        scores = np.array(seeds)
        parts = (scores[:, : len(OLD)], scores[:, len(OLD) :], scores)
        each = (f"{score:.2f}" for score in scores.mean(0))
        lines.append([name, *(cell(part.mean(1)) for part in parts), *each])
    return (
        "# CIDA's extractor on CholecT50\n\n"
        f"Written by `benchmarks/cida.py {settings}`, on crops of CholecT50 (Nwoye et al. 2022). "
        f"Each figure is the accuracy on {TESTED}, averaged over classes.\n\n"
    ) + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="CholecT50's challenge validation release")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--size", type=int, default=64, help="a crop's side, in pixels")
    parser.add_argument("--sigma", type=float, default=1.0, help="0 turns the blur off")
    parser.add_argument("--epochs", type=int, default=Schedule.epochs)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--device", default="auto")
    given = parser.parse_args()
    keep_freed_memory()
    splits = load_data(given.data, "boxes").splits
    samples = [sample for name in ("train", "val", "test") for sample in splits.get(name, ())]
    schedule = replace(Schedule(), epochs=given.epochs, balanced_epochs=given.epochs // 2)
    crops, device = cut(samples, given.size), pick_device(given.device)
    found: dict[str, list[list[float]]] = {}
    for seed in range(given.seeds):
        torch.manual_seed(seed)
        for name, scores in measure(*crops, given.sigma, schedule, device):
            note(f"Seed {seed}, {name}: {np.mean(scores):.2f}")
            found.setdefault(name, []).append(scores)
    settings = " ".join(f"--{k} {vars(given)[k]:g}" for k in ("size", "sigma", "epochs", "seeds"))
    write_text(given.out / "results.md", page(found, settings))
    print(page(found, settings))


if __name__ == "__main__":
    main()
