"""Whether a sentence names the right instruments, verbs, targets and findings."""

import functools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from zoo.evaluation.lexicon import Fact, Lexicon, lexicon_for, load_lexicon
from zoo.evaluation.metric import Metric, Statistics, Unavailable

LEVELS = ("instrument", "instrument_verb", "triplet")
KINDS = ("precision", "recall", "f1")

Counts = tuple[int, int, int]
"""The facts that are right, that were said, and that were wanted."""


def f1(right: float, said: float, wanted: float) -> float:
    """Saying nothing where there is nothing to say is right."""
    return 2 * right / (said + wanted) if said + wanted else 1.0


def _levels(facts: frozenset[Fact], findings: bool) -> list[set[tuple[str | None, ...]]]:
    parts = [{fact[:size] for fact in facts if all(fact[:size])} for size in (1, 2, 3)]
    return parts + [{fact[:] for fact in facts if fact.finding}] * findings


class Matcher:
    def __init__(self, lexicon: Lexicon) -> None:
        findings = bool(lexicon.findings)
        self._read = functools.lru_cache(8192)(lambda text: _levels(lexicon.read(text), findings))

    def __call__(self, sentence: str, references: Sequence[str]) -> list[Counts]:
        """Count each level, then any findings, against the reference that it agrees with most."""
        said = self._read(sentence)
        counts = [
            [(len(a & b), len(a), len(b)) for a, b in zip(said, self._read(text), strict=True)]
            for text in references
        ]
        return max(counts, key=lambda levels: sum(f1(*level) for level in levels))


def choose_lexicon(source: str | Lexicon | None, references: Sequence[Sequence[str]]) -> Lexicon:
    sentences = [sentence for group in references for sentence in group]
    lexicon = load_lexicon(source) if source else lexicon_for(sentences)
    if lexicon is None or not any(map(lexicon.read, sentences)):
        which = f"The lexicon {lexicon.name} finds no" if lexicon else "No lexicon knows the"
        raise Unavailable(
            f"{which} instruments in these references. Write a lexicon for them, and give its "
            "path as --lexicon, or as a reward's `lexicon`."
        )
    return lexicon


class Facts(Metric):
    """Micro-averaged: facts are counted over all samples before dividing."""

    names = tuple(f"{level}_{kind}" for level in LEVELS for kind in KINDS)
    columns: ClassVar = {
        "instrument_f1": "Instr. F1",
        "instrument_verb_f1": "Verb F1",
        "triplet_f1": "Triplet F1",
    }
    needs_lexicon = True
    _levels = slice(0, len(LEVELS))

    def statistics(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Statistics:
        lexicon = choose_lexicon(self.lexicon, references)
        self.version = f"1,{lexicon.signature}"
        counts = [each[self._levels] for each in map(Matcher(lexicon), predictions, references)]
        return np.array(counts, dtype=np.float64).reshape(len(counts), -1)

    def summarise(self, statistics: Statistics) -> dict[str, float]:
        values: list[float] = []
        for right, said, wanted in statistics.sum(0).reshape(-1, 3).tolist():
            both = f1(right, said, wanted)
            values += [right / said if said else both, right / wanted if wanted else both, both]
        return dict(zip(self.names, values, strict=True))


class Findings(Facts):
    """The same for the facts that have no instrument."""

    names = tuple(f"finding_{kind}" for kind in KINDS)
    columns: ClassVar = {"finding_f1": "Finding F1"}
    _levels = slice(len(LEVELS), None)

    @classmethod
    def is_usual(cls, lexicon: Lexicon | None) -> bool:
        return bool(lexicon and lexicon.findings)

    def statistics(
        self, predictions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Statistics:
        if not (found := super().statistics(predictions, references)).size:
            raise Unavailable("The lexicon lists no [findings].")
        return found
