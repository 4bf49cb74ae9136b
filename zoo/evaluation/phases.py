"""Labelled recordings as a model observes them, and how well their phases are found."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from zoo._util.progress import track
from zoo.data import cache
from zoo.data.batches import Item, Reader, chunks
from zoo.data.images import glance_at, is_blank
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, some
from zoo.evaluation.scoring import Scores, data_signature, seen_signature
from zoo.facts.records import Finding
from zoo.files import digest
from zoo.importers.datasets import fingerprint
from zoo.model import provenance
from zoo.model.loaded import BATCH_SIZE, LoadedModel
from zoo.model.phases import observations
from zoo.phases import Floats, Integers, Observations, metrics
from zoo.store import saving
from zoo.store.folder import weights_hash
from zoo.version import __version__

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


def phase_signature(
    data: Data, split: str, samples: Sequence[Sample], seen: Mapping[str, str], *, keep_names: bool
) -> str:
    source = data_signature(data, split, "phases", keep_names=keep_names) + seen_signature(seen)
    return f"{source}|references:{fingerprint(samples, phases=True)}|zoo:{__version__}"


def score_phases(
    model: LoadedModel, data: Data, split: str, batch_size: int, keep_names: bool
) -> Scores:
    """Score each frame's likeliest phase, whether or not a report would stand by it."""
    if model.phases is None:
        raise ZooError(
            f"{model!r} knows no phases. Put a phase recipe from `zoo list recipes` on top of it, "
            "with `zoo train RECIPE --init MODEL`."
        )
    config, samples = model.phases.config, data.split(split)
    groups, names = by_recording(samples), config.procedure.names
    recordings = observe(model, groups, names, batch_size)
    seen = provenance.seen_groups(model.config.having_seen(*config.about.seen), samples, data)
    signature = phase_signature(data, split, samples, seen, keep_names=keep_names)

    def scored(guess: Callable[[Observations], Integers]) -> Scores:
        guesses = {group: guess(own) for group, own in recordings.items()}
        each = {group: metrics.score(own, guesses[group]) for group, own in recordings.items()}
        said = {
            sample.id: names[phase]
            for group, own in groups.items()
            for sample, phase in zip(own, guesses[group], strict=True)
        }
        by_group = {group: metrics.summarise([own], names) for group, own in each.items()}
        values = metrics.summarise(each.values(), names)
        return Scores(values, len(samples), signature, predictions=said, by_group=by_group)

    floor = scored(functools.partial(metrics.by_the_clock, config.procedure))
    return replace(scored(model.phases.guess), floors={metrics.CLOCK: floor}, seen=seen)


def record_phases(model: LoadedModel, data: Data, split: str, scores: Scores) -> None:
    """Put the scores on the card, in place of earlier ones of that split."""
    assert model.phases is not None
    config, systems = model.phases.config, (scores, *scores.floors.values())
    seen = provenance.in_words(scores.seen, names=data.public)
    finding = Finding(
        title=f"Phases of {data.with_protocol(data.shared_name)}, {split} split",
        note=seen and f"Not held out: the weights were {seen}.",
        header=("Score", "This model", *(f"Floor: {name}" for name in scores.floors)),
        rows=tuple((k, *(f"{s[k]:.3f}" if k in s else "" for s in systems)) for k in scores),
    )
    others = (old for old in config.about.findings if old.title != finding.title)
    model.phases = model.phases.described(findings=(*others, finding))
    saving.update_phases(model)
