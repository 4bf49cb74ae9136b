"""`zoo.benchmark`: from recipes and data to tables."""

import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from zoo._util.arguments import typed
from zoo._util.progress import note
from zoo.errors import ZooError, warn
from zoo.evaluation.scoring import MetricNames
from zoo.interfaces import Feature
from zoo.leaderboard import repeating, rows
from zoo.leaderboard.experiment import published_for
from zoo.leaderboard.folders import check_export, check_writable, claimed
from zoo.leaderboard.jobs import describe_error
from zoo.leaderboard.judge import Judge
from zoo.leaderboard.output import write_results
from zoo.leaderboard.pool import cores, run_jobs
from zoo.leaderboard.privacy import for_export, private_names
from zoo.leaderboard.request import Request, Source, listed
from zoo.leaderboard.results import Results, Row
from zoo.leaderboard.sheets import Omissions, Sheet, plan_sheets
from zoo.leaderboard.shown import Leaderboard
from zoo.model import devices
from zoo.recipe import Overrides, Recipe
from zoo.text.metric import Unavailable


def _rows(sheet: Sheet, device: str, precision: str, left: Omissions) -> list[Row]:
    found, board = list(sheet.outside), sheet.board
    features: list[Feature] = []
    for entrant, runs in sheet.runs:
        try:
            found += rows.trained_rows(entrant, runs, board, features)
            found += rows.ensemble_rows(entrant, runs, board) if sheet.ensemble else []
        except Exception as error:
            left.failed.append(f"{board}: {entrant.name('')} failed: {describe_error(error)}")
    for model in sheet.models:
        try:
            found.append(rows.pretrained_row(model, board, features, device, precision))
        except Exception as error:
            left.failed.append(f"{board}: {model.name} failed: {describe_error(error)}")
    return found and found + rows.floor_rows(board, features, device, left.skipped)


def _machine(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    threads = f"{torch.get_num_threads()} of {cores()} cores"
    return f"{platform.machine()} {device.type}, {threads}, torch {torch.__version__}"


def _measure(request: Request) -> Results:
    device, left = devices.pick_device(request.device), Omissions()
    precision = devices.pick_precision(request.precision.replace("auto", "fp32"), device)
    sheets = plan_sheets(request, precision, left)
    for name, metric in sheets[0].metrics.items():
        try:
            metric.check()
        except Unavailable as reason:
            warn(f"{name} will be unavailable: {reason}")
    if work := [job for sheet in sheets for job in sheet.jobs()]:
        left.failed += run_jobs(work, request.jobs or (cores() if device.type == "cpu" else 1))
    tables, scored = [], set[str]()
    for sheet in sheets:
        if entered := _rows(sheet, request.device, precision, left):
            note(f"Scoring {sheet.board}.")
            judge = Judge(sheet.board, sheet.metrics, request.tokeniser, request.rank_by)
            entered = repeating.with_commands(request, sheet, entered)
            tables.append(judge.table(entered, [*request.compare, *sheet.pairs()]))
            data = sheet.board.data
            scored |= {data.name, data.with_protocol(data.name)}
        else:
            left.skipped.append(f"{sheet.board}: no model to score.")
    if not tables:
        raise ZooError("\n".join(["No model could be scored.", *left.failed[:10], *left.skipped]))
    other_data = [model.about.data for sheet in sheets for model in sheet.models]
    return Results(
        machine=_machine(device),
        tables=tuple(tables),
        skipped=tuple(left.skipped),
        failed=tuple(left.failed),
        published=published_for(scored),
        private_names=private_names([sheet.board for sheet in sheets], other_data + left.data),
        local_paths=repeating.local_paths(request, sheets),
    )


@typed
def benchmark(
    recipes: str | Path | Recipe | Sequence[str | Path | Recipe] = (),
    *,
    out: str | os.PathLike[str],
    data: Source | Sequence[Source] = (),
    tracks: str | Sequence[str] = (),
    seeds: int = 3,
    overrides: Overrides = (),
    pretrained: bool = False,
    models: str | Path | Sequence[str | Path] = (),
    init: str | Path | Sequence[str | Path] = (),
    ensemble: bool = False,
    large: bool = False,
    experiment: str | Path | None = None,
    sweep: str | None = None,
    folds: int | None = None,
    fold_by: str | None = None,
    split: str = "test",
    predictions: Mapping[str, str | Path] | None = None,
    compare: Sequence[tuple[str, str]] = (),
    metrics: MetricNames = None,
    rank_by: str | None = None,
    tokeniser: str = "zoo",
    lexicon: str | Path | None = None,
    everything: bool | None = None,
    jobs: int | None = 1,
    device: str = "auto",
    precision: str = "auto",
    export: str | os.PathLike[str] | None = None,
    keep_names: bool = False,
) -> Leaderboard:
    """Train and score recipes, or with `pretrained` score models, and write tables under `out`.

    `everything` adds all that are registered, and is the default when nothing else is named.
    `models` are scored as they are, and those of `init` are also fine-tuned.
    `jobs=None` is a worker for each core of a CPU. Workers see only installed plugins.
    `export` gets the scores alone, with private data sets and groups numbered unless `keep_names`.
    """
    request = Request(
        recipes=listed(recipes),
        out=Path(out),
        data=listed(data),
        tracks=list(dict.fromkeys(listed(tracks))),
        seeds=seeds,
        overrides=overrides,
        pretrained=pretrained,
        models=listed(models),
        init=listed(init),
        ensemble=ensemble,
        large=large,
        experiment=experiment,
        sweep=sweep,
        folds=folds,
        fold_by=fold_by,
        split=split,
        predictions=predictions or {},
        compare=[(first, second) for first, second in compare],
        metrics=metrics,
        rank_by=rank_by,
        tokeniser=tokeniser,
        lexicon=lexicon,
        everything=everything,
        jobs=jobs,
        device=device,
        precision=precision,
    )
    folder = request.tables_folder
    with claimed(request.out):
        for place in (folder, request.out / "runs"):
            check_writable(place, "--out")
        if export:
            check_export(Path(export), request.out)
        results = _measure(request)
        write_results(results, folder)
    note(f"Wrote {folder / 'results.html'}, and beside it .json, .md, .csv and .tex.")
    if export:
        write_results(for_export(results, names=keep_names), Path(export))
    return Leaderboard.model_construct(**dict(results))
