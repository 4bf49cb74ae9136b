"""Finding a new instrument in frames whose captions say only that it is there.

Its patches are those least like any tool's patch in the frames without it (Siva et al. 2012). A
linear discriminant then tells them from those (Hariharan et al. 2012). Gradient descent alone
settles on a shaft, which most instruments share.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo_plugins.features.surgical_scene.heads import peak

CANDIDATES, CHOSEN, MOST_OTHERS = 90, 8, 4000
"""Patches: of a frame that may be a tool's, of those that stand for it, and to compare with."""
ROUNDS, SHRINKAGE = 2, 3.0
MARGIN = 3.0
"""The logit of the usual frame with the instrument. That of one without is its negative."""


def candidates(patches: Tensor, tools: Tensor) -> tuple[Tensor, Tensor]:
    """Return the patches likeliest to be a tool's [n, K, C], and whether each is. [n, K, 1]."""
    chances, places = tools.topk(min(CANDIDATES, tools.shape[1]), 1)
    return patches.take_along_dim(places, 1), chances >= chances[:, :1].clamp(max=0.5)


def discriminant(patches: Tensor, real: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weights [C] and the offset of its map. `shown` [n] marks the frames with it."""
    own, others = patches[shown], patches[~shown][real[~shown, :, 0]]
    others = others[:: -(-len(others) // MOST_OTHERS)]
    spread = others.T @ others / len(others)
    spread.diagonal().add_(SHRINKAGE * spread.diagonal().mean() + 1e-6)
    unit = F.normalize(others, dim=-1).T
    scores = -torch.stack([(F.normalize(rows, dim=-1) @ unit).amax(-1, True) for rows in own])
    for _ in range(ROUNDS):
        best = (scores - 1e4 * ~real[shown]).topk(min(CHOSEN, own.shape[1]), 1).indices
        chosen = own.take_along_dim(best, 1)[real[shown].take_along_dim(best, 1)[..., 0]]
        weights = torch.linalg.solve(spread, chosen.mean(0) - others.mean(0))
        scores = own @ weights[:, None]
    every = patches @ weights[:, None]
    peaks = peak(every.where(real, every.amin()))[:, 0]
    high, low = peaks[shown].mean(), peaks[~shown].mean()
    scale = 2 * MARGIN / (high - low).clamp(min=peaks.std() + 1e-6)
    return scale * weights, -scale * (high + low) / 2
