"""A model over a whole recording. Shapes: T ticks, P phases."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import nn

from zoo.phases import Floats, Observations, Procedure


class PhaseModel(nn.Module, ABC):
    """Built as `PhaseModel(procedure, cues, channels, **options)`. It runs on the CPU.

    `cues` names the cues to read, and `channels` is the size of a frame's appearance. With the
    options they settle the shapes of its `state_dict`, which must hold all that it learns. The
    core imposes the order of the phases, finds the events, and decides what can be stood by.
    """

    def __init__(self, procedure: Procedure, cues: Sequence[str], channels: int) -> None:
        super().__init__()
        self.procedure, self.cues, self.channels = procedure, tuple(cues), channels

    @abstractmethod
    def fit(self, recordings: Sequence[Observations]) -> None:
        """Learn from labelled recordings. The core seeds torch's generator first."""

    @abstractmethod
    def probabilities(self, recording: Observations) -> Floats:
        """Return each tick's probability of each phase, before any order is imposed. [T, P]."""
