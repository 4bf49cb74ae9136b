"""What a report says of each frame, in the light of its neighbours."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import Literal

from PIL.Image import Image

from zoo.data.graph import Box
from zoo.data.sample import Fact
from zoo.facts.beliefs import Beliefs
from zoo.text import words

Status = Literal["described", "uncertain", "unfamiliar", "blank", "unreadable", "gap"]
JUDGED = ("described", "uncertain")
"""Only frames of these statuses vote, or are voted on."""
WINDOW = 7.0


@dataclass(frozen=True, slots=True)
class Observation:
    """What the model made of one frame, on its own."""

    time: float
    status: Status
    text: str = ""
    """The sentence, even if uncertain. For an unreadable frame, the error."""
    confidence: float | None = None
    objects: Sequence[tuple[str, Box]] = ()
    picture: Image | None = None
    beliefs: Beliefs = field(default_factory=dict)
    file: str = ""
    """The name of its picture's file, if it has one."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the report says of one frame: a sentence, or for a calibrated model its facts."""

    frame: Observation
    status: Status
    text: str = ""
    facts: frozenset[Fact] = frozenset()
    """With each fact comes every shorter one that it implies."""


def adjacent(earlier: float, later: float, step: float) -> bool:
    """Say whether no frame is missing between two times. Video times jitter a little."""
    return later - earlier <= 1.5 * step


@lru_cache(maxsize=1024)
def _bigrams(sentence: str) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(["", *words(sentence), ""]))


def similarity(a: str, b: str) -> float:
    """Return the Jaccard index of two sentences' word pairs."""
    return len(_bigrams(a) & _bigrams(b)) / len(_bigrams(a) | _bigrams(b))


def _by_sentence(frame: Observation, near: Sequence[Observation]) -> Verdict:
    """Return argmax_s sum_j confidence_j * similarity(s, s_j) over the confident neighbours."""
    sure = [other for other in near if other.status == "described"]
    # The frame itself breaks ties, here and below.
    if 2 * len(sure) + (frame.status == "described") <= len(near):
        return Verdict(frame, "uncertain")
    votes: dict[str, float] = defaultdict(float)
    for other in sure:
        votes[other.text] += other.confidence or 0.0

    def support(text: str) -> tuple[float, bool]:
        total = sum(weight * similarity(text, other) for other, weight in votes.items())
        return round(total, 9), text == frame.text

    return Verdict(frame, "described", max(votes, key=support))


def _by_facts(frame: Observation, near: Sequence[Observation], threshold: float) -> Verdict:
    """Keep the facts whose median probability is enough. A mean would wear away their ends."""
    raised = {fact for other in near for fact, p in other.beliefs.items() if p >= threshold}
    facts = frozenset(
        fact for fact in raised if median(o.beliefs.get(fact, 0.0) for o in near) >= threshold
    )
    return Verdict(frame, "described" if facts else "uncertain", facts=facts)


def _windows(
    frames: Iterable[Observation], window: float, step: float
) -> Iterator[tuple[Observation, Sequence[Observation]]]:
    """Yield each frame with those that vote on it, if any do. One window is held in memory."""
    reach = window / 2 + 1e-6
    held: deque[Observation] = deque()
    waiting: deque[Observation] = deque()

    def release(before: float) -> Iterator[tuple[Observation, Sequence[Observation]]]:
        while waiting and waiting[0].time + reach < before:
            frame = waiting.popleft()
            while held[0].time < frame.time - reach:
                held.popleft()
            yield frame, held

    for frame in frames:
        if held and not (frame.status in JUDGED and adjacent(held[-1].time, frame.time, step)):
            yield from release(float("inf"))
            held.clear()
        if frame.status in JUDGED:
            yield from release(frame.time)
            held.append(frame)
            waiting.append(frame)
        else:
            yield frame, ()
    yield from release(float("inf"))


def _steadied(verdicts: Iterable[Verdict], hold: float, step: float) -> Iterator[Verdict]:
    """Change what is stated only when it has been otherwise for `hold` seconds.

    Facts begin and end a moment apart, and each such moment would be a segment of its own.
    """
    pending: list[Verdict] = []
    stated: frozenset[Fact] | None = None
    last = 0.0

    def commonest() -> frozenset[Fact]:
        return Counter(verdict.facts for verdict in reversed(pending)).most_common(1)[0][0]

    def release() -> Iterator[Verdict]:
        facts = commonest() if stated is None and pending else stated or frozenset()
        for verdict in pending:
            yield replace(verdict, status="described" if facts else "uncertain", facts=facts)
        pending.clear()

    for verdict in verdicts:
        if verdict.status not in JUDGED or not adjacent(last, verdict.frame.time, step):
            yield from release()
            stated = None
        last = verdict.frame.time
        if verdict.status not in JUDGED:
            yield verdict
            continue
        pending.append(verdict)
        if verdict.facts != stated:
            if len(pending) * step < hold:
                continue
            stated = commonest()
        yield from release()
    yield from release()


def smooth(
    frames: Iterable[Observation], window: float, step: float, threshold: float | None = None
) -> Iterator[Verdict]:
    """Yield a verdict for each frame, from the frames within half of `window` seconds of it.

    With the `threshold` of a calibrated model, facts are smoothed and not sentences. No vote
    crosses a gap, or a frame that is blank, unfamiliar or unreadable.
    """

    def decide(frame: Observation, near: Sequence[Observation]) -> Verdict:
        if not near:
            return Verdict(frame, frame.status)
        return _by_sentence(frame, near) if threshold is None else _by_facts(frame, near, threshold)

    verdicts = (decide(*pair) for pair in _windows(frames, window, step))
    return verdicts if threshold is None else _steadied(verdicts, window / 2, step)
