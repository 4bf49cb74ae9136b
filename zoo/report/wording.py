"""The words and times that every format of a report shares."""

import re
from collections.abc import Sequence
from math import floor
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # It brings torch, which a search of stored reports does without.
    from zoo.report.segments import Segment

NOTICE = "Machine-written by surgical-zoo. Not for clinical use."
DRAFT_NOTICE = "Research draft of an operative note, machine-written. Not for clinical use."
NO_PHASES = "This model does not recognise the steps of an operation."
STATUSES = {
    "described": "Described",
    "uncertain": "Uncertain",
    "unfamiliar": "Unfamiliar",
    "blank": "Blank",
    "unreadable": "Unreadable",
    "gap": "No frames",
}
REASONS = {
    "uncertain": "Uncertain: the model is not sure enough to say what happens.",
    "unfamiliar": (
        "Unfamiliar: unlike the model's training pictures, so not described or shown. "
        "It may be fluorescence, or a view outside the body."
    ),
    "blank": "Blank: the picture shows nothing to describe.",
    "unreadable": "Unreadable: these frames could not be read.",
    "gap": "No frames: the source has none for this time.",
}


def said(segment: "Segment") -> str:
    return segment.text or REASONS[segment.status]


def chance(probability: float) -> str:
    """No model is certain, so rounding never gives 100%."""
    return f"{min(probability, 0.99):.0%}"


def trust(min_probability: float | None, measured: float | None) -> str:
    """Say how often a model is right, to someone who has read nothing else."""
    if min_probability is None:
        return (
            "How often this model is right has not been calibrated, so check each line against "
            "its frame. Confidence says how readily the words came, not how likely they are true."
        )
    rule = f"A statement is made only if it is at least {min_probability:.0%} likely."
    if measured is None:
        return f"{rule} How often such statements are true has not been measured."
    return (
        f"About {min(round(100 * measured), 99)} in 100 of this model's statements were true on "
        f"the videos that it was calibrated on. It may do worse on others. {rule}"
    )


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def stamp(seconds: float) -> str:
    """WebVTT's hh:mm:ss.ttt."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"


def clock(seconds: float) -> str:
    """1:05, 1:05.5 or 2:01:05."""
    return re.sub(r"^(00:)?0?", "", stamp(round(seconds, 2))).rstrip("0").rstrip(".")


def lasting(seconds: float) -> str:
    """A length, written so that it is not taken for a moment: 40 s, 2 min 5 s or 1 h 12 min."""
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 10:
        return f"{minutes} min {rest} s".removesuffix(" 0 s")
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min".removeprefix("0 h ").removesuffix(" 0 min")


def step_length(start: float, end: float) -> str:
    """What lies between two times of a note, as its reader would work it out."""
    minutes, seconds = divmod(floor(end) - floor(start), 60)
    units = {"h": minutes // 60, "min": minutes % 60, "s": seconds * (minutes < 60)}
    return " ".join(f"{count} {unit}" for unit, count in units.items() if count) or "0 s"
