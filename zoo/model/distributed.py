"""One process or many, through accelerate."""

import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from zoo.errors import ZooError
from zoo.model.devices import pick_device

T = TypeVar("T")
R = TypeVar("R")
WAIT = timedelta(hours=24)
"""How long a process waits for another, which may be extracting features or scoring floors.
NCCL's own limit is ten minutes. If a process dies, the launcher ends the others at once."""


class Team:
    """The processes that `torchrun` or `accelerate launch` started, or this one alone."""

    def __init__(self, device: str | torch.device = "auto") -> None:
        self.device = pick_device(device)
        self.rank, self.size = 0, 1
        # Not an `Accelerator`: a process has only one choice of its settings, which is the user's.
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            state = PartialState(cpu=self.device.type == "cpu", timeout=WAIT)
            self.rank, self.size = state.process_index, state.num_processes
            if self.device.type != "cpu":
                self.device = state.device

    def gather(self, values: list[T]) -> list[T]:
        """Join the lists of all processes, in rank order."""
        return list(gather_object(values) if self.size > 1 else values)

    def map(self, work: Callable[[Sequence[T]], list[R]], values: Sequence[T]) -> list[R]:
        """Give each process a run of the values, none of them twice, and join the results.

        If any process meets a `ZooError` all raise it, so that none waits for another.
        """
        start, stop = (len(values) * rank // self.size for rank in (self.rank, self.rank + 1))
        outcome: list[R] | ZooError
        try:
            outcome = work(values[start:stop]) if stop > start else []
        except ZooError as error:
            outcome = error
        joined: list[R] = []
        for part in self.gather([outcome]):
            if isinstance(part, ZooError):
                raise part
            joined += part
        return joined

    def once(self, work: Callable[[], R]) -> R:
        """Run on the first process only, and give its result to all."""
        return self.map(lambda ranks: [work()] if 0 in ranks else [], range(self.size))[0]
