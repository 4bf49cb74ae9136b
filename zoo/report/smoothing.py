"""What a report claims at each frame's time, in the light of the neighbouring frames."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import Literal

from zoo.data.scene import Fact
from zoo.facts.beliefs import Beliefs, Rule, Speaker
from zoo.facts.grounding import Grounding
from zoo.model.captions import Caption, Status
from zoo.model.loaded import LoadedModel
from zoo.text import words

JUDGED = ("described", "uncertain")
"""Only frames of these statuses vote, or are voted on."""
WINDOW = 7.0
Claim = str | frozenset[Fact]
"""A sentence, or a calibrated model's facts with all that they imply. Empty if nothing is said."""


@dataclass(frozen=True, slots=True)
class Frame:
    """A caption at its time in a recording."""

    time: float
    caption: Caption | None
    """None if the frame could not be read."""
    picture: bytes | None = None
    """A small copy, as JPEG."""
    file: str | None = None
    """The fingerprint of the frame's own file, if it has one."""
    error: str = ""

    @property
    def status(self) -> Status | Literal["unreadable"]:
        return self.caption.status if self.caption else "unreadable"

    @property
    def beliefs(self) -> Beliefs:
        return (self.caption and self.caption.beliefs) or {}


def smooth(
    frames: Iterable[Frame], window: float, step: float, speaker: Speaker | None = None
) -> Iterator[tuple[Frame, Claim]]:
    """Yield each frame with the claim of the frames within half of `window` seconds of it.

    With the `speaker` of a calibrated model, facts are smoothed and not sentences. No vote
    crosses a gap, or a frame that is blank, unfamiliar or unreadable.
    """
    windows = _windows(frames, window, step)
    if speaker is None:
        return ((frame, _sentence(frame, near)) for frame, near in windows)
    voted = ((frame, _facts(near, speaker.rule)) for frame, near in windows)
    return _steadied(voted, window / 2, step)


def borne_out(
    claims: Iterable[tuple[Frame, Claim]], model: LoadedModel
) -> Iterator[tuple[Frame, Claim]]:
    """Take back each instrument that the neighbours voted into a scene graph which lacks it."""
    if model.feature.track == "image":
        yield from claims
        return
    grounding = Grounding(model.feature.instrument_labels(), model.lexicon)
    for frame, claim in claims:
        if frame.caption and claim:
            absent = grounding.absent(label for label, _ in frame.caption.objects)
            if not isinstance(claim, str):
                claim = frozenset(f for f in claim if not absent & {f.instrument, f.target})
            elif not grounding.allows(claim, absent):
                claim = frame.caption.text
        yield frame, claim


def usable_window(window: float, step: float) -> float:
    """A window that reaches no other frame smooths nothing, so it counts as none."""
    return window if window / 2 + 1e-6 >= step else 0.0


def adjacent(earlier: float, later: float, step: float) -> bool:
    """Say whether no frame is missing between two times. Video times jitter a little."""
    return later - earlier <= 1.5 * step


@lru_cache(maxsize=1024)
def _bigrams(sentence: str) -> frozenset[tuple[str, str]]:
    return frozenset(pairwise(["", *words(sentence), ""]))


def similarity(a: str, b: str) -> float:
    """Return the Jaccard index of two sentences' word pairs."""
    return len(_bigrams(a) & _bigrams(b)) / len(_bigrams(a) | _bigrams(b))


def _sentence(frame: Frame, near: Sequence[Frame]) -> str:
    """Return argmax_s sum_j confidence_j * similarity(s, s_j) over the confident neighbours."""
    sure = [other.caption for other in near if other.caption and other.caption.text]
    own = frame.caption.guess if frame.caption else ""
    # The frame itself breaks ties, here and below.
    if 2 * len(sure) + (frame.status == "described") <= len(near):
        return ""
    votes: dict[str, float] = defaultdict(float)
    for caption in sure:
        votes[caption.text] += caption.confidence

    def support(text: str) -> tuple[float, bool]:
        total = sum(weight * similarity(text, other) for other, weight in votes.items())
        return round(total, 9), text == own

    return max(votes, key=support)


def _facts(near: Sequence[Frame], rule: Rule) -> frozenset[Fact]:
    """Keep the facts whose median probability is enough. A mean would wear away their ends."""
    beliefs = [frame.beliefs for frame in near]
    raised = {fact for each in beliefs for fact, chance in each.items() if chance >= rule.lowest}
    return rule.sure({fact: median(each.get(fact, 0.0) for each in beliefs) for fact in raised})


def _windows(
    frames: Iterable[Frame], window: float, step: float
) -> Iterator[tuple[Frame, Sequence[Frame]]]:
    """Yield each frame with those that vote on it, if any do. One window is held in memory."""
    reach = window / 2 + 1e-6
    held: deque[Frame] = deque()
    waiting: deque[Frame] = deque()

    def release(before: float) -> Iterator[tuple[Frame, Sequence[Frame]]]:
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


def _steadied(
    claims: Iterable[tuple[Frame, frozenset[Fact]]], hold: float, step: float
) -> Iterator[tuple[Frame, Claim]]:
    """Change what is stated only when it has been otherwise for `hold` seconds.

    Facts begin and end a moment apart, and each such moment would be a segment of its own.
    """
    pending: list[tuple[Frame, frozenset[Fact]]] = []
    stated: frozenset[Fact] | None = None
    last = 0.0

    def commonest() -> frozenset[Fact]:
        return Counter(facts for _, facts in reversed(pending)).most_common(1)[0][0]

    def release() -> Iterator[tuple[Frame, Claim]]:
        facts = commonest() if stated is None and pending else stated or frozenset()
        yield from ((frame, facts) for frame, _ in pending)
        pending.clear()

    for frame, facts in claims:
        if frame.status not in JUDGED or not adjacent(last, frame.time, step):
            yield from release()
            stated = None
        last = frame.time
        if frame.status not in JUDGED:
            yield frame, facts
            continue
        pending.append((frame, facts))
        if facts != stated:
            if len(pending) * step < hold:
                continue
            stated = commonest()
        yield from release()
    yield from release()
