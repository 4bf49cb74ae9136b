"""Writing results as JSON, Markdown, CSV, LaTeX and HTML. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zoo._util import escaping
from zoo.errors import ZooError
from zoo.files import write_json, write_text
from zoo.leaderboard import grids, wording
from zoo.leaderboard.page import page
from zoo.leaderboard.privacy import for_export
from zoo.leaderboard.results import Results
from zoo.leaderboard.stored import read_results, results_file, up_to_date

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
        wording.BELOW: r"$\dagger$",
        wording.SEEN: r"$\ddagger$",
    }
)


def markdown(results: Results) -> str:
    text = escaping.markdown

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(text, cells))} |"

    blocks = []
    for grid in grids.all_grids(results):
        rule = "|---" * len(grid.header) + "|"
        blocks += [
            f"### {text(grid.title)}",
            text(grid.lead),
            "\n".join([line(grid.header), rule, *map(line, grid.rows)]),
            "\n".join(f"- {text(note)}" for note in grid.notes),
        ]
    blocks += map(text, grids.closing_notes(results))
    return "\n\n".join(filter(None, blocks)) + "\n"


def latex(results: Results) -> str:
    def text(value: str) -> str:
        return " ".join(value.split()).translate(_LATEX)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(text, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs}."]
    for grid in grids.all_grids(results):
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


def _not_a_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell


def records(results: Results) -> list[dict[str, Any]]:
    """Return one for each row of each table, with every score at full precision."""
    found = []
    for table in results.tables:
        for row in table.rows:
            record = table.model_dump(include={"data", "track", "split", "synthetic"})
            record |= row.model_dump(
                include={"name", "kind", "beats_floors", "parameters", "latency_ms", "signature"}
            )
            record |= {"seeds": len(row.seeds), "notes": " ".join([row.note, *table.notes]).strip()}
            record["seen_groups"] = len(row.seen)
            for key in row.scores:
                low, high = row.intervals.get(key, (None, None))
                record |= {key: row.mean(key), f"{key}_sd": row.spread(key)}
                record |= {f"{key}_low": low, f"{key}_high": high}
            found.append(record)
    return found


def spreadsheet(results: Results) -> str:
    lines = [{key: _not_a_formula(cell) for key, cell in r.items()} for r in records(results)]
    content = io.StringIO()
    header = list(dict.fromkeys(key for record in lines for key in record))
    writer = csv.DictWriter(content, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows(lines)
    return content.getvalue()


def _write_tables(results: Results, folder: Path) -> None:
    for suffix, write in {"md": markdown, "csv": spreadsheet, "tex": latex, "html": page}.items():
        write_text(folder / f"results.{suffix}", write(results))


def write_results(results: Results, folder: Path) -> None:
    results = up_to_date(results)
    write_json(folder / "results.json", results.model_dump(mode="json"))
    _write_tables(results, folder)


def write_again(source: Path, export: Path | None, keep_names: bool) -> Results:
    """Write the tables of stored results beside them, or export them. The JSON is only read."""
    file = results_file(source)
    results = read_results(file)
    if export is None:
        _write_tables(results, file.parent)
    elif results_file(export).resolve() == file.resolve():
        raise ZooError(f"--export {export} would replace {file}. Choose another folder.")
    else:
        write_results(for_export(results, names=keep_names), export)
    return results
