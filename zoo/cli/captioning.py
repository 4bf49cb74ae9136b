"""`zoo caption`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import ZooError
from zoo.files import write_bytes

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
    from zoo.catalog import load_model
    from zoo.data.inputs import list_inputs
    from zoo.model.captions import printed, stood_by, weighs_its_words

    loaded = load_model(model, device=device, precision=precision, **shared.model_options(prompt))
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
    failed, calibrated = 0, bool(loaded.config.facts)
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, ZooError):
            failed += 1
            note(f"Error: {result}")
        elif isinstance(result, list):
            _print_candidates(path, result, as_json, named=len(paths) > 1)
        elif as_json:
            shared.print_json({"id": str(path), **printed(result, calibrated)})
        else:
            shown = stood_by(result) if weighs_its_words(result, calibrated) else result.text
            print(f"{path}\t{shown}" if len(paths) > 1 else shown, flush=True)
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
    from zoo.model.captions import stood_by

    refused = found[0].status if found[0].status in ("blank", "unfamiliar") else None
    if as_json:
        keys = ("text", "confidence", "truncated")
        each = [{key: getattr(c, key) for key in (*keys, "log_probability")} for c in found]
        best = {key: each[0][key] for key in keys} | ({"status": refused} if refused else {})
        shared.print_json({"id": str(path), **best, "candidates": each})
        return
    lines = [f"{c.log_probability:.2f}\t{c.text}{' (cut off)' * c.truncated}" for c in found]
    for line in [stood_by(found[0])] if refused else lines:
        print(f"{path}\t{line}" if named else line, flush=True)


def _explained(
    model: "LoadedModel", paths: list[Path], out: Path, seed: int | None, search: dict[str, Any]
) -> "Caption":
    from zoo.report import attention, drawing

    if len(paths) != 1:
        raise ZooError(f"--explain draws one input, and {len(paths)} were given. Choose one.")
    drawing.check_destination(out)
    found, about = (
        attention.attend(model, paths[0], model.search(**search), seed),
        model.config.about,
    )
    write_bytes(out, drawing.as_png(drawing.draw(found, about.name, about.caveats)))
    return found.caption
