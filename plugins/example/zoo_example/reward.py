"""A reward that counts shared words."""

from collections import Counter
from collections.abc import Sequence

from zoo.interfaces import Reward, Sample


def word_f1(sentence: str, reference: str) -> float:
    """`<end>` counts as a word, so a sentence that breaks off scores less than a whole one."""
    said, wanted = Counter(sentence.split()), Counter(reference.split())
    return 2 * (said & wanted).total() / (said.total() + wanted.total())


class WordF1(Reward):
    def __call__(self, sentences: Sequence[str], samples: Sequence[Sample]) -> list[float]:
        return [
            max(word_f1(sentence, reference) for reference in sample.references)
            for sentence, sample in zip(sentences, samples, strict=True)
        ]
