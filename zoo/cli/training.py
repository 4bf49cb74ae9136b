"""`zoo train` and `zoo calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import zoo
from zoo._util.progress import is_first_process, note
from zoo.cli import shared
from zoo.errors import ZooError


def train(
    data: shared.DataPath,
    out: Annotated[Path, typer.Option(help="The run's folder. It then loads as a model.")],
    recipe: Annotated[
        str | None, typer.Argument(help="A name from `zoo list recipes`, or a TOML file.")
    ] = None,
    init: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Fine-tune this model. RECIPE is optional.")
    ] = None,
    overrides: shared.Set = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    device: shared.Device = "auto",
    tensorboard: Annotated[bool, typer.Option("--tensorboard", help="Also write curves.")] = False,
    keep_names: shared.KeepNames = False,
) -> None:
    """Train a recipe, or fine-tune a model."""
    zoo.train(
        recipe,
        data=data,
        out=out,
        overrides=overrides or (),
        init=init,
        resume=resume,
        device=device,
        tensorboard=tensorboard,
        keep_names=keep_names,
    )
    if is_first_process():
        print(out)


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
