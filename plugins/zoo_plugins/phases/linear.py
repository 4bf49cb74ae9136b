"""The simple model: a logistic regression on each tick and its surroundings."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.interfaces import PhaseModel
from zoo.options import Share, Size
from zoo.phases import Chain, Floats, Integers, Observations, Procedure, moving_mean
from zoo_plugins.phases.inputs import Inputs, balanced

Centre = Literal["none", "mean", "phases"]
NEAR = 16.0
"""The seconds each way that a tick's surroundings reach."""
LOOKS = 0.15
"""Scales the appearance down beside the cues, so that the penalty holds its weights tighter."""


class Regression(nn.Linear):
    def fit(
        self, rows: Sequence[Floats], labels: Sequence[Integers], penalty: float, balance: float
    ) -> None:
        """Every recording counts equally. With a `balance` of 1, so does every phase in it."""
        x = torch.from_numpy(np.concatenate(rows))
        y = torch.from_numpy(np.concatenate(labels)).clamp(min=0)
        each = [balanced(one, self.out_features, balance) for one in labels]
        weights = torch.from_numpy(np.concatenate(each)) / len(labels)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)
        optimiser = torch.optim.LBFGS(
            self.parameters(), max_iter=100, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimiser.zero_grad()
            total = F.cross_entropy(self(x), y, reduction="none") @ weights
            total = total + penalty * self.weight.square().sum() / 2
            total.backward()
            return total

        optimiser.step(loss)

    @torch.no_grad()
    def probabilities(self, rows: Floats) -> Floats:
        found: Floats = self(torch.from_numpy(rows)).softmax(-1).numpy()
        return found


class LinearPhases(PhaseModel):
    """Each patient and camera shifts the appearance, and a centre says how that is taken off.

    "mean" subtracts the recording's mean, which also subtracts the phase from an excerpt. "phases"
    first reads the phases from the cues alone, and subtracts the mean of what they leave over.
    Each centre has a regression of its own, and their probabilities are averaged.
    """

    typical: Tensor
    """[P, K], each phase's mean appearance."""

    def __init__(
        self,
        procedure: Procedure,
        cues: Sequence[str],
        channels: int,
        *,
        components: Size = 48,
        centres: Annotated[tuple[Centre, ...], Field(min_length=1)] = ("none", "phases"),
        penalty: Annotated[float, Field(gt=0)] = 1e-3,
        balance: Share = 1.0,
    ) -> None:
        super().__init__(procedure, cues, channels)
        self._chain, self._centres = Chain.of(procedure), tuple(centres)
        self._penalty, self._balance = penalty, balance
        count, width = len(procedure.phases), 3 * (len(cues) + 1)
        self.inputs = Inputs(cues, channels, components)
        components = self.inputs.components
        self.first = Regression(width if cues else width + 2 * components, count)
        self.second = nn.ModuleList(Regression(width + 2 * components, count) for _ in centres)
        self.register_buffer("typical", torch.zeros(count, components))

    def fit(self, recordings: Sequence[Observations]) -> None:
        self.inputs.fit(recordings)
        labels = [recording.tick_phases() for recording in recordings]
        cues = [self._cues(recording) for recording in recordings]
        looks = [self.inputs.looks(recording) for recording in recordings]
        for phase in range(len(self.typical)):
            found = [
                x[y == phase].mean(0) for x, y in zip(looks, labels, strict=True) if phase in y
            ]
            if found:
                self.typical[phase] = torch.from_numpy(np.mean(found, 0))
        self.first.fit(
            list(map(self._first_rows, cues, looks)), labels, self._penalty, self._balance
        )
        for centre, second in self._seconds():
            rows = [self._rows(*one, centre) for one in zip(cues, looks, labels, strict=True)]
            second.fit(rows, labels, self._penalty, self._balance)

    def probabilities(self, recording: Observations) -> Floats:
        cues, looks = self._cues(recording), self.inputs.looks(recording)
        first = self.first.probabilities(self._first_rows(cues, looks))
        rough = np.where(recording.covered, self._chain.decode(first), -1)
        found = [
            second.probabilities(self._rows(cues, looks, rough, centre))
            for centre, second in self._seconds()
        ]
        return np.asarray(np.mean(found, 0))

    def _seconds(self) -> list[tuple[Centre, Regression]]:
        return list(zip(self._centres, cast(Iterable[Regression], self.second), strict=True))

    def _cues(self, recording: Observations) -> Floats:
        cues = self.inputs.cues(recording)
        return np.hstack([cues, moving_mean(cues, NEAR, 0), moving_mean(cues, 0, NEAR)])

    def _first_rows(self, cues: Floats, looks: Floats) -> Floats:
        """A feature that gives no cues leaves only the appearance to read."""
        return cues if self.cues else self._rows(cues, looks, np.zeros(len(cues), int), "none")

    def _rows(self, cues: Floats, looks: Floats, phases: Integers, centre: Centre) -> Floats:
        known = phases >= 0
        if centre == "mean":
            looks = looks - looks[known].mean(0)
        elif centre == "phases":
            looks = looks - (looks - self.typical.numpy()[phases])[known].mean(0)
        return np.hstack([cues, LOOKS * looks, LOOKS * moving_mean(looks, NEAR, NEAR)])
