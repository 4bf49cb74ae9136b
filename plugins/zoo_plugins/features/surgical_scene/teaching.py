"""Carrying a trained feature over to another lexicon: its classes, its colours and its counts."""

import random
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.data.images import glance_at, picture_area
from zoo.errors import some, warn
from zoo.evaluation.lexicon import Fact
from zoo.interfaces import Sample, Syllabus
from zoo_plugins.features.readers import WHOLE_FRAME, Scene
from zoo_plugins.features.surgical_scene import mining, views
from zoo_plugins.features.surgical_scene.heads import Logits, peak
from zoo_plugins.features.surgical_scene.losses import Classes, Supervision
from zoo_plugins.features.surgical_scene.reader import resized
from zoo_plugins.features.surgical_scene.taught_heads import STRIDE, TaughtHeads

TINT = 0.2
"""Within this, as the log of a ratio of two colours, cameras differ, and the balance undoes it."""
MEASURED, REFUSED = 64, 0.1
"""So many frames are looked at, and the parent may take this share for views from outside."""
FEW, ENOUGH, MANY = 3, 10, 50
"""A kept class learns on from many examples, or from few if the parent often misses them. From
enough, they alone tell it from a new class."""
FOUND = 0.7
RIVALRY = 4.0
"""What a sure name of a kept class takes from the logit of a new one, on the same tool."""
SPREAD = 8.0
"""The length to which patches are scaled."""


def light_for(samples: Sequence[Sample], level: views.Light) -> views.Light:
    """Return the frames' own colour at the parent's brightness, unless it is about the parent's."""
    frames = (glance_at(s.image) for s in samples[:: -(-len(samples) // MEASURED)] if s.image)
    small = np.stack([np.asarray(resized(f, picture_area(f), (48, 64))) for f in frames])
    lights = views.light_of(torch.from_numpy(small).permute(0, 3, 1, 2).float()).clamp(min=1)
    tints = (lights / torch.tensor(level)).log()
    tint = (tints - tints.mean(1, keepdim=True)).median(0).values
    if tint.max() - tint.min() <= TINT:
        return level
    red, green, blue = (torch.tensor(level) * tint.exp()).clamp(1, 255).round().tolist()
    return red, green, blue


def _heir(name: str, syllabus: Syllabus) -> str | None:
    """A label may also be an object that instruments act on, such as a bag."""
    found = (syllabus.successor(name, role) for role in ("instrument", "finding", "target"))
    return next(filter(None, found), None)


def _region(name: str, old: Classes, syllabus: Syllabus) -> str | None:
    fixed = name in (old.regions[0], old.tool_region)
    return name if fixed else syllabus.successor(name, "target")


def classes(old: Classes, syllabus: Syllabus, samples: Sequence[Sample]) -> dict[str, Any]:
    """Return the options that name what the taught feature knows."""
    names = syllabus.names
    heirs = (_heir(name, syllabus) for name in old.instruments)
    labels = _once([*names["instrument"], *names["finding"], *heirs])
    masked = _once(name for sample in samples if sample.mask for name in sample.mask.labels[1:])
    regions = _once(_region(name, old, syllabus) for name in (*old.regions, *masked))
    if unused := sorted(name for name in masked if not _region(name, old, syllabus)):
        warn(f"The masks of {some(unused)} are not used. Add them to the lexicon's targets.")
    return {
        "lexicon": dict(syllabus.lexicon),
        "labels": labels,
        "findings": tuple(names["finding"]),
        "regions": regions,
        "verbs": tuple(names["verb"]),
        "targets": tuple(names["target"]),
        "sighted": tuple(name for name in names["target"] if name in (*labels, *regions)),
        "unnamed": old.tool_region in regions,
    }


def _once(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))


def _table(heirs: Iterable[str | None], names: Sequence[str | None]) -> Tensor:
    return torch.tensor([[float(heir == name) for name in names] for heir in heirs])


@torch.no_grad()
def connect(heads: TaughtHeads, old: Classes, new: Classes, syllabus: Syllabus) -> None:
    """Start from the parent alone. What is dropped becomes background, or goes unsaid."""
    for tensor in (*heads.parameters(recurse=False), *heads.buffers(recurse=False)):
        tensor.zero_()
    regions = (_region(name, old, syllabus) or new.regions[0] for name in old.regions)
    verbs = (name and syllabus.successor(name, "verb") for name in old.verbs)
    targets = (name and syllabus.successor(name, "target") for name in old.targets)
    instruments = (_heir(name, syllabus) for name in old.instruments)
    heads.from_instruments.copy_(_table(instruments, new.instruments))
    heads.from_regions.copy_(_table(regions, new.regions))
    heads.from_verbs.copy_(_table(verbs, new.verbs))
    heads.from_targets.copy_(_table(targets, new.targets))
    heads.is_tool.copy_(_table(syllabus.names["instrument"], new.instruments).sum(0))
    heads.tool_region.copy_(_table([new.tool_region], new.regions)[0])


@torch.no_grad()
def survey(
    heads: TaughtHeads, frames: Iterable[tuple[Tensor, Tensor]], masked: Sequence[bool]
) -> None:
    """Find what can be learned from batches of patches [n, P, C] and the classes shown [n, I].

    `masked` marks the regions that masks label.
    """
    sums, squares = torch.zeros_like(heads.centres), torch.zeros_like(heads.scales)
    (examples, held, found), wrong = heads.learns.new_zeros(3, len(heads.learns)), []
    to_mine: list[tuple[Tensor, Tensor, Tensor]] = []
    for patches, shown in frames:
        old = heads.inherited(patches)
        tools = heads.tools(heads.shares(old))
        apart = patches - patches.mean(1, keepdim=True)
        for kind, (rows, weights) in enumerate([(patches, tools * 0 + 1), (apart, tools + 1e-6)]):
            weighted = rows * weights / weights.sum(1, keepdim=True)
            sums[kind] += weighted.sum((0, 1))
            squares[kind] += (weighted * rows).sum()
        wanted = (shown * (examples < MANY)).any(1) | (heads.frames < 2 * MANY)
        to_mine.append((*mining.candidates(apart[wanted], tools[wanted]), shown[wanted] > 0))
        examples += shown.sum(0)
        held += (shown * (peak(tools) > 0.5)).sum(0)
        found += (shown * ((old.present > 0).float() @ heads.from_instruments > 0)).sum(0)
        wrong.append(old.present.relu() * (1 - shown @ heads.from_instruments.T))
        heads.frames += len(patches)
    heads.centres.copy_(sums / heads.frames)
    variances = squares / heads.frames - heads.centres.square().sum(1)
    heads.scales.copy_(SPREAD / variances.clamp(min=1e-3).sqrt())
    missed = (examples >= 1 + (FEW - 1) * heads.kept) & (found < FOUND * examples)
    heads.learns.copy_(missed | (examples >= MANY))
    # An instrument in which the parent sees no tool must be sought everywhere.
    heads.is_tool *= (2 * held >= examples).maximum(heads.kept)
    heads.learns_regions.copy_(torch.tensor(masked))
    # Nothing in the frames tells a new instrument from a kept one that they do not show.
    unshown = heads.from_instruments @ (1 - examples / ENOUGH).clamp(min=0)
    heads.rivals.copy_(RIVALRY * unshown)
    heads.slips.copy_(torch.cat(wrong).quantile(0.9, 0))
    _mine(heads, *map(torch.cat, zip(*to_mine, strict=True)))


def _mine(heads: TaughtHeads, patches: Tensor, real: Tensor, shown: Tensor) -> None:
    patches = (patches - heads.centres[1]) * heads.scales[1]
    new = heads.is_tool * (1 - heads.kept) * heads.tool_region.sum() * shown.any(0) * ~shown.all(0)
    for column in new.nonzero()[:, 0].tolist():
        heads.mined[:, column], offset = mining.discriminant(patches, real, shown[:, column])
        heads.offsets[column] = offset / STRIDE


def on_tools(
    heads: TaughtHeads, wanted: Sequence[Supervision], logits: Logits
) -> list[Supervision]:
    """A box also holds tissue, on which the map of a new instrument cannot rise."""
    tools = heads.tools(logits.regions.detach().softmax(-1))
    known = (1 + (tools - 1) * heads.is_tool).cpu()
    return [
        each._replace(heat_known=each.heat_known * rows)
        for each, rows in zip(wanted, known, strict=True)
    ]


def imagined(facts: Collection[Fact], names: Classes, tissues: Sequence[int]) -> Scene:
    """Return a scene in which these facts could hold, with its boxes anywhere."""
    subjects = {fact.instrument for fact in facts}
    labels = [0, *(1 + i for i, name in enumerate(names.instruments) if name in subjects)]
    acting, links = range(1, len(labels)), [(node, 0) for node in range(1, len(labels))]
    for region in tissues:
        if random.random() < (0.8 if names.regions[region] in (f.target for f in facts) else 0.3):
            links += [(node, len(labels)) for node in acting if random.random() < 0.5]
            labels.append(1 + len(names.instruments) + region)
    corners = torch.rand(len(labels) - 1, 2, 2).sort(1).values.flatten(1).tolist()
    return Scene(labels, [WHOLE_FRAME, *map(tuple, corners)], links)


def imagined_joint(triplets: Tensor) -> Tensor:
    """Return beliefs as unsure as the heads' are, in the marked facts. [n, I, V, T]."""
    sure, present = torch.rand(2, *triplets.shape[:2], 1, 1)
    noise = (3 * torch.randn(triplets.shape)).flatten(2).softmax(-1).view_as(triplets)
    marked = triplets / triplets.sum((2, 3), keepdim=True).clamp(min=1)
    joint: Tensor = noise.lerp(marked, 0.4 + 0.6 * sure) * (1 - 0.5 * present.square())
    return joint
