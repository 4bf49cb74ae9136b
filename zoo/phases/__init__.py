"""The course of an operation: its phases and events, from a small record of each frame.

Nothing here knows an operation. A `Procedure` comes with the weights, and says what to look for.
"""

from zoo.phases.course import Course
from zoo.phases.events import Event
from zoo.phases.observations import TICK, Floats, Integers, Observations, moving_mean
from zoo.phases.procedure import Procedure
from zoo.phases.steps import Phase, Sighting
from zoo.phases.viterbi import Chain

__all__ = [
    "TICK",
    "Chain",
    "Course",
    "Event",
    "Floats",
    "Integers",
    "Observations",
    "Phase",
    "Procedure",
    "Sighting",
    "moving_mean",
]
