"""The beam search of `zoo.model.search`, in NumPy. A test holds the two to the same results."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoo.interfaces.portable import Arrays

PAD, START, END, UNKNOWN = range(4)
Step = Callable[[NDArray[np.int64], Arrays, Arrays], tuple[NDArray[np.float32], Arrays]]
"""From the last tokens [B, K], the context and the state, to logits [B, K, V] and a new state."""
Sentences = list[tuple[list[int], float]]
"""Tokens, with END unless they were cut off, and their log-probability. The best come first."""


def _log_probabilities(logits: NDArray[np.float32], may_end: bool) -> NDArray[np.float32]:
    logits = logits.copy()
    logits[..., [PAD, START, UNKNOWN, *[END] * (not may_end)]] = -np.inf
    logits -= logits.max(-1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(-1, keepdims=True))
    return logits


def _top(values: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    order = np.argsort(-values, 1, kind="stable")[:, :count]
    return np.take_along_axis(values, order, 1), order


def beam_search(
    step: Step,
    context: Arrays,
    state: Arrays,
    *,
    beam: int,
    length_penalty: float,
    min_length: int,
    max_length: int,
    keep: int = 1,
) -> list[Sentences]:
    count, width = len(next(iter((state or context).values()))), max(beam, keep)
    rows, last = np.arange(count), np.full((count, 1), START, np.int64)
    live, scores = np.full((count, 1, max_length), PAD), np.zeros((count, 1), np.float32)
    best = np.full((count, width, max_length), PAD)
    best_rank = np.full((count, width), -np.inf, np.float32)
    for position in range(max_length):
        logits, state = step(last, context, state)
        totals = scores[..., None] + _log_probabilities(logits, position >= min_length)
        ended_scores, ended = totals[..., END].copy(), live.copy()
        ended[..., position], totals[..., END] = END, -np.inf
        scores, flat = _top(totals.reshape(len(rows), -1), width)
        parents, last = np.divmod(flat.astype(np.int64), totals.shape[-1])
        live = np.take_along_axis(live, parents[..., None], 1)
        live[..., position] = last

        ended_scores[ended_scores < scores[:, -1:]] = -np.inf
        if position == max_length - 1:
            ended, ended_scores = np.hstack([ended, live]), np.hstack([ended_scores, scores])
        penalty = (position + 1) ** length_penalty
        rank, order = _top(np.hstack([best_rank[rows], ended_scores / penalty]), width)
        best[rows] = np.take_along_axis(np.hstack([best[rows], ended]), order[..., None], 1)
        best_rank[rows] = rank

        can_win = scores[:, 0] / max_length**length_penalty > rank[:, keep - 1]
        kept = np.flatnonzero(can_win & (scores[:, 0] / penalty > rank[:, -1]))
        if len(kept) == 0:
            break
        if len(kept) < len(rows):
            rows, last, live, scores = rows[kept], last[kept], live[kept], scores[kept]
            context = {name: value[kept] for name, value in context.items()}
        state = {name: value[kept[:, None], parents[kept]] for name, value in state.items()}

    def sentence(tokens: NDArray[Any], rank: np.float32) -> tuple[list[int], float]:
        ids = tokens[tokens != PAD].tolist()
        return ids, float(rank) * len(ids) ** length_penalty

    return [
        [sentence(*pair) for pair in zip(tokens, ranks, strict=True) if np.isfinite(pair[1])]
        for tokens, ranks in zip(best[:, :keep], best_rank[:, :keep], strict=True)
    ]
