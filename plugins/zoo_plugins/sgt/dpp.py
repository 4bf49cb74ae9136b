"""Choosing k varied rows with a k-DPP: P(S) is proportional to det(L_S).

The sampler is that of Kulesza and Taskar 2011.
"""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

KernelName = Literal["rbf", "cosine"]

EXACT_UP_TO = 2048
"""Above this many rows, sampling uses a low-rank form of L and stays linear in their number."""
LOW_RANK = 256
_TINY = 1e-9


class Kernel:
    """L, computed a few rows at a time. The RBF's bandwidth is the rows' total variance."""

    def __init__(self, rows: Tensor, name: KernelName) -> None:
        self._cosine = name == "cosine"
        rows = rows.to(torch.float64, copy=True)
        self.rows = F.normalize(rows, out=rows) if self._cosine else rows.sub_(rows.mean(0))
        self._squares = torch.linalg.vector_norm(self.rows, dim=1).square()
        self._scale = self._squares.mean().clamp(min=_TINY)
        self.diagonal = self._squares if self._cosine else torch.ones_like(self._squares)

    def __getitem__(self, which: slice) -> Tensor:
        products = self.rows[which] @ self.rows.T
        if self._cosine:
            return products
        distances = self._squares[which, None] + self._squares - 2 * products
        return torch.exp(-distances.clamp(min=0) / (2 * self._scale))


def pivoted_cholesky(kernel: Kernel, rank: int) -> tuple[list[int], Tensor]:
    """Add the row that most raises det(L_S), `rank` times. Return S, and C with L ~ C^T C."""
    gains = kernel.diagonal.clone()
    factor = gains.new_empty(min(rank, len(gains)), len(gains))
    chosen: list[int] = []
    for step in range(len(factor)):
        best = int(gains.argmax())
        if gains[best] < _TINY:
            break
        row = kernel[best : best + 1][0] - factor[:step, best] @ factor[:step]
        factor[step] = row / gains[best].sqrt()
        gains -= factor[step].square()
        chosen.append(best)
    return chosen, factor[: len(chosen)]


def maximise(kernel: Kernel, k: int) -> list[int]:
    """Return a set of high probability, greedily. It has fewer than k rows if L's rank is less."""
    return pivoted_cholesky(kernel, k)[0]


def _choose_eigenvectors(
    values: list[float], k: int, generator: torch.Generator | None
) -> list[int]:
    """Keep eigenvector n with probability lambda_n E[l-1, n-1] / E[l, n], from the last down."""
    # E[l, n] = E[l, n-1] + lambda_n E[l-1, n-1], in logarithms so that no k overflows.
    logs = torch.tensor(values, dtype=torch.float64).log()
    table = torch.full((k + 1, len(values) + 1), -torch.inf, dtype=torch.float64)
    table[0] = 0
    for level in range(1, k + 1):
        table[level, 1:] = (logs + table[level - 1, :-1]).logcumsumexp(0)
    draws = torch.rand(len(values), dtype=torch.float64, generator=generator).log()
    kept: list[int] = []
    for n in range(len(values), 0, -1):
        level = k - len(kept)
        if level and draws[n - 1] <= logs[n - 1] + table[level - 1, n - 1] - table[level, n]:
            kept.append(n - 1)
    return kept


def sample(kernel: Kernel, k: int, generator: torch.Generator | None = None) -> list[int]:
    """Draw from the k-DPP. The set has fewer than k rows if L's rank is less."""
    factor = None
    if len(kernel.rows) > EXACT_UP_TO:
        # C^T C and C C^T have the same eigenvalues, and C^T maps one's eigenvectors to the other's.
        factor = pivoted_cholesky(kernel, max(LOW_RANK, 2 * k))[1]
    values, vectors = torch.linalg.eigh(kernel[:] if factor is None else factor @ factor.T)
    real = values > _TINY * values.max()
    values, vectors = values[real], vectors[:, real]
    kept = _choose_eigenvectors(values.tolist(), min(k, len(values)), generator)
    basis = vectors[:, kept] if factor is None else F.normalize(factor.T @ vectors[:, kept], dim=0)

    # With P = U U^T: draw i in proportion to P_ii, then P -= P[:, i] P[i, :] / P_ii.
    diagonal, removed = basis.square().sum(1), basis.new_empty(len(kept), len(basis))
    chosen: list[int] = []
    for step in range(len(kept)):
        i = int(torch.multinomial(diagonal * (diagonal > _TINY), 1, generator=generator))
        column = basis @ basis[i] - removed[:step, i] @ removed[:step]
        removed[step] = column / diagonal[i].sqrt()
        diagonal -= removed[step].square()
        chosen.append(i)
    return chosen
