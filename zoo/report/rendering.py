"""The templates, and the filters that keep text as text in each format."""

import base64
import functools
import hashlib
import html
import zlib
from collections.abc import Iterator, Sequence

import jinja2

from zoo._util.escaping import markdown
from zoo.data.graph import Box
from zoo.errors import counted
from zoo.facts import table
from zoo.report import draft, wording
from zoo.report.pictures import COLOURS
from zoo.report.totals import SOME_INSTRUMENT, brief, spoken

STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
"""Round numbers of seconds between the marks of an axis."""
NAMELESS = "#8a8f98"


def as_cue(text: object) -> str:
    return html.escape(" ".join(str(text).split()), quote=False)


def data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def script_hash(script: str) -> str:
    """Name a script as a content security policy does, so that no other can run."""
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


def colour(name: str, known: Sequence[str]) -> str:
    """An instrument's colour follows from its place in the lexicon, never from the recording."""
    if name == SOME_INSTRUMENT:
        return NAMELESS
    place = known.index(name) if name in known else zlib.crc32(name.encode())
    return COLOURS[place % len(COLOURS)]


def ticks(start: float, end: float) -> list[float]:
    """Return at most seven round times between two."""
    step = next((s for s in STEPS if (end - start) / s <= 6), 3600 * ((end - start) // 21600 + 1))
    first = -(-start // step)
    return [step * n for n in range(int(first), int(end // step) + 1)]


def label_rows(labels: Sequence[tuple[str, Box, bool, bool]]) -> list[int]:
    """Return the lines by which to move each label into its box, so that it covers no other.

    A label is its text, its box, and whether it is at the box's right and at its bottom. Sizes are
    those of a frame at its smallest, 280 by 158 pixels.
    """
    line, rows = 14 / 158, []
    taken: list[tuple[float, float, float]] = []
    for text, (left, top, right, bottom), at_right, at_bottom in labels:
        width = (6.5 * len(text) + 10) / 280
        x = right - width if at_right else left
        beside = [y for start, end, y in taken if start < x + width and x < end]
        places = [bottom - line * (n + 1) if at_bottom else top + line * n for n in range(12)]
        free = (n for n, y in enumerate(places) if all(abs(y - o) > 0.99 * line for o in beside))
        rows.append(next(free, 0))
        taken.append((x, x + width, places[rows[-1]]))
    return rows


@functools.cache
def environment(suffix: str) -> jinja2.Environment:
    # Escaping is the default of each format, so that no template can forget it.
    found = jinja2.Environment(
        loader=jinja2.PackageLoader("zoo.report"),
        autoescape=suffix == "html",
        finalize={"md": markdown, "vtt": as_cue}.get(suffix),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    words = (wording.said, brief, wording.chance, wording.joined, spoken)
    times = (wording.stamp, wording.clock, wording.lasting)
    found.filters |= {
        f.__name__: f for f in (*words, *times, counted, data_uri, script_hash, colour)
    }
    found.globals |= {
        "notice": wording.NOTICE,
        "draft_notice": wording.DRAFT_NOTICE,
        "least_gap": draft.LEAST_GAP,
        "moment": draft.moment,
        "step_length": wording.step_length,
        "statuses": wording.STATUSES,
        "reasons": wording.REASONS,
        "trust": wording.trust,
        "class_header": table.HEADER,
        "class_rows": table.rows,
        "unstated": table.unstated,
        "ticks": ticks,
        "label_rows": label_rows,
        "steps": STEPS,
    }
    return found


def render(name: str, **values: object) -> Iterator[str]:
    """Yield a file in pieces, so that a long report is never whole in memory."""
    return environment(name.rpartition(".")[2]).get_template(f"{name}.j2").generate(**values)
