"""Merging frames with one verdict into timed segments, which say no more than their key frames."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from PIL.Image import Image

from zoo.data.graph import Box
from zoo.data.sample import Fact
from zoo.facts.beliefs import Speaker, StatedFact
from zoo.report.smoothing import JUDGED, Observation, Status, Verdict, adjacent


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
    status: Status
    text: str = ""
    """Its key frame's full sentence. Empty unless the status is `described`."""
    frames: int = 0
    confidence: float | None = None
    """The mean over its frames, of each one's own sentence."""
    agreement: float | None = None
    """The share of its frames that gave this very sentence before smoothing."""
    key_frame: KeyFrame | None = None
    supported: str = ""
    """What reports show: the facts in words, or `text` for a model without calibrated facts."""
    facts: tuple[StatedFact, ...] = ()
    """Each with the lower of its mean probability here and the key frame's."""
    files: tuple[tuple[float, str], ...] = field(default=(), repr=False)
    """The time and the name of each of its frames that is a file."""

    @property
    def seconds(self) -> float:
        return self.end - self.start


class _Run:
    """A segment so far. It holds one picture: the frame that best bears out its verdict."""

    def __init__(self, first: Verdict, speaker: Speaker | None) -> None:
        self.status, self.text, self.facts = first.status, first.text, first.facts
        self.speaker, self.key = speaker, first.frame
        self.start = self.last = first.frame.time
        self.sentences = Counter([first.frame.text])
        self.confidence = first.frame.confidence or 0.0
        self.beliefs = {fact: first.frame.beliefs.get(fact, 0.0) for fact in first.facts}
        self.files = [(round(self.start, 3), first.frame.file)] if first.frame.file else []

    @property
    def frames(self) -> int:
        return self.sentences.total()

    def _rank(self, frame: Observation) -> tuple[float, ...]:
        if self.speaker and self.facts:
            chances = [frame.beliefs.get(fact, 0.0) for fact in self.facts]
            return sum(chance >= self.speaker.threshold for chance in chances), min(chances)
        return frame.status == self.status, frame.text == self.text, frame.confidence or 0.0

    def extend(self, later: "_Run") -> None:
        self.key, self.last = max(self.key, later.key, key=self._rank), later.last
        self.sentences.update(later.sentences)
        self.confidence += later.confidence
        self.beliefs = {fact: self.beliefs[fact] + later.beliefs[fact] for fact in self.facts}
        self.files += later.files

    def _chances(self) -> dict[Fact, float]:
        own = self.key.beliefs
        return {f: min(self.beliefs[f] / self.frames + 1e-12, own.get(f, 0.0)) for f in self.facts}

    def checked(self) -> "_Run":
        """Withdraw what the neighbours voted for, and its own frames do not bear out."""
        if self.status != "described":
            return self
        if self.speaker:
            least = self.speaker.threshold
            self.facts = frozenset(f for f, chance in self._chances().items() if chance >= least)
        else:
            self.text = self.key.text if self.key.status == "described" else ""
        self.status = "described" if self.facts or self.text else "uncertain"
        return self

    def close(self, end: float) -> tuple[Segment, Image | None]:
        key, speaker, described = self.key, self.speaker, self.status == "described"
        facts = speaker.facts(self._chances()) if speaker else ()
        own = speaker.facts({fact: key.beliefs[fact] for fact in self.facts}) if speaker else ()
        shown = KeyFrame(round(key.time, 3), tuple(key.objects), key.confidence, own)
        segment = Segment(
            round(self.start, 3),
            round(end, 3),
            self.status,
            key.text if described else "",
            self.frames,
            None if key.confidence is None else self.confidence / self.frames,
            self.sentences[key.text] / self.frames if described else None,
            shown if self.status in (*JUDGED, "blank") else None,
            speaker.words(facts) if speaker else self.text,
            facts,
            tuple(self.files),
        )
        return segment, key.picture if self.status in JUDGED else None


def _joined(runs: Iterable[_Run], step: float) -> Iterator[_Run]:
    current: _Run | None = None
    for run in runs:
        if (
            current
            and adjacent(current.last, run.start, step)
            and (current.status, current.text, current.facts) == (run.status, run.text, run.facts)
        ):
            current.extend(run)
            continue
        if current:
            yield current
        current = run
    if current:
        yield current


def merge(
    verdicts: Iterable[Verdict],
    step: float,
    duration: float | None = None,
    speaker: Speaker | None = None,
) -> Iterator[tuple[Segment, Image | None]]:
    """Yield segments that tile the time, each with its key frame. Missing frames make a `gap`."""
    voted = _joined((_Run(verdict, speaker) for verdict in verdicts), step)
    before: _Run | None = None
    for run in _joined(map(_Run.checked, voted), step):
        if before and adjacent(before.last, run.start, step):
            yield before.close(run.start)
        elif before:
            yield before.close(before.last + step)
            yield Segment(round(before.last + step, 3), round(run.start, 3), "gap"), None
        before = run
    if before:
        end = before.last + step
        yield before.close(duration if duration and before.last < duration < end else end)
