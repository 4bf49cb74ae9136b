"""`zoo benchmark`."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import zoo
from zoo.cli import scoring, shared

if TYPE_CHECKING:
    from zoo.leaderboard.results import Results

commands = typer.Typer()


def _outside(arguments: list[str]) -> dict[str, Path]:
    files = {}
    for argument in arguments:
        name, equals, file = argument.rpartition("=")
        if not equals or Path(argument).is_file():
            name, file = Path(argument).stem, argument
        if name in files:
            raise zoo.ZooError(f"--predictions: two files are named {name!r}. Write NAME=FILE.")
        files[name] = Path(file)
    return files


def _pair(argument: str) -> tuple[str, str]:
    first, versus, second = argument.partition(" vs ")
    if not versus:
        raise zoo.ZooError(f'--compare {argument}: write two rows\' names, as "ONE vs OTHER".')
    return first.strip(), second.strip()


def _print_in_parts(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Continue a table that is wider than the terminal below, with its first column again."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    widths = [max(map(len, column)) + 3 for column in zip(header, *rows, strict=True)]
    parts = [[0]]
    for index in range(1, len(header)):
        if len(parts[-1]) > 1 and sum(widths[i] for i in (*parts[-1], index)) > room:
            parts.append([0])
        parts[-1].append(index)
    for part in parts:
        shared.print_table([header[i] for i in part], ([row[i] for i in part] for row in rows))
        print()


def _print(results: "Results", as_json: bool) -> None:
    from zoo.leaderboard import tables

    if as_json:
        shared.print_json(results.scores_only().model_dump(mode="json"))
        return
    for grid in tables.all_grids(results):
        print(*filter(None, (grid.title, grid.lead)), sep="\n\n", end="\n\n")
        _print_in_parts(grid.header, grid.rows)
        print(*grid.notes, "", sep="\n")
    print(*tables.closing_notes(results), sep="\n")


@commands.command()
def benchmark(
    recipes: Annotated[
        list[str] | None, typer.Argument(help="Recipes, or with --pretrained models.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every registered model.")] = False,
    data: Annotated[
        list[str] | None, Option(help="May repeat. Default: what `zoo data get` has stored.")
    ] = None,
    out: Annotated[Path, Option(help="Runs and tables. Reuse it to resume.")] = Path(
        "runs/benchmark"
    ),
    track: Annotated[list[str] | None, Option(help="image, boxes or links. May repeat.")] = None,
    seeds: Annotated[int, Option(min=1, help="Runs of each recipe.")] = 3,
    overrides: shared.Set = None,
    pretrained: Annotated[
        bool, Option("--pretrained", help="Score trained weights, and train nothing.")
    ] = False,
    model: Annotated[
        list[str] | None, Option(help="Add a row for this model as it is. May repeat.")
    ] = None,
    init: Annotated[
        list[str] | None,
        Option(metavar="[RECIPE=]MODEL", help="Add this model as it is, and fine-tuned."),
    ] = None,
    ensemble: Annotated[
        bool, Option("--ensemble", help="Add a row that joins each recipe's seeds.")
    ] = False,
    large: Annotated[
        bool, Option("--large", help="With --all, also the recipes with large downloads.")
    ] = False,
    experiment: Annotated[
        str | None, Option(help="A name from `zoo list experiments`, or a TOML file.")
    ] = None,
    sweep: Annotated[str | None, Option(metavar="KEY=A,B,C", help="A row for each value.")] = None,
    folds: Annotated[int | None, Option(min=2, help="Cross-validate over all splits.")] = None,
    fold_by: Annotated[str | None, Option(help="group (the default), or sample.")] = None,
    split: Annotated[str, Option(help="test, or val to choose settings.")] = "test",
    predictions: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="Add outside predictions as a row.")
    ] = None,
    compare: Annotated[
        list[str] | None, Option(metavar='"ONE vs OTHER"', help="Add a paired comparison.")
    ] = None,
    metrics: scoring.Metrics = None,
    rank_by: Annotated[str | None, Option(help="The score that ranks, such as triplet_f1.")] = None,
    tokeniser: scoring.Tokeniser = "zoo",
    lexicon: scoring.Lexicon = None,
    jobs: Annotated[
        int | None, Option(min=1, help="Runs at once. Default: one for each core of a CPU.")
    ] = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    export: Annotated[
        Path | None,
        Option(help="Also write the tables here, with no sentence, picture or private name."),
    ] = None,
    keep_names: Annotated[
        bool, Option("--keep-names", help="Export the names of private data, groups and models.")
    ] = False,
    render: Annotated[
        Path | None,
        Option(
            metavar="RESULTS",
            help="Score nothing: write a results.json's tables again, beside it or to --export.",
        ),
    ] = None,
    as_json: shared.AsJson = False,
) -> None:
    """Train and score models side by side, with floors and intervals."""
    wanted = recipes or everything or pretrained or experiment or predictions or model or init
    if render:
        if wanted or data:
            raise zoo.ZooError("--render scores nothing, so it takes no models and no --data.")
        from zoo.leaderboard import folder

        _print(folder.render(render, export, keep_names), as_json)
        return
    if not wanted:
        raise zoo.ZooError(
            "Name recipes, or give --all, --pretrained, --experiment or --predictions."
        )
    results = zoo.benchmark(
        recipes or (),
        out=out,
        data=data or (),
        tracks=[name.strip() for names in track or () for name in names.split(",")],
        seeds=seeds,
        overrides=overrides or (),
        pretrained=pretrained,
        models=model or (),
        init=init or (),
        ensemble=ensemble,
        large=large,
        experiment=experiment,
        sweep=sweep,
        folds=folds,
        fold_by=fold_by,
        split=split,
        predictions=_outside(predictions or []),
        compare=[_pair(argument) for argument in compare or ()],
        metrics=metrics,
        rank_by=rank_by,
        tokeniser=tokeniser,
        lexicon=lexicon,
        everything=everything or (pretrained and not (recipes or model)),
        jobs=jobs,
        device=device,
        precision=precision,
        export=export,
        keep_names=keep_names,
    )
    _print(results, as_json)
