"""Cleaning text, cutting it into words, and giving words their capitals back."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

# Scripts written without spaces are read a character at a time.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--{_UNSPACED}]"
_JOINER = r"(?:[-'/]|(?<=\d)[.,:](?=\d))"
_WORD = rf"[{_UNSPACED}--\p{{P}}]\p{{M}}*|{_LETTER}+(?:{_JOINER}{_LETTER}+)*|%"
_GAP = rf"(?<={_UNSPACED}) (?={_UNSPACED})"
_TYPOGRAPHY = str.maketrans(
    {"\u2019": "'", "\u2010": "-", "\u2011": "-", "\u00ad": None, "\u0130": "i"}
)
_DEBRIS = re.compile(r"\x1b\[[\d;]*m|[\x00\x1a\x1b\ufeff]|^\u200b|\u200b$")


@cache
def _compiled(pattern: str) -> Any:
    import regex  # Exports lack it. They run this file for `plain`.

    return regex.compile(pattern, regex.V1)


def joined(found: list[str]) -> str:
    """Put spaces between words, but none inside a script that is written without."""
    sentence: str = _compiled(_GAP).sub("", " ".join(found))
    return sentence


def plain(text: str) -> str:
    """Remove what exports and pasting leave unseen: colour codes, padding and odd spaces."""
    return (text if text.isprintable() else _DEBRIS.sub("", text).replace("\xa0", " ")).strip()


def _even(sentence: str) -> str:
    return plain(sentence).translate(_TYPOGRAPHY)


def lowered(sentence: str) -> str:
    return unicodedata.normalize("NFC", _even(sentence).lower())


def words(sentence: str) -> list[str]:
    """Lower the case and drop punctuation. `3-0`, `2.5` and `figure-of-eight` stay whole."""
    found: list[str] = _compiled(_WORD).findall(lowered(sentence))
    return found


def cased_words(sentence: str) -> list[str]:
    found: list[str] = _compiled(_WORD).findall(unicodedata.normalize("NFC", _even(sentence)))
    return found


OPENING = "<start>"
"""Among the spellings, this key says that sentences begin with a capital."""


def learn_spellings(sentences: Iterable[str]) -> dict[str, str]:
    """Return each word's commonest spelling, where that is not in lower case."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    capitals: Counter[bool] = Counter()
    for sentence in sentences:
        for place, word in enumerate(cased_words(sentence)):
            if place == 0:
                capitals[word[0].isupper()] += word[0].isupper() or word[0].islower()
            # Any word may begin a sentence with a capital, so that says nothing of the word.
            if place or not word[0].isupper() or word[1:] != word[1:].lower():
                seen[lowered(word)][word] += 1
    commonest = {
        word: max(sorted(forms, reverse=True), key=forms.__getitem__)
        for word, forms in seen.items()
    }
    spellings = {word: form for word, form in sorted(commonest.items()) if form != word}
    return spellings | ({OPENING: "A"} if capitals[True] > capitals[False] else {})


def spelled(words: Sequence[str], spellings: Mapping[str, str]) -> list[str]:
    written = [spellings.get(word, word) for word in words]
    if words and OPENING in spellings and words[0] not in spellings:
        capital = words[0][0].upper() + words[0][1:]
        written[0] = capital if capital.lower() == words[0] else words[0]
    return written
