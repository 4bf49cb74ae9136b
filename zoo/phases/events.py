"""Brief things that happen within a phase. Single frames show them: no window blurs them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.phases.observations import Flags, Floats, Integers, Observations
from zoo.phases.procedure import EventKind, Procedure
from zoo.phases.steps import Phase

LIKELY = 0.5
"""A frame shows a cue from this probability."""
SURE, AGAIN = 0.67, 0.92
"""The surest event of a kind needs a frame of the first probability; others, of the second."""
PAUSE = 24.0
"""Frames that show a cue belong to one event unless more seconds than this lie between them."""
GRACE = 16.0
"""An event may lie so many seconds outside its phase, whose boundaries are not exact."""


@dataclass(frozen=True)
class Event:
    name: str
    start: float
    end: float
    probability: float
    """That of its cue, in the key frame."""
    key_time: float
    """The time of the frame that shows it best."""


def find_events(
    recording: Observations, steps: Sequence[Phase], procedure: Procedure
) -> list[Event]:
    """Return the events that lie in their phase and follow what they must, in order of time."""
    times, found = recording.times, list[Event]()
    for name, kind in procedure.events.items():
        possible = allowed(times, steps, kind)
        if kind.after:
            earlier = (event.start for event in found if event.name == kind.after)
            possible &= times > min(earlier, default=np.inf)
        chances = recording.cue(kind.cue)
        least = np.clip(chances[possible].max(initial=0), SURE, AGAIN)
        for bout in bouts(times, possible & (chances >= LIKELY)):
            key, last = bout[chances[bout].argmax()], bout[-1]
            if chances[key] >= least:
                start, end = float(times[bout[0]]), float(times[last] + recording.seconds[last])
                found.append(Event(name, start, end, float(chances[key]), float(times[key])))
    return sorted(found, key=lambda event: event.start)


def allowed(times: Floats, steps: Sequence[Phase], kind: EventKind) -> Flags:
    """Say which of these times lie in the event's phase, or nearly."""
    found = np.zeros(len(times), bool)
    for step in steps:
        if step.name == kind.phase:
            found |= (times >= step.start - GRACE) & (times < step.end + GRACE)
    return found


def bouts(times: Floats, shown: Flags) -> list[Integers]:
    """Group the numbers of the frames that show something, parting them at long pauses."""
    frames = np.flatnonzero(shown)
    breaks = np.flatnonzero(np.diff(times[frames]) > PAUSE) + 1
    return list(np.split(frames, breaks)) if len(frames) else []
