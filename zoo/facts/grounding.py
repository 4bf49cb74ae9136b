"""A model that reads a scene graph may name only the instruments that the graph holds."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from zoo import limits
from zoo._util.words import words
from zoo.facts.beliefs import CANDIDATES
from zoo.facts.parsing import Meanings, Parser, Split
from zoo.interfaces.answers import Answer, Candidate

NOTHING = Candidate("", -math.inf)


class Grounding:
    """Knows by which phrases a sentence names each class of instrument.

    Only the `labels` that graphs can hold are checked: a graph says nothing about any other
    instrument. Where those are not known, every instrument of the lexicon is.
    """

    def __init__(
        self, labels: Collection[str] | None, lexicon: Parser | None, split: Split = words
    ) -> None:
        phrases = dict(lexicon.phrases) if lexicon else {}
        self._parser = Parser(phrases, (), split)
        for label in labels or ():
            if not self._labelled([label]):
                own = tuple(split(label.replace("_", " ")))
                stem = (*own[:-1], *(word.removesuffix("s") for word in own[-1:]))
                plural = (*stem[:-1], *(f"{word}s" for word in stem[-1:]))
                for phrase in (own, stem, plural):
                    phrases.setdefault(phrase, {"instrument": label})
                self._parser = Parser(phrases, (), split)
        every = lexicon.instruments if lexicon else ()
        self._checked = set(every) if labels is None else self._labelled(labels)

    def _labelled(self, labels: Iterable[str]) -> set[str]:
        found = (
            meanings for label in labels for meanings in self._parser.scan(label.replace("_", " "))
        )
        return {meanings["instrument"] for meanings in found if "instrument" in meanings}

    def named(self, sentence: str) -> set[str]:
        """Return the instruments that a sentence takes to be there, whatever part they play."""
        found: set[str] = set()
        before: Meanings = {}
        for meanings in self._parser.scan(sentence):
            is_verb = "verb" in meanings and "instrument" in before
            if "instrument" in meanings and not is_verb and "negations" not in before:
                found.add(meanings["instrument"])
            before = meanings
        return found

    def absent(self, labels: Iterable[str]) -> set[str]:
        """Return the instruments that a graph with these labels lacks."""
        return self._checked - self._labelled(labels)

    def allows(self, sentence: str, absent: set[str]) -> bool:
        return not self.named(sentence) & absent

    def kept(self, answer: Answer, absent: set[str]) -> Answer:
        """Drop each sentence and belief that names an absent instrument.

        A sentence that takes the place of a false one must name an instrument that is there.
        """
        true = [c for c in answer.candidates if self.allows(c.text, absent)]
        if not self.allows(answer.candidates[0].text, absent):
            true = [candidate for candidate in true if self.named(candidate.text)]
        beliefs = answer.beliefs and {
            fact: chance
            for fact, chance in answer.beliefs.items()
            if not absent & {fact.instrument, fact.target}
        }
        return replace(answer, candidates=true or [NOTHING], beliefs=beliefs)

    def answers(
        self,
        answers: Sequence[Answer],
        labels: Iterable[Iterable[str]],
        search: Callable[[list[int], int], Sequence[Answer]],
        count: int = 1,
    ) -> list[Answer]:
        """Keep what each graph bears out. Where that leaves too few sentences, search more widely.

        `labels` are those of each graph. `search(rows, n)` finds `n` sentences for these graphs.
        """
        absent = list(map(self.absent, labels))
        kept = list(map(self.kept, answers, absent))
        lost = [
            row
            for row, (said, true) in enumerate(zip(answers, kept, strict=True))
            if true.candidates != list(said.candidates)
            and sum(bool(candidate.text) for candidate in true.candidates) < count
        ]
        wider = search(lost, min(CANDIDATES * count, limits.BEAM)) if lost else []
        for row, wide in zip(lost, wider, strict=True):
            first = answers[row].candidates[0]
            others = [other for other in wide.candidates if other.text != first.text]
            found = replace(wide, candidates=[first, *others])
            true = self.kept(found, absent[row]).candidates
            kept[row] = replace(kept[row], candidates=true[:count])
        return kept
