"""`zoo publish` and `zoo pull`."""

import typer

commands = typer.Typer()
