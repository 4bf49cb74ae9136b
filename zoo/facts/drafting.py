"""A first lexicon, from English captions of the form: instruments, verbs, targets."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import tomli_w

from zoo._util.words import words
from zoo.errors import ZooError
from zoo.facts.lexicon import FORMAT_VERSION, Grammar, Lexicon, LexiconFile

ROLES = ("instruments", "verbs", "targets", "findings")
FINDINGS = (
    "bleeding", "haemorrhage", "hemorrhage", "oozing", "smoke", "fog", "fogging", "leak", "leakage",
    "spillage", "perforation", "haematoma", "hematoma", "inflammation", "necrosis", "pus",
)  # fmt: skip
"""A phrase that ends in one of these is a finding wherever it stands. Others show by "there is"."""
FEW_CAPTIONS = 100
"""With more captions than this, a phrase that occurs once is taken for a slip."""
_GRAMMAR = Grammar()
# A letter for each class of word, so that a pattern can describe a clause. N is a noun, V a verb.
_CLASSES = {
    "d": "a an the some another its two both",
    "b": "is are was were being been",
    "j": " ".join(_GRAMMAR.joins),
    "i": " ".join(_GRAMMAR.idle),
    "n": " ".join(_GRAMMAR.negations),
    "a": "with using near from under by of in to for during",
    "p": "on at into onto through around along across over off out up down away",
    "c": "while as but then which that it",
    "t": "there",
    "o": " ".join(_GRAMMAR.alternatives),
    "s": "seen visible present noted absent view",
}
_CLASS = {word: letter for letter, listed in _CLASSES.items() for word in listed.split()}
_TARGETS = re.compile(r"(?<=V)p*d*N(?:jd*N(?!(?:jd*N)*[bVi]))*")
_THERE = re.compile(r"(?<=tb)n?d*N(?:[jo]n?d*N(?!(?:jd*N)*[bVi]))*+(?![Vi])")
_SUBJECTS = re.compile(r"(?<![ad])(?:d*Nj)*d*N(?=b*n?[Vi])")
_PATTERNS = {"instruments": _SUBJECTS, "targets": _TARGETS, "findings": _THERE}
_SILENT_E = re.compile(
    r"([^aeiou]at|[iy][sz]|[^aeou][aiu][dkrs]|[^aeiourl]l|[cuv]|ns|[dr]g|[^o]os)$"
)


@dataclass(frozen=True)
class Unread:
    sentence: str
    count: int
    words: tuple[str, ...]
    """Those that the lexicon does not know."""
    facts: int


def unread_sentences(lexicon: Lexicon, sentences: Iterable[str]) -> list[Unread]:
    """Return those without a fact, then those with unknown words, the commonest first."""
    found = [
        Unread(text, count, tuple(dict.fromkeys(lexicon.unread(text))), len(lexicon.read(text)))
        for text, count in Counter(sentences).most_common()
    ]
    return sorted((u for u in found if u.words or not u.facts), key=lambda u: u.facts > 0)


def _stem(word: str) -> str:
    """Return what the forms of one word share: `cut` for `cutting`, `sutur` for `sutures`."""
    stem = re.sub(r"(?<=...)(ing|ed|(?<!s)s)$", "", word).removesuffix("e")
    return re.sub(r"(.)\1$", r"\1", stem).replace("iz", "is")


def _infinitive(forms: Sequence[str]) -> str:
    """Take the plainest form that was seen, or else guess it by the rules of spelling."""
    for form in sorted(forms, key=len):
        if not form.endswith(("ing", "ed")):
            return re.sub(r"(?<=ch|sh|ss|.x)es$|(?<!s)s$", "", form)
    stem = re.sub(r"(ing|ed)$", "", forms[0])
    if re.search(r"([bdgmnprt])\1$", stem):
        return stem[:-1]
    return stem + "e" * bool(_SILENT_E.search(stem))


def _is_finding(word: str, following: str, before: str) -> bool:
    """Tell "there is charring" from "there is a hook charring the liver"."""
    acts = re.search(r"Nb+n?$", before) is not None and _CLASS.get(following) == "d"
    opened = re.search(r"tbn?d*(N+[jo]n?d*)*$", before) is not None
    return opened or (word in FINDINGS and not acts)


def _classes(tokens: Sequence[str], named: set[str], verbs: set[str]) -> str:
    """Tell verbs from nouns by their endings and their neighbours."""
    found = ""
    for word, following in zip(tokens, [*tokens[1:], ""], strict=True):
        in_subject = re.search(r"(^|[jc]|tb)d*N+$", found) is not None
        if word in _CLASS:
            found += _CLASS[word]
        elif _is_finding(word, following, found):
            found += "N"
        elif word.endswith("ing") and len(word) > 5:
            acts = in_subject or re.search(r"(^|b|bn|j)$", found) is not None
            found += "V" if acts and not (word in named and following in named) else "N"
        elif _CLASS.get(following) == "d":
            found += "V" if in_subject or found.endswith("j") else "N"
        else:
            has_object = following != "" and following not in _CLASS
            acts = in_subject and has_object and word not in named and _stem(word) in verbs
            found += "V" if acts else "N"
    return found


def _phrases(sentence: str, named: set[str], verbs: set[str]) -> Iterator[tuple[str, str]]:
    """Yield each phrase that has a role, with it."""
    for part in re.split(r"[,;:.]\s", sentence):
        if not (tokens := words(part)):
            continue
        pairs = zip(_classes(tokens, named, verbs), tokens, strict=True)
        runs = [(c, " ".join(w for _, w in run)) for c, run in groupby(pairs, lambda p: p[0])]
        shape = "".join(letter for letter, _ in runs)
        roles = {at: "verbs" for at, letter in enumerate(shape) if letter == "V"}
        for role, pattern in _PATTERNS.items():
            for match in pattern.finditer(shape):
                roles |= {at: role for at in range(*match.span()) if shape[at] == "N"}
        for at, (letter, phrase) in enumerate(runs):
            if letter == "N" and phrase.split()[-1] in FINDINGS:
                yield "findings", phrase
                if roles.get(at) == "targets":
                    yield "targets", phrase
            elif at in roles:
                yield roles[at], phrase


def _label_of(phrase: str, labels: Iterable[str], shortened: bool) -> str | None:
    """Return the label that a phrase spells, as `kidney tissue` does `kidney`, or that it shortens.

    Only an instrument is taken to be shortened: a `clip` that is acted on is no `clip_applier`.
    """
    own = {_stem(word) for word in phrase.split()}
    stems = {label: set(map(_stem, _words_of(label))) for label in labels}
    same = [label for label, other in stems.items() if other in (own, own - {_stem("tissue")})]
    near = same or [label for label, other in stems.items() if shortened and own < other]
    return near[0] if len(near) == 1 else None


def _words_of(label: str) -> list[str]:
    return words(label.replace("_", " "))


def _table(
    role: str, seen: Counter[str], labels: Iterable[str], least: int
) -> dict[str, list[str]]:
    """Put the phrases that name one thing under one key."""
    groups: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for phrase, _ in seen.most_common():
        label = None if role == "verbs" else _label_of(phrase, labels, role == "instruments")
        groups[label, "" if label else " ".join(map(_stem, phrase.split()))].append(phrase)
    table: dict[str, list[str]] = defaultdict(list)
    for (label, _), forms in groups.items():
        if label or sum(seen[form] for form in forms) >= least:
            name = label or (_infinitive(forms) if role == "verbs" else forms[0])
            table[name.replace(" ", "_")] += forms
    return table


def draft(sentences: Iterable[str], labels: Mapping[str, str | None]) -> LexiconFile:
    """`labels` gives each box label's kind: `instrument`, `tissue`, or None if it is not known."""
    counts = Counter(sentences)
    labels = {label: kind for label, kind in labels.items() if _words_of(label)}
    named = {word for label in labels for word in _words_of(label)}
    verbs: set[str] = set()
    for _ in range(2):  # The verbs that the first pass is sure of are then known in any form.
        seen: dict[str, Counter[str]] = {role: Counter() for role in ROLES}
        for sentence, count in counts.items():
            for role, phrase in _phrases(sentence, named, verbs):
                seen[role][phrase] += count
        verbs = set(map(_stem, seen["verbs"]))

    # "There is a hook" tells of an instrument, if a label or another caption shows it to be one.
    for phrase in list(seen["findings"]):
        label = _label_of(phrase, labels, shortened=True)
        if label and labels[label] == "instrument":
            seen["instruments"][phrase] += seen["findings"].pop(phrase)
        elif phrase in seen["instruments"] or (label and labels[label] == "tissue"):
            del seen["findings"][phrase]
    least = 1 + (counts.total() > FEW_CAPTIONS)
    tables = {role: _table(role, seen[role], labels, least) for role in ROLES}
    unplaced = {word for sentence in counts for word in words(sentence)}
    unplaced -= {
        word for phrase in (*seen["targets"], *seen["findings"]) for word in phrase.split()
    }
    for label, kind in labels.items():
        if kind or unplaced.issuperset(_words_of(label)):
            tables["targets" if kind == "tissue" else "instruments"].setdefault(label, [])
    for name in tables["instruments"]:
        tables["findings"].pop(name, None)
    if not tables["instruments"]:
        raise ZooError(
            "No instrument was found. A draft needs labelled boxes, or English captions such as "
            '"the hook is dissecting the cystic duct". Name some with --instrument.'
        )
    return LexiconFile.model_validate({role: _tidy(table) for role, table in tables.items()})


def _tidy(table: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Each key is a phrase already."""
    return {
        key: sorted(p for p in table[key] if p.replace(" ", "_") not in table)
        for key in sorted(table)
    }


def as_toml(file: LexiconFile) -> str:
    def line(key: str, phrases: Sequence[str]) -> str:
        quoted = (tomli_w.dumps({"_": phrase}).removeprefix("_ = ").strip() for phrase in phrases)
        return tomli_w.dumps({key: []}).replace("[]\n", f"[{', '.join(quoted)}]")

    lines = [
        "# A draft. Check it before you trust a score: put the phrases that mean one thing on one",
        "# line, and delete what is not what its table says. Each key is also a phrase.",
        f"format_version = {FORMAT_VERSION}",
    ]
    tables = {role: getattr(file, role) for role in ROLES} | {"grammar": file.grammar.model_dump()}
    for name, table in tables.items():
        lines += ["", f"[{name}]", *(line(key, phrases) for key, phrases in table.items())]
    return "\n".join(lines) + "\n"
