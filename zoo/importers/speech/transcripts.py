"""A video's transcript: a sheet that is written once, and is the user's from then on.

People say names aloud, so a row becomes training data only after a person has passed it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo import outputs
from zoo._util.words import cased_words, words
from zoo.data import manifest
from zoo.data.table import Row
from zoo.errors import ZooError, counted, some, warn
from zoo.importers.names import files_under

FOLDER = "transcripts"
COLUMNS = ("reviewed", "start", "end", "caption", "maybe_names", "origin", "fingerprint")
MARK = 8
"""A transcript's name holds so many letters of its video's fingerprint, and is found by them."""
_UNREAD = (".xls", ".ods", ".numbers")
_YES = frozenset({"yes", "y", "x", "ok", "true", "1", "ja", "oui", "si", "sí", "wahr", "vrai"})
_TITLES = frozenset(
    {"dr", "doctor", "prof", "professor", "mr", "mister", "mrs", "ms", "miss", "nurse", "sister"}
    | {"doktor", "herr", "herrn", "frau", "schwester", "patient", "patientin"}
)
_CAPITALISE_NOUNS = ("de", "lb")


@dataclass(frozen=True)
class Sentence:
    text: str
    start: float
    end: float
    language: str


def maybe_names(
    sentence: Sentence, known: Collection[str], is_proper: Callable[[str], bool]
) -> list[str]:
    """Return the words that look like a name, a date or a record's number, and are not `known`."""
    found, said = [], cased_words(sentence.text)
    for before, word in zip(["", *said], said, strict=False):
        capital = word[0].isupper() and word.lower() not in known and word.split("'")[0] != "I"
        if before.lower() in _TITLES:
            name = capital
        elif sentence.language in _CAPITALISE_NOUNS:
            name = capital and before in found
        else:
            name = capital and (bool(before) or is_proper(word))
        if (name and word.lower() not in _TITLES) or re.search(r"\d{3}|\d\W\d+\W\d", word):
            found.append(word)
    return list(dict.fromkeys(found))


def _time(seconds: float) -> str:
    """A spreadsheet takes 12.05 for a date and drops the hours of 1:02:03.5, but leaves this."""
    minutes, rest = divmod(round(seconds, 2), 60)
    return f"{minutes:.0f}m{rest:05.2f}s"


def write_transcript(
    folder: Path, name: str, fingerprint: str, sentences: Iterable[tuple[Sentence, Sequence[str]]]
) -> None:
    """Each sentence comes with its `maybe_names`."""
    same = (manifest.TRANSCRIBED, f"fp-{fingerprint}")
    rows = (("no", _time(s.start), _time(s.end), s.text, " ".join(n), *same) for s, n in sentences)
    with outputs.file(folder / f"{name}.{fingerprint[:MARK]}.csv", "transcript") as file:
        manifest.write_rows(file, COLUMNS, rows)


def find_transcript(folder: Path, fingerprint: str) -> Path | None:
    """A spreadsheet may have saved it in another format, and the video may have been renamed."""
    tables = files_under([folder], {*manifest.SUFFIXES, *_UNREAD}) if folder.is_dir() else ()
    return _only(tables, fingerprint[:MARK])


def refuse_copies(transcript: Path, files: Iterable[Path]) -> None:
    """The copy that was not edited would bring back the names that the other has lost."""
    for mark in re.findall(rf"\.([0-9a-f]{{{MARK}}})", transcript.name)[-1:]:
        _only(files, mark)


def _only(files: Iterable[Path], mark: str) -> Path | None:
    found = [file for file in files if f".{mark}" in file.name and file.name[:2] != "~$"]
    if len(found) > 1:
        raise ZooError(
            f"{some(found)} are transcripts of one video. Keep the one that you have edited."
        )
    return next(iter(found), None)


def is_transcript(rows: Sequence[Row]) -> bool:
    transcribed = any(manifest.origin_of(row.cells) == manifest.TRANSCRIBED for row in rows)
    return transcribed and not rows[0].headers.keys().isdisjoint({"reviewed", "maybe_names"})


def is_passed(row: Row) -> bool:
    """A row that the user added is theirs."""
    if "reviewed" not in row.cells and not manifest.origin_of(row.cells):
        return True
    return row.cells.get("reviewed", "").lower() in _YES


def names_left(row: Row) -> list[str]:
    said = set(words(row.cells.get("caption", "")))
    return [w for w in cased_words(row.cells.get("maybe_names", "")) if said >= set(words(w))]


def passed_rows(path: Path, rows: Sequence[Row], *, all_read: bool) -> list[Row]:
    """Keep what was reviewed. Even with `all_read`, a row that holds a name needs its own yes."""
    spoken = [row for row in rows if "caption" in row.cells]  # To empty a cell is to drop its row.
    kept = [row for row in spoken if is_passed(row) or (all_read and not names_left(row))]
    left = sorted({row.number for row in spoken} - {row.number for row in kept})
    if left and all_read:
        warn(
            f"{path}: left out row {some(left)}, which may still hold a name. Take the name out, "
            "or write yes in the column reviewed."
        )
    elif left and kept:
        warn(f"{path}: left out {counted(len(left), 'row')} that nobody has reviewed.")
    elif left:
        raise ZooError(
            f"{path}: nobody has reviewed this transcript, and people say names aloud. Read and "
            "correct it. Then add --reviewed, or write yes in that column of each row to import."
        )
    return kept
