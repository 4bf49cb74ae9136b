"""A recording as a small record a frame, and the steady clock on which every model reads it.

Shapes: N frames, T ticks, C cues, A channels of appearance, P phases.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

TICK = 4.0
"""Models take a step each so many seconds, however often frames were sampled."""
REACH = 8.0
"""A frame speaks for the moments within so many seconds that have no nearer frame."""


@dataclass(frozen=True)
class Observations:
    times: Floats
    """[N], seconds, rising. There is at least one frame."""
    recognised: Flags
    """[N], false for a blank or unfamiliar frame."""
    cue_names: tuple[str, ...]
    cues: Floats
    """[N, C], from 0 to 1: an instrument's probability, or an organ's share of the view."""
    appearance: Floats
    """[N, A]. Half precision will do."""
    phases: Integers | None = None
    """[N], each frame's true phase, or -1, where there are labels."""

    def __getitem__(self, rows: slice | Integers | Flags) -> Self:
        return replace(
            self,
            times=self.times[rows],
            recognised=self.recognised[rows],
            cues=self.cues[rows],
            appearance=self.appearance[rows],
            phases=None if self.phases is None else self.phases[rows],
        )

    def named(self, names: Sequence[str]) -> Floats:
        """Return these cues, which are 0 in a frame that was not recognised. [N, len(names)]."""
        columns = [self.cue_names.index(name) for name in names]
        return self.cues[:, columns] * self.recognised[:, None]

    def cue(self, name: str) -> Floats:
        return self.named([name])[:, 0]

    @property
    def is_labelled(self) -> bool:
        return self.phases is not None and bool((self.phases >= 0).any())

    @property
    def every(self) -> float:
        """The usual time between frames."""
        return float(np.median(np.diff(self.times))) if len(self.times) > 1 else TICK

    @property
    def end(self) -> float:
        return float(self.times[-1]) + min(self.every, REACH)

    @property
    def seconds(self) -> Floats:
        """[N], the time that each frame stands for. A gap in the recording counts for nobody."""
        return np.minimum(np.diff(self.times, append=self.end), REACH)

    @property
    def tick_of(self) -> Integers:
        """[N], the tick in which each frame lies."""
        # Without the hundredth, a frame at 7.999 s would leave the tick at 8 s empty.
        return np.asarray((self.times - self.times[0]) / TICK + 0.01, np.int64)

    @property
    def ticks(self) -> Floats:
        """[T], when each tick starts."""
        return float(self.times[0]) + TICK * np.arange(self.tick_of[-1] + 1, dtype=np.float64)

    @property
    def nearest(self) -> Integers:
        """[T], the frame that is nearest to each tick's start."""
        return np.searchsorted((self.times[1:] + self.times[:-1]) / 2, self.ticks)

    @property
    def covered(self) -> Flags:
        """[T], false in a gap of the recording."""
        return np.less_equal(np.abs(self.times[self.nearest] - self.ticks), REACH)

    def on_ticks(self, values: Floats) -> Floats:
        """Average each tick's frames. A tick without any takes the nearest. [N, K] -> [T, K]."""
        found = values[self.nearest].astype(np.float32)
        ticks, firsts, counts = np.unique(self.tick_of, return_index=True, return_counts=True)
        found[ticks] = np.add.reduceat(values.astype(np.float32), firsts) / counts[:, None]
        return found

    def tick_phases(self) -> Integers:
        """[T], the labels to learn from: -1 in gaps."""
        if self.phases is None:
            raise ValueError("This recording has no phases to learn from.")
        return np.where(self.covered, self.phases[self.nearest], -1)


def moving_mean(values: Floats, before: float, after: float) -> Floats:
    """Average over so many seconds each way, or as far as there are ticks. [T, K] -> [T, K]."""
    sums = np.concatenate([np.zeros_like(values[:1]), values.cumsum(0, dtype=np.float64)])
    here = np.arange(len(values))
    first = np.maximum(here - round(before / TICK), 0)
    last = np.minimum(here + round(after / TICK) + 1, len(values))
    means: Floats = (sums[last] - sums[first]) / (last - first)[:, None]
    return means.astype(np.float32)


def runs(values: Integers) -> list[tuple[int, int, int]]:
    """Return each run of equal values as (value, first, one past the last)."""
    edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
    return [(int(values[a]), a, b) for a, b in pairwise(edges)]
