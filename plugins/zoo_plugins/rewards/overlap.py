"""BLEU and ROUGE-L of single sentences."""

import math
from collections.abc import Sequence
from typing import Annotated

from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge
from pydantic import Field

from zoo.interfaces import Reward, Sample


class BleuReward(Reward):
    """BLEU with one added to the counts above unigrams (Lin and Och 2004).

    Unsmoothed, nearly every sampled sentence would lack a 4-gram and score 0.
    """

    def __init__(
        self, references: Sequence[Sequence[str]], *, order: Annotated[int, Field(ge=1, le=4)] = 4
    ) -> None:
        self._order = order

    def _score(self, sentence: str, references: Sequence[str]) -> float:
        counts = cook_test(sentence, cook_refs(references, n=self._order), "closest", self._order)
        if not counts["correct"][0]:
            return 0.0
        pairs = enumerate(zip(counts["correct"], counts["guess"], strict=True))
        precision = sum(math.log((hit + (n > 0)) / (tried + (n > 0))) for n, (hit, tried) in pairs)
        return math.exp(precision / self._order + min(0, 1 - counts["reflen"] / counts["testlen"]))

    def __call__(self, sentences: Sequence[str], samples: Sequence[Sample]) -> list[float]:
        return [self._score(t, s.references) for t, s in zip(sentences, samples, strict=True)]


class RougeReward(Reward):
    def __call__(self, sentences: Sequence[str], samples: Sequence[Sample]) -> list[float]:
        rouge = Rouge()
        return [
            rouge.calc_score([t], s.references) for t, s in zip(sentences, samples, strict=True)
        ]
