"""What each fold's model believed of pictures that it never saw, and what it would then state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from zoo.data.sample import Sample
from zoo.data.scene import Fact
from zoo.evaluation import calibrate
from zoo.facts.beliefs import UNNAMED, Speaker, StatedFact
from zoo.facts.lexicon import load_lexicon
from zoo.model.captions import Caption

WAYS = ("Video", "Live stream", "Single frames")
EVERY = 4
"""Of the left-out frames, one in so many is also altered."""
AIM = 0.85
LEXICON = load_lexicon("cholecystectomy")


class Reading(NamedTuple):
    """A caption of a model that is not calibrated, as JSON holds it."""

    refused: bool
    guess: str
    confidence: float
    rows: list[list[Any]]

    @property
    def beliefs(self) -> dict[Fact, float]:
        return {Fact(*row[:3]): row[3] for row in self.rows}


def reading_of(caption: Caption) -> Reading:
    rows = [[*fact, round(chance, 5)] for fact, chance in (caption.beliefs or {}).items()]
    refused = caption.status in ("unfamiliar", "blank")
    return Reading(refused, caption.guess, caption.confidence, rows)


class Said(NamedTuple):
    sample: Sample
    facts: Sequence[StatedFact]
    truth: set[Fact]

    @property
    def named(self) -> list[StatedFact]:
        return [fact for fact in self.facts if fact.claim != UNNAMED]


@dataclass(frozen=True)
class Folds:
    """Each is by the video that was left out."""

    frames: Mapping[str, Sequence[Sample]]
    readings: Mapping[str, Mapping[str, Sequence[Reading]]]
    floors: Mapping[str, Mapping[str, Sequence[str]]]
    milliseconds: float

    @classmethod
    def of(cls, frames: Mapping[str, Sequence[Sample]], found: Mapping[str, Any]) -> Self:
        readings = {
            video: {name: [Reading(*row) for row in rows] for name, rows in own["readings"].items()}
            for video, own in found.items()
        }
        floors = {video: own["floors"] for video, own in found.items() if "floors" in own}
        return cls(frames, readings, floors, min(own["milliseconds"] for own in found.values()))

    @property
    def captioned(self) -> list[str]:
        return [video for video, frames in self.frames.items() if frames[0].references]

    def _outcomes(self, video: str) -> Iterator[calibrate.Outcome]:
        """As `calibrate.observe` makes them: each frame among its neighbours, and alone."""
        own = self.readings[video]
        for sample, *pair in zip(self.frames[video], own[WAYS[0]], own[WAYS[2]], strict=True):
            if not pair[0].refused:
                trials = [calibrate.trial_of(r.beliefs, sample, LEXICON, 0.5) for r in pair]
                yield calibrate.Outcome(video, pair[0].confidence, trials, "heads")

    def calibration(self, without: str | None = None) -> calibrate.Abstention:
        videos = [video for video in self.frames if video != without]
        outcomes = [outcome for video in videos for outcome in self._outcomes(video)]
        found = calibrate.fit(outcomes, calibrate.Aim(calibrate.SHARE, LEXICON, AIM), len(videos))
        assert found is not None
        return found

    @cached_property
    def _calibrations(self) -> dict[str, Any]:
        return {video: self.calibration(without=video).facts for video in self.frames}

    def stated(self, video: str, name: str, aim: float = AIM) -> list[tuple[StatedFact, ...]]:
        """A video has no say in the curves and the thresholds that judge it."""
        speaker = Speaker(self._calibrations[video], aim)
        return [speaker.facts(speaker.calibrated(r.beliefs)) for r in self.readings[video][name]]

    def said(self, videos: Sequence[str], way: str = WAYS[0], aim: float = AIM) -> list[Said]:
        return [
            Said(sample, facts, calibrate.truth_of(sample, LEXICON))
            for video in videos
            for sample, facts in zip(self.frames[video], self.stated(video, way, aim), strict=True)
        ]

    def helped_by(self, large: "Folds", doubt: float) -> tuple["Folds", float]:
        """Average in the large network where an instrument is within `doubt` of an even chance.

        Also return the share of the frames on which that happens.
        """

        def unsure(reading: Reading) -> bool:
            named = (
                p for fact, p in reading.beliefs.items() if fact.depth == 1 and fact != UNNAMED
            )
            return doubt >= 0.5 or any(abs(chance - 0.5) < doubt for chance in named)

        def joined(own: Reading, other: Reading) -> Reading:
            if own.refused or other.refused or not unsure(own):
                return own
            first, second = own.beliefs, other.beliefs
            rows = [[*f, (first.get(f, 0) + second.get(f, 0)) / 2] for f in first | second]
            return own._replace(rows=rows)

        readings = {
            video: {way: list(map(joined, own[way], large.readings[video][way])) for way in WAYS}
            for video, own in self.readings.items()
        }
        asked = [unsure(reading) for own in self.readings.values() for reading in own[WAYS[0]]]
        return replace(self, readings=readings), sum(asked) / len(asked)
