"""A reward for naming the right instruments, verbs and targets."""

from collections.abc import Sequence
from statistics import fmean

from zoo.interfaces import Reward, Sample
from zoo.text import END_WORD
from zoo_plugins.metrics.facts import Matcher, choose_lexicon, f1

UNFINISHED = 0.5
"""The share of its reward that a sentence keeps if it never ends."""


class FactsReward(Reward):
    """The mean F1 of instruments, pairs and triplets. It ignores grammar: mix it with CIDEr-D."""

    def __init__(self, references: Sequence[Sequence[str]], *, lexicon: str | None = None) -> None:
        self._match = Matcher(choose_lexicon(lexicon, references))

    def __call__(self, sentences: Sequence[str], samples: Sequence[Sample]) -> list[float]:
        return [
            fmean(f1(*level) for level in self._match(sentence, sample.references))
            * (1 if sentence.endswith(END_WORD) else UNFINISHED)
            for sentence, sample in zip(sentences, samples, strict=True)
        ]
