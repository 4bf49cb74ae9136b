"""`zoo data get`."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def get(
    name: Annotated[str, typer.Argument(help="A name from `zoo list datasets`.")],
    copy: Annotated[
        Path | None, typer.Option("--from", help="Take the files from this folder instead.")
    ] = None,
) -> None:
    """Download a data set, check it and store it. Its name then serves as --data."""
    from zoo.importers import download

    print(download.get(name, copy))
