"""The templates, and the filters that keep text as text in each format."""

import base64
import functools
import hashlib
import html
import zlib
from collections.abc import Iterator, Sequence

import jinja2

from zoo._util.escaping import markdown
from zoo.report import wording
from zoo.report.pictures import COLOURS
from zoo.report.totals import spoken

STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
"""Round numbers of seconds between the marks of an axis."""


def as_cue(text: object) -> str:
    return html.escape(" ".join(str(text).split()), quote=False)


def data_uri(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def script_hash(script: str) -> str:
    """Name a script as a content security policy does, so that no other can run."""
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"


def colour(name: str, known: Sequence[str]) -> str:
    """An instrument's colour follows from its place in the lexicon, never from the recording."""
    place = known.index(name) if name in known else zlib.crc32(name.encode())
    return COLOURS[place % len(COLOURS)]


def ticks(start: float, end: float) -> list[float]:
    """Return at most seven round times between two."""
    step = next((s for s in STEPS if (end - start) / s <= 6), 3600 * ((end - start) // 21600 + 1))
    first = -(-start // step)
    return [step * n for n in range(int(first), int(end // step) + 1)]


@functools.cache
def _environment(suffix: str) -> jinja2.Environment:
    # Escaping is the default of each format, so that no template can forget it.
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in ("zoo.report", "zoo.serve")]),
        autoescape=suffix == "html",
        finalize={"md": markdown, "vtt": as_cue}.get(suffix),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    words = (wording.said, wording.brief, wording.chance, wording.joined, spoken)
    times = (wording.stamp, wording.clock, wording.lasting)
    environment.filters |= {f.__name__: f for f in (*words, *times, data_uri, script_hash, colour)}
    environment.globals |= {
        "notice": wording.NOTICE,
        "assumed_times": wording.ASSUMED_TIMES,
        "statuses": wording.STATUSES,
        "reasons": wording.REASONS,
        "trust": wording.trust,
        "ticks": ticks,
        "steps": STEPS,
    }
    return environment


def render(name: str, **values: object) -> Iterator[str]:
    """Yield a file in pieces, so that a long report is never whole in memory."""
    return _environment(name.rpartition(".")[2]).get_template(f"{name}.j2").generate(**values)
