"""One process or many, through accelerate."""

import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TypeVar

import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, InitProcessGroupKwargs, gather_object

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
        many = int(os.environ.get("WORLD_SIZE", "1")) > 1
        # A decoder may leave parts of an encoder unread, such as its pooled vector.
        unused = DistributedDataParallelKwargs(find_unused_parameters=True)
        self.accelerator = Accelerator(
            cpu=many and self.device.type == "cpu",
            device_placement=False,
            mixed_precision="no",
            kwargs_handlers=[unused, InitProcessGroupKwargs(timeout=WAIT)],
        )
        self.rank: int = self.accelerator.process_index
        self.size: int = self.accelerator.num_processes
        if self.size > 1 and self.device.type != "cpu":
            self.device = self.accelerator.device

    def gather(self, values: list[T]) -> list[T]:
        """Join the lists of all processes, in rank order."""
        return list(gather_object(values))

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
