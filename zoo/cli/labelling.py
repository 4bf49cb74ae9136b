"""`zoo data propose`."""

from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import counted


def propose(
    model: shared.Model,
    media: Annotated[list[Path], typer.Argument(help="Videos, or folders of videos or of frames.")],
    out: Annotated[Path, typer.Option(help="A new folder for the page and its frames.")],
    count: Annotated[int, typer.Option(help="How many frames to propose.")] = 100,
    lexicon: Annotated[
        str | None, typer.Option(help="The words to label in. By default the model's own.")
    ] = None,
    labelled: Annotated[
        list[str] | None,
        typer.Option(help="Data that you imported. Its frames and their likes are passed over."),
    ] = None,
    fps: Annotated[float | None, typer.Option(help="The rate of numbered frames.")] = None,
    stream: shared.Stream = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
) -> None:
    """Choose the frames that would teach a model most, and write a page to label them on."""
    found = zoo.load(model, device=device, precision=precision).propose(
        media, out, count=count, lexicon=lexicon, labelled=labelled or (), fps=fps, stream=stream
    )
    note(
        f"Open the page in a browser, label its {counted(len(found.frames), 'frame')} and press "
        f"Save corrections. Then run:\n  {found.then}"
    )
    if labelled:
        note(
            "EARLIER.csv stands for the corrections of your earlier rounds. Give their videos too."
        )
    print(found.page)
