"""What of private data a model folder may give away: the data's names, and its words.

In a hospital, folders are named for patients, and captions may name them too.
"""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.data.sample import PRIVATE, Sample
from zoo.facts.lexicon import load_lexicon
from zoo.files import read_text
from zoo.model.config import About, Config
from zoo.model.ensemble import Member
from zoo.model.loaded import LoadedModel
from zoo.phases import Procedure
from zoo.phases.recipe import load_procedure
from zoo.recipe import Parts
from zoo.store.folder import NOTE
from zoo.text import SPECIAL_WORDS, TextRules, Vocabulary, words

TRAINED_ON = ", which was trained on "
"""In a line of `lineage`, the data's name follows this."""


def is_neutral(name: str) -> bool:
    return bool(re.fullmatch(rf"{PRIVATE}[0-9a-f]+", name))


def origin(relation: str, about: About) -> str:
    """Return a line of `lineage`, which credits a model's data and repeats its terms."""
    source = f"{relation} {about.name}{(TRAINED_ON + about.data) * bool(about.data)}."
    return " ".join(filter(None, (source, about.data_about, *about.caveats)))


def _bundled_data() -> list[str]:
    return [e.name for e in registry.entries("dataset") if e.source == "surgical-zoo"]


def _may_be_shared(name: str, about: About) -> bool:
    # Format 1 did not say whether its data was public. The bundled data sets are.
    return not name or is_neutral(name) or name in (*about.public_names, *_bundled_data())


def without_private_names(config: Config) -> Config:
    """Number the data sets that a config names without leave, as those of format 1 do."""
    about, numbers = config.about, dict[str, str]()

    def neutral(name: str) -> str:
        if _may_be_shared(name, about):
            return name
        return numbers.setdefault(name, f"{PRIVATE}{len(numbers) + 1}")

    def ancestor(line: str) -> str:
        model, found, rest = line.partition(TRAINED_ON)
        names = (rest[: stop.start()] for stop in re.finditer(r"\.(?: |$)", rest))
        if not found or any(_may_be_shared(name, about) for name in names):
            return line
        # A name may hold a full stop, so nothing tells where it ends and the terms begin.
        return f"{model}{found}{neutral(rest.removesuffix('.'))}."

    data, evaluations = neutral(about.data), []
    for old in about.evaluations:
        name = neutral(old.data)
        signature = old.signature.replace(f"data:{old.data}", f"data:{name}", 1)
        evaluations.append(old.model_copy(update={"data": name, "signature": signature}))
    lineage = tuple(map(ancestor, about.lineage))
    return config.described(data=data, evaluations=tuple(evaluations), lineage=lineage)


IDENTIFIER = "like a name, a number or a date"
ONE_GROUP = "from one group only, as far as is recorded"
UNRECORDED = "of unknown origin: this folder does not record which groups used them"
SETTINGS = "from your lexicon, abbreviations or prompt"
PHASES = "from the names of your phases, or the wording of your note"
_NUMBER = re.compile(r"\d{3}|\d\W\d+\W\d|\w@\w")
_TITLES = {"dr", "doctor", "miss", "mr", "mrs", "ms", "prof", "professor"}


def _is_identifier(spelling: str) -> bool:
    return bool(_NUMBER.search(spelling)) or (spelling[:1].isupper() and spelling[1:].islower())


def _own_words(known: Iterable[str]) -> set[str]:
    return set(known) - set(SPECIAL_WORDS)


def with_shared_words(
    config: Config, vocabulary: Vocabulary, samples: Iterable[Sample], *, public: bool
) -> Config:
    """Record the words that may be published unread. They are in the vocabulary already.

    Samples without a group may all be one patient's, so they count as one group.
    """
    groups, named = defaultdict[str, set[str | None]](set), set[str]()
    for sample in samples:
        for sentence in sample.references:
            said = vocabulary.rules.words(sentence)
            named |= {word for title, word in pairwise(said) if title in _TITLES}
            for word in said:
                groups[word].add(sample.group)

    def is_common(word: str) -> bool:
        spelling = vocabulary.spellings.get(word, word)
        return len(groups[word]) > 1 and word not in named and not _is_identifier(spelling)

    shared = {w for w in groups.keys() & set(vocabulary.words) if public or is_common(w)}
    return config.described(
        shared_words=tuple(sorted({*shared, *(config.about.shared_words or ())}))
    )


def shared_words(config: Config, vocabulary: Vocabulary) -> tuple[str, ...]:
    """Return the record. Without one, all words if only bundled data sets were used, else none."""
    about, public = config.about, _bundled_data()
    if about.shared_words is not None:
        return about.shared_words
    ancestors = [line.partition(TRAINED_ON)[2] for line in about.lineage if TRAINED_ON in line]
    names = [name.partition(".")[0] for name in ancestors] + [about.data] * bool(about.data)
    if not names or not set(names) <= set(public):
        return ()
    known = (member.words for member in _members(config))
    return tuple(sorted(_own_words(vocabulary.words).union(*map(_own_words, known))))


def _members(parts: Parts) -> list[Member]:
    """Return an ensemble's members, and theirs."""
    if not parts.model or parts.model.name != registry.default("ensemble"):
        return []
    own = [Member.model_validate(member) for member in parts.model.options["members"]]
    return [each for member in own for each in (member, *_members(member))]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.items() if isinstance(value, dict) else value:
            yield from _strings(inner)


def _settings(parts: Parts, rules: TextRules) -> tuple[list[str], list[str]]:
    """Return what the user wrote, such as a prompt, and the labels that the data gave."""
    written, labels = list(_strings([rules.abbreviations, rules.suffixes])), list[str]()
    for kind, part in () if _members(parts) else parts.parts.items():
        declared = inspect.signature(registry.find(kind, part.name).load()).parameters
        for name, value in part.options.items():
            if not isinstance(value, str):
                labels += _strings(value)
            elif " " in value and (name not in declared or value != declared[name].default):
                written.append(value)  # One word is the name of a part, such as a backbone.
    return written, labels


def doubtful_words(config: Config, vocabulary: Vocabulary) -> dict[str, list[str]]:
    """Return the words in a model's files that a person must read before they leave, by reason."""
    about, members = config.about, _members(config)
    learned, spellings = _own_words(vocabulary.words), dict(vocabulary.spellings)
    written, labels = _settings(config, config.text)
    for member in members:
        learned |= _own_words(member.words)
        spellings |= member.spellings
        more = _settings(member, member.text)
        written, labels = written + more[0], labels + more[1]
    if lexicon := config.read_lexicon():
        bundled = (
            e.name for e in registry.entries("lexicon") if e.source.startswith("surgical-zoo")
        )
        if all(lexicon.file != load_lexicon(name).file for name in bundled):
            written += _strings(list(lexicon.file.model_dump(exclude_defaults=True).values()))

    typed = {word for text in written for word in words(text.replace("_", " "))}
    found = dict.fromkeys(typed, SETTINGS)
    found |= dict.fromkeys(learned, UNRECORDED if about.shared_words is None else ONE_GROUP)
    found |= {word: IDENTIFIER for word in found if _is_identifier(spellings.get(word, word))}
    found |= {label: IDENTIFIER for label in labels if _NUMBER.search(label)}
    prose = f"{about.name} {about.title} {about.description}"
    found |= dict.fromkeys(re.findall(r"\d{5,}", prose), IDENTIFIER)  # A year is shorter.
    doubtful = sorted(found.keys() - set(shared_words(config, vocabulary)))
    reasons = (IDENTIFIER, ONE_GROUP, UNRECORDED, SETTINGS)
    listed = {reason: [word for word in doubtful if found[word] == reason] for reason in reasons}
    return {reason: listed[reason] for reason in reasons if listed[reason]}


def doubtful_phase_words(model: LoadedModel) -> dict[str, list[str]]:
    """Return the words of a procedure and of a note's template that no installed plugin has."""

    def words_of(procedure: Procedure | None, template: str | None) -> set[str]:
        texts = [*_strings(procedure.model_dump() if procedure else None), template or ""]
        return {word for text in texts for word in words(text.replace("_", " "))}

    own = words_of(model.procedure, model.note_template)
    for name in registry.names("procedure") if own else ():
        own -= words_of(load_procedure(name), None)
    for entry in registry.entries("model") if own else ():
        if (file := Path(str(entry.target), NOTE)).is_file():
            own -= words_of(None, read_text(file))
    return {PHASES: sorted(own)} if own else {}
