"""`zoo train`."""

from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo.cli import shared
from zoo.progress import is_first_process


def train(
    recipe: Annotated[str, typer.Argument(help="A name from `zoo list recipes`, or a TOML file.")],
    data: shared.DataPath,
    out: Annotated[Path, typer.Option(help="The run's folder. It then loads as a model.")],
    overrides: shared.Set = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    device: shared.Device = "auto",
    tensorboard: Annotated[bool, typer.Option("--tensorboard", help="Also write curves.")] = False,
) -> None:
    """Train a recipe."""
    zoo.train(
        recipe,
        data=data,
        out=out,
        overrides=overrides or (),
        resume=resume,
        device=device,
        tensorboard=tensorboard,
    )
    if is_first_process():
        print(out)
