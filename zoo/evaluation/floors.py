"""What can be scored with no language model. A model that scores less has shown nothing."""

import random
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch

from zoo.data.sample import Data, Sample, Track
from zoo.errors import ZooError
from zoo.evaluation.commonest import caption_counts
from zoo.evaluation.vectors import Vectors, classes, describe
from zoo.interfaces import Feature
from zoo.model.devices import pick_device
from zoo.text import words

COMMONEST, NEAREST = "Commonest caption", "Nearest training sample"
LINEAR, SHUFFLED = "Linear classifier", "Shuffled inputs"
STANDARDISED = "Standardised linear classifier"
CLASSES = "Classes-only classifier"
NAMES = (COMMONEST, NEAREST, LINEAR, STANDARDISED, CLASSES, SHUFFLED)
MOST_CLASSES = 2000

Predictions = dict[str, str]


def _sentences(sample: Sample) -> list[str]:
    return [" ".join(words(sentence)) for sentence in sample.references]


def _typical(sample: Sample) -> str:
    """Return the reference that shares most words with the sample's others."""
    bags = {sentence: set(sentence.split()) for sentence in _sentences(sample)}
    return max(bags, key=lambda s: sum(len(bags[s] & b) / len(bags[s] | b) for b in bags.values()))


def _nearest(training: Sequence[Sample], known: Vectors, asked: Vectors) -> list[str]:
    # |k - a|^2 less |a|^2, which is the same for every k. In parts, to bound the memory.
    lengths = np.square(known).sum(1)
    parts = np.array_split(asked, -(-len(asked) // 256))
    places = np.concatenate([(lengths - 2 * part @ known.T).argmin(1) for part in parts])
    return [_typical(training[place]) for place in places]


def _linear(training: Sequence[Sample], known: Vectors, asked: Vectors) -> list[str]:
    from sklearn.linear_model import LogisticRegression

    pairs = [(i, sentence) for i, sample in enumerate(training) for sentence in _sentences(sample)]
    rows, sentences = map(list, zip(*pairs, strict=True))
    if len(set(sentences)) == 1:
        return sentences[:1] * len(asked)
    classifier = LogisticRegression(max_iter=1000).fit(known[rows], sentences)
    return list(map(str, classifier.predict(asked)))


def shuffled(predictions: Mapping[str, str], seed: int = 0) -> Predictions:
    """Return what a model says when each sample is given another's input."""
    order = sorted(predictions)
    random.Random(seed).shuffle(order)
    donors = dict(zip(order, order[1:] + order[:1], strict=True))
    return {key: predictions[donors[key]] for key in predictions}


def floor_predictions(
    data: Data,
    split: str,
    track: Track,
    features: Iterable[Feature] = (),
    device: str | torch.device = "cpu",
) -> tuple[dict[str, Predictions], dict[str, str]]:
    """Return the sentences of each floor that needs no model, and why any is missing.

    Floors learn from all that a model may: `train`, and `val` too when `test` is scored. On the
    image track they see the first of `features` that is frozen, computed on `device`.
    """
    samples, training = data.split(split), list(data.splits.get("train", ()))
    training += data.splits.get("val", ()) if split == "test" else ()
    classifiers = (LINEAR, STANDARDISED) + (CLASSES,) * (track != "image")
    if not training:
        return {}, dict.fromkeys(
            (COMMONEST, NEAREST, *classifiers), "The data has no training split."
        )
    counts = caption_counts(training)
    said = {COMMONEST: [counts.most_common(1)[0][0]] * len(samples)}
    missing = {}
    try:
        known, asked = describe(training, samples, track, features, pick_device(device))
    except ZooError as error:
        missing = dict.fromkeys((NEAREST, *classifiers), str(error))
    else:
        said[NEAREST] = _nearest(training, known, asked)
        if len(counts) > MOST_CLASSES:
            reason = (
                f"{len(counts):,} distinct training sentences are too many to treat as classes "
                f"(the limit is {MOST_CLASSES:,})."
            )
            missing = dict.fromkeys(classifiers, reason)
        else:
            # Either scaling can be much the stronger, and a floor must not be the weaker.
            mean, scale = known.mean(0), np.where(known.std(0) > 1e-9, known.std(0), np.inf)
            said[LINEAR] = _linear(training, known, asked)
            said[STANDARDISED] = _linear(training, (known - mean) / scale, (asked - mean) / scale)
            if CLASSES in classifiers:
                seen = classes([*training, *samples], track)
                said[CLASSES] = _linear(training, seen[: len(training)], seen[len(training) :])
    ids = [sample.id for sample in samples]
    return {name: dict(zip(ids, texts, strict=True)) for name, texts in said.items()}, missing
