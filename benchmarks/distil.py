"""Distil DINOv2-S into a MobileNet that finds instruments and tissues.

    python benchmarks/distil.py --data cholect50/ --phases cholec80/ --leave-out video03 \\
        --cholecystectomies clips/* --others intermountain/* --photos photos/ --out runs/distil

The teacher's heads learn from the boxes and masks beside CholecT50, and label all other frames.
Neither network sees a frame of CholecT50 itself, so OUT/distilled.safetensors can start each fold
of pixels.py. OUT/large.safetensors is the teacher. A second run goes on where the first stopped.
"""

import argparse
import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from distil_labels import Lesson, Opinion, cropped, label, on_grid, shows_tissue
from distil_views import STRIDE, View, altered, pasted
from zoo.cli.allocator import keep_freed_memory
from zoo.data.batches import Reader, chunks, embed
from zoo.data.images import SUFFIXES, is_blank
from zoo.data.inputs import list_inputs
from zoo.data.sample import Sample
from zoo.importers.datasets import load_data
from zoo.model import familiarity
from zoo.recipe import Component
from zoo.training.optimiser import optimiser_tensors, restore_optimiser
from zoo_plugins.features.surgical_scene.feature import PredictedScene
from zoo_plugins.features.surgical_scene.heads import OUTSIDE, Heads
from zoo_plugins.features.surgical_scene.start import write_start
from zoo_plugins.features.surgical_scene.views import view

STUDENT: dict[str, Any] = {
    "backbone": "mobilenetv3_large_100.ra_in1k",
    "size": (224, 320),
    "neck": 192,
}
FROZEN = ("conv_stem", "bn1", "blocks.0", "blocks.1")
"""The first layers see the most pixels, so they would take nearly half of the time."""
SMALL, SMALL_SHARE, SMALL_STEPS = (160, 224), 0.8, 0.6
"""The first steps see smaller views, of a part of each side, at half the cost."""
COMPONENTS, BATCH_SIZE, PASTED = 128, 16, 0.25
WEIGHTS = {"boxes": 20, "instruments": 0.5, "anatomy": 2, "tools": 2, "patches": 4, "whole": 1}
WEIGHTS["outside"] = 2
APART = 12
"""So many channels learn to tell views from outside the body: the feature's option `outside`. By
their distance from the training frames alone, a small network passes most photographs."""
TEACHER_EPOCHS, TEACHER_WEIGHTS = 8, {"boxes": 20, "instruments": 0.5, "anatomy": 4}
CPU = torch.device("cpu")


def _rate(step: int, steps: int) -> float:
    return min(1, (step + 1) / (0.04 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


def _tokens(teacher: PredictedScene, samples: Sequence[Sample]) -> Iterator[Tensor]:
    for items in Reader(teacher, cached=True).batches(chunks(samples, BATCH_SIZE)):
        yield from (found[0].float() for found in embed(teacher, items, CPU) if found is not None)


def train_teacher(teacher: PredictedScene, samples: Sequence[Sample]) -> None:
    optimiser = torch.optim.AdamW(teacher.heads.parameters(), 3e-3, weight_decay=0.05)
    reader, draw, step = Reader(teacher.train(), cached=True), random.Random(0), 0
    for epoch in range(TEACHER_EPOCHS):
        batches = list(chunks(draw.sample(list(samples), len(samples)), BATCH_SIZE))
        for items in reader.batches(batches, altered_by=str(epoch)):
            optimiser.param_groups[0]["lr"] = 3e-3 * _rate(step, TEACHER_EPOCHS * len(batches))
            tokens = [found for found in embed(teacher, items, CPU) if found is not None]
            losses = teacher.loss([item.sample for item in items], tokens)
            total = sum(weight * losses[name] for name, weight in TEACHER_WEIGHTS.items())
            optimiser.zero_grad()
            torch.autograd.backward([torch.as_tensor(total) / len(items)])
            nn.utils.clip_grad_norm_(teacher.heads.parameters(), 2)
            optimiser.step()
            step += 1


def _heads(feature: PredictedScene) -> Heads:
    assert isinstance(feature.heads, Heads)
    return feature.heads


def _opinion(feature: PredictedScene, tokens: Tensor) -> Opinion:
    grid = feature.eyes.grid
    maps, present, regions = _heads(feature).eval().detect(tokens[None, 1:, :-2].float(), grid)
    shares = regions[0].softmax(-1)
    return Opinion(present[0], on_grid(maps[0].sigmoid(), grid), on_grid(shares, grid))


def _projection(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean, and half-whitened principal directions that give a variance of 1 in all."""
    variances, directions = torch.linalg.eigh(rows.T.cov())
    variances, directions = variances[-COMPONENTS:], directions[:, -COMPONENTS:]
    return rows.mean(0), directions / variances**0.25 / variances.sqrt().mean().sqrt()


@torch.no_grad()
def lessons_of(
    teacher: PredictedScene,
    samples: Sequence[Sample],
    others: Sequence[Sample],
    photos: Sequence[Sample],
) -> list[Lesson]:
    """`others` are not known to be cholecystectomies, so no tissue is named in them."""
    labelled = [sample for sample in samples if sample.graph or sample.mask]
    wholes = torch.stack([tokens[0, :-2] for tokens in _tokens(teacher, labelled)])
    test, distance = familiarity.fit(wholes, [str(sample.group) for sample in labelled])
    some = torch.stack(list(_tokens(teacher, [*samples[::8], *others[::4]])))[..., :-2]
    whole, patch = _projection(some[:, 0]), _projection(some[:, 1::7].flatten(0, 1))
    del some
    lessons, grid, everything = [], teacher.eyes.grid, [*samples, *others, *photos]
    for place, tokens in enumerate(_tokens(teacher, everything)):
        sample, rows = everything[place], tokens[:, :-2]
        picture, area = cropped(sample, tokens[1:, -2:].unflatten(0, grid))
        if not is_blank(picture):
            patches = ((rows[1:] - patch[0]) @ patch[1]).T.unflatten(1, grid).half()
            familiar = bool(sample.graph or sample.mask or distance(rows[0]) <= test.limit)
            seen = patches, (rows[0] - whole[0]) @ whole[1], _opinion(teacher, tokens)
            outside = float(not familiar) if familiar == shows_tissue(picture) else math.nan
            outside = 1.0 if place >= len(samples) + len(others) else outside
            lessons.append(
                Lesson(sample, picture, area, *seen, familiar, place < len(samples), outside)
            )
    return lessons


@torch.no_grad()
def relabel(lessons: Sequence[Lesson], student: PredictedScene, together: bool) -> None:
    """Label by the teacher's opinion, or by the mean of that and the student's."""
    videos = defaultdict(list)
    for lesson in lessons:
        opinion = lesson.teacher
        if together and not lesson.sample.graph:
            (tokens,) = student.eyes.tokens(view(lesson.picture, STUDENT["size"])[None])
            pairs = zip(opinion, _opinion(student, tokens), strict=True)
            opinion = Opinion(*((first + second) / 2 for first, second in pairs))
        videos[str(lesson.sample.group)].append((lesson, opinion))
    label(videos, student.names)
    count = len(student.names.instruments)
    found = [x.maps[:count].amax((1, 2)) > 0.5 for x in lessons if not x.sample.graph]
    totals = dict(zip(student.names.instruments, torch.stack(found).sum(0).tolist(), strict=True))
    print(f"Model-labelled, of {len(found)} frames: {totals}")
    print(f"Outside the body: {sum(lesson.outside == 1 for lesson in lessons)}", flush=True)


def _chances(lessons: Sequence[Lesson], instruments: int, small: bool) -> list[float]:
    """Favour short videos, true boxes and rare instruments. The outside comes with whole views."""
    sizes = Counter(lesson.sample.group for lesson in lessons)
    shown = torch.stack([lesson.maps[:instruments].amax((1, 2)) > 0.5 for lesson in lessons])
    rare = (shown & (shown.float().mean(0) < 0.15)).any(1).tolist()
    return [
        sizes[lesson.sample.group] ** -0.35
        * (1.5 if lesson.sample.graph else 1)
        * (1 + is_rare)
        * ((0 if small else 1.5) if lesson.outside == 1 else 1)
        for lesson, is_rare in zip(lessons, rare, strict=True)
    ]


class Student(nn.Module):
    """The feature, with two layers that serve only to imitate the teacher."""

    def __init__(self, feature: PredictedScene) -> None:
        super().__init__()
        self.feature = feature
        self.patches = nn.Linear(feature.eyes.channels, COMPONENTS)
        self.whole = nn.Linear(feature.eyes.channels, COMPONENTS)
        for part in FROZEN:
            feature.eyes.network.get_submodule(part).requires_grad_(False)

    def forward(self, views: View) -> dict[str, Tensor]:
        eyes, names = self.feature.eyes, self.feature.names
        self.train()
        for part in FROZEN:
            eyes.network.get_submodule(part).eval()
        grid = (views.pixels.shape[1] // STRIDE, views.pixels.shape[2] // STRIDE)
        tokens = eyes.patches(eyes.network(eyes.normalised(views.pixels.permute(0, 3, 1, 2))), grid)
        maps, present, regions = _heads(self.feature).detect(tokens, grid)
        inside, count = views.inside.flatten(2).mT, len(names.instruments)
        wanted = views.maps.flatten(2).mT * inside
        heat, known, shares, tools = wanted.split([count, count, len(names.regions), 1], -1)
        known = known + 1 - inside
        there = heat.amax(1) > 0.6
        certain = there | ((heat.amax(1) < 0.1) & (known.amin(1) > 0.5))
        tool = regions.softmax(-1)[..., names.regions.index(names.tool_region), None]
        gaps = (self.patches(tokens) - views.patches.flatten(2).mT).square().mean(-1, keepdim=True)
        whole = (self.whole(tokens.mean(1)) - views.whole).square() * views.whole.any(1, True)
        apart = tokens.mean(1)[:, -APART:] - OUTSIDE * views.outside.nan_to_num()[:, None]
        bce = F.binary_cross_entropy_with_logits
        return {
            "boxes": count * bce(maps, heat.clamp(0, 1), known),
            "instruments": count * bce(present, 0.005 + 0.99 * there, certain.float()),
            "anatomy": -(shares * self.feature.emphasis * regions.log_softmax(-1)).sum(-1).mean(),
            "tools": F.binary_cross_entropy(tool, tools.clamp(0, 1)),
            "patches": (gaps * inside * (0.7 + 1.5 * tools)).mean(),
            "whole": whole.mean(),
            "outside": (apart.square().mean(1) * views.outside.isfinite()).mean(),
        }


def _batch(
    lessons: Sequence[Lesson], chances: list[float], step: int, small: bool, count: int
) -> View:
    draw = random.Random(step)
    size, share = (SMALL, SMALL_SHARE) if small else (STUDENT["size"], 1.0)
    views = [altered(x, size, share, draw) for x in draw.choices(lessons, chances, k=BATCH_SIZE)]
    mixed = [
        pasted(own, views[place - 1], count) if draw.random() < PASTED else own
        for place, own in enumerate(views)
    ]
    return View(*map(torch.stack, zip(*mixed, strict=True)))


def train_student(student: Student, lessons: Sequence[Lesson], steps: int, out: Path) -> None:
    feature, file, first = student.feature, out / "checkpoint.safetensors", 0
    learning = {n: p for n, p in student.named_parameters() if p.requires_grad}
    trunk = [p for name, p in learning.items() if name.startswith("feature.eyes.network")]
    new = [p for name, p in learning.items() if not name.startswith("feature.eyes.network")]
    groups = [{"params": trunk, "peak": 1e-3}, {"params": new, "peak": 2e-3}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.03, fused=True)
    if file.exists():
        stored = load_file(file)
        first = int(stored.pop("step"))
        student.load_state_dict({name: stored.pop(name) for name in student.state_dict()})
        restore_optimiser(optimiser, stored)
    switch, count, began = round(SMALL_STEPS * steps), len(feature.names.instruments), time.time()
    sums = defaultdict[str, float](float)
    for step in range(first, steps):
        if step in (first, switch):
            relabel(lessons, feature, together=step >= switch)
            chances = _chances(lessons, count, step < switch)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * _rate(step, steps)
        torch.manual_seed(step)
        losses = student(_batch(lessons, chances, step, step < switch, count))
        optimiser.zero_grad()
        torch.autograd.backward([torch.stack([WEIGHTS[n] * x for n, x in losses.items()]).sum()])
        nn.utils.clip_grad_norm_(learning.values(), 5)
        optimiser.step()
        for name, loss in losses.items():
            sums[name] += loss.item() / 100
        if (step + 1) % 100 == 0:
            means = "  ".join(f"{name} {sums.pop(name):.3f}" for name in losses)
            print(f"{step + 1}/{steps}  {means}  {time.time() - began:.0f} s", flush=True)
            state = student.state_dict() | optimiser_tensors(optimiser)
            state["step"] = torch.tensor(step + 1)
            save_file({name: tensor.contiguous() for name, tensor in state.items()}, file)


def unlabelled(folders: Sequence[Path]) -> list[Sample]:
    return [
        Sample(
            f"{folder.name}/{file.stem}", image=file, group=f"{folder.parent.name}/{folder.name}"
        )
        for folder in folders
        for file in list_inputs([folder], SUFFIXES)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="CholecT50, with its two companions inside")
    parser.add_argument("--phases", required=True, help="Cholec80")
    parser.add_argument("--leave-out", nargs="*", default=[], help="videos of Cholec80")
    for name in ("--cholecystectomies", "--others"):
        parser.add_argument(name, type=Path, nargs="*", default=[], help="a folder of frames each")
    parser.add_argument("--photos", type=Path, required=True, help="some 300 everyday photographs")
    parser.add_argument("--steps", type=int, default=6200)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    keep_freed_memory()
    torch.manual_seed(0)
    (out := arguments.out).mkdir(parents=True, exist_ok=True)
    labelled = load_data(arguments.data).split("boxes")
    labelled = [sample for sample in labelled if sample.graph or sample.mask]
    whole = load_data(arguments.phases, labels="phases").splits.values()
    timed = [
        sample for split in whole for sample in split if sample.group not in arguments.leave_out
    ]
    defaults = Component(name="predicted-scene").with_defaults("feature").options
    learned = PredictedScene.configure(defaults, labelled)
    options = {key: learned[key] for key in ("labels", "regions")}
    teacher = PredictedScene(**options, views=1)
    teacher.prepare(labelled)
    if not (heads := out / "teacher.safetensors").exists():
        train_teacher(teacher, labelled)
        save_file(teacher.heads.state_dict(), heads)
    teacher.heads.load_state_dict(load_file(heads))
    write_start(out / "large.safetensors", teacher.names, teacher)
    samples = [*labelled, *timed, *unlabelled(arguments.cholecystectomies)]
    lessons = lessons_of(
        teacher, samples, unlabelled(arguments.others), unlabelled([arguments.photos])
    )
    torch.manual_seed(0)
    feature = PredictedScene(**options, **STUDENT, finetune=True)
    feature.prepare(labelled)
    train_student(Student(feature), lessons, arguments.steps, out)
    write_start(out / "distilled.safetensors", feature.names, feature)


if __name__ == "__main__":
    main()
