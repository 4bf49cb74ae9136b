"""Lexicons: editable lists of the phrases that name instruments, verbs and targets."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from zoo import registry
from zoo._util.documents import Record, read_versioned, validated
from zoo._util.words import words
from zoo.errors import ZooError
from zoo.facts.parsing import Parser, Phrases
from zoo.files import digest

FORMAT_VERSION = 1


Wordings = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
"""One phrase needs no list around it."""


class Grammar(Record):
    joins: Wordings = ("and",)
    idle: Wordings = ("idle",)
    negations: Wordings = ("no", "not", "without")
    asides: Wordings = ("with", "using", "near", "from", "under the control of")
    fillers: Wordings = ("a", "an", "the", "is", "are")


class LexiconFile(Record):
    description: str = ""
    instruments: Annotated[dict[str, Wordings], Field(min_length=1)]
    verbs: dict[str, Wordings] = Field(default_factory=dict)
    targets: dict[str, Wordings] = Field(default_factory=dict)
    grammar: Grammar = Grammar()


class Lexicon(Parser):
    """The parser of a lexicon's file."""

    def __init__(self, name: str, file: LexiconFile, where: object) -> None:
        self.name, self.file = name, file
        self.signature = f"{name}-{digest(file.model_dump(exclude={'description'}))[:8]}"
        known: Phrases = defaultdict(dict)
        tables = {"instrument": file.instruments, "verb": file.verbs, "target": file.targets}
        for role, table in tables.items():
            for key, phrases in table.items():
                for phrase in (key.replace("_", " "), *phrases):
                    if not words(phrase):
                        raise ZooError(f"{where}, {role}s.{key}: {phrase!r} holds no word.")
                    other = known[tuple(words(phrase))].setdefault(role, key)
                    if other != key:
                        raise ZooError(
                            f"{where}: {phrase!r} names two {role}s, {other} and {key}. Keep one."
                        )
        for role, phrases in file.grammar:
            for phrase in phrases:
                known[tuple(words(phrase))][role] = phrase
        super().__init__(dict(known), file.instruments)


def load_lexicon(name_or_path: str | Path) -> Lexicon:
    """Read a registered lexicon, or a TOML file."""
    path = registry.find_file("lexicon", name_or_path)
    return Lexicon(
        path.stem, validated(LexiconFile, read_versioned(path, FORMAT_VERSION), path), path
    )


def lexicon_for(sentences: Iterable[str]) -> Lexicon | None:
    """Return the registered lexicon that finds most in the sentences, if it reads half of them."""
    counts = Counter(sentences)

    def found(lexicon: Lexicon) -> int:
        read = [(lexicon.read(sentence), count) for sentence, count in counts.items()]
        if 2 * sum(count for facts, count in read if facts) < counts.total():
            return 0
        return sum(count * sum(map(bool, fact)) for facts, count in read for fact in facts)

    fits = {lexicon: found(lexicon) for lexicon in map(load_lexicon, registry.names("lexicon"))}
    return max(fits, key=fits.__getitem__) if any(fits.values()) else None
