"""The inputs that the bundled phase models share."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from zoo.phases import Floats, Integers, Observations

CHUNK = 1024
"""Appearances are widened to full precision this many frames at a time."""


class Inputs(nn.Module):
    """A recording on the ticks: its cues, and the principal components of its appearance."""

    mean: Tensor
    directions: Tensor
    """[A, K], scaled so that the components' mean variance in training is 1."""

    def __init__(self, cues: Sequence[str], channels: int, components: int) -> None:
        super().__init__()
        self._names, self.components = tuple(cues), min(components, channels)
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("directions", torch.zeros(channels, self.components))

    def fit(self, recordings: Sequence[Observations]) -> None:
        """Find what varies within operations, not between patients. Each counts equally."""
        self.mean.zero_()
        spread = torch.zeros(len(self.mean), len(self.mean))
        for recording in recordings:
            seen = recording[recording.recognised] if recording.recognised.any() else recording
            rows = torch.from_numpy(seen.appearance).float()
            self.mean += rows.mean(0) / len(recordings)
            spread += rows.T.cov(correction=0) / len(recordings)
        variances, directions = torch.linalg.eigh(spread)
        kept = slice(len(variances) - self.directions.shape[1], None)
        self.directions.copy_(directions[:, kept] / variances[kept].mean().clamp(min=1e-12).sqrt())

    def cues(self, recording: Observations) -> Floats:
        """[T, C + 1]: the last column is the share of the tick's frames that were recognised."""
        return recording.on_ticks(np.c_[recording.named(self._names), recording.recognised])

    def looks(self, recording: Observations) -> Floats:
        """[T, K]"""
        mean, directions = self.mean.numpy(), self.directions.numpy()
        parts = np.split(recording.appearance, range(CHUNK, len(recording.times), CHUNK))
        return recording.on_ticks(np.concatenate([(part - mean) @ directions for part in parts]))


def balanced(labels: Integers, phases: int, power: float) -> Floats:
    """Weigh ticks by their phase's share to the minus `power`, to a sum of 1. [T] -> [T]."""
    counts = np.bincount(labels[labels >= 0], minlength=phases).clip(1)
    weights = np.where(labels >= 0, counts[labels] ** -float(power), 0)
    return np.asarray(weights / weights.sum(), np.float32)
