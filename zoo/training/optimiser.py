"""One step of AdamW, whether one process takes the batch or many, whole or in parts."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from accelerate.utils import broadcast
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from zoo.data.batches import Item, affordable
from zoo.data.sample import Sample
from zoo.errors import ZooError
from zoo.interfaces import Model
from zoo.model.distributed import Team
from zoo.recipe import Phase
from zoo.training.objectives import Loss, Objective

NAMED = "loss_"
"""In the log, a named loss stands under this and its name."""


def rate_factor(phase: Phase, step: int, total: int) -> float:
    """Return the share of the peak rate at a step counted from 1.

    `noam` is factor * d^-0.5 * min(s^-0.5, s * warmup^-1.5), written through its peak.
    """
    warmup = phase.warmup if phase.warmup >= 1 else math.ceil(phase.warmup * total)
    if step <= warmup:
        return step / warmup
    if phase.schedule == "noam":
        return math.sqrt(max(warmup, 1) / step)
    if phase.schedule == "cosine":
        return (1 + math.cos(math.pi * (step - warmup - 1) / (total - warmup))) / 2
    return 1.0


def make_optimiser(network: Model, phase: Phase) -> torch.optim.Optimizer:
    in_feature = {id(parameter) for parameter in network.feature.parameters()}
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for parameter in network.parameters():
        if parameter.requires_grad:
            peak = phase.feature_lr or phase.lr if id(parameter) in in_feature else phase.lr
            decay = phase.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((peak, decay), []).append(parameter)
    if not groups:
        raise ZooError("The model has no weights that learn, so there is nothing to train.")
    return torch.optim.AdamW(
        [
            {"params": parameters, "lr": peak, "peak": peak, "weight_decay": decay}
            for (peak, decay), parameters in groups.items()
        ],
        betas=phase.betas,
        fused=True,
    )


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    state = optimiser.state_dict()["state"]
    return {f"{index}/{name}": t for index, slots in state.items() for name, t in slots.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        index, _, name = key.partition("/")
        if name != "step":
            # Fused Adam walks a parameter and its moments through memory together, unchecked.
            tensor = torch.empty_like(parameters[int(index)]).copy_(tensor)
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


class _Forward(nn.Module):
    """Ranks exchange gradients only for a loss that went through the wrapped `forward`."""

    def __init__(self, network: Model) -> None:
        super().__init__()
        self.network = network

    def forward(self, objective: Objective, items: Sequence[Item], epoch: int) -> Loss:
        return objective(self.network, items, epoch)


class Stepper:
    def __init__(self, network: Model, team: Team, precision: str) -> None:
        self._network, self._team, self._bf16 = network, team, precision == "bf16"
        self._forward: Any = _Forward(network)
        if team.size > 1:
            # A decoder may leave parts of an encoder unread, such as its pooled vector.
            self._forward = DistributedDataParallel(self._forward, find_unused_parameters=True)

    def share_buffers(self) -> None:
        """Give every process the first one's buffers. Batch statistics differ after each step."""
        if self._team.size > 1:
            for buffer in self._network.buffers():
                if buffer.numel():
                    broadcast(buffer)

    def parts(self, batch: Sequence[Sample], phase: Phase) -> list[Sequence[Sample]]:
        """Return this process's parts of a batch. With no share it idles on another's sample."""
        share = batch[self._team.rank :: self._team.size] or batch[:1]
        count = min(phase.accumulate, len(share))
        return [run for index in range(count) for run in affordable(share[index::count])]

    def step(
        self,
        objective: Objective,
        optimiser: torch.optim.Optimizer,
        phase: Phase,
        batch: Sequence[Sample],
        loaded: Iterator[list[Item]],
        epoch: int = 0,
    ) -> Counter[str] | None:
        """Take the batch's `parts` from `loaded`, and step.

        Return this process's sums, or None if the gradient is not finite and nothing changed.
        """
        team, sums = self._team, Counter[str]()
        active = team.rank < len(batch)
        # Gradients are averaged over processes, so this makes them those of the joined batch.
        scale = active * team.size / sum(map(objective.weight, batch))
        sample_scale = active * team.size / len(batch)
        for remaining in reversed(range(len(self.parts(batch, phase)))):
            with self._forward.no_sync() if remaining and team.size > 1 else nullcontext():
                with torch.autocast(team.device.type, torch.bfloat16, enabled=self._bf16):
                    loss, logged, named = self._forward(objective, next(loaded), epoch)
                loss = loss * scale
                for name, value in named.items():
                    loss = loss + value * (phase.losses.get(name, 1.0) * sample_scale)
                    logged[NAMED + name] = value.detach()
                loss.backward()
            sums.update({name: active * float(value) for name, value in logged.items()})
        gradients = [p.grad for p in self._network.parameters() if p.grad is not None]
        norm = float(
            nn.utils.get_total_norm(gradients, foreach=None if team.device.type != "cpu" else True)
        )
        if math.isfinite(norm):
            if 0 < phase.clip < norm:
                torch._foreach_mul_(gradients, phase.clip / norm)
            optimiser.step()
        optimiser.zero_grad()
        return sums if math.isfinite(norm) else None
