"""The page on which a person confirms, corrects or skips one line after another."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from zoo._util.words import words
from zoo.facts.lexicon import Lexicon
from zoo.files import digest
from zoo.report.rendering import environment
from zoo.report.stored import PRIVATE

PAGE, BLANK_SHEET = f"{PRIVATE}/label.html", f"{PRIVATE}/frames.csv"
SHEET_VERSION = 1
"""That of a report's corrections, which the page saves too."""
EMPTY_VIEW = "no instrument is visible"


@dataclass(frozen=True)
class Card:
    """One frame or span, with the line that is offered for it."""

    fingerprint: str
    """Of the video's file, or of the frame's own."""
    start: float | None
    heading: str
    picture: bytes
    """A JPEG."""
    line: str = ""
    hint: str = ""
    end: float | None = None
    sound: bytes = b""
    """A WAV."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """Further columns of its row in the saved sheet."""
    if_unchanged: Mapping[str, str] = field(default_factory=dict)
    """Those that the row has only if the line is confirmed as it was offered."""


def write_page(
    folder: Path,
    cards: Iterable[Card],
    *,
    title: str,
    advice: str,
    then: str,
    lexicon: Lexicon | None = None,
) -> None:
    """Write `PAGE` and its pictures, one at a time. All of it is patient data, so lies in private/.

    `then` is the command that takes the saved sheet.
    """
    (private := folder / PRIVATE).joinpath("frames").mkdir(parents=True, exist_ok=True)
    listed: list[dict[str, Any]] = []
    for number, card in enumerate(cards, 1):
        entry: dict[str, Any] = dict(
            vars(card), cells=dict(card.cells), if_unchanged=dict(card.if_unchanged)
        )
        for key, suffix in (("picture", "jpg"), ("sound", "wav")):
            if content := entry.pop(key):
                entry[key] = f"frames/{number:04d}.{suffix}"
                (private / entry[key]).write_bytes(content)
        listed.append(entry)
    loader = jinja2.ChoiceLoader(list(map(jinja2.PackageLoader, ("zoo.labelling", "zoo.report"))))
    page = environment("html").overlay(loader=loader).get_template("label.html.j2")
    text = page.render(
        title=title,
        advice=advice,
        then=then,
        cards=listed,
        key=digest(sorted(repr((c["fingerprint"], c["start"], c["end"])) for c in listed)),
        lexicon=lexicon and _words_of(lexicon),
    )
    # A file's name need not be valid UTF-8.
    (folder / PAGE).write_bytes(text.encode(errors="replace"))


def write_blank_sheet(folder: Path, places: Iterable[tuple[str, float | None]]) -> None:
    """List the cards' fingerprints and times, for whoever would rather fill in a spreadsheet."""
    with (folder / BLANK_SHEET).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["format_version", "number", "fingerprint", "start", "caption"])
        for number, (fingerprint, start) in enumerate(places, 1):
            writer.writerow([SHEET_VERSION, number, f"fp-{fingerprint}", start, ""])


def _words_of(lexicon: Lexicon) -> dict[str, Any]:
    """Return the phrases that it reads, and for each of its terms the words that a click adds."""
    file = lexicon.file

    def phrase(*parts: str) -> str:
        """Small words are left out where the lexicon, perhaps of another language, lacks them."""
        return " ".join(part for part in parts if not lexicon.unread(part))

    terms = []
    tables = {"instrument": file.instruments, "verb": file.verbs, "target": file.targets}
    for role, table in (tables | {"finding": file.findings}).items():
        for key, others in table.items():
            name = key.replace("_", " ")
            if role == "instrument":
                article = "an" if name[0] in "aeiou" else "a"
                text = phrase(name, "are") if name.endswith("s") else phrase(article, name, "is")
            elif role == "verb":
                name = text = next(
                    (f for f in (name, *others) if f.split()[0].endswith("ing")), name
                )
            else:
                text = phrase("the" if role == "target" else "there is", name)
            terms.append({"role": role, "key": key, "name": name, "text": text})
    return {
        "terms": terms,
        "phrases": [[" ".join(phrase), roles] for phrase, roles in lexicon.phrases.items()],
        "join": next(iter(file.grammar.joins), ""),
        "idle": next(iter(file.grammar.idle), ""),
        "empty": " ".join(words(EMPTY_VIEW)),
    }
