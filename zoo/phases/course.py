"""The course of an operation: probabilities -> phases in order -> steps -> events -> the gate."""

from dataclasses import dataclass, field

import numpy as np

from zoo.phases import gate
from zoo.phases.events import Event, find_events
from zoo.phases.observations import Floats, Integers, Observations
from zoo.phases.procedure import Procedure
from zoo.phases.steps import Phase, find_steps
from zoo.phases.viterbi import Chain


@dataclass(frozen=True)
class Course:
    phases: tuple[Phase, ...] = ()
    """In order of time. There is a gap where a phase was too doubtful to state."""
    events: tuple[Event, ...] = ()
    refusal: str | None = None
    """Why there can be no note. There are then no phases and no events."""
    whole: bool = False
    """Whether the phases are a known order from its first to its last. If not, a note says so."""
    evidence: gate.Evidence | None = field(default=None, compare=False, repr=False)


def likeliest(
    procedure: Procedure, recording: Observations, probabilities: Floats
) -> tuple[Floats, Integers]:
    """Return the probabilities, which say nothing in a gap, and the best path through them."""
    probabilities = np.where(recording.covered[:, None], probabilities, 1 / len(procedure.phases))
    # Look-alikes are told apart by their place, so their frames count for only half.
    twins = np.stack([probabilities[:, procedure.twins(n)].mean(1) for n in procedure.names], 1)
    return probabilities, Chain.of(procedure).decode((probabilities + twins) / 2)


def follow(procedure: Procedure, recording: Observations, probabilities: Floats) -> Course:
    """Find the course in a phase model's probabilities. [T, P]."""
    probabilities, path = likeliest(procedure, recording, probabilities)
    steps = gate.trusted(find_steps(recording, probabilities, path, procedure), path, procedure)
    events = find_events(recording, steps, procedure)
    evidence = gate.weigh(recording, probabilities, path, steps, procedure)
    span = float(recording.times[0]), recording.end
    if refusal := gate.refusal(evidence, steps, events, procedure, span):
        return Course((), (), refusal, False, evidence)
    whole = tuple(step.name for step in steps) in dict(procedure.orders)
    return Course(tuple(steps), tuple(events), None, whole, evidence)
