"""Heads that learn other classes from few frames, on top of a parent's heads, which stay frozen.

A new instrument is a linear function of the patches that the parent takes for a tool. A kept one
starts as the parent's, and learns on only if the frames show it.

Shapes: n frames, P patches, C channels, and I instruments, R regions, V verbs and T targets as in
`heads.py`. Small letters count the parent's. Findings and objects count as instruments.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo_plugins.features.surgical_scene.heads import Heads, Logits, as_grid, peak, surroundings

Sizes = tuple[int, int, int, int]
GATE = 2.0
"""A new instrument's map is lowered by this many times the log of a patch's chance to be a tool."""
CEILING = 5.0
"""What is learned adds no more than this, so that a name of which the parent is sure wins."""
REACH = 10
"""How many patches a name spreads along its tool."""
WHOLE_VIEW = 0.75
"""The share of a finding's score that is read from the whole picture, which smoke may fill."""
PARENT_EXAMPLES = 3.0
"""What the parent's opinion of an action weighs, beside the counts of the new captions."""
STRIDE = 10.0
"""Offsets must move further than weights do, in the same few steps."""
NEW, KEPT, ACTIONS, TISSUES, RIVALS = 0.2, 3.0, 6.0, 0.1, 0.6
"""The precision of the prior on each kind of weight. A mined map counts as a kept one."""


class TaughtHeads(nn.Module):
    from_instruments: Tensor
    """[i, I], 1 where a class of the parent lives on. So are the next three."""
    from_regions: Tensor
    from_verbs: Tensor
    from_targets: Tensor
    counts: Tensor
    """[I, V, T], of the new captions."""
    is_tool: Tensor
    """[I], 0 for a finding or an object."""
    tool_region: Tensor
    """[R], 1 for that region if there is one."""
    learns: Tensor
    """[I], 1 where the frames show enough of it, and have something to add."""
    learns_regions: Tensor
    rivals: Tensor
    """[i], how strongly a tool that the parent names so is presumed not to be a new one."""
    slips: Tensor
    """[i], the logit that the parent reaches where it is wrong. Only a surer name is a rival."""
    centres: Tensor
    """[2, C]: the mean patch, and the mean of what sets a tool's patch apart from its frame."""
    scales: Tensor
    frames: Tensor
    mined: Tensor
    """[C, I], the weights from which the maps start."""

    def __init__(
        self, parent: "Heads | TaughtHeads", channels: int, grid: tuple[int, int], sizes: Sizes
    ) -> None:
        super().__init__()
        self.parent, self._grid, self.sizes = parent.requires_grad_(False), grid, sizes
        instruments, regions, verbs, targets = sizes
        kinds = ("instruments", "regions", "verbs", "targets")
        shapes: dict[str, tuple[int, ...]] = {
            f"from_{kind}": (old, new)
            for kind, old, new in zip(kinds, parent.sizes, sizes, strict=True)
        }
        shapes |= dict.fromkeys(("is_tool", "learns"), (instruments,))
        shapes |= dict.fromkeys(("tool_region", "learns_regions"), (regions,))
        shapes |= dict.fromkeys(("rivals", "slips"), parent.sizes[:1])
        shapes |= {"counts": (instruments, verbs, targets), "mined": (channels, instruments)}
        shapes |= {"centres": (2, channels), "scales": (2,), "frames": ()}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))
        self.maps = nn.Parameter(torch.zeros(channels, instruments))
        self.offsets = nn.Parameter(torch.zeros(instruments))
        self.likeness = nn.Parameter(torch.zeros(parent.sizes[0], instruments))
        self.regions = nn.Parameter(torch.zeros(channels, regions))
        self.region_offsets = nn.Parameter(torch.zeros(regions))
        self.action = nn.Parameter(torch.zeros(channels, verbs + targets))

    @property
    def kept(self) -> Tensor:
        return self.from_instruments.amax(0)

    def inherited(self, patches: Tensor) -> Logits:
        logits: Logits = self.parent.eval()(patches)
        return logits

    def forward(self, patches: Tensor, inherited: Logits | None = None) -> Logits:
        old = inherited or self.inherited(patches)
        with torch.autocast(patches.device.type, enabled=False):
            patches = patches.float()
            weights = torch.cat([self.mined + self.maps, self.regions], 1)
            scores, tissues = (patches @ weights).split(list(self.sizes[:2]), -1)
            tissues = (tissues - self.centres[0] @ self.regions) * self.scales[0]
            regions = (self.shares(old) + 1e-4).log()
            regions = regions + (tissues + STRIDE * self.region_offsets) * self.learns_regions
            maps, present = self._detect(scores, old, self.tools(regions.detach().softmax(-1)))
            return Logits(maps, present, regions, *self._act(patches, maps.detach(), old))

    def shares(self, old: Logits) -> Tensor:
        """Return the parent's regions under the new names. [n, P, R]."""
        return old.regions.softmax(-1) @ self.from_regions

    def tools(self, shares: Tensor) -> Tensor:
        """Return each patch's chance to be a tool, which without such a region is 1. [n, P, 1]."""
        return shares @ self.tool_region[:, None] + (1 - self.tool_region.sum())

    def _claims(self, old: Logits, tools: Tensor) -> Tensor:
        """Spread the parent's names from each tool's tip, where they lie, along it. [n, P, i]."""
        claims = (old.maps + (old.present - self.slips - peak(old.maps))[:, None]).sigmoid()
        claims, along = as_grid(claims, self._grid), as_grid(tools, self._grid)
        along = along * self.tool_region.sum()
        for _ in range(REACH):
            claims = claims.maximum(F.max_pool2d(claims, 3, 1, 1) * along)
        return claims.flatten(2).mT

    def _detect(self, scores: Tensor, old: Logits, tools: Tensor) -> tuple[Tensor, Tensor]:
        is_tool, kept = self.is_tool, self.kept
        # A video's light and tissue shift all its patches alike, which says nothing of a tool.
        centres = self.centres @ (self.mined + self.maps)
        apart = (scores - scores.mean(1, keepdim=True) - centres[1]) * self.scales[1]
        scores = ((scores - centres[0]) * self.scales[0]).lerp(apart, is_tool)
        scores = scores * self.learns
        scores = scores.lerp(scores.mean(1, keepdim=True), WHOLE_VIEW * (1 - is_tool) * (1 - kept))

        claims = self._claims(old, tools)
        named = claims @ (STRIDE * self.likeness - self.rivals[:, None])
        gate = GATE * (2 * tools).clamp(1e-4, 1.0).log()
        new = CEILING - F.softplus(CEILING - scores - STRIDE * self.offsets)
        new = new + (gate + named) * is_tool - 30 * (1 - self.learns)
        taken = F.softplus((new - 100 * (1 - is_tool * (1 - kept))).amax(-1, keepdim=True))

        own = self._merged(old.maps)
        unclaimed = (-claims @ self.rivals[:, None]).exp()
        change = scores.minimum(CEILING * unclaimed)
        yields = is_tool * (1 - claims @ self.from_instruments).clamp(min=0)
        maps = new.lerp(own + change - taken.detach() * yields, kept)
        return maps, peak(maps) + (self._merged(old.present) - peak(own)) * kept

    def _merged(self, logits: Tensor) -> Tensor:
        """[..., i] -> [..., I]"""
        return (logits[..., None] - 100 * (1 - self.from_instruments)).amax(-2) * self.kept

    def _act(self, patches: Tensor, maps: Tensor, old: Logits) -> tuple[Tensor, Tensor]:
        doing = old.verbs.softmax(-1)[..., None] * old.targets.softmax(-1)
        doing = self.from_verbs.T @ doing @ self.from_targets  # [n, i, V, T]
        weights = self.from_instruments.T * (old.present.sigmoid()[:, None] + 1e-6)
        weights = weights / weights.sum(-1, keepdim=True).clamp(min=1e-9)
        doing = torch.unflatten(weights @ doing.flatten(2), 2, self.sizes[2:])
        # One video repeats a few actions for minutes, so counts are flattened before they count.
        mass = PARENT_EXAMPLES * doing + self.counts**0.75 + 0.2 / self.counts[0].numel()
        around = (surroundings(maps, self._grid) @ patches - self.centres[0]) * self.scales[0]
        changes = around @ self.action * self.learns[:, None]
        verbs, targets = changes.split(list(self.sizes[2:]), -1)
        return verbs + mass.sum(-1).log(), targets[:, :, None] + mass.log()

    def restraint(self) -> Tensor:
        """Return one frame's share of the priors, which hold the weights near the parent's."""
        informed = self.kept.maximum(self.mined.any(0))
        maps = self.maps.square().sum(0) @ (NEW + (KEPT - NEW) * informed)
        others = (
            (ACTIONS, self.action),
            (TISSUES, self.regions),
            (RIVALS, STRIDE * self.likeness),
        )
        return sum((prior * w.square().sum() for prior, w in others), maps) / self.frames
