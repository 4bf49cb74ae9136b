"""`zoo benchmark`."""

import typer

commands = typer.Typer()
