"""The checks of a dataset."""

import os
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

from zoo.data.sample import Data, Dataset, Track
from zoo.errors import some
from zoo.importers.datasets import fingerprint
from zoo.recipe import Component
from zoo.testing.outcome import require
from zoo.text.metric import Unavailable


class Subject:
    def __init__(self, part: Component, data: str | os.PathLike[str] | None) -> None:
        self.dataset: Dataset = part.create("dataset")
        require(isinstance(self.dataset, Dataset), "It must subclass zoo.interfaces.Dataset.")
        self._path = self.dataset.default_path() if data is None else Path(data)

    def read(self, track: Track = "image") -> Data:
        if self._path is None:
            raise Unavailable("There are no files to read. Give their folder with --data.")
        require(self.dataset.recognises(self._path), f"It does not recognise {self._path}.")
        return self.dataset.read(self._path, track)


def claims_only_its_own(subject: Subject) -> None:
    """Every dataset is asked about every `--data`, so look for a file that only yours has. Say in
    `layout` which files are expected."""
    require(subject.dataset.layout, "It has no `layout`.")
    with tempfile.TemporaryDirectory() as folder:
        require(not subject.dataset.recognises(Path(folder)), "It recognises an empty folder.")
        (other := Path(folder, "notes.txt")).write_text("not a data set")
        require(not subject.dataset.recognises(other), "It recognises a text file.")


def whole_samples(subject: Subject) -> None:
    """Each sample needs an id of its own, a tuple of references or a phase, and an input."""
    splits = subject.read().splits
    require(splits.keys() <= {"train", "val", "test"}, f"The splits are {some(splits)}.")
    samples = [sample for split in splits.values() for sample in split]
    require(samples, "There are no samples.")
    repeated = [key for key, count in Counter(s.id for s in samples).items() if count > 1]
    require(not repeated, f"Repeated ids: {some(repeated)}.")
    for sample in samples:
        texts = sample.references
        labelled = (texts or sample.phase) and not isinstance(texts, str) and all(texts)
        require(labelled, f"{sample.id} has {texts!r}.")
        require(sample.image or sample.graph or sample.features, f"{sample.id} has no input.")


def groups_stay_on_one_side(subject: Subject) -> None:
    """Frames of one video or patient are near copies. Split by group."""
    groups = {name: {s.group for s in split} for name, split in subject.read().splits.items()}
    for a, b in combinations(groups, 2):
        shared = sorted(filter(None, groups[a] & groups[b]))
        require(not shared, f"{a} and {b} share the groups {some(shared)}.")


def links_on_their_track_only(subject: Subject) -> None:
    """Which objects interact gives the caption away. Set `relations` on the links track only."""
    for split in subject.read("boxes").splits.values():
        linked = [s.id for s in split if s.graph and s.graph.relations is not None]
        require(not linked, f"On the boxes track, {some(linked, 3)} have relations.")


def the_same_each_time(subject: Subject) -> None:
    """Sort the files, and seed any random split."""
    first, second = (
        {name: fingerprint(split) for name, split in subject.read().splits.items()}
        for _ in range(2)
    )
    require(first == second, "Two readings gave different splits.")


CHECKS = (
    claims_only_its_own,
    whole_samples,
    groups_stay_on_one_side,
    links_on_their_track_only,
    the_same_each_time,
)
