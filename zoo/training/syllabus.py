"""Comparing lexicons and labels: what a taught model keeps, what it adds, and what goes unread."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from zoo._util.words import words
from zoo.data.sample import Sample
from zoo.errors import ZooError, counted, some, warn
from zoo.evaluation.calibrate import reads_most
from zoo.facts.lexicon import Lexicon, LexiconFile
from zoo.interfaces import Syllabus
from zoo.interfaces.teaching import Role

ROLES: tuple[Role, ...] = ("instrument", "finding", "verb", "target")
RECURRING = 3
"""A word that this many captions use may be a class that the lexicon lacks."""
OUR_WORDS = frozenset({"in", "view", "instrument", "visible"})
"""A model's lines and the labelling page use these, whatever the lexicon."""


def table_of(lexicon: LexiconFile, role: Role) -> Mapping[str, Sequence[str]]:
    table: Mapping[str, Sequence[str]] = getattr(lexicon, f"{role}s")
    return table


def syllabus_for(old: Lexicon | None, new: Lexicon) -> Syllabus:
    """A class lives on where the new lexicon has its name, or else one of its synonyms."""

    def successor(name: str, role: Role) -> str | None:
        synonyms = table_of(old.file, role).get(name, ()) if old else ()
        phrases = (tuple(words(text.replace("_", " "))) for text in (name, *synonyms))
        return next(filter(None, (new.phrases.get(p, {}).get(role) for p in phrases)), None)

    names = {role: tuple(table_of(new.file, role)) for role in ROLES}
    return Syllabus(new.file.model_dump(mode="json"), names, successor)


def heirs(old: Lexicon | None, syllabus: Syllabus) -> dict[tuple[Role, str], str | None]:
    """Return the new name of each of the parent's classes, or None."""
    known = ((role, name) for role in ROLES for name in (table_of(old.file, role) if old else ()))
    return {(role, name): syllabus.successor(name, role) for role, name in known}


def in_new_names(samples: Sequence[Sample], syllabus: Syllabus) -> list[Sample]:
    """Rename the labels of boxes, masks and lists, which may use any of the lexicon's phrases."""
    unknown = set[str]()

    def subject(label: str) -> str | None:
        return syllabus.successor(label, "instrument") or syllabus.successor(label, "finding")

    def renamed(sample: Sample) -> Sample:
        graph, mask, listed = sample.graph, sample.mask, sample.instruments
        if graph:
            for found, box in zip(graph.objects, graph.unit_boxes(), strict=True):
                known = subject(found.label) or syllabus.successor(found.label, "target")
                if not (known or found.kind == "tissue" or box == (0, 0, 1, 1)):
                    unknown.add(found.label)
            objects = (
                found.model_copy(update={"label": subject(found.label) or found.label})
                for found in graph.objects
            )
            graph = graph.model_copy(update={"objects": tuple(objects)})
        if mask:
            labels = (syllabus.successor(label, "target") or label for label in mask.labels)
            mask = replace(mask, labels=tuple(labels))
        listed = listed and tuple(subject(label) or label for label in listed)
        return replace(sample, graph=graph, mask=mask, instruments=listed)

    found = list(map(renamed, samples))
    if unknown:
        warn(f"The boxes of {some(sorted(unknown))} are not used. Add them to the lexicon.")
    return found


def _unknown(lexicon: Lexicon, sentence: str) -> list[str]:
    return [word for word in lexicon.unread(sentence) if word not in OUR_WORDS]


def _unread(lexicon: Lexicon, samples: Sequence[Sample]) -> list[str]:
    """Return the recurring words that the lexicon lacks, with their counts, the commonest first."""
    each = (dict.fromkeys(_unknown(lexicon, text), 1) for s in samples for text in s.references)
    counts = sum(map(Counter, each), Counter[str]())
    return [f"{word} ({count})" for word, count in counts.most_common() if count >= RECURRING]


def check_reads(lexicon: Lexicon, samples: Sequence[Sample]) -> None:
    """What a caption does not name is taught as absent, so an unread name teaches a falsehood."""
    unread = _unread(lexicon, samples)
    lacks = f" It does not know these words of the captions: {some(unread, 20)}." * bool(unread)
    doubtful = [s for s in samples if any(_unknown(lexicon, text) for text in s.references)]
    if not any(lexicon.read(text) for sample in samples for text in sample.references) or (
        2 * len(doubtful) > len(samples) and not reads_most(lexicon, samples)
    ):
        raise ZooError(
            f"The lexicon {lexicon.name} finds no instrument or finding in most captions.{lacks} "
            "Add your instruments, verbs, targets and findings to it."
        )
    if unread:
        warn(
            f"The lexicon {lexicon.name} is used.{lacks} Add any that names an instrument, a verb, "
            "a target or a finding, and list the others under grammar.fillers."
        )


def check_same_classes(lexicon: Lexicon, samples: Sequence[Sample], model: str) -> None:
    """Fine-tuning leaves a feature's classes as they are, so the captions must be about those."""

    def is_lost(sentence: str) -> bool:
        """Whether an unknown word stands where an instrument, a verb or a target is missing."""
        scanned, facts = list(lexicon.scan(sentence)), lexicon.read(sentence)
        idle = any("idle" in meanings for meanings in scanned)
        whole = facts and all(f.depth == 3 or f.finding or (idle and not f.verb) for f in facts)
        return bool(_unknown(lexicon, sentence)) and not whole

    sentences = [sentence for sample in samples for sentence in sample.references]
    lost, unread = sum(map(is_lost, sentences)), some(_unread(lexicon, samples), 20)
    remedy = (
        "To teach it other instruments, verbs, targets or findings, list them in a lexicon and add "
        "--lexicon FILE. `zoo lexicon draft` starts one from your captions."
    )
    lacks = f" It lacks {unread}." * bool(unread)
    if 2 * lost > len(sentences):
        raise ZooError(
            f"{model} states only what its lexicon lists, and that does not read {lost} of these "
            f"{counted(len(sentences), 'caption')}.{lacks} {remedy}"
        )
    if unread:
        warn(f"{model} will go on stating only what its lexicon lists.{lacks} {remedy}")
