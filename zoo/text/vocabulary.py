"""Sentences to words to token ids, and back."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Self

import regex
from pydantic import BaseModel, ConfigDict, Field

from zoo import limits
from zoo._util.documents import optional
from zoo._util.words import joined, learn_spellings, lowered, spelled, words

PAD, START, END, UNKNOWN = range(4)
END_WORD = "<end>"
SPECIAL_WORDS = ("<pad>", "<start>", END_WORD, "<unknown>")


class TextRules(BaseModel):
    """A text preset. The model folder stores it whole."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    digits: bool = True
    cased: bool = optional(False)
    """Write each word as the training captions mostly do, as in `Vicryl` and `CBD`."""
    max_words: Annotated[int, Field(ge=1, le=limits.SENTENCE_WORDS)] = 40
    min_count: Annotated[int, Field(ge=1)] = 1
    abbreviations: dict[Annotated[str, Field(min_length=1)], str] = {}
    """Whole words to replace, such as `a.` by `artery`."""
    suffixes: dict[Annotated[str, Field(min_length=1)], str] = {}
    """Endings to split off and replace, such as `n't` by `not`."""

    @cached_property
    def _replacements(self) -> dict[str, str]:
        return {lowered(k): v for k, v in (self.suffixes | self.abbreviations).items()}

    @cached_property
    def _pattern(self) -> "regex.Pattern[str]":
        return regex.compile(
            r"(?<![\w'./-])\L<whole>(?![\w'/-])|(?<=\w)\L<ending>(?!\w)",
            whole=[lowered(key) for key in self.abbreviations] or ["\0"],
            ending=[lowered(key) for key in self.suffixes] or ["\0"],
        )

    def words(self, sentence: str) -> list[str]:
        """Clean one sentence. It is not cut to `max_words` here."""
        if self._replacements:
            sentence = self._pattern.sub(
                lambda match: f" {self._replacements.get(match[0], '')} ", lowered(sentence)
            )
        if not self.digits:
            return [word for word in words(regex.sub(r"\d", " ", sentence)) if word != "%"]
        return words(sentence)


class Vocabulary:
    def __init__(
        self, known: Sequence[str], rules: TextRules, spellings: Mapping[str, str] | None = None
    ) -> None:
        """`known` starts with the special words."""
        self.words, self.rules, self.spellings = tuple(known), rules, dict(spellings or {})
        self._ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def learn(
        cls, sentences: Iterable[str], rules: TextRules, known: Sequence[str] = SPECIAL_WORDS
    ) -> Self:
        """Keep the ids of `known`, and add the words seen often enough, the commonest first."""
        sentences = list(sentences)
        counts = Counter(word for sentence in sentences for word in rules.words(sentence))
        new = {word for word, count in counts.items() if count >= rules.min_count} - set(known)
        kept = [*known, *sorted(new, key=lambda word: (-counts[word], word))]
        # The words too rare to keep, which may be names, must not come back as spellings.
        spellings = learn_spellings(sentences) if rules.cased else {}
        return cls(kept, rules, {word: spellings[word] for word in kept if word in spellings})

    def ids(self, sentence: str) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in self.rules.words(sentence)]

    def written_ids(self, sentence: str) -> list[int]:
        """Undo `decode`. The rules are not applied again, since they may change their own words."""
        return [self._ids.get(word, UNKNOWN) for word in words(sentence)]

    def encode(self, sentence: str) -> list[int]:
        """Return the target ids. A sentence that had to be cut gets no END: it did not end."""
        ids = self.ids(sentence)
        return [*ids, END] if len(ids) <= self.rules.max_words else ids[: self.rules.max_words]

    def decode(self, ids: Iterable[int]) -> str:
        return joined(spelled([self.words[i] for i in ids if i > UNKNOWN], self.spellings))
