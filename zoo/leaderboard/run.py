"""`zoo.benchmark`: from recipes and data to tables."""

import os
import platform
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from zoo import outputs, registry
from zoo._util.arguments import typed
from zoo._util.escaping import view
from zoo._util.progress import note
from zoo.errors import ZooError, warn
from zoo.evaluation.scoring import MetricNames
from zoo.leaderboard import folder, formats, rows, sharing, tables
from zoo.leaderboard.jobs import cores, describe_error, run_jobs
from zoo.leaderboard.phases import phase_tables
from zoo.leaderboard.plan import Omissions, TablePlan, plan_tables, with_commands
from zoo.leaderboard.ranking import Ranking
from zoo.leaderboard.request import DataArgument, Request, listed, published_for
from zoo.leaderboard.results import Results, Row
from zoo.model import devices
from zoo.recipe import Overrides, Recipe
from zoo.text.metric import Unavailable


class Leaderboard(Results):
    """The results as `zoo.benchmark` returns them: for a notebook, for pandas and as JSON."""

    def to_json(self) -> dict[str, Any]:
        """Return what results.json holds."""
        return self.model_dump(mode="json")

    def to_records(self) -> list[dict[str, Any]]:
        """Return the lines of results.csv."""
        return formats.records(self)

    def __getitem__(self, key: str) -> Any:
        return self.to_json()[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and dict(self) == dict(other)

    def __repr__(self) -> str:
        tables = "; ".join(f"{table.title}: {len(table.rows)} rows" for table in self.tables)
        return f"<Leaderboard {tables}>"

    def _repr_html_(self) -> str:
        shown = [
            view(g.title, g.header, g.rows, g.notes, g.lead)
            for g in map(tables.ranking, self.tables)
        ]
        return "".join([*shown, view("", notes=tables.closing_notes(self))])


def _rows(plan: TablePlan, device: str, precision: str, left: Omissions) -> list[Row]:
    found, task = list(plan.outside), plan.task
    for entrant, runs in plan.runs:
        try:
            found += rows.trained_rows(entrant, runs, task)
            found += rows.ensemble_rows(entrant, runs, task) if plan.ensemble else []
        except Exception as error:
            left.failed.append(f"{task}: {entrant.name('')} failed: {describe_error(error)}")
    for model in plan.models:
        try:
            found.append(rows.pretrained_row(model, task, device, precision))
        except Exception as error:
            left.failed.append(f"{task}: {model.name} failed: {describe_error(error)}")
    return found


def _machine(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}"
    threads = f"{torch.get_num_threads()} of {cores()} cores"
    return f"{platform.machine()} {device.type}, {threads}, torch {torch.__version__}"


def _private_data(plans: Sequence[TablePlan]) -> list[str]:
    """Name the data sets that are not public, of the tables and of the trained models."""
    sets = [plan.task.data for plan in plans]
    public = {"", *registry.names("dataset"), *(data.name for data in sets if data.public)}
    trained_on = (model.about.data for plan in plans for model in plan.models)
    return [d.name for d in sets if not d.public] + [n for n in trained_on if n not in public]


def _measure(asked: Request) -> Results:
    device, left = devices.pick_device(asked.device), Omissions()
    precision = devices.pick_precision(asked.precision.replace("auto", "fp32"), device)
    made, rest = phase_tables(asked, left)
    request, plans = rest or asked, plan_tables(rest, precision, left) if rest else []
    for name, metric in plans[0].metrics.items() if plans else ():
        try:
            metric.check()
        except Unavailable as reason:
            warn(f"{name} will be unavailable: {reason}")
    if work := [job for plan in plans for job in plan.jobs()]:
        left.failed += run_jobs(work, request.jobs or (cores() if device.type == "cpu" else 1))
    scored = set[str]()
    for plan in plans:
        if entered := _rows(plan, request.device, precision, left):
            note(f"Scoring {plan.task}.")
            floors, missing = rows.floor_rows(plan.task, request.device)
            ranking = Ranking(plan.task, plan.metrics, request.tokeniser, request.rank_by)
            entered = with_commands(request, plan, entered) + floors
            made.append(ranking.table(entered, [*request.compare, *plan.pairs()], missing))
            data = plan.task.data
            scored |= {data.name, data.with_protocol(data.name)}
        else:
            left.skipped.append(f"{plan.task}: no model to score.")
    if not made:
        raise ZooError("\n".join(["No model could be scored.", *left.failed[:10], *left.skipped]))
    results = Results(
        machine=_machine(device),
        tables=tuple(made),
        skipped=tuple(left.skipped),
        failed=tuple(left.failed),
        published=published_for(scored),
    )
    return sharing.with_private_names(results, [*_private_data(plans), *left.data])


@typed
def benchmark(
    recipes: str | Path | Recipe | Sequence[str | Path | Recipe] = (),
    *,
    out: str | os.PathLike[str],
    data: DataArgument | Sequence[DataArgument] = (),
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
    `export` gets the scores alone, with private names numbered unless `keep_names`.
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
    place = request.tables_folder
    if export:
        folder.check_apart(Path(export), place)
    with outputs.lock(request.out / "runs"), ExitStack() as exporting:
        shared = (
            exporting.enter_context(folder.claimed(Path(export), export=True)) if export else None
        )
        with folder.claimed(place, export=False) as staged:
            results = _measure(request)
            folder.write_results(results, staged)
        note(f"Wrote {place / 'results.html'}, and beside it .json, .md, .csv and .tex.")
        if shared:
            folder.write_results(sharing.for_export(results, keep_names=keep_names)[0], shared)
    return Leaderboard.model_construct(**dict(results))
