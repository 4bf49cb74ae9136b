"""Which samples are held out, and in which batches an epoch takes the others."""

import random
from collections import Counter
from collections.abc import Collection, Sequence

from zoo.data.batches import chunks
from zoo.data.sample import Data, Sample
from zoo.data.splits import Pair, group_of, hold_out, hold_out_at_random, part
from zoo.errors import ZooError
from zoo.files import digest
from zoo.recipe import Phase, Validation


def training_and_validation(data: Data, options: Validation, known: Collection[str] = ()) -> Pair:
    """Use the named groups, or else the data's `val` split, or else a drawn share.

    The draw passes over the `known` groups, on which the starting weights were trained.
    """
    train, val = list(data.split("train")), list(data.splits.get("val", ()))
    if options.groups:
        train, val = part(train + val, options.groups)
    elif options.share == 0:
        train, val = train + val if options.refit else train, []
    elif not val and options.by == "sample":
        train, val = hold_out_at_random(train, options.share)
    elif not val:
        fresh = [sample for sample in train if group_of(sample) not in known]
        enough = len(set(map(group_of, fresh))) > 1  # One must be left to learn something new from.
        _, val = hold_out(fresh if enough else train, options.share)
        train, val = part(train, set(map(group_of, val)))
    if not train:
        raise ZooError("Validation leaves no samples to train on. Hold out fewer.")
    return train, val


def fold_groups(samples: Sequence[Sample], count: int) -> list[set[str]]:
    """Deal the groups, the largest first, into at most `count` folds of about equal size.

    Those with captions are dealt first, so that no fold takes them all.
    """
    sizes = Counter(map(group_of, samples))
    captioned = {group_of(sample) for sample in samples if sample.references}
    folds, totals = [set[str]() for _ in range(count)], [0] * count
    for group in sorted(sizes, key=lambda g: (g not in captioned, -sizes[g], digest(g))):
        smallest = totals.index(min(totals))
        folds[smallest].add(group)
        totals[smallest] += sizes[group]
    return list(filter(None, folds))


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
