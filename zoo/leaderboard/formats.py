"""The output formats. A new one is a function of `Results`, listed in `FORMATS` at the end.

Users' text stays text in each.
"""

import csv
import io
import math
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import tomli_w

from zoo._util import escaping
from zoo.leaderboard import tables
from zoo.leaderboard.results import RECIPE_FILE, Results, Row, Table
from zoo.leaderboard.verdicts import settled

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "±": r"$\pm$",
        tables.BELOW: r"$\dagger$",
        tables.SEEN: r"$\ddagger$",
    }
)


def markdown(results: Results) -> str:
    text = escaping.markdown

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(text, cells))} |"

    blocks = []
    for grid in tables.all_grids(results):
        rule = "|---" * len(grid.header) + "|"
        blocks += [
            f"### {text(grid.title)}",
            text(grid.lead),
            "\n".join([line(grid.header), rule, *map(line, grid.rows)]),
            "\n".join(f"- {text(note)}" for note in grid.notes),
        ]
    blocks += map(text, tables.closing_notes(results))
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(results: Results) -> str:
    def text(value: str) -> str:
        return " ".join(value.split()).translate(_LATEX)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for grid in tables.all_grids(results):
        lines += [
            "",
            r"\begin{table*}",
            r"\centering\scriptsize",
            rf"\caption{{{text(' '.join([f'{grid.title}.', grid.lead, *grid.notes]))}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(grid.header) - 1)}}}",
            *(r"\toprule", line(grid.header), r"\midrule", *map(line, grid.rows), r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def records(results: Results) -> list[dict[str, Any]]:
    """Return one for each row of each table, with every score at full precision."""
    found = []
    for table in results.tables:
        for row in table.rows:
            record = table.model_dump(include={"data", "track", "split", "synthetic"})
            record |= row.model_dump(
                include={"name", "kind", "beats_floors", "parameters", "latency_ms", "signature"}
            )
            record |= {
                "seeds": len(row.seeds),
                "notes": " ".join([row.note, *tables.caveats(table)]).strip(),
            }
            record["seen_groups"] = len(row.seen)
            for key in row.scores:
                low, high = row.intervals.get(key, (None, None))
                record |= {key: row.mean(key), f"{key}_sd": row.spread(key)}
                record |= {f"{key}_low": low, f"{key}_high": high}
            found.append(record)
    return found


def spreadsheet(results: Results) -> str:
    lines = [{key: escaping.spreadsheet(cell) for key, cell in r.items()} for r in records(results)]
    content = io.StringIO()
    header = list(dict.fromkeys(key for record in lines for key in record))
    writer = csv.DictWriter(content, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows(lines)
    return content.getvalue()


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    def at(self, value: float, start: float = 0, end: float = 100) -> float:
        """Place a value between `start` and `end`. One beyond the ticks goes to the edge."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + min(max(share, 0), 1) * (end - start), 1)


def _round_axis(values: list[float]) -> Axis:
    rough = (max(values) - min(values)) / 6 or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
    first, last = math.floor(min(values) / step), math.floor(max(values) / step) + 1
    return Axis([round(n * step, 12) for n in range(first, last + 1)])


def _bar_axis(table: Table) -> Axis:
    """The bars' axis takes in 0, and the score of every seed and every group."""
    key, values = table.rank_by, [0.0]
    for row in table.rows:
        values += [*row.scores[key], *row.by_group.values()]
    return _round_axis(values)


def _sweep_axis(table: Table) -> Axis:
    """The sweeps' axis takes in only what they draw: each seed, and the best floor."""
    seeds = [value for row in table.rows if row.point for value in row.scores[table.rank_by]]
    return _round_axis([*seeds, table.best_floor.mean(table.rank_by)])


def _sweeps(table: Table) -> dict[str, list[Row]]:
    """Return the rows of each swept model, in the order of their values."""
    series: dict[str, list[tuple[float, str, Row]]] = {}
    for row in table.rows:
        if row.point:
            try:
                number = float(row.point.value)
            except ValueError:
                number = math.inf
            series.setdefault(row.point.series, []).append((number, row.point.value, row))
    return {
        name: [row for *_, row in sorted(points, key=lambda point: point[:2])]
        for name, points in sorted(series.items())
    }


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(inner) for key, inner in value.items() if inner is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def recipe_text(settings: dict[str, Any]) -> str:
    """Write a recipe as TOML, which has no null: an option that is unset is left out."""
    return tomli_w.dumps(_without_nulls(settings), indent=2)


def page(results: Results) -> str:
    """Return one HTML page, which loads nothing else."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("zoo.leaderboard"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"shell": shlex.quote, "toml": recipe_text, "settled": settled}
    environment.globals |= {"words": tables, "RECIPE_FILE": RECIPE_FILE}
    environment.globals |= {"bar_axis": _bar_axis, "sweep_axis": _sweep_axis, "sweeps": _sweeps}
    return environment.get_template("page.html").render(results=results)


FORMATS: dict[str, Callable[[Results], str]] = {
    "results.html": page,
    "results.md": markdown,
    "results.csv": spreadsheet,
    "results.tex": latex,
}
