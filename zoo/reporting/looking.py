"""One pass of a model that keeps what pictures need beside the sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from zoo.captioner import Caption, Captioner
from zoo.data.batches import Item, Reader
from zoo.data.graph import Box
from zoo.data.sample import Sample
from zoo.interfaces import Features
from zoo.recipe import Search

Objects = Sequence[tuple[str, Box]]
"""Labelled boxes, in fractions of the frame."""


@dataclass(frozen=True)
class Seen:
    captions: list[Caption]
    objects: list[Objects]
    features: Features
    tokens: Tensor
    """[B, T]"""


def read_item(model: Captioner, sample: Sample) -> Item:
    model.network.feature.check(sample)
    return Reader(model.network.feature, cached=False).item(sample)


def look(
    model: Captioner,
    items: Sequence[Item],
    options: Search,
    generator: torch.Generator | None = None,
) -> Seen:
    features, found = model._find(items, options, generator)
    objects = features.objects or [_given(item.sample) for item in items]
    return Seen(model._captions(found), list(objects), features, found.tokens[:, 0])


def _given(sample: Sample) -> list[tuple[str, Box]]:
    if sample.graph is None:
        return []
    labels = [found.label for found in sample.graph.objects]
    return list(zip(labels, sample.graph.unit_boxes(), strict=True))
