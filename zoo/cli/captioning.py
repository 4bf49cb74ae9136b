"""`zoo caption`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from zoo.cli import shared
from zoo.errors import ZooError
from zoo.progress import note


def caption(
    model: shared.Model,
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Images, scene graphs, or folders of them.")
    ] = None,
    example: Annotated[bool, typer.Option("--example", help="Use the model's example.")] = False,
    beam: shared.Beam = None,
    length_penalty: shared.LengthPenalty = None,
    temperature: Annotated[float | None, typer.Option(help="Sample at this temperature.")] = None,
    top_k: Annotated[int | None, typer.Option(help="Sample among the k likeliest words.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Sample within this probability.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The seed for sampling.")] = None,
    batch_size: shared.BatchSize = 32,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    as_json: shared.AsJson = False,
) -> None:
    """Turn files or folders into sentences. A bad file is reported, and the rest go on."""
    if not inputs and not example:
        raise ZooError("Give an image, a scene graph or a folder, or add --example.")
    from zoo.data.inputs import list_inputs
    from zoo.loading import load

    loaded = load(model, device=device, precision=precision)
    paths = [loaded.example] if example else []
    paths += list_inputs(inputs or (), loaded.network.feature.suffixes)
    results = loaded.stream(
        paths,
        batch_size=batch_size,
        seed=seed,
        beam=beam,
        length_penalty=length_penalty,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
    )
    failed = 0
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, ZooError):
            failed += 1
            note(f"Error: {result}")
        elif as_json:
            shared.print_json({"id": str(path), **asdict(result)})
        else:
            print(f"{path}\t{result.text}" if len(paths) > 1 else result.text, flush=True)
            if result.truncated:
                note(f"Warning: the sentence for {path} was cut off at the length limit.")
    if failed:
        if len(paths) > 1:
            note(f"{failed} of {len(paths)} inputs could not be captioned.")
        raise typer.Exit(1)
