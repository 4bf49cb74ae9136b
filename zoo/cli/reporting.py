"""`zoo report`, `zoo calibrate` and `zoo serve`."""

import importlib.util
from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo._util.progress import note
from zoo.cli import shared
from zoo.errors import ZooError

commands = typer.Typer()


@commands.command()
def report(
    model: shared.Model,
    source: Annotated[
        Path, typer.Argument(help="A video, or a folder of its chapters, frames or scene graphs.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for report.html, .md, .vtt and .json.")],
    every: Annotated[
        float | None,
        typer.Option(
            help="Seconds between captioned frames. Default: 1, or a folder's every file."
        ),
    ] = None,
    fps: Annotated[float | None, typer.Option(help="A folder's frames a second.")] = None,
    numbered: Annotated[
        bool, typer.Option("--numbered", help="A file's time is the number in its name / --fps.")
    ] = False,
    window: Annotated[float, typer.Option(help="Smooth over these seconds. 0 for none.")] = 7.0,
    min_confidence: Annotated[
        float | None, typer.Option(help="Abstain below this. Default: the model's threshold.")
    ] = None,
    min_precision: shared.MinPrecision = None,
    lexicon: Annotated[
        str | None,
        typer.Option(
            help="Reads instruments and actions: a name or a TOML file. Default: the model's."
        ),
    ] = None,
    no_frames: Annotated[
        bool, typer.Option("--no-frames", help="Leave every picture out, for a report to send.")
    ] = False,
    crop: Annotated[bool, typer.Option("--crop", help="Cut black borders off.")] = False,
    beam: shared.Beam = None,
    batch_size: shared.BatchSize = 16,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    stream: shared.Stream = None,
    chapters: Annotated[
        bool, typer.Option("--chapters", help="Join a folder's videos, whatever their names.")
    ] = False,
) -> None:
    """Turn a video or a folder of frames into a timed report."""
    from zoo.report.destination import FILES
    from zoo.report.report import make_report
    from zoo.report.wording import STATUSES, clock

    made = make_report(
        zoo.load(model, device=device, precision=precision),
        source,
        out,
        every=every,
        fps=fps,
        numbered=numbered,
        window=window,
        min_confidence=min_confidence,
        min_precision=min_precision,
        lexicon=lexicon,
        frames=not no_frames,
        crop=crop,
        beam=beam,
        batch_size=batch_size,
        stream=stream,
        chapters=chapters,
    )
    shares = (f"{STATUSES[total.name].lower()} {clock(total.seconds)}" for total in made.coverage)
    note(f"{made.frames} frames in {len(made.segments)} segments: {', '.join(shares)}.")
    if no_frames:
        note(f"The report holds no picture, but it does name {made.source}.")
    for name in FILES:
        print(out / name)


@commands.command()
def calibrate(
    folder: Annotated[Path, typer.Argument(help="The model's folder. Its config is changed.")],
    data: shared.DataPath,
    split: Annotated[str, typer.Option(help="train, val or test.")] = "val",
    share: Annotated[float, typer.Option(help="The share of the split to abstain on.")] = 0.2,
    lexicon: Annotated[
        str | None, typer.Option(help="Reads facts: a name or a TOML file. Default: the data's.")
    ] = None,
    min_precision: shared.MinPrecision = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
) -> None:
    """Set, on validation data, when a model abstains, and which facts it states."""
    if not folder.is_dir():
        raise ZooError(f"{folder}: no such folder. The threshold is stored in a model's folder.")
    from zoo.evaluation import calibrate as calibration

    model = zoo.load(folder, device=device, precision=precision)
    found = calibration.calibrate(
        model, data, split, share, lexicon=lexicon, min_precision=min_precision
    )
    print(f"min_confidence = {found.min_confidence:.6f}")
    note(f"{found.below} of {found.count} {split} samples lie below it. Stored in {folder}.")
    if found.facts and (speaker := model.speaker()):
        true = f"{speaker.measured:.0%}" if speaker.measured else "too few"
        note(f"Facts are now stated from probability {speaker.threshold:g}; here {true} were true.")


@commands.command()
def serve(
    models: Annotated[
        list[str] | None, typer.Argument(help="Names or folders. Default: all installed models.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 7860.")
    ] = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    min_precision: shared.MinPrecision = None,
) -> None:
    """Open a local page to drop an image, a scene graph or a video on, and compare models."""
    if importlib.util.find_spec("gradio") is None:
        raise ZooError(
            "`zoo serve` needs gradio, which the `serve` extra brings. In the project's folder: "
            'pip install ".[serve]"'
        )
    from zoo.serve.server import serve_until_stopped
    from zoo.serve.shelf import Shelf

    serve_until_stopped(Shelf(models or (), device, precision, min_precision), host, port)
