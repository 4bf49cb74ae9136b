"""`zoo list`."""

from pathlib import Path
from typing import Annotated

import typer

from zoo import registry
from zoo.cli.shared import AsJson, print_json, print_table
from zoo.errors import ZooError
from zoo.files import read_json, read_toml


def _summary(entry: registry.Entry) -> str:
    if entry.summary or not isinstance(entry.target, Path):
        return entry.summary
    try:
        if entry.kind == "model":
            return str(read_json(entry.target / "config.json")["about"]["description"])
        return str(read_toml(entry.target).get("description", ""))
    except (ZooError, KeyError, TypeError) as error:
        return f"Unreadable: {error}"


def list_entries(
    kind: Annotated[str | None, typer.Argument(help=f"One of {', '.join(registry.KINDS)}.")] = None,
    as_json: AsJson = False,
) -> None:
    """List models, recipes and components, with where each comes from."""
    kinds = [kind.lower().removesuffix("s")] if kind else registry.KINDS
    rows = [
        {"kind": entry.kind, "name": entry.name, "from": entry.source, "about": _summary(entry)}
        for each in kinds
        for entry in registry.entries(each)
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(("kind", "name", "from", "about"), (list(row.values()) for row in rows))
