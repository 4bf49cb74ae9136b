"""`zoo data import` and `zoo data check`."""

import typer

commands = typer.Typer()
