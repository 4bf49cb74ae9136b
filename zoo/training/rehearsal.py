"""What a taught model's encoder and decoder learn from: the captions, and made-up ones beside.

They start anew, so that they hold no word of a dropped class.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence

from torch import Tensor

from zoo.data.sample import Sample
from zoo.data.scene import Fact
from zoo.facts.beliefs import Speaker, StatedFact
from zoo.facts.lexicon import Lexicon
from zoo.interfaces import Feature, Features

RARE = 3
"""A class that fewer captions name is rehearsed."""
MADE_UP = 0.4
"""The share of the sentences that are made up."""


class Imagination(Feature):
    """Stands in for a feature while sentences are learned, and reads no picture."""

    def __init__(self, imagine: Callable[[Sequence[Sample]], Features]) -> None:
        super().__init__()
        self._imagine = imagine

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        return self._imagine(samples)


def rehearsals(
    samples: Sequence[Sample], lexicon: Lexicon, speaker: Speaker, least: int, seed: int
) -> list[Sample]:
    """Return every caption, `least` or more in all, and templated ones for the rare classes."""
    draw, file = random.Random(seed), lexicon.file
    captions = [sentence for sample in samples for sentence in sample.references]
    read = {sentence: lexicon.read(sentence) for sentence in captions}
    named = Counter(part for text in captions for fact in read[text] for part in fact)

    def any_fact() -> Fact:
        subject = draw.choice([*file.instruments, *file.findings])
        if subject in file.findings:
            return Fact.of_finding(subject)
        verb = draw.choice([None, *file.verbs])
        return Fact(subject, verb, verb and draw.choice([None, *file.targets]))

    def made_up(fact: Fact) -> str:
        own, other = speaker.words([StatedFact(*fact, 1.0)]), draw.choice(captions)
        beside = read[other] and fact.subject not in {each.subject for each in read[other]}
        return f"{other.rstrip('. ')} and {own}" if beside and draw.random() < 0.5 else own

    sentences = captions * -(-round(least * (1 - MADE_UP)) // len(captions))
    facts = (any_fact() for _ in range(round(least * MADE_UP)))
    sentences += [made_up(f) for f in facts if any(part and named[part] < RARE for part in f)]
    return [Sample(str(number), (sentence,)) for number, sentence in enumerate(sentences)]
