"""Reading each sample for every member of an ensemble."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from zoo.data.batches import Batch, Item, Neighbour, embed
from zoo.data.sample import Sample
from zoo.errors import ZooError
from zoo.interfaces import Feature, Features

Key = str | tuple[int, int]
"""An embedding's cache key, or else a member's place and the id() of a sample."""


class JointFeature(Feature):
    """Stands for the first member's feature, which so gets the threads and the cache.

    The others read in `split`. Features that name an embedding alike compute it once.
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        super().__init__()
        self._features = tuple(features)  # Not as modules: their weights are the members'.
        if len(tracks := sorted({feature.track for feature in features})) > 1:
            raise ZooError(
                f"The members are on different tracks ({' and '.join(tracks)}). Choose models "
                "that read the same input."
            )
        if len(reaches := {f.neighbours for f in features if f.neighbours}) > 1:
            raise ZooError("The members ask for different neighbouring frames. They must agree.")
        self.neighbours = next(iter(reaches), None)
        self.reads = " and ".join(dict.fromkeys(feature.reads for feature in features))
        suffixes = frozenset.intersection(*(feature.suffixes for feature in features))
        vars(self).update(track=tracks[0], suffixes=suffixes)
        self._recent: dict[Key, Neighbour] = {}

    def instrument_labels(self) -> Collection[str] | None:
        each = [feature.instrument_labels() for feature in self._features]
        return None if None in each else {label for own in each for label in own or ()}

    def check(self, sample: Sample) -> None:
        for feature in self._features:
            feature.check(sample)

    def read(self, sample: Sample) -> Tensor | None:
        return self._features[0].read(sample)

    def embed_each(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return self._features[0].embed_each(inputs)

    def cache_key(self, sample: Sample) -> str | None:
        return self._features[0].cache_key(sample)

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        raise ZooError("An ensemble has no tokens of its own.")

    def split(self, batch: Batch, device: torch.device) -> list[Batch]:
        """Return each member's batch. Frames that the last batch held are not embedded again."""
        known: dict[Key, Neighbour] = {}
        batches = []
        for member, feature in enumerate(self._features):
            windows = [
                [frame for frame in window if feature.neighbours or frame.offset == 0]
                for window in batch.windows
            ]
            frames = {id(frame.sample): frame for window in windows for frame in window}
            # A kept frame holds its sample, which keeps that id() its own.
            keys = {i: feature.cache_key(f.sample) or (member, i) for i, f in frames.items()}
            fresh = {keys[i]: frame for i, frame in frames.items() if keys[i] not in known}
            if member:
                known |= {key: self._recent[key] for key in fresh if key in self._recent}
                fresh = {key: frame for key, frame in fresh.items() if key not in known}
                items = [Item(f.sample, feature.read(f.sample)) for f in fresh.values()]
                found = zip(fresh.items(), embed(feature, items, device), strict=True)
                fresh = {key: frame._replace(embedded=tensor) for (key, frame), tensor in found}
            known |= fresh
            near = [
                [f._replace(embedded=known[keys[id(f.sample)]].embedded) for f in window]
                for window in windows
            ]
            own = [next(f.embedded for f in window if f.offset == 0) for window in near]
            batches.append(Batch(batch.samples, own, near))
        self._recent = known if self.neighbours else {}
        return batches
