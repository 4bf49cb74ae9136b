"""AdamW and its learning rate, which is a function of the step and so needs no state."""

import math

import torch
from torch import nn

from zoo.errors import ZooError
from zoo.interfaces import Model
from zoo.recipe import Phase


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
