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
    lexicon: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Your words. With --init, the classes to teach it."),
    ] = None,
    overrides: shared.Set = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
    device: shared.Device = "auto",
    tensorboard: Annotated[bool, typer.Option("--tensorboard", help="Also write curves.")] = False,
    keep_names: shared.KeepNames = False,
) -> None:
    """Train a recipe, fine-tune a model, or teach it another lexicon."""
    model = zoo.train(
        recipe,
        data=data,
        out=out,
        overrides=overrides or (),
        init=init,
        resume=resume,
        device=device,
        tensorboard=tensorboard,
        keep_names=keep_names,
        lexicon=lexicon,
    )
    if is_first_process():
        for table in model.config.about.findings if lexicon else ():
            shared.print_table(table.header, table.rows)
            note(table.note)
        print(out)


def calibrate(
    folder: Annotated[Path, typer.Argument(help="The model's folder. Its config is changed.")],
    data: shared.DataPath,
    split: Annotated[str, typer.Option(help="A split that it was not trained on.")] = "val",
    folds: Annotated[
        int | None,
        typer.Option(help="Use its training groups: train this many models, each without some."),
    ] = None,
    share: Annotated[float, typer.Option(help="The share of the samples to abstain on.")] = 0.2,
    lexicon: Annotated[
        str | None, typer.Option(help="Reads facts: a name or a TOML file. Default: the data's.")
    ] = None,
    min_precision: shared.MinPrecision = None,
    recipe: Annotated[
        str | None, typer.Option(help="With --folds: its recipe, if the folder has no run.json.")
    ] = None,
    overrides: shared.Set = None,
    init: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="With --folds: the model that it was fine-tuned from."),
    ] = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
) -> None:
    """Set when a model abstains, and which facts it states, on groups that it never saw."""
    if not folder.is_dir():
        raise ZooError(f"{folder}: no such folder. The threshold is stored in a model's folder.")
    if folds is None and (recipe or overrides or init):
        raise ZooError("--recipe, --set and --init say how to train the folds. Add --folds 3.")
    if folds is not None and split != "val":
        raise ZooError("--folds takes the train and val splits together. Leave out --split.")
    from zoo.evaluation.calibrate import calibrate as on_split
    from zoo.training.cross_fitting import calibrate_by_folds

    model = zoo.load(folder, device=device, precision=precision)
    if folds is None:
        found = on_split(model, data, split, share, lexicon=lexicon, min_precision=min_precision)
    else:
        found = calibrate_by_folds(
            model,
            data,
            folds,
            share,
            recipe=recipe,
            overrides=overrides or (),
            init=zoo.load(init, device="cpu") if init else None,
            lexicon=lexicon,
            min_precision=min_precision,
        )
    if is_first_process():
        print(f"min_confidence = {found.min_confidence:.6f}")
    note(f"{found.in_words()} Stored in {folder}.")
