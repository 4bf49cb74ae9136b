"""`zoo plugin new` and `zoo plugin check`."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from zoo import registry
from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import ZooError, suggest

commands = typer.Typer()
_KINDS = f"One of {', '.join(registry.COMPONENTS)}."


@commands.command()
def new(
    name: Annotated[str, typer.Argument(help="The component's name, such as my-decoder.")],
    kind: Annotated[str, typer.Option(help=_KINDS)] = "decoder",
    out: Annotated[Path | None, typer.Option(help="The new folder. By default, ./NAME.")] = None,
) -> None:
    """Write a working plugin, with a recipe, a test and a README."""
    from zoo.scaffold import create

    folder = out or Path(name)
    create(name, kind, folder)
    print(folder)
    note(f"Next, in that folder: pip install -e . && zoo plugin check {name}")


def _chosen(name: str, kind: str | None) -> list[registry.Entry]:
    """Return the components of this name, or else those of the distribution of this name."""
    if kind and kind not in registry.COMPONENTS:
        raise ZooError(f"--kind {kind}: there are no checks for it. {_KINDS}")
    known = [
        e for each in ([kind] if kind else registry.COMPONENTS) for e in registry.entries(each)
    ]
    canonical = {entry.source: re.sub(r"[-_.]+", "-", entry.source.lower()) for entry in known}
    found = [entry for entry in known if entry.name == name] or [
        entry for entry in known if name in (entry.source, canonical[entry.source])
    ]
    if not found:
        hint = suggest(name, {entry.name for entry in known} | set(canonical))
        raise ZooError(
            f"No installed component or plugin is named {name!r}. {hint} "
            "Install a new plugin first: pip install -e FOLDER."
        )
    return found


@commands.command()
def check(
    name: Annotated[str, typer.Argument(help="A component, or a distribution for all of its own.")],
    kind: Annotated[str | None, typer.Option(help=_KINDS)] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An option of the component."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="The folder for a dataset, or samples for a feature.")
    ] = None,
    as_json: shared.AsJson = False,
) -> None:
    """Run the conformance checks of a component's kind, and explain each failure."""
    from zoo.recipe import parse_value

    entries, pairs = _chosen(name, kind), [option.partition("=") for option in options or ()]
    if not all(equals for _, equals, _ in pairs):
        raise ZooError("--set takes KEY=VALUE, such as width=64.")
    given = {key.strip(): parse_value(text) for key, _, text in pairs}
    from zoo.testing import Outcome, outcomes

    rows = []
    for entry in entries:
        try:
            found = outcomes(entry.kind, entry.name, given, data=data)
        except ZooError as error:
            found = [Outcome("builds", "failed", str(error))]
        rows += [{"kind": entry.kind, "name": entry.name, **asdict(each)} for each in found]
        if not as_json:
            print(f"{entry.kind} {entry.name}, from {entry.source}")
            for each in found:
                reason = "".join(f"\n{'':11}{line}" for line in each.reason.splitlines())
                print(f"  {each.status:8} {each.check}{reason}", flush=True)
    if as_json:
        shared.print_json(rows)
    if failed := sum(row["status"] == "failed" for row in rows):
        raise ZooError(f"{failed} of {len(rows)} checks failed.")
