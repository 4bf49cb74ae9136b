"""`zoo export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from zoo._util.progress import note
from zoo.cli import shared

if TYPE_CHECKING:
    from zoo.data.inputs import Input


def export(
    model: shared.Model,
    out: Annotated[Path, typer.Option(help="A new folder for the graphs and run.py.")],
    check: Annotated[
        list[Path] | None, typer.Option(help="Also check the export on this file or folder.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="Also check it on this data's test split.")
    ] = None,
) -> None:
    """Write a model as ONNX, with a run.py that needs only onnxruntime, NumPy and Pillow."""
    from zoo.catalog import load_model
    from zoo.data.inputs import list_inputs
    from zoo.export import folder
    from zoo.importers.datasets import load_data

    loaded = load_model(model, device="cpu", precision="fp32")
    inputs: list[Input] = [*list_inputs(check or (), loaded.feature.suffixes)]
    inputs += load_data(data, loaded.feature.track).split("test") if data else ()
    count = folder.export(loaded, out, inputs)
    note(f"run.py gave the library's answer for all {count} inputs, {len(inputs)} of them yours.")
    print(out / "run.py")
