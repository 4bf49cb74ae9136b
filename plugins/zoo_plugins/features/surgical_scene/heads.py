"""What learns: a map for each instrument and each tissue, and what each instrument is doing.

Shapes: n frames, P patches, I instruments, R regions, V verbs with idle first, T targets with
none first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PEAK = 4
"""An instrument's presence is the mean of this many of its map's highest values."""
OUTSIDE = 2.0
NEAR = 5
"""The side, in patches, of the surroundings that an instrument's action is read from."""


class Logits(NamedTuple):
    maps: Tensor
    """[n, P, I]"""
    present: Tensor
    """[n, I]"""
    regions: Tensor
    """[n, P, R]"""
    verbs: Tensor
    """[n, I, V]"""
    targets: Tensor
    """[n, I, V, T]"""

    def in_view(self) -> Tensor:
        """Return the chance that each instrument, and then each region, is seen. [n, I + R]."""
        return torch.cat([self.present.sigmoid(), peak(self.regions.softmax(-1))], -1)

    def joint(self, sights: Sequence[int] = ()) -> Tensor:
        """Return P(instrument) P(verb | instrument) P(target | both). [n, I, V, T].

        `sights` gives each target's place in `in_view`, or -1. The chance of a target that is
        not seen goes to none, so that its verb is as likely as before.
        """
        acting = self.present.sigmoid()[..., None] * self.verbs.softmax(-1)
        targets = self.targets.softmax(-1)
        if sights:
            seen = F.pad(self.in_view(), (0, 1), value=1.0)[:, list(sights)]
            named = targets[..., 1:] * seen[:, None, None]
            unseen = (targets[..., 1:] - named).sum(-1, keepdim=True)
            targets = torch.cat([targets[..., :1] + unseen, named], -1)
        return acting[..., None] * targets

    def any_instrument(self, named: Tensor, tool: int) -> Tensor:
        """Return the chance that some instrument is in view, of a known class or not. [n].

        `named` [I] marks the instruments, and `tool` is the tool region's place in `in_view`.
        """
        seen = self.in_view()
        return (seen[:, : len(named)] * named).amax(1).maximum(seen[:, tool])


def is_outside(wholes: Tensor, channels: int) -> Tensor | None:
    """Read the last channels of pictures [n, C], which learned 0 in the body and `OUTSIDE` out."""
    return wholes[:, -channels:].float().mean(1) > OUTSIDE / 2 if channels else None


def evidence_of(joint: Tensor) -> Tensor:
    """Return a row of zeros, then each instrument's probability with its verbs' and targets'."""
    present = joint.sum((2, 3))
    given = joint / present[..., None, None].clamp(min=1e-6)
    return F.pad(torch.cat([present[..., None], given.sum(3), given.sum(2)], -1), (0, 0, 1, 0))


def marginals(joint: Tensor, named: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the chances of instruments, with verbs, and with targets too. [..., I, V, T].

    An object that no caption names, such as a bag, is in the graph but is no fact.
    """
    joint = joint * named[:, None, None]
    return joint.sum((-2, -1)), joint.sum(-1)[..., 1:], joint[..., 1:, 1:]


class Heads(nn.Module):
    counts: Tensor
    """[I, V, T], how often training saw each triplet. The action heads learn what to add to it."""

    def __init__(
        self, channels: int, grid: tuple[int, int], width: int, sizes: tuple[int, int, int, int]
    ) -> None:
        super().__init__()
        self._grid, self.sizes = grid, sizes
        instruments, regions, verbs, targets = sizes
        self.narrow = nn.Linear(channels, width)
        self.mix = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.maps, self.regions = nn.Linear(width, instruments), nn.Linear(width, regions)
        nn.init.constant_(self.maps.bias, -4)
        self.gain = nn.Parameter(torch.ones(instruments))
        self.offset = nn.Parameter(torch.zeros(instruments))
        self.surroundings = nn.Linear(channels, width // 2)
        self.layout = nn.Linear(2 * regions + 2 * instruments, width // 2)
        self.identities = nn.Parameter(torch.zeros(instruments, width // 2))
        self.action = nn.Linear(width // 2, verbs + targets)
        nn.init.zeros_(self.action.weight)
        self.register_buffer("counts", torch.zeros(instruments, verbs, targets))

    def detect(self, patches: Tensor, grid: tuple[int, int]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits of `maps`, `present` and `regions`, on a grid of any size."""
        # Whole channels drop out: one random number a channel is far cheaper than one a value.
        kept = F.dropout(
            patches.new_ones(patches.shape[0], 1, patches.shape[-1]), 0.15, self.training
        )
        x = F.gelu(self.narrow(patches * kept if self.training else patches))
        for mix in self.mix:
            x = x + F.gelu(mix(as_grid(x, grid))).flatten(2).mT
        maps, regions = self.maps(x).float(), self.regions(x).float()
        present = peak(maps) * self.gain + self.offset
        return maps, present, regions

    def forward(self, patches: Tensor) -> Logits:
        maps, present, regions = self.detect(patches, self._grid)
        # The actions have few examples, so they read the maps without changing them.
        near = surroundings(maps.detach(), self._grid)
        shares = torch.cat([regions.detach().softmax(-1), maps.detach().sigmoid()], -1)
        whole = torch.cat(
            [shares[..., : regions.shape[-1]].mean(1).sqrt(), present.detach().sigmoid()], -1
        )
        layout = torch.cat(
            [(near @ shares).float().sqrt(), whole[:, None].expand(-1, near.shape[1], -1)], -1
        )
        around = F.dropout(near.to(patches.dtype) @ patches, 0.5, self.training)
        hidden = 0.3 * self.surroundings(around) + 3 * self.layout(layout) + self.identities
        changes = self.action(F.dropout(F.gelu(hidden), 0.3, self.training)).float()
        verbs, targets = changes.split(list(self.counts.shape[1:]), -1)
        return Logits(
            maps,
            present,
            regions,
            verbs + _log_shares(self.counts.sum(-1)),
            targets[:, :, None] + _log_shares(self.counts),
        )


def peak(maps: Tensor) -> Tensor:
    """[n, P, K] -> [n, K]"""
    return maps.topk(min(PEAK, maps.shape[1]), 1).values.mean(1)


def surroundings(maps: Tensor, grid: tuple[int, int]) -> Tensor:
    """Return weights for the patches around each instrument's tip. [n, P, I] -> [n, I, P]."""
    near = F.avg_pool2d(as_grid(maps.softmax(1), grid), NEAR, 1, NEAR // 2).flatten(2)
    return near / near.sum(-1, keepdim=True)


def as_grid(rows: Tensor, grid: tuple[int, int]) -> Tensor:
    """[n, P, C] -> [n, C, h, w]"""
    return torch.unflatten(rows, 1, grid).permute(0, 3, 1, 2)


def _log_shares(counts: Tensor) -> Tensor:
    """One video repeats a few actions for minutes, so counts are flattened before they count."""
    damped = counts**0.75 + 0.05
    return (damped / damped.sum(-1, keepdim=True)).log()
