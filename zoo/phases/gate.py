"""Whether a recording is the operation at all. Viterbi finds one in anything."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from zoo.phases.events import AGAIN, Event, allowed
from zoo.phases.observations import Floats, Integers, Observations, runs
from zoo.phases.procedure import Procedure
from zoo.phases.steps import Phase

RECOGNISED, CONTINUITY, AGREEMENT, IN_PLACE = 0.5, 0.15, 0.6, 0.7
"""The least of each kind of `Evidence` that a note needs."""
PAIRS = 500
"""Continuity is measured on at most this many pairs of frames."""
BRIEF = 300.0
"""In fewer seconds, low continuity is no sign of shuffled frames."""


@dataclass(frozen=True)
class Evidence:
    recognised: float
    """The share of the frames that were neither blank nor unfamiliar."""
    continuity: float
    """How much each frame looks like the next: about 0 for shuffled frames, 1 for a still."""
    agreement: float
    """The share of the ticks whose likeliest phase is, or looks like, the one the order gives."""
    in_place: float
    """Of the frames that surely show an event's cue, the share that lie where they belong."""


def weigh(
    recording: Observations,
    probabilities: Floats,
    path: Integers,
    steps: Sequence[Phase],
    procedure: Procedure,
) -> Evidence:
    fitting = np.zeros((len(procedure.phases),) * 2, bool)
    for phase, name in enumerate(procedure.names):
        fitting[phase, procedure.twins(name)] = True
    return Evidence(
        recognised=float(recording.recognised.mean()),
        continuity=continuity(recording),
        agreement=float(fitting[path, probabilities.argmax(1)][recording.covered].mean()),
        in_place=in_place(recording, steps, procedure),
    )


def in_place(recording: Observations, steps: Sequence[Phase], procedure: Procedure) -> float:
    """A required event's cue belongs in its phase; one that stays, late in the operation."""
    main = [step for step in steps if procedure.phases[step.name].required]
    late = (main[-1].start + main[-1].end) / 2 if main else np.inf
    placed: list[bool] = []
    for kind in procedure.events.values():
        shown = recording.times[recording.cue(kind.cue) >= AGAIN]
        if kind.stays:
            placed += (shown >= late).tolist()
        elif kind.required:
            placed += allowed(shown, steps, kind).tolist()
    return fmean(placed) if placed else 1.0


def continuity(recording: Observations) -> float:
    """Return the correlation between the appearances of recognised frames and of the next ones."""
    rows = np.flatnonzero(recording.recognised[:-1] & recording.recognised[1:])
    if len(rows) < 2:
        return 0.0
    rows = rows[:: 1 + len(rows) // PAIRS]
    these, those = (recording.appearance[at].astype(np.float32) for at in (rows, rows + 1))
    spread = these.var(0).sum() + those.var(0).sum()
    return float(1 - (these - those).var(0).sum() / spread) if spread > 1e-6 else 1.0


def unseen(steps: Sequence[Phase], procedure: Procedure) -> set[str]:
    """Return the required phases that are not among the steps."""
    required = {name for name, kind in procedure.phases.items() if kind.required}
    return required - {step.name for step in steps}


def trusted(steps: Sequence[Phase], path: Integers, procedure: Procedure) -> list[Phase]:
    """Leave out a minor step beside a main one that was not seen: it may have taken its place."""
    order, missing = (
        [procedure.names[phase] for phase, _, _ in runs(path)],
        unseen(steps, procedure),
    )
    beside = {name for pair in pairwise(order) if missing.intersection(pair) for name in pair}
    beside -= {kind.phase for kind in procedure.events.values()}
    return [s for s in steps if s.name not in beside or procedure.phases[s.name].required]


def has_room(
    phase: str, steps: Sequence[Phase], procedure: Procedure, span: tuple[float, float]
) -> bool:
    """Say whether the steps before and after a phase leave time for the shortest known one."""
    earlier = procedure.names[: procedure.names.index(phase)]
    start = max((step.end for step in steps if step.name in earlier), default=span[0])
    end = min((step.start for step in steps if step.name not in earlier), default=span[1])
    return end - start >= procedure.lengths.get(phase, (0.0,))[0]


def refusal(
    evidence: Evidence,
    steps: Sequence[Phase],
    events: Sequence[Event],
    procedure: Procedure,
    span: tuple[float, float],
) -> str | None:
    """Say why no note can be stood by. The reason names no step, lest it be read as stating one."""
    if evidence.recognised < RECOGNISED:
        return f"Only {evidence.recognised:.0%} of the frames look like a {procedure.name}."
    seen = {event.name for event in events}
    lacks_event = any(kind.required and name not in seen for name, kind in procedure.events.items())
    # One event may be another operation's instrument, taken for this one's.
    lacks_event |= len(seen) < 2 < len(procedure.events)
    missing = unseen(steps, procedure)
    # Several events, each in its place, prove the operation though one main step is in doubt.
    proved = len(seen) == len(procedure.events) > 1 and len(missing) == 1
    excused = proved and has_room(min(missing), steps, procedure, span)
    lacking = lacks_event or (missing and not excused)
    # A few frames differ from their neighbours as much as from any other, shuffled or not.
    brief = span[1] - span[0] < BRIEF
    if evidence.continuity < CONTINUITY and not (lacking and brief):
        return "The frames do not follow one another as those of one recording do."
    if lacking:
        return (
            f"The main steps of a {procedure.name} were not all seen. "
            "This may be an excerpt, or another operation."
        )
    if evidence.agreement < AGREEMENT or evidence.in_place < IN_PLACE:
        return f"What was seen does not come in the order of a {procedure.name}."
    return None
