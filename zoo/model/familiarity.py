"""Telling pictures that are unlike the training frames (Lee et al. 2018)."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from zoo.facts.records import Familiarity

KEY = "familiar"
"""The name of the test among a model's modules, and so the prefix of its weights."""
RANK, FOLDS = 128, 5
SHRINKAGE = 0.05
"""The share of the mean variance that is added in every direction."""
MARGIN = 1.5
"""The limit is this many times the distance within which nearly all left-out frames lie."""
FEW = 100
"""With about so few frames, left-out ones say little of the next video, and the limit widens."""
LEAST = 8
"""Fewer frames make no test."""


class Distance(nn.Module):
    """The squared Mahalanobis distance, with one variance for all but the widest directions."""

    mean: Tensor
    directions: Tensor
    spreads: Tensor
    """[rank + 1], the standard deviation along each direction, and then along any other."""

    def __init__(self, channels: int, rank: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("directions", torch.zeros(rank, channels))
        self.register_buffer("spreads", torch.ones(rank + 1))

    @classmethod
    def of(cls, vectors: Tensor) -> "Distance":
        count, channels = vectors.shape
        fitted = cls(channels, rank := max(1, min(RANK, count // 4, channels - 1)))
        fitted.mean = vectors.mean(0)
        _, values, directions = torch.linalg.svd(vectors - fitted.mean, full_matrices=False)
        variances = values.square() / count
        rest = variances[rank:].sum() / max(channels - rank, 1)
        floor = SHRINKAGE * variances.sum() / channels + 1e-4 * vectors.square().mean() + 1e-8
        fitted.directions = directions[:rank].contiguous()
        fitted.spreads = (torch.cat([variances[:rank], rest[None]]) + floor).sqrt()
        return fitted

    def forward(self, vectors: Tensor) -> Tensor:
        """[..., A] -> [...]"""
        centred = vectors.to(self.mean) - self.mean
        along = centred @ self.directions.T
        across = centred - along @ self.directions
        return (
            torch.cat([along / self.spreads[:-1], across / self.spreads[-1]], -1).square().sum(-1)
        )


def fit(vectors: Tensor, groups: Sequence[str]) -> tuple[Familiarity, Distance]:
    """Learn the training frames' spread, and set the limit on videos that are left out in turn.

    With one video, runs of its frames stand in for videos.
    """
    vectors, names = vectors.float().cpu(), sorted(set(groups))
    places = torch.tensor([names.index(group) for group in groups])
    fold = places % FOLDS if len(names) > 1 else torch.arange(len(groups)) * FOLDS // len(groups)
    left_out = [Distance.of(vectors[fold != k])(vectors[fold == k]) for k in fold.unique()]
    typical = max(float(torch.cat(left_out).quantile(0.98)), vectors.shape[1])
    distance = Distance.of(vectors)
    limit = typical * MARGIN * (1 + (FEW / len(groups)))
    return Familiarity(
        channels=vectors.shape[1], rank=len(distance.directions), limit=limit
    ), distance


def best_test(
    vectors: Tensor, groups: Sequence[str], parent: tuple[Familiarity, nn.Module] | None
) -> tuple[Familiarity, nn.Module] | None:
    """Keep the test of the model that was fine-tuned, unless these frames make a better one.

    A test from few frames is lax. It is the better one only where the parent's refuses them.
    """
    if parent and len(vectors) < FEW and parent[0].channels == vectors.shape[1]:
        test, distance = parent
        nearly_all = float(distance(vectors).quantile(0.9))
        if nearly_all <= test.limit:
            return parent
        if len(vectors) < LEAST:
            return test.model_copy(update={"limit": nearly_all * MARGIN}), distance
    return fit(vectors, groups) if len(vectors) >= LEAST else None


def moved_test(
    vectors: Tensor, groups: Sequence[str], parent: tuple[Familiarity, nn.Module] | None
) -> tuple[Familiarity, nn.Module] | None:
    """Return the test of a model that was taught another operation from these frames.

    A few videos do not show how operations vary, as the parent's many did. So its test is moved
    halfway to them, and widened to take them in, unless it refuses most of them.
    """
    few = len(vectors) < FEW or len(set(groups)) < FOLDS
    if not (few and parent and parent[0].channels == vectors.shape[1]):
        return best_test(vectors, groups, None)
    test, distance = parent[0], copy.deepcopy(parent[1])
    if float(distance(vectors).median()) > test.limit and len(vectors) >= LEAST:
        return fit(vectors, groups)
    distance.get_buffer("mean").lerp_(vectors.float().mean(0), 0.5)
    limit = max(test.limit, MARGIN * float(distance(vectors).quantile(0.9)))
    return test.model_copy(update={"limit": limit}), distance
