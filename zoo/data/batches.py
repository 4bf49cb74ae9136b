"""Reading batches ahead of the network, on worker threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from zoo.data import cache
from zoo.data.sample import Sample
from zoo.interfaces import Feature

T = TypeVar("T")
R = TypeVar("R")
WORKERS = min(8, max(1, (os.cpu_count() or 2) // 2))


@dataclass(frozen=True, slots=True)
class Item:
    sample: Sample
    tensor: Tensor | None = None
    embedded: bool = False
    """Whether `tensor` came from the cache. If not, it is what `Feature.read` gave."""
    cache_entry: Path | None = None


def ahead(work: Callable[[T], R], inputs: Iterable[T]) -> Iterator[R]:
    """Map in order, keeping a few results ready. Unlike `Executor.map`, memory is bounded."""
    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[R]] = deque()
        for value in inputs:
            pending.append(pool.submit(work, value))
            if len(pending) > WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def chunks(values: Iterable[T], size: int) -> Iterator[list[T]]:
    chunk: list[T] = []
    for value in values:
        chunk.append(value)
        if len(chunk) == size:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


class Reader:
    """Reads samples for a feature. With `cached`, frozen embeddings go through the disk cache."""

    def __init__(self, feature: Feature, *, cached: bool) -> None:
        self._feature, self._cached = feature, cached
        # Holding the sample keeps its id() its own. Files are hashed once in a reader's life.
        self._entries: dict[int, tuple[Sample, Path | None]] = {}

    def cache_entry(self, sample: Sample) -> Path | None:
        if not self._cached:
            return None
        if id(sample) not in self._entries:
            key = self._feature.cache_key(sample)
            self._entries[id(sample)] = sample, cache.entry(key) if key else None
        return self._entries[id(sample)][1]

    def forget(self) -> None:
        """Ask the feature for its keys again."""
        self._entries.clear()

    def item(self, sample: Sample) -> Item:
        entry = self.cache_entry(sample)
        if entry and (stored := cache.fetch(entry)) is not None:
            return Item(sample, stored, embedded=True)
        return Item(sample, self._feature.read(sample), cache_entry=entry)

    def batches(self, groups: Iterable[Sequence[Sample]]) -> Iterator[list[Item]]:
        return ahead(lambda samples: [self.item(sample) for sample in samples], groups)


def embed(feature: Feature, items: Sequence[Item], device: torch.device) -> list[Tensor | None]:
    """Return each item's embedding: from the cache, or from one pass over all that missed it."""
    found = [item.tensor for item in items]
    fresh = {i: t for i, t in enumerate(found) if t is not None and not items[i].embedded}
    if fresh:
        joined = feature.embed(torch.cat(list(fresh.values())).to(device))
        sizes = [len(tensor) for tensor in fresh.values()]
        for index, embedding in zip(fresh, joined.split(sizes), strict=True):
            found[index] = embedding
            if entry := items[index].cache_entry:
                cache.store(entry, embedding)
    return [None if tensor is None else _usable(tensor.to(device)) for tensor in found]


def _usable(tensor: Tensor) -> Tensor:
    """Widen fp16 under the CPU's autocast, which refuses even to concatenate it."""
    refused = tensor.dtype == torch.float16 and tensor.is_cpu and torch.is_autocast_enabled("cpu")
    return tensor.float() if refused else tensor
