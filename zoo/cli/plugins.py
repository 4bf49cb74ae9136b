"""`zoo plugin new` and `zoo plugin check`."""

import typer

commands = typer.Typer()
