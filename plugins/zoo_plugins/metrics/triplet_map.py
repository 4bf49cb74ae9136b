"""Mean average precision of triplets and their parts (Nwoye and Padoy 2022), as in ivtmetrics."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from zoo.data.sample import Data, Sample
from zoo.evaluation.lexicon import Fact
from zoo.evaluation.metric import BeliefMetric, Statistics, Unavailable
from zoo_plugins.metrics.facts import choose_lexicon

COMPONENTS = {
    "instrument_map": (0,),
    "verb_map": (1,),
    "target_map": (2,),
    "instrument_verb_map": (0, 1),
    "instrument_target_map": (0, 2),
    "triplet_map": (0, 1, 2),
}
ACTIVE = "active_triplet_map"


def average_precision(true: Statistics, chances: Statistics) -> float:
    """Return the mean, over the true frames, of the precision of those at least as probable."""
    hits = np.sort(chances[true > 0])
    right = len(hits) - np.searchsorted(hits, hits)
    said = len(chances) - np.searchsorted(np.sort(chances), hits)
    return float(np.mean(right / said))


def mean_ap(true: Statistics, chances: Statistics, videos: Statistics) -> float:
    """Average each class over the videos that show it, then the classes. [N, C], [N, C], [N]."""
    found = defaultdict(list)
    for video in np.unique(videos):
        truths, guesses = true[videos == video], chances[videos == video]
        for column in np.flatnonzero(truths.any(0)):
            found[column].append(average_precision(truths[:, column], guesses[:, column]))
    return float(np.mean([np.mean(values) for values in found.values()]))


def chances_of(classes: Sequence[Fact], beliefs: Mapping[Fact, float]) -> list[float]:
    """Return each class's probability.

    Believing a hook is believing that it is in view, whatever it does. The class of that name is
    the hook that does nothing, so it gets P(hook) prod_v (1 - P(v | hook)).
    """
    nothing_more: dict[Fact, float] = defaultdict(lambda: 1.0)
    for fact, chance in beliefs.items():
        if fact.depth > 1 and chance > 0:
            shorter = fact.cut(fact.depth - 1)
            nothing_more[shorter] *= 1 - chance / max(beliefs.get(shorter, 0.0), chance)
    return [beliefs.get(fact, 0.0) * nothing_more[fact] for fact in classes]


class TripletMAP(BeliefMetric):
    """A row is [video ; whether each class is true ; each class's probability]."""

    names = (*COMPONENTS, ACTIVE)

    def prepare(self, data: Data) -> None:
        samples = [sample for split in data.splits.values() for sample in split]
        lexicon = choose_lexicon(self.lexicon, [sample.references for sample in samples])
        self._read = functools.cache(lexicon.read)
        listed = {Fact(*triplet) for triplet in data.triplets}
        self._classes = sorted(listed.union(*map(self._truth, samples)), key=str)
        groups = dict.fromkeys(sample.group for sample in samples)
        self._videos = {group: number for number, group in enumerate(groups)}
        self.version = f"1,{lexicon.signature},{len(self._classes)}-classes"

    def _truth(self, sample: Sample) -> set[Fact]:
        read = (fact for sentence in sample.references for fact in self._read(sentence))
        return {fact for fact in read if fact.instrument}

    def row(self, beliefs: Mapping[Fact, float], sample: Sample) -> Statistics:
        truth, chances = self._truth(sample), chances_of(self._classes, beliefs)
        true = [fact in truth for fact in self._classes]
        return np.array([self._videos[sample.group], *true, *chances], dtype=np.float64)

    def summarise(self, statistics: Statistics) -> dict[str, float]:
        videos, (true, chances) = statistics[:, 0], np.split(statistics[:, 1:], 2, axis=1)
        if not np.isfinite(chances).all():
            raise Unavailable("the model gave a probability that is not a number.")
        if not true.any() or not chances.any():
            raise Unavailable("the references or the model name none of the data's triplets.")
        scores = {}
        for name, parts in COMPONENTS.items():
            # A component is as probable as the most probable triplet that holds it.
            members = defaultdict(list)
            for column, fact in enumerate(self._classes):
                members[tuple(fact[part] for part in parts)].append(column)
            truths, guesses = (
                np.stack([table[:, columns].max(1) for columns in members.values()], 1)
                for table in (true, chances)
            )
            scores[name] = mean_ap(truths, guesses, videos)
        active = [fact.verb is not None for fact in self._classes]
        if true[:, active].any():
            scores[ACTIVE] = mean_ap(true[:, active], chances[:, active], videos)
        return scores
