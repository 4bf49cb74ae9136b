"""Labelled recordings as a model observes them, and how well their phases are found."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from zoo._util.progress import track
from zoo.data import cache
from zoo.data.batches import Item, Reader, chunks
from zoo.data.images import glance_at, is_blank
from zoo.data.sample import Sample
from zoo.errors import ZooError, some
from zoo.files import digest
from zoo.model.loaded import BATCH_SIZE, LoadedModel
from zoo.model.phases import observations
from zoo.phases import Floats, Observations
from zoo.store.folder import weights_hash

CACHE_VERSION = 1


def by_recording(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    """Return each group's samples in order of time."""
    groups: dict[str, dict[float, Sample]] = defaultdict(dict)
    for sample in samples:
        if sample.group is None or sample.time is None:
            raise ZooError(
                f"{sample.id} has a phase but no {'time' if sample.group else 'group'}. Phases "
                "need each frame's recording in a group column, and its seconds in a time column."
            )
        if (twin := groups[sample.group].setdefault(sample.time, sample)) is not sample:
            raise ZooError(
                f"{twin.id} and {sample.id} are both at {sample.time:g} s of {sample.group}. "
                "Give each recording a group of its own."
            )
    return {name: [own[time] for time in sorted(own)] for name, own in sorted(groups.items())}


def _rows(model: LoadedModel, samples: Sequence[Sample], batch_size: int) -> Floats:
    def checked(item: Item) -> Item:
        image = None if item.sample.features else item.sample.image
        item.blank = image is not None and is_blank(glance_at(image))
        return item

    batches = (
        Reader(model.feature, cached=True).follow(samples).batches(chunks(samples, batch_size))
    )
    shown = track(batches, f"Watching {samples[0].group}", math.ceil(len(samples) / batch_size))
    return np.stack([row for items in shown for row in model.observe(list(map(checked, items)))])


def observe(
    model: LoadedModel,
    recordings: Mapping[str, Sequence[Sample]],
    names: Sequence[str],
    batch_size: int = BATCH_SIZE,
) -> dict[str, Observations]:
    """Watch each recording once: what was seen is cached. Labels are numbered as in `names`."""
    labels = {sample.phase for samples in recordings.values() for sample in samples}
    if unknown := sorted(filter(None, labels - set(names))):
        raise ZooError(
            f"The data has the phases {some(unknown)}, which the model's procedure lacks. "
            f"Respell them as one of: {some(names, 30)}."
        )
    config = model.config.model_dump(mode="json", include={"feature", "familiarity"})
    weights = weights_hash(model.network.state_dict())
    found = {}
    for group, samples in recordings.items():
        for sample in samples:
            model.feature.check(sample)
        keys, times = list(map(model.feature.cache_key, samples)), [s.time for s in samples]
        entry = cache.entry(digest([CACHE_VERSION, config, weights, keys, times]))
        if not all(keys) or (rows := cache.fetch(entry)) is None:
            rows = torch.from_numpy(_rows(model, samples, batch_size))
            if all(keys):
                cache.store(entry, rows)
        seen = observations(model.feature.cues, np.array(times, np.float64), rows.numpy())
        truth = [-1 if sample.phase is None else names.index(sample.phase) for sample in samples]
        found[group] = replace(seen, phases=np.array(truth))
    return found
