"""What a table's rows are trained and scored on: one track of one data set, whole or in folds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoo.data.graph import SceneObject
from zoo.data.sample import Data, Sample, Track
from zoo.data.splits import group_of, hold_out, shuffled_groups
from zoo.errors import ZooError, warn
from zoo.files import digest
from zoo.importers.datasets import load_folds
from zoo.leaderboard.request import Experiment

AT_RANDOM = (
    "Folds were drawn by sample, so neighbouring frames lie on both sides and scores are "
    "inflated. Use them only to compare with papers."
)
NEEDS = {"image": "images", "boxes": "scene graphs", "links": "scene graphs with relations"}


class Unserved(ZooError):
    """The data cannot serve a track."""

    def __init__(self, data: Data, track: Track, part: str = "the data") -> None:
        name = data.with_protocol(data.name)
        super().__init__(f"{name}, {track} track: {part} has no {NEEDS[track]}.")
        self.data = data


@dataclass(eq=False)
class Task:
    track: Track
    split: str
    """What is scored, in words."""
    folds: Sequence[Data]
    """One, unless it is cross-validated. Each fold's `test` split is scored."""
    notes: list[str] = field(default_factory=list)
    source: str = ""
    """The name or path that the data was read from."""

    @property
    def data(self) -> Data:
        return self.folds[0]

    @property
    def samples(self) -> list[Sample]:
        return [sample for fold in self.folds for sample in fold.split("test")]

    def with_test_labels(self, fold: Data) -> list[Sample]:
        """Return the training samples, if the test split holds labels that they lack.

        One has an object of each such label added, so only the names come from the test split.
        """
        if self.track == "image" or not (new := _new_objects(fold)):
            return []
        known = [sample for name in ("train", "val") for sample in fold.splits.get(name, ())]
        host = next(sample for sample in known if sample.graph)
        assert host.graph is not None
        box = host.graph.objects[0].box
        objects = (*host.graph.objects, *(o.model_copy(update={"box": box}) for o in new))
        return [*known, replace(host, graph=host.graph.model_copy(update={"objects": objects}))]

    def __str__(self) -> str:
        return f"{self.data.with_protocol(self.data.name)}, {self.track} track"


def _new_objects(fold: Data) -> list[SceneObject]:
    """Return an object of each label that the test split holds and training does not."""

    def objects(*splits: str) -> dict[str, SceneObject]:
        graphs = (sample.graph for name in splits for sample in fold.splits.get(name, ()))
        return {found.label: found for graph in graphs if graph for found in graph.objects}

    known = objects("train", "val")
    return [found for label, found in objects("test").items() if known and label not in known]


def _shows(sample: Sample, track: Track) -> bool:
    if track == "image":
        return sample.image is not None or sample.features is not None
    return sample.graph is not None and (track == "boxes" or sample.graph.relations is not None)


def _captioned(data: Data) -> list[Sample]:
    return [sample for name, split in data.splits.items() if name != "boxes" for sample in split]


def _divided(data: Data, train: Sequence[Sample], test: Sequence[Sample]) -> Data:
    """Rows with boxes and no caption are trained on, but for those of a video that is tested."""
    splits, tested = {"train": train, "test": test}, set(map(group_of, test))
    if boxes := [
        sample for sample in data.splits.get("boxes", ()) if group_of(sample) not in tested
    ]:
        splits["boxes"] = boxes
    return replace(data, splits=splits)


def cross_validation(data: Data, count: int, by: str) -> list[Data]:
    """Pool the splits, and test each captioned sample in exactly one fold."""
    samples = _captioned(data)
    unit = group_of if by == "group" else lambda sample: sample.id
    units = shuffled_groups(samples) if by == "group" else sorted(map(unit, samples), key=digest)
    if count > len(units):
        raise ZooError(f"{data.name} has {len(units)} {by}s, too few for --folds {count}.")
    place = {name: index % count for index, name in enumerate(units)}
    return [
        _divided(
            data,
            [sample for sample in samples if place[unit(sample)] != fold],
            [sample for sample in samples if place[unit(sample)] == fold],
        )
        for fold in range(count)
    ]


def _validation_as_test(data: Data) -> Data:
    train, val = data.split("train"), data.splits.get("val")
    if not val:
        train, val = hold_out(train, 0.25)
    kept = _divided(data, train, data.splits.get("test", ())).splits
    return replace(data, splits={**kept, "test": val})


def _given_folds(folds: Sequence[Data], track: Track, source: str) -> Task:
    usable = [fold for fold in folds if fold.splits.get("train") and fold.splits.get("test")]
    if not usable:
        raise Unserved(folds[0], track, "a side of each fold")
    notes = [note for note in folds[0].caveats if all(note in fold.caveats for fold in folds)]
    notes.append("All folds' predictions are scored together.")
    if len(usable) < len(folds):
        notes.append(f"Only {len(usable)} of the {len(folds)} folds can be tested on this track.")
    return Task(track, f"{len(usable)} folds", usable, notes, source)


def make_task(source: str | Path | Data, track: Track, split: str, experiment: Experiment) -> Task:
    given, named = load_folds(source, track), "" if isinstance(source, Data) else str(source)
    data = given[0]
    if not any(_shows(sample, track) for sample in _captioned(data)):
        raise Unserved(data, track)
    if len(given) > 1:
        if split == "val" or experiment.folds:
            raise ZooError(f"{source} has its own folds, so it takes no --folds or --split val.")
        return _given_folds(given, track, named)
    if data.protocol and not (experiment.folds or data.splits.get("test") or split == "val"):
        raise Unserved(data, track, "the test split")
    if split == "val":
        data = _validation_as_test(data)
    notes = list(data.caveats)
    if experiment.folds is None:
        tested = data.split("test")
        if split == "val":
            data = _divided(data, data.split("train"), tested)
        return Task(track, f"{split} split", [data], notes, named)
    if experiment.fold_by == "sample":
        warn(AT_RANDOM)
        notes.append(AT_RANDOM)
    pooled = "All splits" if split == "test" else "The training and validation splits"
    notes.append(f"{pooled} were pooled, and all folds' predictions are scored together.")
    folds = cross_validation(data, experiment.folds, experiment.fold_by)
    return Task(track, f"{experiment.folds} folds by {experiment.fold_by}", folds, notes, named)
