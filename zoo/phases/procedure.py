"""What a kind of operation is made of. All of it is data that comes with the weights."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from zoo._util.documents import Record

RARE = 0.5
"""An order that is only possible counts as this many operations."""
Order = Annotated[tuple[str, ...], Field(min_length=1)]


class PhaseKind(Record):
    instruments: tuple[str, ...] = ()
    """The cues that a note may name in this phase."""
    required: bool = False
    """Whether a recording that lacks this phase gets no note."""


class EventKind(Record):
    cue: str
    phase: str
    after: str | None = None
    """An event, listed before this one, that must have begun first."""
    required: bool = False
    """Whether a recording that lacks this event gets no note."""
    stays: bool = False
    """Whether its cue may stay in view until the end."""


class Procedure(Record):
    name: str
    phases: Annotated[dict[str, PhaseKind], Field(min_length=2, max_length=256)]
    """In their usual order. A phase's place here is its number in every array."""
    events: dict[str, EventKind] = {}
    cues: tuple[str, ...] = ()
    """The cues that a phase model reads. By default, all that the feature gives."""
    alike: tuple[tuple[str, ...], ...] = ()
    """Groups of phases whose frames look much the same."""
    possible_orders: tuple[Order, ...] = ()
    """Orders to allow though no counted operation took them."""
    orders: tuple[tuple[Order, PositiveFloat], ...] = ()
    """Each order of the phases, with the number of operations that took it."""
    lengths: dict[str, Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]] = {}
    """Each phase's lengths in those operations, in seconds, shortest first."""

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        orders = (*self.alike, *self.possible_orders, *(order for order, _ in self.orders))
        used = {name for order in orders for name in order}
        used |= {event.phase for event in self.events.values()} | self.lengths.keys()
        if unknown := sorted(used - self.phases.keys()):
            raise ValueError(f"{', '.join(unknown)}: not among the phases. Add or respell them.")
        if untimed := sorted({n for order, _ in self.orders for n in order} - self.lengths.keys()):
            raise ValueError(f"{', '.join(untimed)}: in an order, but without any length.")
        for place, (name, event) in enumerate(self.events.items()):
            if event.after and event.after not in list(self.events)[:place]:
                raise ValueError(f"{name} comes after {event.after}, so list that event first.")
        return self

    @property
    def names(self) -> list[str]:
        return list(self.phases)

    def twins(self, phase: str) -> list[int]:
        """Return the numbers of a phase and of those that look like it."""
        group = next((group for group in self.alike if phase in group), (phase,))
        return [self.names.index(name) for name in group]

    def mean_length(self, phase: str) -> float:
        return fmean(self.lengths[phase])

    def counted(self, operations: Iterable[Sequence[tuple[str, float]]]) -> Self:
        """Add the orders and lengths of operations, each a list of (phase, seconds)."""
        orders: Counter[tuple[str, ...]] = Counter()
        lengths: dict[str, list[float]] = defaultdict(list)
        for operation in operations:
            orders[tuple(name for name, _ in operation)] += 1
            for name, seconds in operation:
                lengths[name].append(seconds)
        possible = (tuple(n for n in order if n in lengths) for order in self.possible_orders)
        counts = dict.fromkeys(filter(None, possible), RARE) | dict(orders)
        found = {"orders": counts.items(), "lengths": {n: sorted(v) for n, v in lengths.items()}}
        return self.model_validate(self.model_dump() | found)

    def seen_through(self, cues: Collection[str]) -> Self:
        """Return a copy without the instruments and events that these cues cannot show."""
        phases = {
            name: kind.model_copy(
                update={"instruments": tuple(i for i in kind.instruments if i in cues)}
            )
            for name, kind in self.phases.items()
        }
        events: dict[str, EventKind] = {}
        for name, event in self.events.items():
            if event.cue in cues and event.after in (None, *events):
                events[name] = event
        read = tuple(cue for cue in self.cues if cue in cues)
        return self.model_copy(update={"phases": phases, "events": events, "cues": read})
