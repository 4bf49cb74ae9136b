"""BLEU, ROUGE-L and CIDEr-D, from pycocoevalcap's Python classes."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import BleuScorer, cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from zoo.evaluation.metric import Metric, Statistics, Unavailable

References = Sequence[Sequence[str]]


class _Coco(Metric):
    default = True
    version = "coco-1.2"


class Bleu(_Coco):
    names = ("bleu_1", "bleu_2", "bleu_3", "bleu_4")
    columns: ClassVar = {"bleu_1": "BLEU-1", "bleu_4": "BLEU-4"}

    def statistics(self, predictions: Sequence[str], references: References) -> Statistics:
        """Columns: length, closest reference length, four n-gram counts, four of matches."""
        counts = [
            cook_test(sentence, cook_refs(group), "closest")
            for sentence, group in zip(predictions, references, strict=True)
        ]
        rows = [[c["testlen"], c["reflen"], *c["guess"], *c["correct"]] for c in counts]
        return np.array(rows, dtype=np.float64)

    def summarise(self, statistics: Statistics) -> dict[str, float]:
        length, wanted, *counts = statistics.sum(0).tolist()
        scorer = BleuScorer()
        scorer.crefs = [None]
        scorer.ctest = [
            {"testlen": length, "reflen": [wanted], "guess": counts[:4], "correct": counts[4:]}
        ]
        return dict(zip(self.names, scorer.compute_score("closest", verbose=0)[0], strict=True))


class RougeL(_Coco):
    names = ("rouge_l",)
    columns: ClassVar = {"rouge_l": "ROUGE-L"}

    def statistics(self, predictions: Sequence[str], references: References) -> Statistics:
        rouge, pairs = Rouge(), zip(predictions, references, strict=True)
        return np.array([[rouge.calc_score([sentence], group)] for sentence, group in pairs])


class CiderD(_Coco):
    """Document frequencies come from all the scored references, and stay fixed in a resampling."""

    names = ("cider_d",)
    columns: ClassVar = {"cider_d": "CIDEr-D"}

    def statistics(self, predictions: Sequence[str], references: References) -> Statistics:
        if len({frozenset(group) for group in references}) < 2:
            raise Unavailable(
                "undefined: CIDEr-D weighs words by how few samples use them, so it needs at least "
                "two samples with different references."
            )
        wanted = {index: list(group) for index, group in enumerate(references)}
        _, each = Cider().compute_score(wanted, {i: [text] for i, text in enumerate(predictions)})
        return np.array(each, dtype=np.float64)[:, None]
