"""Merging frames with one claim into timed segments, which say no more than their key frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from zoo.data.graph import Box
from zoo.data.scene import Fact
from zoo.facts.beliefs import Speaker, StatedFact
from zoo.model.captions import Status
from zoo.report.smoothing import JUDGED, Claim, Frame, adjacent

SegmentStatus = Status | Literal["unreadable", "gap"]


@dataclass(frozen=True, slots=True)
class KeyFrame:
    time: float
    objects: tuple[tuple[str, Box], ...]
    """Labelled boxes, in fractions of the frame."""
    confidence: float | None = None
    facts: tuple[StatedFact, ...] = ()
    """The segment's facts, with the probabilities that this frame gave them on its own."""


@dataclass(frozen=True, slots=True)
class Segment:
    start: float
    end: float
    status: SegmentStatus
    text: str = ""
    """What the report stands by: the facts in words, or the sentence of a model without any."""
    frames: int = 0
    confidence: float | None = None
    """The mean over its frames, of each one's own sentence."""
    agreement: float | None = None
    """The share of its frames that gave its `guess` before smoothing."""
    key_frame: KeyFrame | None = None
    guess: str = ""
    """Its key frame's full sentence. Like `text`, it is empty unless the status is `described`."""
    facts: tuple[StatedFact, ...] = ()
    """Each with the lower of its mean probability here and the key frame's."""
    files: tuple[tuple[float, str], ...] = field(default=(), repr=False)
    """The time and the fingerprint of each of its frames that is a file."""

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def supported(self) -> str:
        """The same as `text`, as on a caption."""
        return self.text


class _Stretch(NamedTuple):
    """Frames in a row with one claim. Only the key frame, which best bears it out, is whole."""

    claim: Claim
    frames: list[Frame]
    key: Frame

    @property
    def status(self) -> SegmentStatus:
        if self.key.status not in JUDGED:
            return self.key.status
        return "described" if self.claim else "uncertain"


def merge(
    claims: Iterable[tuple[Frame, Claim]],
    step: float,
    duration: float | None = None,
    speaker: Speaker | None = None,
) -> Iterator[tuple[Segment, bytes | None]]:
    """Yield segments that tile the time, each with its key frame. Missing frames make a `gap`."""
    each = (_Stretch(claim, [_lightened(frame, claim)], frame) for frame, claim in claims)
    checked = (_borne_out(stretch, speaker) for stretch in _joined(each, step, speaker))
    before: _Stretch | None = None
    for stretch in _joined(checked, step, speaker):
        if before:
            last, start = before.frames[-1].time, stretch.frames[0].time
            end = start if adjacent(last, start, step) else last + step
            yield _segment(before, end, speaker)
            if end < start:
                yield Segment(round(end, 3), round(start, 3), "gap"), None
        before = stretch
    if before:
        last = before.frames[-1].time
        end = duration if duration and last < duration < last + step else last + step
        yield _segment(before, end, speaker)


def _facts(claim: Claim) -> frozenset[Fact]:
    return claim if isinstance(claim, frozenset) else frozenset()


def _lightened(frame: Frame, claim: Claim) -> Frame:
    """Keep only what a segment's averages need, since a segment may last an hour."""
    beliefs = {fact: frame.beliefs.get(fact, 0.0) for fact in _facts(claim)}
    caption = frame.caption and replace(frame.caption, objects=(), facts=(), beliefs=beliefs)
    return Frame(frame.time, caption, file=frame.file)


def _better_key(stretch: _Stretch, other: Frame, speaker: Speaker | None) -> Frame:
    def rank(frame: Frame) -> tuple[float, ...]:
        if speaker and stretch.claim:
            chances = {fact: frame.beliefs.get(fact, 0.0) for fact in _facts(stretch.claim)}
            return len(speaker.rule.sure(chances)), min(chances.values())
        if frame.caption is None:
            return ()
        agrees = frame.caption.guess == (stretch.claim or "")
        return frame.status == stretch.status, agrees, frame.caption.confidence

    return max(stretch.key, other, key=rank)


def _joined(
    stretches: Iterable[_Stretch], step: float, speaker: Speaker | None
) -> Iterator[_Stretch]:
    current: _Stretch | None = None
    for later in stretches:
        if (
            current
            and adjacent(current.frames[-1].time, later.frames[0].time, step)
            and (current.status, current.claim) == (later.status, later.claim)
        ):
            current.frames.extend(later.frames)
            current = current._replace(key=_better_key(current, later.key, speaker))
            continue
        if current:
            yield current
        current = later
    if current:
        yield current


def _chances(stretch: _Stretch) -> dict[Fact, float]:
    """Give each fact the lower of its mean probability and the key frame's."""
    frames, own = stretch.frames, stretch.key.beliefs
    sums = {fact: sum(frame.beliefs[fact] for frame in frames) for fact in _facts(stretch.claim)}
    return {fact: min(sums[fact] / len(frames) + 1e-12, own.get(fact, 0.0)) for fact in sums}


def _borne_out(stretch: _Stretch, speaker: Speaker | None) -> _Stretch:
    """Withdraw what the neighbours voted for, and its own frames do not bear out."""
    if not (stretch.claim and stretch.key.caption):
        return stretch
    if speaker is None:
        return stretch._replace(claim=stretch.key.caption.text)
    return stretch._replace(claim=speaker.rule.sure(_chances(stretch)))


def _segment(
    stretch: _Stretch, end: float, speaker: Speaker | None
) -> tuple[Segment, bytes | None]:
    claim, frames, key = stretch
    files = tuple((round(frame.time, 3), frame.file) for frame in frames if frame.file)
    segment = Segment(
        round(frames[0].time, 3), round(end, 3), stretch.status, frames=len(frames), files=files
    )
    if key.status == "blank":
        return replace(segment, key_frame=KeyFrame(round(key.time, 3), ())), None
    if key.caption is None or key.status not in JUDGED:
        return segment, None
    captions, guess = [frame.caption for frame in frames if frame.caption], key.caption.guess
    facts = speaker.facts(_chances(stretch)) if speaker else ()
    own = speaker.facts({fact: key.beliefs[fact] for fact in _facts(claim)}) if speaker else ()
    return replace(
        segment,
        guess=guess if claim else "",
        confidence=sum(caption.confidence for caption in captions) / len(frames),
        agreement=sum(c.guess == guess for c in captions) / len(frames) if claim else None,
        key_frame=KeyFrame(
            round(key.time, 3), tuple(key.caption.objects), key.caption.confidence, own
        ),
        text=speaker.words(facts) if speaker else str(claim),
        facts=facts,
    ), key.picture
