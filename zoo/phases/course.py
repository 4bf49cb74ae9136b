"""The course of an operation: probabilities -> phases in order -> steps -> events -> the gate."""

from dataclasses import dataclass, field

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
    guess: Integers | None = field(default=None, compare=False, repr=False)
    """[N], each frame's phase whatever the gate says. Metrics score it; nobody is shown it."""


def follow(procedure: Procedure, recording: Observations, probabilities: Floats) -> Course:
    """Find the course in a phase model's probabilities. [T, P]."""
    probabilities = probabilities.copy()
    probabilities[~recording.covered] = 1 / len(procedure.phases)
    path = Chain.of(procedure).decode(probabilities)
    steps = find_steps(recording, probabilities, path, procedure)
    events = find_events(recording, steps, procedure)
    evidence = gate.weigh(recording, probabilities, path, steps, procedure)
    guess = path[recording.tick_of]
    if refusal := gate.refusal(evidence, steps, events, procedure):
        return Course((), (), refusal, False, evidence, guess)
    whole = tuple(step.name for step in steps) in dict(procedure.orders)
    return Course(tuple(steps), tuple(events), None, whole, evidence, guess)
