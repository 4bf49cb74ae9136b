"""CIDEr-D (Vedantam et al. 2015), with document frequencies fixed on the training references."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from zoo.interfaces import Reward, Sample

ORDERS = 4
SIGMA = 6.0

Gram = tuple[str, ...]
Vector = tuple[dict[Gram, float], list[float], int]
"""TF-IDF weights, their norm for each order, and the length."""


def _grams(sentence: str) -> Counter[Gram]:
    words = tuple(sentence.split())
    return Counter(
        words[i : i + n] for n in range(1, ORDERS + 1) for i in range(len(words) - n + 1)
    )


class CiderReward(Reward):
    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        frequencies: Counter[Gram] = Counter()
        for group, repeats in Counter(map(tuple, references)).items():
            frequencies.update(dict.fromkeys((g for text in group for g in _grams(text)), repeats))
        self._unseen = math.log(len(references))
        self._idf = {gram: self._unseen - math.log(count) for gram, count in frequencies.items()}
        self._vector = lru_cache(maxsize=8192)(self._compute_vector)

    def _compute_vector(self, sentence: str) -> Vector:
        weights = {g: n * self._idf.get(g, self._unseen) for g, n in _grams(sentence).items()}
        squares = [0.0] * ORDERS
        for gram, weight in weights.items():
            squares[len(gram) - 1] += weight * weight
        # The reference implementation measures length in bigrams.
        return weights, [math.sqrt(s) for s in squares], max(len(sentence.split()) - 1, 0)

    def _similarity(self, sentence: str, reference: str) -> float:
        said, said_norms, said_length = self._vector(sentence)
        true, true_norms, true_length = self._vector(reference)
        total = 0.0
        for gram in sorted(said.keys() & true.keys()):  # A fixed order gives a fixed rounding.
            if norm := said_norms[len(gram) - 1] * true_norms[len(gram) - 1]:
                total += min(said[gram], true[gram]) * true[gram] / norm
        return total / ORDERS * math.exp(-((said_length - true_length) ** 2) / (2 * SIGMA**2))

    def __call__(self, sentences: Sequence[str], samples: Sequence[Sample]) -> list[float]:
        return [
            10 * sum(self._similarity(text, r) for r in sample.references) / len(sample.references)
            for text, sample in zip(sentences, samples, strict=True)
        ]
