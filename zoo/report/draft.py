"""The draft of an operative note, as the page shows it and as report.json stores it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from math import floor

from zoo._util.escaping import markdown
from zoo.report.wording import DRAFT_NOTICE, clock, step_length

LEAST_GAP = 8.0
"""More seconds than this without a step are said to have none."""
BLANK = "________"


@dataclass(frozen=True)
class Words:
    text: str
    time: float | None = None
    """The moment that they link to."""


Prose = tuple[Words, ...]


@dataclass(frozen=True)
class Step:
    """A line of the note: a phase, seen or not, or a stretch that has none."""

    phase: str | None
    title: str
    span: tuple[float, float] | None
    """None if it was not seen."""
    words: Prose = ()
    instruments: tuple[str, ...] = ()
    """Those that its words name, as the model calls them."""
    doubt: Prose = ()
    """About its start."""
    blanks: tuple[str, ...] = ()
    # What is usual is kept, so that flags follow a boundary that the surgeon moves.
    usual: float | None = None
    """Its median length in the known operations."""
    longest: float | None = None
    if_longer: str = ""
    follows: tuple[str, ...] = ()
    if_earlier: str = ""


@dataclass(frozen=True)
class Clip:
    title: str
    start: float
    end: float


@dataclass(frozen=True)
class Draft:
    title: str
    whole: bool
    scope: str
    """Says that the note covers only what was seen. Empty if it is `whole`."""
    caveats: tuple[str, ...]
    """Those of the model that found its steps."""
    opening: tuple[str, ...]
    steps: tuple[Step, ...]
    """In order of time. One that was not seen stands where it usually comes."""
    closing: tuple[str, ...]
    usual_order: tuple[str, ...]
    event_titles: dict[str, str]
    not_seen: str
    unnamed: str
    clip: Clip | None

    def flags(self, step: Step) -> list[str]:
        """Say what a reviewer would look at in a step."""
        if step.span is None:
            return []
        start, end = step.span
        later = {other.phase for other in self.steps if other.span and other.span[0] > start}
        flags = [step.if_earlier] if later.intersection(step.follows) else []
        return flags + [step.if_longer] * (step.longest is not None and end - start > step.longest)


def moment(seconds: float) -> Words:
    """A note gives whole seconds, as a player does."""
    return Words(clock(floor(seconds)), seconds)


def plain(prose: Prose) -> str:
    return "".join(words.text for words in prose)


def as_markdown(draft: Draft, provenance: str, cautions: Iterable[str]) -> str:
    """Each moment links to the page. templates/note.js saves a completed note in the same form."""

    def blanks(labels: Iterable[str], indent: str = "") -> list[str]:
        return [f"{indent}- {markdown(label)}: {BLANK}" for label in labels]

    lines = []
    for step in draft.steps:
        head, said = f"**{markdown(step.title)}**", [markdown(draft.not_seen)]
        if step.span:
            start, end = (_linked((moment(time),)) for time in step.span)
            head += f", {start}\N{EN DASH}{end} ({step_length(*step.span)})"
            flags = (f"**{markdown(flag)}**" for flag in draft.flags(step))
            said = [_linked(step.words), _linked(step.doubt), *flags]
        lines += [" ".join(filter(None, [f"- {head}.", *said])), *blanks(step.blanks, "  ")]
    parts = (
        f"# {markdown(draft.title)}",
        f"**{DRAFT_NOTICE}**",
        markdown(provenance),
        *(f"> {markdown(caution)}" for caution in cautions),
        "\n".join(blanks(draft.opening)),
        "---",
        "\n".join(lines),
        "---",
        "\n".join(blanks(draft.closing)),
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def _linked(prose: Prose) -> str:
    def written(words: Words) -> str:
        if words.time is not None:
            return f"[{markdown(words.text)}](report.html#t{floor(words.time)})"
        # The spaces at its ends stay, and a last "!" would make a picture of the next link.
        escaped = re.sub(r"\S(.*\S)?", lambda inside: markdown(inside[0]), words.text)
        return re.sub("!$", r"\\!", escaped)

    return "".join(map(written, prose))
