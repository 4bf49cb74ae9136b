"""Which samples an epoch takes, and in which batches."""

import random
from collections import Counter
from collections.abc import Sequence

from zoo.data.batches import chunks
from zoo.data.sample import Sample
from zoo.recipe import Phase


def shuffled_batches(
    samples: Sequence[Sample], phase: Phase, generator: random.Random
) -> list[list[Sample]]:
    order = list(samples)
    if phase.balance:
        counts = Counter(sample.references for sample in samples)
        weights = [counts[sample.references] ** -phase.balance for sample in samples]
        order = generator.choices(order, weights, k=len(order))
    generator.shuffle(order)
    if phase.bucket == 1:
        return list(chunks(order, phase.batch_size))

    def length(sample: Sample) -> float:
        lengths = sorted(len(sentence.split()) for sentence in sample.references)
        return lengths[-1] + 2 * lengths[len(lengths) // 2] if lengths else 0

    runs = chunks(order, phase.bucket * phase.batch_size)
    batches = [b for run in runs for b in chunks(sorted(run, key=length), phase.batch_size)]
    generator.shuffle(batches)
    return batches
