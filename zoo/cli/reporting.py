"""`zoo report` and `zoo serve`."""

import typer

commands = typer.Typer()
