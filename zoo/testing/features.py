"""The checks of a feature."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from zoo import registry
from zoo.data.batches import Reader, assemble
from zoo.data.graph import SceneGraph
from zoo.data.sample import Track
from zoo.importers.datasets import load_data
from zoo.interfaces import Feature, Features, Sample
from zoo.recipe import Component
from zoo.testing import probes
from zoo.testing.outcome import require, require_same, require_shape

COUNT = 3


def _synthetic(folder: Path, index: int, links: bool) -> Sample:
    """Return a sample with every kind of input: a picture of noise, a graph and an array."""
    random, image, array = (
        np.random.default_rng(index),
        folder / f"{index}.png",
        folder / f"{index}.npy",
    )
    Image.fromarray(random.integers(0, 256, (48, 64 + index, 3), np.uint8)).save(image)
    np.save(array, random.normal(size=(index + 1, 8)))
    tools = [{"label": f"tool_{i}", "box": [9 * i, 5, 9 * i + 20, 30]} for i in range(index)]
    graph = SceneGraph(
        width=64 + index,
        height=48,
        objects=[{"label": "tissue", "kind": "tissue", "box": [10, 10, 50, 40]}, *tools],
        relations=[{"subject": index, "object": 0}] * bool(index) if links else None,
    )
    return Sample(f"synthetic-{index}", ("a sentence",), image, graph, features=array)


@contextmanager
def samples(
    kind: str, part: Component, data: str | os.PathLike[str] | None
) -> Iterator[Sequence[Sample]]:
    track: Track = getattr(registry.find(kind, part.name).load(), "track", "image")
    if data is not None:
        yield load_data(Path(data), track).split("train")[:COUNT]
        return
    with tempfile.TemporaryDirectory() as folder:
        yield [_synthetic(Path(folder), index, track == "links") for index in range(COUNT)]


class Subject:
    def __init__(self, part: Component, samples: Sequence[Sample]) -> None:
        kind = registry.find("feature", part.name).load()
        require(issubclass(kind, Feature), "It must subclass zoo.interfaces.Feature.")
        options = kind.configure(part.with_defaults("feature").options, samples)
        self.part, self.samples = Component(name=part.name, **options), samples
        self.feature: Feature = self.part.create("feature")
        self.feature.prepare(samples)


def _run(feature: Feature, samples: Sequence[Sample]) -> Features:
    for sample in samples:
        feature.check(sample)
    items = list(map(Reader(feature.eval(), cached=False).item, samples))
    return feature.of_batch(assemble(feature, items, torch.device("cpu")))


def shapes(subject: Subject) -> None:
    """See `Features` in zoo.interfaces. Set `channels`, and list optional fields in `provides`."""
    found, count = _run(subject.feature, subject.samples), len(subject.samples)
    n = found.mask.shape[-1]
    require_shape("tokens", found.tokens, count, n, subject.feature.channels)
    require_shape("mask", found.mask, count, n)
    require(found.mask.dtype == torch.bool, "The mask must be boolean.")
    require(found.mask.any(1).all(), "A sample has no real token.")
    require(found.tokens.is_floating_point(), "The tokens must be floating point.")
    require(found.tokens.isfinite().all(), "The tokens are not finite.")
    for name, shape in (("adjacency", (n, n)), ("kinds", (n,)), ("boxes", (n, 4))):
        if name in subject.feature.provides:
            require(getattr(found, name) is not None, f"It promises {name}, but gives None.")
            require_shape(name, getattr(found, name), count, *shape)
    if found.adjacency is not None:
        require(torch.equal(found.adjacency, found.adjacency.mT), "The adjacency is not symmetric.")
        require(not found.adjacency[~found.mask].any(), "Padding has edges.")


def batch_invariance(subject: Subject) -> None:
    """In eval mode, a sample's tokens must not depend on the others, and nothing may be random."""
    together = _run(subject.feature, subject.samples)
    for row, sample in enumerate(subject.samples):
        alone = _run(subject.feature, [sample])
        problem = f"{sample.id} alone differs from it in a batch"
        # Frozen backbones round to fp16.
        require_same(
            alone.tokens[alone.mask], together.tokens[row, together.mask[row]], problem, 1e-2
        )


def cache_keys(subject: Subject) -> None:
    """`cache_key` must name all that the embedding depends on, such as the file's content."""
    seen: dict[str, torch.Tensor] = {}
    for sample in subject.samples:
        key, inputs = subject.feature.cache_key(sample), subject.feature.read(sample)
        if key is not None and inputs is not None:
            same = torch.equal(seen.setdefault(key, inputs), inputs)
            require(same, f"Two different inputs have the key {key!r}.")


def save_and_load(subject: Subject) -> None:
    """`prepare` is not run on loading. Keep what is learned from the samples in a buffer, or
    return it from `configure` as an option that JSON can hold."""
    loaded: Feature = probes.stored(subject.part, "feature").create("feature")
    probes.copy_weights(subject.feature, loaded)
    before, after = (_run(feature, subject.samples) for feature in (subject.feature, loaded))
    require_same(before.tokens, after.tokens, "The loaded copy differs")


CHECKS = (shapes, batch_invariance, cache_keys, save_and_load)
