"""What can be scored with no language model. A model that scores less has shown nothing."""

import pkgutil
import random
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from zoo import registry
from zoo._util.progress import track as progress
from zoo.data.batches import Reader, assemble, chunks
from zoo.data.sample import Data, Sample, Track
from zoo.errors import ZooError
from zoo.evaluation.data_check import caption_counts
from zoo.interfaces import Feature
from zoo.model.devices import pick_device
from zoo.text import words

COMMONEST, NEAREST = "Commonest caption", "Nearest training sample"
LINEAR, SHUFFLED = "Linear classifier", "Shuffled inputs"
STANDARDISED = "Standardised linear classifier"
CLASSES = "Classes-only classifier"
NAMES = (COMMONEST, NEAREST, LINEAR, STANDARDISED, CLASSES, SHUFFLED)
MOST_CLASSES = 2000
BATCH_SIZE = 16

Predictions = dict[str, str]
Vectors = NDArray[np.float64]


def _objects(sample: Sample, track: Track) -> dict[tuple[str, int], list[float]]:
    """Give presence, centre, size and link by (class, which of that class from the left)."""
    graph = sample.graph
    if graph is None:
        raise ZooError(f"{sample.id} has no scene graph.")
    linked = {link.subject for link in graph.relations or ()} if track == "links" else set()
    boxes, slots, seen = graph.unit_boxes(), {}, Counter[str]()
    for index in sorted(range(len(boxes)), key=boxes.__getitem__):
        label = graph.objects[index].label
        x0, y0, x1, y1 = boxes[index]
        place = [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]
        slots[label, seen[label]] = [1.0, *place, float(index in linked)]
        seen[label] += 1
    return slots


def _slots(samples: Sequence[Sample], track: Track) -> Vectors:
    scenes = [_objects(sample, track) for sample in samples]
    slots = sorted({slot for scene in scenes for slot in scene})
    return np.array([[x for slot in slots for x in scene.get(slot, [0.0] * 6)] for scene in scenes])


def _classes(samples: Sequence[Sample], track: Track) -> Vectors:
    """Keep each object's presence and link, and leave out its box."""
    slots = _slots(samples, track).reshape(len(samples), -1, 6)
    return slots[..., [0, -1]].reshape(len(samples), -1)


@torch.no_grad()
def _pooled(samples: Sequence[Sample], feature: Feature, device: torch.device) -> Vectors:
    feature.to(device).eval()
    for sample in samples:
        feature.check(sample)
    batches, rows = Reader(feature, cached=True).batches(chunks(samples, BATCH_SIZE)), []
    for items in progress(batches, "Floors", -(-len(samples) // BATCH_SIZE)):
        found = feature.of_batch(assemble(feature, items, device))
        mask = found.mask[..., None].to(found.tokens.device)
        rows.append(((found.tokens.float() * mask).sum(1) / mask.sum(1)).cpu())
    if len({row.shape[1] for row in rows}) > 1:
        raise ZooError("The samples' features differ in their number of channels.")
    return torch.cat(rows).double().numpy()


def _appearance(samples: Sequence[Sample], known: int, device: torch.device) -> Vectors:
    """Describe the pictures, and any precomputed features, with the plugins' fixed features.

    The first `known` samples are those of training.
    """
    offered = {
        "picture-floor": all(sample.image is not None for sample in samples),
        "array-floor": all(sample.features is not None for sample in samples),
    }
    parts = []
    for role in filter(offered.get, offered):
        vectors = _pooled(samples, pkgutil.resolve_name(registry.default(role))(), device)
        # Centred, and all of one length, so that distance ranks as the cosine does. At this length
        # a channel's variance is 1 on average, the scale that the classifier's penalty assumes.
        vectors -= vectors[:known].mean(0)
        parts.append(vectors / np.sqrt(np.square(vectors).mean(1, keepdims=True)).clip(1e-12))
    if not parts:
        raise ZooError("Not every sample has a picture, nor every sample precomputed features.")
    return np.hstack(parts)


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
    # It warns of many classes and of slow convergence. Both are usual here, and no user's doing.
    with warnings.catch_warnings(action="ignore"):
        classifier = LogisticRegression(max_iter=1000).fit(known[rows], sentences)
    return list(map(str, classifier.predict(asked)))


def shuffled(predictions: Mapping[str, str], seed: int = 0) -> Predictions:
    """Return what a model says when each sample is given another's input."""
    order = sorted(predictions)
    random.Random(seed).shuffle(order)
    donors = dict(zip(order, order[1:] + order[:1], strict=True))
    return {key: predictions[donors[key]] for key in predictions}


def floor_predictions(
    data: Data, split: str, track: Track, device: str | torch.device = "cpu"
) -> tuple[dict[str, Predictions], dict[str, str]]:
    """Return the sentences of each floor that needs no model, and why any is missing.

    They depend on the data and the track alone. Floors learn from all that a model may: `train`,
    and `val` too when `test` is scored.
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
    missing, both, cut = {}, [*training, *samples], len(training)
    try:
        if track == "image":
            known, asked = np.split(_appearance(both, cut, pick_device(device)), [cut])
        else:
            known, asked = np.split(_slots(both, track), [cut])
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
                said[CLASSES] = _linear(training, *np.split(_classes(both, track), [cut]))
    ids = [sample.id for sample in samples]
    return {name: dict(zip(ids, texts, strict=True)) for name, texts in said.items()}, missing
