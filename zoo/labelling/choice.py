"""Choosing the frames that would teach a model most: doubtful ones, unlike each other.

Each frame stands for those that look like it, and counts by the model's doubt (Prabhu et al. 2021).
The choice is greedy facility location (Wei et al. 2015), so its first n are the choice of n.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from zoo.data.batches import Item, Reader, chunks
from zoo.data.duplicates import twins
from zoo.data.sample import Sample
from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.errors import ZooError
from zoo.facts.beliefs import Beliefs
from zoo.interfaces import Answer
from zoo.model.captions import Caption, judge
from zoo.model.loaded import BATCH_SIZE, LoadedModel

SURE = 0.05
"""The least doubt. A model is often sure of the wrong name for what it has never been shown."""
ACTIONS = 0.25
"""What doubt about a verb counts for, beside doubt about an instrument."""
UNEVEN = 1.5
APART = 2.0
"""Frames of one video that are fewer seconds apart are one moment."""

Vector = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Impression:
    """What a model makes of one frame, without the picture."""

    group: str | None
    time: float | None
    appearance: Vector
    doubt: float
    """From `SURE` to 1. A blank frame has 0, and is never chosen."""
    line: str
    """What the model stands by, if anything."""
    reason: str
    """Its chief doubt, in words."""
    mark: bytes = b""
    """What tells its near-duplicates, if the picture was at hand."""


def most_instructive(
    model: LoadedModel, samples: Sequence[Sample], count: int, labelled: Sequence[Sample] = ()
) -> list[Sample]:
    """Return up to `count` of the samples, the most instructive first. No caption is read.

    Frames like those in `labelled` are passed over. Features go through the cache.
    """
    reader = Reader(model.feature, cached=True)
    batches = reader.batches(chunks([*samples, *labelled], BATCH_SIZE))
    seen = [found for items in batches for found in impressions(model, items)]
    return [samples[place] for place in choose(seen[: len(samples)], count, seen[len(samples) :])]


def impressions(model: LoadedModel, items: Sequence[Item]) -> list[Impression]:
    """Show the model each frame alone, as the person who labels it will see it."""
    thresholds = model.thresholds()
    lexicon = thresholds.speaker.lexicon if thresholds.speaker else None
    found = []
    for item, answer in zip(
        items, model.answers(items, model.search(beam=1), lexicon=lexicon), strict=True
    ):
        if answer.appearance is None:
            raise ZooError(
                f"{model.config.about.name} does not say what a picture looks like, so it cannot "
                "tell frames apart. Choose a model with a feature that reads pixels."
            )
        unfamiliar = model.is_unfamiliar(item, answer)
        caption = judge(answer, thresholds, blank=item.blank, unfamiliar=unfamiliar)
        doubt, reason = doubt_of(caption, answer)
        appearance = answer.appearance.float().cpu().numpy().copy()
        group, time = item.sample.group, item.sample.time
        found.append(Impression(group, time, appearance, doubt, caption.text, reason))
    return found


def doubt_of(caption: Caption, answer: Answer) -> tuple[float, str]:
    """Return how much a label would tell the model, and the chief reason."""
    if caption.status == "blank":
        return 0.0, ""
    if caption.status == "unfamiliar":
        # So are a menu and the inside of a trocar, in which it finds nothing.
        some = 1.0 if answer.beliefs is None else max(answer.beliefs.values(), default=0.0)
        return 0.25 + 0.75 * some, "unlike the pictures that the model knows"
    if not caption.beliefs:
        doubts = {"the model is unsure of its sentence": 1 - caption.confidence}
    else:
        doubts = _doubts(caption.beliefs)
    doubt, chief = (
        1 - math.prod(1 - d for d in doubts.values()),
        max(doubts, key=doubts.__getitem__),
    )
    return max(doubt, SURE), chief if doubts[chief] > 4 * SURE else "a view unlike the others"


def _doubts(beliefs: Beliefs) -> dict[str, float]:
    def open_question(chance: float) -> float:
        return 2 * min(chance, 1 - chance)

    named = {f.subject: chance for f, chance in beliefs.items() if f.depth == 1}
    some = named.pop(ANY_INSTRUMENT, 0.0)
    unnamed = some - max((beliefs.get(Fact(name), 0.0) for name in named), default=0.0)
    verbs = (open_question(chance) for fact, chance in beliefs.items() if fact.depth == 2)
    return {
        "an instrument that the model cannot name": max(unnamed, 0.0),
        "the model is unsure what is being done": ACTIONS * max(verbs, default=0.0),
    } | {
        f"the model is unsure of the {name.replace('_', ' ')}": open_question(chance)
        for name, chance in named.items()
    }


def choose(
    frames: Sequence[Impression], count: int, labelled: Sequence[Impression] = ()
) -> list[int]:
    """Return the places of up to `count` frames. Memory grows with the square of their number.

    Each video gives one frame before any gives two, and none gives more than `UNEVEN` times its
    equal share while others have frames left.
    """
    if not frames:
        return []
    numbers = {group: n for n, group in enumerate(Counter(frame.group for frame in frames))}
    groups = np.array([numbers[frame.group] for frame in frames])
    times = np.array([math.nan if frame.time is None else frame.time for frame in frames])
    doubts = np.array([frame.doubt for frame in frames], np.float32)
    # A long video counts for more than a short one, but not in proportion.
    weights = doubts / np.sqrt(np.bincount(groups))[groups].astype(np.float32)
    alike = _likeness(frames, labelled)
    covered, alike = alike[len(frames) :].max(0, initial=0), alike[: len(frames)]
    left = (doubts > 0) & (covered < 0.999)

    def pass_over(frame: Impression) -> None:
        if frame.time is not None and frame.group is not None and frame.group in numbers:
            left[(groups == numbers[frame.group]) & (np.abs(times - frame.time) < APART)] = False

    def gain(place: int) -> float:
        return float(doubts[place] * (np.maximum(alike[place] - covered, 0) @ weights))

    for frame in labelled:
        pass_over(frame)
    # A gain only falls, so one that was computed earlier is a bound on it (Minoux 1978).
    bounds, taken = np.full(len(frames), np.inf), np.zeros(len(numbers), int)
    chosen, marks = list[int](), b""
    while len(chosen) < count and left.any():
        giving = taken[np.unique(groups[left])]
        share = UNEVEN * (giving.sum() + 1) / len(giving) if giving.all() else 1
        allowed = left & (taken[groups] < share)
        fresh = set[int]()
        while (best := int(np.where(allowed, bounds, -1).argmax())) not in fresh:
            bounds[best] = gain(best)
            fresh.add(best)
        left[best] = False
        if (mark := frames[best].mark) and twins([mark], marks)[0] is not None:
            continue
        marks += mark
        chosen.append(best)
        taken[groups[best]] += 1
        covered = np.maximum(covered, alike[best])
        left &= alike[best] < 0.999
        pass_over(frames[best])
    return chosen


def _likeness(frames: Sequence[Impression], labelled: Sequence[Impression]) -> Vector:
    """Return the squared cosines about the frames' mean, or 0 past a right angle. [N + L, N]."""
    vectors = np.nan_to_num(np.stack([frame.appearance for frame in (*frames, *labelled)]))
    vectors -= vectors[: len(frames)].mean(0)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    cosines: Vector = vectors @ vectors[: len(frames)].T
    return np.square(np.maximum(cosines, 0, out=cosines), out=cosines)
