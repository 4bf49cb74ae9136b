"""`zoo data get`."""

import typer

commands = typer.Typer()
