"""The checks of a phase model, on synthetic recordings of a made-up operation."""

from dataclasses import replace

import numpy as np
import safetensors.torch
import torch

from zoo.interfaces import PhaseModel
from zoo.model.phases import KIND
from zoo.phases import Floats, Observations, Procedure
from zoo.phases.procedure import PhaseKind
from zoo.recipe import Component
from zoo.store.folder import detached
from zoo.testing.outcome import require, require_same, require_shape

CUES, CHANNELS = ("knife", "needle", "gauze"), 6
PROCEDURE = Procedure(
    name="repair", phases=dict.fromkeys(("open", "sew", "dress"), PhaseKind())
).counted([[("open", 200), ("sew", 100), ("dress", 100)]])


def operation(lengths: tuple[float, ...], every: float = 4.0, seed: int = 0) -> Observations:
    """Return a recording in which each phase has a cue and a look of its own."""
    times, draw = np.arange(0, sum(lengths), every), np.random.default_rng(seed)
    phases = np.searchsorted(np.cumsum(lengths), times, "right")
    shown = np.eye(3, dtype=np.float32)[phases]
    looks = shown.repeat(2, 1) + 0.3 * draw.normal(size=(len(times), CHANNELS))
    seen = np.ones(len(times), bool)
    return Observations(times, seen, CUES, 0.98 * shown, looks.astype(np.float16), phases)


class Subject:
    def __init__(self, part: Component) -> None:
        self._part = part
        self.model = self.untrained()
        with torch.enable_grad():
            self.model.fit([operation((200, 100, 100), seed=1), operation((240, 80, 60), seed=2)])
        self.unseen = operation((60, 240, 160))

    def untrained(self) -> PhaseModel:
        model: PhaseModel = self._part.create(KIND, PROCEDURE, CUES, CHANNELS)
        require(isinstance(model, PhaseModel), "It is no subclass of zoo.interfaces.PhaseModel.")
        return model

    def probabilities(self, recording: Observations, model: PhaseModel | None = None) -> Floats:
        return (model or self.model).eval().probabilities(replace(recording, phases=None))


def gives_each_tick_a_distribution(subject: Subject) -> None:
    """Return a NumPy array [ticks, phases], for one frame too. `on_ticks` takes frames to ticks."""
    blank = replace(subject.unseen, recognised=~subject.unseen.recognised)
    thinned = (operation((100, 100, 100), every) for every in (1.0, 8.0))
    for recording in (subject.unseen, subject.unseen[:1], blank, *thinned):
        found = torch.from_numpy(subject.probabilities(recording)).float()
        require_shape("The result", found, len(recording.ticks), len(PROCEDURE.phases))
        require(bool((found >= 0).all()), "A probability is negative, or is not a number.")
        require_same(found.sum(1), torch.ones(len(found)), "A tick's sum is not 1", 1e-3)


def learns_phases_that_the_clock_cannot_tell(subject: Subject) -> None:
    """`fit` must learn from `tick_phases()`, where -1 marks a tick without a label."""
    said = subject.probabilities(subject.unseen).argmax(1)
    right = float((said == subject.unseen.tick_phases()).mean())
    require(right >= 0.8, f"It gets {right:.0%} of an easy recording right.")


def answers_the_same_from_its_stored_weights(subject: Subject) -> None:
    """Keep all that `fit` learns in parameters and buffers, and draw nothing at inference."""
    stored, again = (
        safetensors.torch.save(detached(subject.model.state_dict())),
        subject.untrained(),
    )
    again.load_state_dict(safetensors.torch.load(stored))
    first, second = (subject.probabilities(subject.unseen, m) for m in (subject.model, again))
    require_same(torch.from_numpy(first), torch.from_numpy(second), "A loaded copy differs")


CHECKS = (
    gives_each_tick_a_distribution,
    learns_phases_that_the_clock_cannot_tell,
    answers_the_same_from_its_stored_weights,
)
