"""The table of phase recipes on one data set, with each recording left out in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from zoo import registry
from zoo._util.progress import track
from zoo.data.sample import Data
from zoo.errors import ZooError, counted
from zoo.evaluation.phases import phase_signature
from zoo.evaluation.uncertainty import jackknife_interval
from zoo.importers.datasets import load_folds
from zoo.leaderboard.jobs import describe_error
from zoo.leaderboard.plan import DATA, Omissions, assignments
from zoo.leaderboard.request import DataArgument, Request
from zoo.leaderboard.results import Row, Table
from zoo.leaderboard.verdicts import Verdicts
from zoo.model import provenance
from zoo.phases import metrics
from zoo.phases.recipe import PhaseRecipe, is_phase_recipe, load_phase_recipe
from zoo.recipe import Recipe
from zoo.training.phases import TrainingSet, base_of

KEY = "accuracy"
Found = Mapping[str, metrics.PhaseScores]


def _row(name: str, runs: Sequence[Found], names: Sequence[str], **fields: Any) -> Row:
    summaries = [metrics.summarise(found.values(), names) for found in runs]
    keys = [key for key in summaries[0] if all(key in summary for summary in summaries)]
    by_group = {group: fmean(found[group].accuracy for found in runs) for group in runs[0]}
    each = np.array(list(by_group.values()))
    interval = jackknife_interval(float(each.mean()), (each.sum() - each) / (len(each) - 1))
    scores = {key: [summary[key] for summary in summaries] for key in keys}
    return Row(name=name, scores=scores, by_group=by_group, intervals={KEY: interval}, **fields)


def _rows(request: Request, recipe: PhaseRecipe, data: Data, words: list[str]) -> tuple[Row, Row]:
    """Return a recipe's row, and that of the clock."""
    base = base_of(recipe, None, request.device)
    samples = [sample for split in data.splits.values() for sample in split]
    labelled = TrainingSet.of(recipe, base, data, samples)
    groups, seeds = list(labelled.recordings), range(recipe.seed, recipe.seed + request.seeds)
    if not 2 <= (count := request.folds or len(groups)) <= len(groups):
        raise ZooError(
            f"{data.name} has {counted(len(groups), 'recording')}, too few to leave some out."
        )
    found: dict[int, dict[str, metrics.PhaseScores]] = {seed: {} for seed in seeds}
    clock, work = {}, [(seed, groups[fold::count]) for seed in seeds for fold in range(count)]
    for seed, tested in track(work, recipe.name, len(work)):
        fitted = labelled.fit(recipe.model_copy(update={"seed": seed}), without=tested)
        for group in tested:
            own = labelled.recordings[group]
            found[seed][group] = metrics.score(own, fitted.guess(own))
            clock[group] = metrics.score(own, metrics.by_the_clock(fitted.config.procedure, own))
    seen = provenance.seen_groups(base.config, samples, data)
    row = _row(
        recipe.title or recipe.name,
        list(found.values()),
        labelled.names,
        recipe=recipe.name,
        seeds=tuple(seeds),
        seen=seen,
        parameters=sum(parameter.numel() for parameter in fitted.model.parameters()),
        signature=phase_signature(data, f"{count} folds", samples, seen, keep_names=False),
        settings=recipe.model_dump(mode="json", exclude_defaults=True),
        command=("zoo", "benchmark", *words),
    )
    return row, _row(metrics.CLOCK, [clock], labelled.names, kind="floor")


def _table(data: Data, rows: Sequence[Row], floor: Row, folds: int | None) -> Table:
    ranked = [
        row.model_copy(update={"beats_floors": row.mean(KEY) > floor.mean(KEY)})
        for row in sorted(rows, key=lambda row: -row.mean(KEY))
    ] + [floor]
    by_group = {row.name: np.array(list(row.by_group.values())) for row in ranked}
    count, groups = sum(map(len, data.splits.values())), len(floor.by_group)
    verdicts = Verdicts(
        ranked, KEY, by_group, [count // groups] * groups, []
    )  # They count equally.
    return Table(
        data=data.name,
        track="phases",
        split=f"{folds} folds by group" if folds else "each recording left out",
        synthetic=data.synthetic,
        count=count,
        about=data.about,
        notes=data.caveats,
        columns={key: label for key, label in metrics.COLUMNS.items() if key in floor.scores},
        rank_by=KEY,
        rows=tuple(ranked),
        comparisons=tuple(verdicts.comparisons()),
        groups=groups,
        public=data.public,
    )


def _key(change: str) -> str:
    return change.partition("=")[0].partition(".")[0].strip()


def _measured(
    request: Request, source: DataArgument, data: Data, recipes: Sequence[Any], left: Omissions
) -> Table | None:
    common = ["--data", DATA if isinstance(source, Data) else str(source)]
    common += [
        "--seeds",
        str(request.seeds),
        *["--folds", str(request.folds)] * bool(request.folds),
    ]
    # One --set serves recipes of both sorts.
    changes = assignments(request.overrides)
    if request.takes_all or not all(map(is_phase_recipe, request.named)):
        changes = [text for text in changes if _key(text) in PhaseRecipe.model_fields]
    common += [word for change in changes for word in ("--set", change)]
    rows, floor = list[Row](), None
    for name in recipes:
        try:
            row, floor = _rows(
                request, load_phase_recipe(name, changes), data, [str(name), *common]
            )
        except Exception as error:
            if name in request.named and isinstance(error, ZooError):
                raise
            listed = left.skipped if isinstance(error, ZooError) else left.failed
            listed.append(f"{data.name}, phases: {name}: {describe_error(error)}")
        else:
            twice = row.name in (other.name for other in rows)
            rows.append(row.model_copy(update={"name": f"{row.name} [{name}]"}) if twice else row)
    return _table(data, rows, floor, request.folds) if floor else None


def phase_tables(request: Request, left: Omissions) -> tuple[list[Table], Request | None]:
    """Return the tables of phases, and what is left of the request for captions."""
    named = [source for source in request.recipes if is_phase_recipe(source)]
    if named and (request.sweep or request.experiment or request.pretrained or not request.data):
        raise ZooError("A phase recipe needs --data, and takes no --sweep or --experiment.")
    plain = not (request.pretrained or request.tracks or request.sweep or request.experiment)
    recipes = list(named)
    if request.takes_all and plain and request.split == "test":
        offered = filter(is_phase_recipe, registry.names("recipe"))
        recipes += [n for n in offered if n not in named and load_phase_recipe(n).benchmark]
    if not (recipes and request.data):
        return [], request
    tables, captioned = [], []
    for source in request.data:
        data = load_folds(source, "image", "any")[0]
        samples = [sample for split in data.splits.values() for sample in split]
        has_phases = any(sample.phase for sample in samples)
        if not has_phases or any(sample.references for sample in samples):
            captioned.append(source)
        if has_phases or named:
            tables.append(_measured(request, source, data.having("phases"), recipes, left))
            left.data += [data.name] * (not data.public)
    others = [source for source in request.recipes if source not in named]
    rest = replace(request, recipes=others, data=captioned, everything=request.takes_all)
    only_ours = PhaseRecipe.model_fields.keys() - Recipe.model_fields.keys()
    if any(_key(text) in only_ours for text in assignments(request.overrides)):
        changes = [text for text in assignments(request.overrides) if _key(text) not in only_ours]
        rest = replace(rest, overrides=changes)
    wanted = others or rest.takes_all or rest.models or rest.init or rest.predictions
    return list(filter(None, tables)), rest if wanted and captioned else None
