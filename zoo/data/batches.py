"""Reading batches ahead of the network, on worker threads."""

import os
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Generic, NamedTuple, Protocol, Self, TypeVar
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from zoo import limits
from zoo.data import cache
from zoo.data.images import large_pictures_in_turn
from zoo.data.neighbours import Neighbours, sample_windows
from zoo.data.sample import Sample

T = TypeVar("T")
R = TypeVar("R")
WORKERS = min(8, max(1, (os.cpu_count() or 2) // 2))
MOST_PAIRS = 2**23
"""The pairs of nodes in one pass, padding included. The largest graph allowed has 5.3 million."""


class Embedder(Protocol):
    """What reading needs of a feature."""

    neighbours: Neighbours | None
    views: int

    def cache_key(self, sample: Sample) -> str | None: ...
    def read(self, sample: Sample) -> Tensor | None: ...
    def embed_each(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]: ...


@dataclass(slots=True, weakref_slot=True, eq=False)
class Item:
    """A sample whose files have been read."""

    sample: Sample
    tensor: Tensor | None = None
    embedded: bool = False
    """Whether `tensor` is an embedding. If not, it is what `Feature.read` gave."""
    cache_entry: Path | None = None
    window: Sequence[tuple[float, "Item"]] = ()
    """With neighbours, the items that hold the tensors, its own among them, by their offsets."""
    blank: bool = False
    miscoloured: bool = False
    """Whether its channels may be in the wrong order, so that nothing is said of it."""


SampleOrItem = TypeVar("SampleOrItem", Sample, Item)


class Neighbour(NamedTuple):
    offset: float
    """In seconds from the sample that is being captioned."""
    sample: Sample
    embedded: Tensor | None


@dataclass(frozen=True)
class Batch:
    samples: Sequence[Sample]
    embedded: Sequence[Tensor | None]
    """What the feature's `read` and `embed` made of each sample."""
    windows: Sequence[Sequence[Neighbour]]
    """Each sample among its neighbours, in order of time. Without any, it stands alone."""


def ahead(work: Callable[[T], R], inputs: Iterable[T], ready: int = 0) -> Iterator[R]:
    """Map in order, keeping a few results ready. Unlike `Executor.map`, memory is bounded."""

    def in_turn(value: T) -> R:
        with large_pictures_in_turn():
            return work(value)

    with ThreadPoolExecutor(WORKERS) as pool:
        pending: deque[Future[R]] = deque()
        for value in inputs:
            pending.append(pool.submit(in_turn, value))
            if len(pending) > WORKERS + ready:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def in_background(values: Iterator[T], ready: int) -> Iterator[Iterator[T]]:
    """Take the values on another thread, until so many are `ready`."""
    pool = ThreadPoolExecutor(1)

    def taken() -> Iterator[T]:
        def ask() -> Future[list[T]]:
            return pool.submit(list, islice(values, 1))

        pending = deque([ask()])
        while found := pending.popleft().result():
            pending.extend(ask() for _ in range(ready - len(pending)))
            yield found.pop()

    try:
        yield taken()
    finally:
        pool.shutdown(cancel_futures=True)


class UntilError(Generic[T]):
    """Ends quietly where its values raise, so that work in flight is finished before the error."""

    def __init__(self, values: Iterable[T]) -> None:
        self._values = values
        self.error: Exception | None = None

    def __iter__(self) -> Iterator[T]:
        try:
            yield from self._values
        except Exception as error:
            self.error = error

    def then_raise(self, results: Iterable[R]) -> Iterator[R]:
        yield from results
        if self.error:
            raise self.error


def chunks(values: Iterable[T], size: int) -> Iterator[list[T]]:
    chunk: list[T] = []
    for value in values:
        chunk.append(value)
        if len(chunk) == size:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _nodes(sample: Sample) -> int:
    """Bound a graph's nodes: its objects, and its links or else all from one half to the other."""
    if sample.graph is None:
        return 0
    count, given = len(sample.graph.objects), len(sample.graph.relations or ())
    return count + min(max(count**2 // 4, given), limits.RELATIONS)


def affordable(values: Iterable[SampleOrItem]) -> Iterator[list[SampleOrItem]]:
    """Cut a batch, in order, where its graphs would take too much memory together."""
    run: list[SampleOrItem] = []
    widest = 0
    for value in values:
        nodes = _nodes(value.sample if isinstance(value, Item) else value)
        if run and (len(run) + 1) * max(widest, nodes) ** 2 > MOST_PAIRS:
            yield run
            run, widest = [], 0
        run.append(value)
        widest = max(widest, nodes)
    if run:
        yield run


def passes(samples: Iterable[Sample], size: int) -> list[list[Sample]]:
    """Return batches of `size` samples, or of fewer where the graphs are large."""
    return [run for chunk in chunks(samples, size) for run in affordable(chunk)]


class Reader:
    """Reads samples for a feature. With `cached`, frozen embeddings go through the disk cache."""

    def __init__(self, feature: Embedder, *, cached: bool) -> None:
        self._feature, self._cached = feature, cached
        # Holding the sample keeps its id() its own. Files are hashed once in a reader's life.
        self._entries: dict[tuple[int, int], tuple[Sample, Path]] = {}
        self._windows: dict[int, list[tuple[float, Sample]]] = {}
        self._in_use = WeakValueDictionary[tuple[int, int], Item]()

    def follow(self, *splits: Iterable[Sample]) -> Self:
        """Give these samples their neighbours from now on, each from within its own split."""
        if reach := self._feature.neighbours:
            for split in splits:
                self._windows |= {id(s): window for s, window in sample_windows(split, reach)}
        return self

    def cache_entry(self, sample: Sample, view: int = 0) -> Path | None:
        if not self._cached:
            return None
        if (id(sample), view) not in self._entries:
            key = self._feature.cache_key(replace(sample, view=view) if view else sample)
            if not key:  # It may have one later, once the feature has been prepared.
                return None
            self._entries[id(sample), view] = sample, cache.entry(key)
        return self._entries[id(sample), view][1]

    def forget(self) -> None:
        """Ask the feature for its keys again."""
        self._entries.clear()

    def item(self, sample: Sample, view: int = 0) -> Item:
        """Read one sample, without its neighbours."""
        entry = self.cache_entry(sample, view)
        sample = replace(sample, view=view) if view else sample
        if entry and (stored := cache.fetch(entry)) is not None:
            return Item(sample, stored, embedded=True)
        return Item(sample, self._feature.read(sample), cache_entry=entry)

    def _shared(self, sample: Sample, view: int) -> Item:
        """Read a frame once, for all the windows in flight that hold it."""
        key = id(sample), view
        return self._in_use.get(key) or self._in_use.setdefault(key, self.item(sample, view))

    def _in_window(self, sample: Sample, view: int) -> Item:
        if id(sample) not in self._windows:
            return self.item(sample, view)
        window = [(offset, self._shared(s, view)) for offset, s in self._windows[id(sample)]]
        return Item(self._shared(sample, view).sample, window=window)

    def batches(
        self, groups: Iterable[Sequence[Sample]], altered_by: str | None = None
    ) -> Iterator[list[Item]]:
        """`altered_by` seeds the choice of one of the feature's views for each sample."""
        count = 1 + self._feature.views

        def view(sample: Sample) -> int:
            drawn = altered_by is not None and count > 1
            return random.Random(f"{altered_by}|{sample.id}").randrange(count) if drawn else 0

        return ahead(lambda samples: [self._in_window(s, view(s)) for s in samples], groups)


def embed(feature: Embedder, items: Sequence[Item], device: torch.device) -> list[Tensor | None]:
    """Return each item's embedding: from the cache, or from one pass over all that missed it."""
    found = [item.tensor for item in items]
    fresh = {i: t for i, t in enumerate(found) if t is not None and not items[i].embedded}
    if fresh:
        # The cache is read in fp32 too, so training's bf16 must not reach it.
        stored = any(items[index].cache_entry for index in fresh)
        with torch.autocast(device.type, enabled=False) if stored else nullcontext():
            embeddings = feature.embed_each([tensor.to(device) for tensor in fresh.values()])
        for index, embedding in zip(fresh, embeddings, strict=True):
            found[index] = embedding
            if entry := items[index].cache_entry:
                cache.store(entry, embedding)
            if feature.neighbours and not torch.is_grad_enabled():  # For the next batch's windows.
                items[index].tensor, items[index].embedded = embedding, True
    return [None if tensor is None else _usable(tensor.to(device)) for tensor in found]


def assemble(feature: Embedder, items: Sequence[Item], device: torch.device) -> Batch:
    """Embed the items and their neighbours, each frame once."""
    windows = [item.window or [(0.0, item)] for item in items]
    frames = list(dict.fromkeys(frame for window in windows for _, frame in window))
    found = dict(zip(frames, embed(feature, frames, device), strict=True))
    near = [[Neighbour(offset, f.sample, found[f]) for offset, f in window] for window in windows]
    own = [next(n.embedded for n in window if n.offset == 0) for window in near]
    return Batch([item.sample for item in items], own, near)


def _usable(tensor: Tensor) -> Tensor:
    """Widen fp16 under the CPU's autocast, which refuses even to concatenate it."""
    refused = tensor.dtype == torch.float16 and tensor.is_cpu and torch.is_autocast_enabled("cpu")
    return tensor.float() if refused else tensor
