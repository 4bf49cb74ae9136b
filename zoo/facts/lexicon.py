"""Lexicons: editable lists of the phrases that name instruments, verbs, targets and findings."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, AliasPath, BaseModel, BeforeValidator, Field

from zoo import registry
from zoo._util.documents import Record, optional, read_versioned, validated
from zoo._util.words import words
from zoo.errors import ZooError
from zoo.facts.parsing import Parser, Phrases
from zoo.files import digest, read_json

FORMAT_VERSION = 2
"""Version 1 has no findings."""
OWN = "own"
"""What a lexicon that is not registered is called in all that is stored. A file's name may tell
whose it is."""


Wordings = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
"""One phrase needs no list around it."""


class Grammar(Record):
    joins: Wordings = ("and",)
    idle: Wordings = ("idle",)
    negations: Wordings = ("no", "not", "without")
    asides: Wordings = ("with", "using", "near", "from", "under the control of")
    fillers: Wordings = ("a", "an", "the", "is", "are")
    openers: Wordings = optional(("there is", "there are", "there was", "there were"))
    alternatives: Wordings = optional(("or", "nor"))
    absences: Wordings = optional(
        ("absent", "not seen", "not visible", "not present", "stopped", "has stopped")
    )


FOR_FINDINGS = ("openers", "alternatives", "absences")
"""The grammar that only a lexicon with findings uses."""


class LexiconFile(Record):
    description: str = ""
    instruments: Annotated[dict[str, Wordings], Field(min_length=1)]
    verbs: dict[str, Wordings] = Field(default_factory=dict)
    targets: dict[str, Wordings] = Field(default_factory=dict)
    findings: dict[str, Wordings] = optional({})
    grammar: Grammar = Grammar()


class Lexicon(Parser):
    """The parser of a lexicon's file."""

    def __init__(self, name: str, file: LexiconFile, where: object) -> None:
        self.name, self.file = name, file
        self.signature = f"{name}-{digest(file.model_dump(exclude={'description'}))[:8]}"
        known: Phrases = defaultdict(dict)
        tables = {"instrument": file.instruments, "verb": file.verbs, "target": file.targets}
        if both := file.findings.keys() & file.instruments.keys():
            raise ZooError(f"{where}: {min(both)} is both an instrument and a finding. Keep one.")
        for role, table in (tables | {"finding": file.findings}).items():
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
            for phrase in phrases if file.findings or role not in FOR_FINDINGS else ():
                known[tuple(words(phrase))][role] = phrase
        known.setdefault(("in", "view"), {"fillers": "in view"})  # As a model words its facts.
        super().__init__(dict(known), file.instruments)

    @property
    def registered(self) -> str | None:
        """Its name, if an installed lexicon of that name has the same words."""
        known = self.name in registry.names("lexicon")
        return self.name if known and load_lexicon(self.name).signature == self.signature else None


LexiconSource = str | Path | Lexicon


def load_lexicon(name_or_path: LexiconSource) -> Lexicon:
    """Read a registered lexicon, a TOML file, or the lexicon in a model's folder."""
    if isinstance(name_or_path, Lexicon):
        return name_or_path
    config = Path(name_or_path).expanduser() / "config.json"
    if name_or_path not in registry.names("lexicon") and config.is_file():
        return _of_model(config)
    path = registry.find_file("lexicon", name_or_path)
    return Lexicon(
        path.stem, validated(LexiconFile, read_versioned(path, FORMAT_VERSION), path), path
    )


class _Carrier(BaseModel):
    """What a model's config says of its lexicon. Scoring files does without the rest, and torch."""

    file: LexiconFile | None = Field(
        None, validation_alias=AliasChoices(AliasPath("facts", "lexicon"), "lexicon")
    )
    name: str | None = Field(None, validation_alias=AliasPath("about", "lexicon"))


def _of_model(config: Path) -> Lexicon:
    found = validated(_Carrier, read_json(config), config)
    if lexicon := kept_as(found.file, found.name):
        return lexicon
    raise ZooError(f"{config.parent}: this model has no lexicon. Give a TOML file.")


def kept_as(file: LexiconFile | None, name: str | None) -> Lexicon | None:
    """Return the lexicon of a model or a report. Older ones hold only a registered name."""
    if file is None:
        return load_lexicon(name) if name and name in registry.names("lexicon") else None
    named = Lexicon(name or OWN, file, "The stored lexicon")
    changed = name in registry.names("lexicon") and not named.registered
    return Lexicon(OWN, file, "The stored lexicon") if changed else named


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
