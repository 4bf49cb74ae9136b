"""A trained phase model, and the tracker that takes a recording's captions to its course."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field

from zoo._util.documents import Record
from zoo.facts.records import Finding
from zoo.interfaces import PhaseModel
from zoo.model.captions import Caption
from zoo.model.config import Seen
from zoo.options import Size
from zoo.phases import Course, Floats, Integers, Observations, Procedure
from zoo.phases.course import follow, likeliest
from zoo.phases.events import LIKELY
from zoo.recipe import Component

FORMAT_VERSION = 1
KIND = "phase-model"


class PhaseAbout(Record):
    """What the card says of a phase model. Inference reads none of it."""

    data: str = ""
    data_about: str = ""
    caveats: tuple[str, ...] = ()
    operations: int = 0
    seed: int = 0
    seen: tuple[Seen, ...] = ()
    findings: tuple[Finding, ...] = ()


class PhaseConfig(Record):
    """A model folder's `phases.json`."""

    format_version: int = FORMAT_VERSION
    model: Component
    distribution: str = ""
    procedure: Procedure
    cues: Annotated[tuple[str, ...], Field(max_length=1024)]
    """The feature's cues, with which a frame's observation begins."""
    channels: Size
    """The size of the appearance, which is the rest of it."""
    about: PhaseAbout = PhaseAbout()

    def build(self) -> PhaseModel:
        cues = self.procedure.cues or self.cues
        built: PhaseModel = self.model.create(KIND, self.procedure, cues, self.channels)
        return built


def observations(cues: tuple[str, ...], times: Floats, rows: Floats) -> Observations:
    """Take apart the rows of `LoadedModel.observe`: recognised or not, cues, and appearance."""
    end = 1 + len(cues)
    return Observations(
        times, rows[:, 0] > 0, cues, rows[:, 1:end].astype(np.float32), rows[:, end:]
    )


@dataclass(frozen=True)
class TrainedPhases:
    config: PhaseConfig
    model: PhaseModel

    def described(self, **about: Any) -> Self:
        """Return a copy with these fields of `about` changed."""
        changed = {"about": self.config.about.model_copy(update=about)}
        return replace(self, config=self.config.model_copy(update=changed))

    @torch.no_grad()
    def _probabilities(self, recording: Observations) -> Floats:
        return self.model.eval().probabilities(replace(recording, phases=None))

    def course(self, recording: Observations) -> Course:
        return follow(self.config.procedure, recording, self._probabilities(recording))

    def guess(self, recording: Observations) -> Integers:
        """Return each frame's phase, stood by or not. Metrics score it; nobody is shown it."""
        _, path = likeliest(self.config.procedure, recording, self._probabilities(recording))
        return path[recording.tick_of]


class PhaseTracker:
    """Keeps the observation of each frame of one recording, and nothing else of it."""

    def __init__(self, phases: TrainedPhases) -> None:
        self._phases = phases
        self._rows: dict[float, Floats | None] = {}

    def add(self, time: float, caption: Caption | None) -> bool:
        """Note a frame, or None for an unreadable one. Say if it may be an event's key frame."""
        row = self._rows[time] = caption.observation if caption else None
        config = self._phases.config
        places = [1 + config.cues.index(event.cue) for event in config.procedure.events.values()]
        return row is not None and bool(row[0] > 0 and (row[places] >= LIKELY).any())

    def course(self) -> Course:
        times = sorted(self._rows)
        given = [self._rows[time] for time in times]
        last = next((row for row in given if row is not None), None)
        if last is None:
            return Course(refusal="No frame could be read.")
        rows = np.empty((len(times), len(last)), np.float16)
        for place, row in enumerate(given):
            rows[place] = last = last if row is None else row
        rows[[row is None for row in given], 0] = 0
        cues = self._phases.config.cues
        return self._phases.course(observations(cues, np.array(times, np.float64), rows))
