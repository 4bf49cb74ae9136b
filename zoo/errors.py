"""The error and the warning that are addressed to users."""

import difflib
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Exports run this file too, and have no pydantic.
    from pydantic import ValidationError


class ZooError(Exception):
    """A mistake that the user can mend. The message names the file, the place and the remedy."""


class ZooWarning(UserWarning):
    """The work went on, but perhaps not as the user meant."""


def warn(message: str) -> None:
    warnings.warn(message, ZooWarning, stacklevel=2)


def counted(count: int, noun: str) -> str:
    """1 frame, or 2 frames."""
    return f"{count} {noun}{'s' * (count != 1)}"


def some(items: Iterable[object], most: int = 10) -> str:
    """Join the first few items and count the others."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def listed(problems: Iterable[object], most: int = 100) -> str:
    """Put each different problem on a line, and count those past the first `most`."""
    lines = list(dict.fromkeys(map(str, problems)))
    return "\n".join(lines[:most] + [f"... and {len(lines) - most} more."] * (len(lines) > most))


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known names nearest to a mistyped one."""
    names = sorted(known)
    if near := difflib.get_close_matches(name.lower(), names):
        return f"Did you mean {' or '.join(near)}?"
    return f"Known: {some(names, 30)}." if names else "There are none."


def explain(error: "ValidationError", where: str) -> ZooError:
    """Turn a schema failure into one message that names each place."""
    problems = []
    errors = error.errors()
    parents = {found["loc"][:n] for found in errors for n in range(len(found["loc"]))}
    for found in errors:
        if found["type"] == "too_short" and found["loc"] in parents:
            continue  # It is short only of the items that were refused.
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in found["loc"])
        reason = found["msg"].removeprefix("Value error, ")
        if found["type"] == "extra_forbidden":
            reason = "no such key"
        elif found["type"] == "too_long":
            reason = f"more than the limit of {found['ctx']['max_length']} items"
        elif found["type"] == "model_type":
            reason = "expected keys and values, as in {...}"
        problems.append(f"{place.lstrip('.')}: {reason}" if place else reason)
    more = f" ({len(problems) - 5} more)" if len(problems) > 5 else ""
    return ZooError(f"{where}: {'; '.join(problems[:5]).rstrip('.')}{more}.")
