"""Names that belong to one operation: a recorder's chapters, and copies of a file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

_NUMBERED = re.compile(
    r"(?P<stem>.*?)(?:[ ._(-]{0,3}(?<![a-z])(?P<word>part|pt|ch|chap|chapter|seg|segment|teil)"
    r"[ ._-]?|[ ._(-]{1,3}|(?<![^/]))(?P<number>0{0,4}[0-9]{1,3})(?: ?of ?[0-9]+)?\)?"
)
_GOPRO = re.compile(r"(?P<folder>(?:.*/)?)g(?:opr|[hxp](?P<number>[0-9]{2}))(?P<video>[0-9]{4})")
_DATE = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}(?:[ ._-][0-9]{1,2}){2}$")
_YEAR = re.compile(r"(?<![0-9a-z])(?:19|20)[0-9]{2}(?![0-9])")
_COPY = re.compile(
    r"(?:[ ._(-]{1,3}(?:copy|copie|copia|cópia|kopie|kopia|another copy|edit|edited|trim|trimmed"
    r"|converted|compressed|backup|duplicate)(?:[ _-]?\(?[0-9]{1,2})?\)?){1,4}$"
    r"|(?<![^/])copy of "
)
# After these words, a number counts operations.
_CASES = re.compile(
    r"(?<![a-z])(?:case|patient|pat|p|subject|op|operation|surgery|procedure|study|fall|id)$"
)
# After these, it may count operations or chapters.
_FILES = re.compile(
    r"(?<![a-z])(?:video|vid|v|seq|sequence|clip|movie|mov|mvi|img|dji|rec|recording|file|group)$"
)


@dataclass(frozen=True)
class Chapter:
    operation: str
    """In lower case. It is empty where a name is just a number."""
    number: int
    clear: bool
    """The name says `part` or the like, or has a number of its own before the chapter's."""


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def chapter_of(name: str) -> Chapter | None:
    """Read a name without its suffix, such as `case1_002`, `case1/part 2` or GoPro's `GH020413`."""
    name = _plain(name)
    if found := _GOPRO.fullmatch(name):
        return Chapter(f"{found['folder']}gopr{found['video']}", int(found["number"] or 0), True)
    if not (found := _NUMBERED.fullmatch(name)) or _DATE.search(name):
        return None
    stem, bare = found["stem"].rstrip("/"), found["stem"][-1:] in ("", "/")
    if not found["word"] and (_CASES.search(stem) or (bare and len(found["number"]) < 3)):
        return None
    if found["word"] == "pt" and not stem:  # A patient.
        return None
    clear = bool(found["word"] or re.search("[0-9]", _YEAR.sub("", stem)))
    return Chapter(stem, int(found["number"]), clear)


def chapters(names: Iterable[str]) -> dict[str, dict[str, Chapter]]:
    """Return each operation's names in order. `case1` is the first where `case1_2` follows."""
    found: dict[str, dict[str, Chapter]] = defaultdict(dict)
    unnumbered = []
    for name in names:
        if chapter := chapter_of(name):
            found[chapter.operation][name] = chapter
        else:
            unnumbered.append(name)
    for name in unnumbered:
        if others := found.get(_plain(name)):
            first = min(1, *(chapter.number - 1 for chapter in others.values()))
            others[name] = Chapter(_plain(name), first, True)
    return {
        operation: dict(sorted(parts.items(), key=lambda part: part[1].number))
        for operation, parts in found.items()
    }


def is_whole(parts: Collection[Chapter]) -> bool:
    """Say whether the chapters count up from the first, with none missing or there twice."""
    numbers = [chapter.number for chapter in parts]
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def kin(names: Iterable[str]) -> list[list[str]]:
    """Return the sets of names that may well be of one operation."""
    originals = {name: _COPY.sub("", _plain(name)) for name in names}
    found, operations = chapters(set(originals.values())), dict[str, str]()
    for operation, parts in found.items():
        # `smith_001` beside `jones_001` is a chapter. Where all are `chole_NNN`, they are cases.
        named = len(found) > 1 and operation and not _FILES.search(operation)
        if named or any(chapter.clear for chapter in parts.values()):
            operations |= dict.fromkeys(parts, operation)
    families = defaultdict(list)
    for name, original in originals.items():
        families[operations.get(original, original)].append(name)
    return [family for family in families.values() if len(family) > 1]
