"""One vector a sample, holding what its track shows. The floors learn from these."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from zoo import registry
from zoo._util.progress import track as progress
from zoo.data.batches import Reader, assemble, chunks
from zoo.data.sample import Sample, Track
from zoo.errors import ZooError
from zoo.interfaces import Feature
from zoo.recipe import Component, load_recipe

Vectors = NDArray[np.float64]
BATCH_SIZE = 16


def _objects(sample: Sample, track: Track) -> dict[tuple[str, int], list[float]]:
    """Give presence, centre, size and link by (class, which of that class from the left)."""
    graph = sample.graph
    if graph is None:
        raise ZooError(f"{sample.id} has no scene graph.")
    linked = {link.subject for link in graph.relations or ()} if track == "links" else set()
    boxes, slots, seen = graph.unit_boxes(), {}, Counter[str]()
    for index in sorted(range(len(boxes)), key=boxes.__getitem__):
        label = graph.objects[index].label
        x0, y0, x1, y1 = boxes[index]
        place = [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]
        slots[label, seen[label]] = [1.0, *place, float(index in linked)]
        seen[label] += 1
    return slots


def _slots(samples: Sequence[Sample], track: Track) -> Vectors:
    scenes = [_objects(sample, track) for sample in samples]
    slots = sorted({slot for scene in scenes for slot in scene})
    return np.array([[x for slot in slots for x in scene.get(slot, [0.0] * 6)] for scene in scenes])


def classes(samples: Sequence[Sample], track: Track) -> Vectors:
    """Keep each object's presence and link, and leave out its box."""
    slots = _slots(samples, track).reshape(len(samples), -1, 6)
    return slots[..., [0, -1]].reshape(len(samples), -1)


def _is_frozen_picture(feature: Feature) -> bool:
    trained = any(parameter.requires_grad for parameter in feature.parameters())
    gives_tokens = hasattr(feature, "channels")  # A whole model's feature need not.
    return (
        gives_tokens
        and feature.track == "image"
        and not trained
        and "adjacency" not in feature.provides
    )


def _registered_features(samples: Sequence[Sample]) -> Iterator[Feature]:
    """Offer the frozen features of the leaderboard's recipes, to a model that has none."""
    for name in registry.names("recipe"):
        try:
            recipe = load_recipe(name)
            kind, part = recipe.front, recipe.feature
        except ZooError:
            continue
        if part and recipe.benchmark and kind.track == "image" and "adjacency" not in kind.provides:
            options = kind.configure(part.with_defaults("feature").options, samples)
            feature: Feature = Component(name=part.name, **options).create("feature")
            if _is_frozen_picture(feature):
                feature.prepare(samples)
                yield feature


@torch.no_grad()
def _pooled(samples: Sequence[Sample], feature: Feature, device: torch.device) -> Vectors:
    feature.to(device).eval()
    for sample in samples:
        feature.check(sample)
    batches, rows = Reader(feature, cached=True).batches(chunks(samples, BATCH_SIZE)), []
    for items in progress(batches, "Floors", -(-len(samples) // BATCH_SIZE)):
        found = feature.of_batch(assemble(feature, items, device))
        mask = found.mask[..., None].to(found.tokens.device)
        rows.append(((found.tokens.float() * mask).sum(1) / mask.sum(1)).cpu())
    return torch.cat(rows).double().numpy()


def describe(
    training: Sequence[Sample],
    samples: Sequence[Sample],
    track: Track,
    features: Iterable[Feature],
    device: torch.device,
) -> tuple[Vectors, Vectors]:
    """Return the vectors of the training samples, and those of the samples to caption."""
    both, known = [*training, *samples], len(training)
    if track != "image":
        vectors = _slots(both, track)
        return vectors[:known], vectors[known:]
    offered = itertools.chain(features, _registered_features(training))
    feature = next(filter(_is_frozen_picture, offered), None)
    if feature is None:
        raise ZooError("No recipe has a frozen image feature to describe the pictures with.")
    vectors = _pooled(both, feature, device)
    # Centred, and all of one length, so that distance ranks as the cosine does. At this length a
    # channel's variance is 1 on average, which is the scale that the classifier's penalty assumes.
    vectors -= vectors[:known].mean(0)
    vectors /= np.sqrt(np.square(vectors).mean(1, keepdims=True)).clip(1e-12)
    return vectors[:known], vectors[known:]
