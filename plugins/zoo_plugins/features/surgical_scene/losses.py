"""The supervision in a sample's boxes, mask and caption, and the heads' losses on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from zoo.errors import ZooError
from zoo.evaluation.lexicon import Fact, Lexicon
from zoo.interfaces import Mask, Sample, Tensors
from zoo_plugins.features.pixels import boxes_of
from zoo_plugins.features.surgical_scene.heads import Logits

MASK_SIZE, MASK_BLUR = (128, 72), 5
IN_VIEW = 0.3
RARITY = 0.5


def facts_of(sample: Sample, lexicon: Lexicon) -> set[Fact]:
    """To the heads, a finding is an instrument that does nothing."""
    facts = (fact for sentence in sample.references for fact in lexicon.read(sentence))
    return {Fact(fact.finding) if fact.finding else fact for fact in facts}


@dataclass(frozen=True)
class Classes:
    instruments: Sequence[str]
    regions: Sequence[str]
    verbs: Sequence[str | None]
    targets: Sequence[str | None]
    tool_region: str
    """The region that marks any instrument, and is no tissue."""

    def sight(self, name: str) -> int:
        """Return a name's place among the instruments and then the regions, or -1."""
        names = (*self.instruments, *self.regions)
        return names.index(name) if name in names else -1

    def triplets(self, facts: set[Fact]) -> Tensor:
        """Mark the facts whose words are known. [I, V, T]."""
        tables = (self.instruments, self.verbs, self.targets)
        marked = torch.zeros([len(table) for table in tables])
        for fact in facts:
            if all(part in table for part, table in zip(fact, tables, strict=True)):
                marked[
                    tuple(table.index(part) for part, table in zip(fact, tables, strict=True))
                ] = 1
        return marked


class Supervision(NamedTuple):
    """Each target comes with where it is known, since every data set labels something else."""

    heat: Tensor
    """[P, I]"""
    heat_known: Tensor
    present: Tensor
    """[I]"""
    present_known: Tensor
    regions: Tensor
    """[P, R], shares that add up to 1 where there is a mask, and to 0 elsewhere."""
    triplets: Tensor
    """[I, V, T]"""


def _region_shares(mask: Mask, places: Tensor, names: Sequence[str]) -> Tensor:
    try:
        with Image.open(mask.file) as image:
            values = np.atleast_3d(np.array(image.resize(MASK_SIZE, Image.Resampling.NEAREST)))
    except OSError as error:
        raise ZooError(f"{mask.file}: not a readable mask ({error}).") from None
    numbers = [0, *(mask.labels.index(name) if name in mask.labels else -1 for name in names[1:])]
    layers = (
        torch.from_numpy(values[..., 0].astype(np.int64)) == torch.tensor(numbers)[:, None, None]
    )
    smooth = F.avg_pool2d(
        layers.float()[None], MASK_BLUR, 1, MASK_BLUR // 2, count_include_pad=False
    )
    return F.grid_sample(smooth, 2 * places[None, None] - 1, align_corners=False)[0, :, 0].T


def region_emphasis(masks: Sequence[Mask], names: Sequence[str]) -> Tensor:
    """Weigh each region up by its rarity. A duct fills 1% of a frame, and would be ignored. [R]."""
    places = torch.cartesian_prod(*[torch.linspace(0.02, 0.98, 32)] * 2)
    shares = torch.stack([_region_shares(mask, places, names).mean(0) for mask in masks]).mean(0)
    weights = shares.clamp(min=1e-3) ** -RARITY
    return weights / (weights * shares).sum().clamp(min=1e-6)


def supervision_of(
    sample: Sample, places: Tensor, names: Classes, facts: set[Fact], labelled: Tensor
) -> Supervision:
    """`places` [P, 2] is where each patch lies in the frame.

    `labelled` [2, I] marks the instruments that samples without captions label, and those with.
    """
    heat, listed = (
        torch.zeros(len(places), len(names.instruments)),
        labelled[int(bool(sample.references))],
    )
    boxed = torch.zeros_like(listed)
    for label, box in boxes_of(sample):
        if label in names.instruments:
            low, high = torch.tensor(box).view(2, 2)
            away = (places - (low + high) / 2) / ((high - low) / 2 + 0.02)
            column = names.instruments.index(label)
            heat[:, column] = heat[:, column].maximum((-away.pow(4).sum(-1)).exp())
            boxed[column] = 1
    triplets = names.triplets(facts)
    named, present = triplets.amax((1, 2)), (heat.amax(0) > IN_VIEW).float()
    if boxed.any():
        # Of an instrument that an altered view cut off, or that has no box, nothing is certain.
        heat_known = (listed * (1 - named * (1 - boxed))).expand_as(heat)
        present_known = listed * (1 - boxed.maximum(named) * (1 - present))
    elif sample.instruments is not None and not sample.references:
        present = torch.tensor([float(name in sample.instruments) for name in names.instruments])
        heat_known, present_known = (listed * (1 - present)).expand_as(heat), listed
    else:
        heat_known, present = torch.zeros_like(heat), named
        present_known = listed * bool(sample.references)
    regions = torch.zeros(len(places), len(names.regions))
    if sample.mask:
        regions = _region_shares(sample.mask, places, names.regions)
        if names.tool_region in sample.mask.labels and not boxed.any():
            tissue = regions[:, names.regions.index(names.tool_region)] == 0
            heat_known = (0.5 * tissue[:, None]).expand_as(heat)
    return Supervision(
        heat, heat_known, present, present_known, regions, triplets * present[:, None, None]
    )


def losses(logits: Logits, supervised: Sequence[Supervision], emphasis: Tensor) -> Tensors:
    """Each is summed over the frames."""
    wanted = Supervision(
        *(torch.stack(part).to(logits.maps.device) for part in zip(*supervised, strict=True))
    )
    shares = wanted.triplets / wanted.triplets.sum((2, 3), keepdim=True).clamp(min=1)
    bce = F.binary_cross_entropy_with_logits
    return {
        "boxes": bce(logits.maps, wanted.heat, wanted.heat_known, reduction="sum")
        / logits.maps.shape[1],
        "instruments": bce(logits.present, wanted.present, wanted.present_known, reduction="sum"),
        "anatomy": -(wanted.regions * emphasis * logits.regions.log_softmax(-1)).mean(1).sum(),
        "verbs": -(shares.sum(-1) * logits.verbs.log_softmax(-1)).sum(),
        "targets": -(shares * logits.targets.log_softmax(-1)).sum(),
    }
