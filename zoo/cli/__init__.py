"""The `zoo` command. Commands import what they need when they run, so that help is quick."""

import warnings
from typing import Annotated

import typer

from zoo._util.progress import console, note
from zoo.cli import (
    benchmarking,
    captioning,
    cases,
    data,
    exporting,
    labelling,
    lexicons,
    listing,
    plugins,
    reporting,
    scoring,
    serving,
    sharing,
    training,
)
from zoo.cli.allocator import keep_freed_memory
from zoo.errors import ZooError, ZooWarning
from zoo.version import __version__

app = typer.Typer(
    help="Turn surgical images into sentences. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("list")(listing.list_entries)
app.command()(captioning.caption)
app.command()(training.train)
app.command()(training.calibrate)
app.command()(scoring.evaluate)
app.command()(scoring.score)
app.command()(exporting.export)
app.command()(serving.serve)
for _module in (benchmarking, reporting, cases, sharing):
    app.add_typer(_module.commands)

data.commands.command()(labelling.propose)
app.add_typer(
    data.commands, name="data", help="Get, import and check data sets.", no_args_is_help=True
)
app.add_typer(
    lexicons.commands, name="lexicon", help="Draft and check lexicons.", no_args_is_help=True
)
app.add_typer(
    plugins.commands, name="plugin", help="Write and check plugins.", no_args_is_help=True
)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake gets one message and status 1, with no traceback."""
    keep_freed_memory()
    usual, shown = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *place: object) -> None:
        if not issubclass(category, ZooWarning):
            usual(message, category, *place)  # type: ignore[arg-type]
        elif str(message) not in shown:
            shown.add(str(message))
            note(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        try:
            app(arguments, prog_name="zoo")
        except ZooError as error:
            console.print(f"Error: {error}", soft_wrap=True)
            raise SystemExit(1) from None
