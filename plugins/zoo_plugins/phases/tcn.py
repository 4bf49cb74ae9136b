"""A small multi-stage temporal convolutional network (Abu Farha and Gall 2019).

It is TeCNO (Czempiel et al. 2020) without the causal padding: a report has the whole recording.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.interfaces import PhaseModel
from zoo.options import Size
from zoo.phases import Floats, Observations, Procedure
from zoo_plugins.phases.inputs import Inputs, balanced

SMOOTHING, CLAMP = 0.15, 4.0
"""The paper's lambda and tau."""
CROP = 400
"""The most ticks in one training step."""
LOOKS, SHIFT = 0.3, 0.7
"""The appearance's scale beside the cues, and the size of the shift that mimics a new patient."""


class Stage(nn.Module):
    """Dilated residual layers (equations 1 and 2). [B, C, T] -> logits [B, P, T]."""

    def __init__(self, channels: int, width: int, layers: int, phases: int) -> None:
        super().__init__()
        self.narrow, self.classify = nn.Conv1d(channels, width, 1), nn.Conv1d(width, phases, 1)
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(width, width, 3, padding=2**layer, dilation=2**layer),
                nn.ReLU(),
                nn.Conv1d(width, width, 1),
                nn.Dropout(0.3),
            )
            for layer in range(layers)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.narrow(x)
        for layer in self.layers:
            x = x + layer(x)
        logits: Tensor = self.classify(x)
        return logits


class TemporalPhases(PhaseModel):
    def __init__(
        self,
        procedure: Procedure,
        cues: Sequence[str],
        channels: int,
        *,
        components: Size = 48,
        width: Size = 32,
        layers: Annotated[int, Field(ge=1, le=14)] = 5,
        stages: Annotated[int, Field(ge=1, le=8)] = 2,
        steps: Size = 600,
    ) -> None:
        super().__init__(procedure, cues, channels)
        self._phases, self._steps = len(procedure.phases), steps
        self.inputs = Inputs(cues, channels, components)
        sizes = [len(cues) + 1 + self.inputs.components, *[self._phases] * (stages - 1)]
        self.stages = nn.ModuleList(Stage(size, width, layers, self._phases) for size in sizes)

    def forward(self, cues: Tensor, looks: Tensor) -> Tensor:
        """[T, C], [T, K] -> every stage's log-probabilities [stages, P, T]."""
        x, found = torch.cat([cues, LOOKS * looks], 1).T[None], []
        for stage in self.stages:
            found.append(stage(x).log_softmax(1))
            x = found[-1].exp()
        return torch.cat(found)

    def fit(self, recordings: Sequence[Observations]) -> None:
        self.inputs.fit(recordings)
        # Every second frame too, since a user may sample more thinly than the training set.
        views = (v for r in recordings for v in (r, r, r[::2], r[1::2]) if v.is_labelled)
        examples = [self._example(view) for view in views]
        optimiser = torch.optim.AdamW(self.train().parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, self._steps)
        for place in torch.randint(len(examples), [self._steps]).tolist():
            optimiser.zero_grad()
            self._loss(*_cropped(examples[place])).backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            optimiser.step()
            schedule.step()

    @torch.no_grad()
    def probabilities(self, recording: Observations) -> Floats:
        found: Floats = self.eval()(*self._read(recording))[-1].exp().T.numpy()
        return found

    def _read(self, recording: Observations) -> list[Tensor]:
        return [torch.from_numpy(read(recording)) for read in (self.inputs.cues, self.inputs.looks)]

    def _example(self, recording: Observations) -> list[Tensor]:
        labels = recording.tick_phases()
        weights = balanced(labels, self._phases, power=0.5)
        return [*self._read(recording), *map(torch.from_numpy, (np.maximum(labels, 0), weights))]

    def _loss(self, cues: Tensor, looks: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """Cross-entropy and the truncated smoothing loss of every stage (section 3.3)."""
        spread = looks.std(0, correction=0)
        looks = F.dropout(looks + SHIFT * spread * torch.randn_like(spread), 0.3)
        log_p: Tensor = self(cues, looks)
        wrong = F.nll_loss(log_p, labels.expand(len(log_p), -1), reduction="none") @ weights
        jumps = (log_p[..., 1:] - log_p[..., :-1].detach()).square().clamp(max=CLAMP**2)
        return wrong.sum() / weights.sum().clamp(min=1e-6) + SMOOTHING * jumps.mean((1, 2)).nansum()


def _cropped(lesson: list[Tensor]) -> list[Tensor]:
    """Cut a piece out. It may hang over an end, so that short pieces are seen too."""
    first = int(torch.randint(CROP // 8 - CROP, len(lesson[0]) - CROP // 8, []))
    return [part[max(first, 0) : first + CROP] for part in lesson]
