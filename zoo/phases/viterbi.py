"""The likeliest phases in a known order (Rabiner 1989, section III.B). T ticks, S states."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.phases.observations import TICK, Floats, Integers
from zoo.phases.procedure import Procedure

STAGES = 3
"""A phase is this many states in a row, so a very short one is unlikely and a long one is not."""
MEMORY = 8.0
"""Neighbouring ticks repeat each other's mistakes, so this many seconds count as one."""
WHOLE = 12.0
"""Most recordings are whole: a path gains this for the usual first phase, and for the last."""
DOUBT = 0.01
"""Added to every probability, so that no single tick can rule a phase out."""


@dataclass(frozen=True)
class Chain:
    phases: Integers
    """[S], the phase of each state."""
    parents: Integers
    """[S], the one other state from which each can be entered."""
    enter: Floats
    stay: Floats
    """[S], the log-probabilities of entering each state from its parent, and of staying in it."""
    begin: Floats
    end: Floats
    """[S], what a path gains by beginning in each state, and by ending in it."""

    @classmethod
    def of(cls, procedure: Procedure) -> Self:
        """Lay the known orders out as a tree, so that no path mixes two or repeats a phase."""
        taken: dict[tuple[str, ...], float] = defaultdict(float)
        for order, count in procedure.orders:
            for length in range(1, len(order) + 1):
                taken[order[:length]] += count
        firsts = {past: STAGES * place for place, past in enumerate(taken)}
        leaving = np.repeat(
            [min(STAGES * TICK / procedure.mean_length(past[-1]), 0.9) for past in taken], STAGES
        )
        parents = np.arange(len(leaving)) - 1
        enter = np.log(leaving[parents])
        for past, first in firsts.items():
            if parent := past[:-1]:
                parents[first] = last = firsts[parent] + STAGES - 1
                enter[first] = np.log(leaving[last] * taken[past] / taken[parent])
            else:
                enter[first] = -np.inf
        phases = np.repeat([procedure.names.index(past[-1]) for past in taken], STAGES)
        usual, _ = max(procedure.orders, key=lambda pair: pair[1])
        begin, end = (WHOLE * (phases == procedure.names.index(usual[at])) for at in (0, -1))
        return cls(phases, parents, enter, np.log(1 - leaving), begin, end)

    def decode(self, probabilities: Floats) -> Integers:
        """Return each tick's phase. A recording may begin and end in any. [T, P] -> [T]."""
        evidence = evidence_of(probabilities)
        best = self.begin + evidence[0, self.phases]
        entered = np.zeros((len(evidence), len(self.phases)), bool)
        for tick in range(1, len(evidence)):
            staying, entering = best + self.stay, best[self.parents] + self.enter
            entered[tick] = entering > staying
            best = np.maximum(staying, entering) + evidence[tick, self.phases]
        path = np.full(len(evidence), (best + self.end).argmax())
        for tick in range(len(evidence) - 1, 0, -1):
            state = path[tick]
            path[tick - 1] = self.parents[state] if entered[tick, state] else state
        return np.asarray(self.phases[path])


def evidence_of(probabilities: Floats) -> Floats:
    """Return what each tick adds to the log-probability of a path through each phase. [T, P]."""
    return np.asarray(np.log(probabilities + DOUBT) * (TICK / MEMORY))
