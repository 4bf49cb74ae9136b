"""`zoo caption`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import ZooError

if TYPE_CHECKING:
    from zoo.model.captions import Caption
    from zoo.model.loaded import LoadedModel


def caption(
    model: shared.Model,
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Images, scene graphs, or folders of them.")
    ] = None,
    example: Annotated[bool, typer.Option("--example", help="Use the model's example.")] = False,
    explain: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw where each word attended.")
    ] = None,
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
    min_precision: shared.MinPrecision = None,
    candidates: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Give up to N sentences, the best first.")
    ] = None,
    diversity: Annotated[
        float | None, typer.Option(help="Above 0, beams avoid each other's words. Try 2.")
    ] = None,
    prompt: shared.Prompt = None,
) -> None:
    """Turn files or folders into sentences. A bad file is reported, and the rest go on."""
    if not inputs and not example:
        raise ZooError("Give an image, a scene graph or a folder, or add --example.")
    if candidates and (explain or min_precision):
        raise ZooError("--candidates gives whole sentences, so no --explain or --min-precision.")
    from zoo.captioner import load
    from zoo.data.inputs import list_inputs

    loaded = load(model, device=device, precision=precision, **shared.model_options(prompt))
    paths = [loaded.example] if example else []
    paths += list_inputs(inputs or (), loaded.feature.suffixes)
    search: dict[str, Any] = {
        "beam": beam,
        "length_penalty": length_penalty,
        "diversity": diversity,
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
    }
    results: Iterable[Caption | list[Caption] | ZooError]
    if candidates:
        loaded.search(**search).changed(beam=candidates)  # A bad option is no fault of a file.
        results = (_candidates(loaded, path, candidates, seed, search) for path in paths)
    elif explain:
        results = [_explained(loaded, paths, explain, seed, search)]
    else:
        results = loaded.stream(
            paths, batch_size=batch_size, seed=seed, min_precision=min_precision, **search
        )
    failed = 0
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, ZooError):
            failed += 1
            note(f"Error: {result}")
        elif isinstance(result, list):
            _print_candidates(path, result, as_json, named=len(paths) > 1)
        elif as_json:
            shared.print_json({"id": str(path), **result.to_json()})
        else:
            print(f"{path}\t{result.line}" if len(paths) > 1 else result.line, flush=True)
            if result.truncated:
                note(f"Warning: the sentence for {path} was cut off at the length limit.")
    if example and loaded.config.about.example:
        note(loaded.config.about.example)
    if loaded.lacks_familiarity:
        remedy = "Train it again." if loaded.config.about.data else "Fine-tuning teaches it."
        note(f"{model} cannot tell unfamiliar pictures, and describes them all. {remedy}")
    if failed:
        if len(paths) > 1:
            note(f"{failed} of {len(paths)} inputs could not be captioned.")
        raise typer.Exit(1)


def _candidates(
    model: "LoadedModel", path: Path, count: int, seed: int | None, search: dict[str, Any]
) -> "list[Caption] | ZooError":
    try:
        return model.candidates(path, count, seed=seed, **search)
    except ZooError as error:
        return error


def _print_candidates(path: Path, found: list["Caption"], as_json: bool, *, named: bool) -> None:
    # The line's own keys stay those of the caption, so its text is what the model stands by.
    caption, found = replace(found[0], text=found[0].supported), [c for c in found if c.text]
    if as_json:
        keys = ("text", "confidence", "truncated", "log_probability")
        each = [{key: getattr(c, key) for key in keys} for c in found]
        shared.print_json({"id": str(path), **caption.to_json(), "candidates": each})
        return
    lines = [f"{c.log_probability:.2f}\t{c.text}{' (cut off)' * c.truncated}" for c in found]
    for line in lines if caption.text else [caption.line, *lines]:
        print(f"{path}\t{line}" if named else line, flush=True)


def _explained(
    model: "LoadedModel", paths: list[Path], out: Path, seed: int | None, search: dict[str, Any]
) -> "Caption":
    from zoo.report.drawing import explain

    if len(paths) != 1:
        raise ZooError(f"--explain draws one input, and {len(paths)} were given. Choose one.")
    return explain(model, paths[0], out, model.search(**search), seed)
