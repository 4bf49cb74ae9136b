"""CIDA's extractor: a network that embeds crops, and learns its classes in periods."""

import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.errors import ZooError
from zoo_plugins.features.pixels import recoloured

if TYPE_CHECKING:
    from zoo.nn.backbone import Backbone

TEMPERATURE, DISTILLATION, JITTER = 0.07, 0.5, 0.4


@dataclass(frozen=True)
class Crops:
    pixels: Tensor
    """uint8 [n, 3, H, W]"""
    classes: Tensor
    """[n]"""

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: Tensor) -> Self:
        return type(self)(self.pixels[rows], self.classes[rows])

    def __add__(self, other: Self) -> Self:
        pixels = torch.cat([self.pixels, other.pixels])
        return type(self)(pixels, torch.cat([self.classes, other.classes]))

    def some(self, count: int) -> Self:
        """Draw up to `count` crops of each class."""
        order = torch.randperm(len(self))
        drawn = [order[self.classes[order] == each][:count] for each in self.classes.unique()]
        return self[torch.cat(drawn)]


@dataclass(frozen=True)
class Schedule:
    epochs: int = 30
    balanced_epochs: int = 15
    kept: int = 50
    lr: float = 1e-3
    batch_size: int = 20


def blur(maps: Tensor, sigma: Tensor) -> Tensor:
    """Run a 3 x 3 Gaussian, of sum 1, over each channel. [n, C, h, w]."""
    taps = (-0.5 * sigma.new_tensor([1, 0, 1]) / sigma.square()).softmax(0)
    kernel = taps.outer(taps).expand(maps.shape[1], 1, 3, 3).to(maps.dtype)
    return F.conv2d(maps, kernel, padding=1, groups=maps.shape[1])


def contrastive_loss(first: Tensor, second: Tensor, classes: Tensor) -> Tensor:
    """The supervised contrastive loss (Khosla et al. 2020, equation 2) of two views [n, D]."""
    z, classes = F.normalize(torch.cat([first, second]), dim=1), classes.repeat(2)
    itself = torch.eye(len(z), dtype=torch.bool, device=z.device)
    log_p = (z @ z.T / TEMPERATURE).masked_fill(itself, -torch.inf).log_softmax(1)
    alike = (classes[:, None] == classes) & ~itself
    return -(log_p.masked_fill(~alike, 0).sum(1) / alike.sum(1)).mean()


def _view(pixels: Tensor) -> Tensor:
    mirrored = torch.rand(len(pixels), 1, 1, 1, device=pixels.device) < 0.5
    return recoloured(torch.where(mirrored, pixels.flip(-1), pixels), JITTER)


class Extractor(nn.Module):
    """Pixels [n, 3, H, W] -> [n, C]. It is frozen except while it learns a period."""

    epochs: Tensor
    """How many it has learned for, over all periods."""

    def __init__(self, backbone: "Backbone", sigma: float) -> None:
        super().__init__()
        width, self.backbone, self._sigma = backbone.channels, backbone, sigma
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 128))
        self.register_buffer("epochs", torch.tensor(0))
        for module in backbone.modules():
            if sigma and isinstance(module, nn.Conv2d):
                module.register_forward_hook(self._blurred)
        self.requires_grad_(False).eval()

    def _blurred(self, module: nn.Module, inputs: object, maps: Tensor) -> Tensor:
        return blur(maps, self._sigma * 0.9 ** (self.epochs // 2))

    def forward(self, pixels: Tensor) -> Tensor:
        vectors: Tensor = self.backbone(pixels)
        return vectors

    def learn(self, new: Crops, kept: Crops | None, schedule: Schedule) -> Crops:
        """Learn a period's classes beside the crops kept of earlier ones. Return those to keep."""
        to_keep = new.some(schedule.kept)
        if kept is None:
            self._fit(new, None, schedule.epochs, schedule.lr, schedule.batch_size)
            return to_keep
        earlier, to_keep = copy.deepcopy(self).eval(), kept + to_keep
        self._fit(kept + new, earlier, schedule.epochs, schedule.lr, schedule.batch_size)
        self._fit(to_keep, earlier, schedule.balanced_epochs, schedule.lr / 10, schedule.batch_size)
        return to_keep

    def _loss(self, batch: Crops, earlier: "Extractor | None") -> Tensor:
        pixels, classes = batch.pixels.to(self.epochs.device), batch.classes.to(self.epochs.device)
        views = _view(pixels.repeat(2, 1, 1, 1))
        first, second = self.head(self(views)).chunk(2)
        loss = contrastive_loss(first, second, classes)
        if earlier is None:
            return loss
        before = earlier.head(earlier(views[: len(batch)]))
        return loss + DISTILLATION * contrastive_loss(before, first, classes)

    @torch.enable_grad()
    def _fit(
        self, crops: Crops, earlier: "Extractor | None", epochs: int, lr: float, batch_size: int
    ) -> None:
        self.requires_grad_(True).train()
        optimiser = torch.optim.SGD(self.parameters(), lr, momentum=0.6, fused=True)
        for epoch in range(epochs):
            optimiser.param_groups[0]["lr"] = lr * 0.8 ** (epoch // 5)
            for rows in torch.randperm(len(crops)).split(batch_size):
                loss = self._loss(crops[rows], earlier)
                if not loss.isfinite():
                    raise ZooError("The extractor's loss stopped being finite. Lower feature.lr.")
                torch.autograd.backward(loss)
                optimiser.step()
                optimiser.zero_grad()
            self.epochs += 1
        self.requires_grad_(False).eval()
