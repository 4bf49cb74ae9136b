"""Keeping users' text as text."""

import html
import re
from collections.abc import Iterable, Sequence
from html import escape


def markdown(value: object) -> str:
    """Put words on one line, where Markdown and HTML show them as they are, in a table too."""
    line = html.escape(" ".join(str(value).split()), quote=False)
    line = re.sub(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]", r"\\\g<0>", line)
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)


def spreadsheet(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell


MOST_ROWS = 60


def view(
    title: str,
    header: Sequence[str] = (),
    rows: Iterable[Sequence[object]] = (),
    notes: Iterable[str] = (),
    lead: str = "",
) -> str:
    """Return a title, a table and notes under it. The notebook's own theme styles them."""
    lines = list(rows)
    if len(lines) > MOST_ROWS:
        notes = [f"The first {MOST_ROWS} of {len(lines)} rows. to_records() gives all.", *notes]
    parts = [f"<p><strong>{escape(title)}</strong></p>"] * bool(title)
    parts += [f"<p>{escape(lead)}</p>"] * bool(lead)
    if lines:
        body = "".join(_row("td", line) for line in lines[:MOST_ROWS])
        parts.append(f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>")
    if small := "<br>".join(escape(note) for note in notes if note):
        parts.append(f"<p><small>{small}</small></p>")
    # These classes keep MathJax from reading what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _row(tag: str, cells: Sequence[object]) -> str:
    shown = (f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>' for cell in cells)
    return f"<tr>{''.join(shown)}</tr>"
