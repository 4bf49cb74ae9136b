"""A benchmark's tables: the runs, models and files that give their rows, and each row's command."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zoo import registry
from zoo._util.progress import note
from zoo.data.sample import Track
from zoo.errors import ZooError, some
from zoo.evaluation import floors
from zoo.evaluation.scoring import choose_metrics
from zoo.importers import download
from zoo.importers.datasets import load_data
from zoo.leaderboard import entrants, rows
from zoo.leaderboard.entrants import Entrant, Trained
from zoo.leaderboard.jobs import Job, data_identity, run_name, slug
from zoo.leaderboard.ranking import check_rank
from zoo.leaderboard.request import TRACKS, DataArgument, Request, Variant
from zoo.leaderboard.results import JOINED, RECIPE_FILE, Row
from zoo.leaderboard.tasks import Task, Unserved, make_task
from zoo.recipe import Overrides, Recipe, load_recipe
from zoo.text.metric import Metric

DATA = "DATA"
"""What a command calls data that came as an object."""

Runs = dict[int, list[Job]]
"""Each seed's folds."""


@dataclass
class Omissions:
    """What gave no row, and why."""

    skipped: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    """The data sets that are not public and got no table, which `skipped` names."""


@dataclass
class TablePlan:
    """One table in the making."""

    task: Task
    metrics: dict[str, Metric]
    runs: list[tuple[Entrant, Runs]] = field(default_factory=list)
    models: list[Trained] = field(default_factory=list)
    outside: list[Row] = field(default_factory=list)
    ensemble: bool = False

    def names_of(self, entrant: Entrant) -> list[str]:
        ends = ["", JOINED] if self.ensemble else [""]
        return [entrant.name(suffix + end) for end in ends for suffix in entrant.stages]

    def jobs(self) -> list[Job]:
        return [job for _, runs in self.runs for folds in runs.values() for job in folds]

    def names(self) -> list[str]:
        trained = [name for entrant, _ in self.runs for name in self.names_of(entrant)]
        others = [each.name for each in self.models] + [each.name for each in self.outside]
        return [*trained, *others, *floors.NAMES]

    def pairs(self) -> list[tuple[str, str]]:
        """Pair each row with what it adds to: XE, the first variant, its seeds or its start."""
        pairs, first = [], dict[str, Entrant]()
        for entrant, _ in self.runs:
            base = first.setdefault(entrant.title, entrant)
            pairs += [(entrant.name(s), entrant.name("")) for s in entrant.stages if s]
            pairs += [
                (entrant.name(s), base.name(s)) for s in entrant.stages if base is not entrant
            ]
            if self.ensemble:
                pairs += [(entrant.name(s + JOINED), entrant.name(s)) for s in entrant.stages]
            if entrant.start:
                pairs.append((entrant.name(""), entrant.start.model.name))
        return pairs


def _default_data() -> list[DataArgument]:
    if stored := download.stored():
        return list(stored)
    remedy = "For real data see `zoo list datasets`, then `zoo data get NAME` or --data FOLDER."
    try:
        name = registry.default("dataset")
    except ZooError:
        raise ZooError(f"No data set is stored. {remedy}") from None
    which = (
        f"SYNTHETIC {name} data, whose scores mean nothing" if load_data(name).synthetic else name
    )
    note(f"No data set is stored, so this runs on {which}. {remedy}")
    return [name]


def _tasks(request: Request, tracks: Sequence[Track], left: Omissions) -> list[Task]:
    tasks, skipped = [], left.skipped
    for source in request.data or _default_data():
        usable = []
        for track in tracks:
            try:
                usable.append(make_task(source, track, request.split, request.design))
            except Unserved as reason:
                skipped.append(str(reason))
                left.data += [reason.data.name] * (not reason.data.public)
        brief = request.takes_all and not request.tracks
        if brief and len(usable) > 1 and usable[0].data.synthetic:
            # One track is enough to show that the command works.
            kept = next(task for task in usable if task.track != "image")
            skipped += [f"{b}: on synthetic data, only with --track." for b in usable if b != kept]
            usable = [kept]
        tasks += usable
    if not tasks:
        raise ZooError("\n".join(["There is nothing to score.", *skipped]))
    return tasks


def _entrants(
    request: Request, task: Task, recipes: Sequence[Recipe], left: Omissions
) -> list[Entrant]:
    here, found = entrants.recipes_on(task, recipes, left.skipped), []
    for recipe in here:
        try:
            found += entrants.entrants_of(recipe, here, request.design.rows(), request.overrides)
        except ZooError as error:
            if not request.takes_all:
                raise
            left.failed.append(f"{task}: {recipe.name} failed: {error}")
    return found


def _runs(
    request: Request, task: Task, entered: Sequence[Entrant], precision: str
) -> list[tuple[Entrant, Runs]]:
    identities = [data_identity(fold) for fold in task.folds] if entered else []
    labelled = list(map(task.with_test_labels, task.folds))
    place = request.out / "runs" / slug(f"{task.data.name}-{task.track}")

    def job(entrant: Entrant, seed: int, fold: int) -> Job:
        recipe = entrants.accepting_labels(
            labelled[fold], entrant.recipe.model_copy(update={"seed": seed})
        )
        label = f"{task}: {entrant.name('')}, seed {seed}"
        label += f", fold {fold + 1}" * (len(identities) > 1)
        start, phases = entrant.start, tuple(entrant.stages.values())
        path = place / run_name(recipe, identities[fold] + (start.identity if start else ""))
        init = start.model.path if start else None
        return Job(label, recipe, task.folds[fold], path, phases, request.device, precision, init)

    def runs(entrant: Entrant) -> Runs:
        seeds = range(entrant.recipe.seed, entrant.recipe.seed + request.seeds)
        return {seed: [job(entrant, seed, n) for n in range(len(identities))] for seed in seeds}

    return [(entrant, runs(entrant)) for entrant in entered]


def _check_names(plans: Sequence[TablePlan], compare: Sequence[tuple[str, str]]) -> None:
    for plan in plans:
        if twice := [name for name, count in Counter(plan.names()).items() if count > 1]:
            raise ZooError(f"{plan.task}: two rows are named {some(twice)}. Rename one.")
    known = {name for plan in plans for name in plan.names()}
    for name in (name for pair in compare for name in pair if name not in known):
        raise ZooError(f"--compare: there is no row {name!r}. Rows: {some(sorted(known), 40)}.")


def plan_tables(request: Request, precision: str, left: Omissions) -> list[TablePlan]:
    """Lay out every table. Whatever the user can have got wrong is found here."""
    everything, pretrained = request.takes_all, request.pretrained
    models = [entrants.trained_model(source) for source in request.named if pretrained]
    starts = list(map(entrants.start_from, request.init))
    beside = [*map(entrants.trained_model, request.models), *(start.model for start in starts)]
    models += {model.path: model for model in beside if model not in models}.values()
    chosen = [load_recipe(source) for source in request.named if not pretrained]
    own = {model.about.track for model in models} | set(map(entrants.track_of, chosen))
    others = entrants.registered_models(left.failed) if everything and pretrained else []
    trains_all = everything and not pretrained
    offered = entrants.registered_recipes(left.failed, request.large) if trains_all else []
    others = [model for model in others if model not in models]
    offered = [recipe for recipe in offered if recipe not in chosen]
    tracks = request.tracks or [track for track in TRACKS if track in own or everything or not own]

    plans = {}
    for task in _tasks(request, tracks, left):
        lexicon = request.lexicon or task.data.lexicon or entrants.common_lexicon(models)
        metrics = choose_metrics(request.metrics, lexicon)
        check_rank(request.rank_by, metrics)
        plan = plans[task] = TablePlan(task, metrics, ensemble=request.ensemble)
        plan.models = [model for model in models if model.about.track == task.track]
        plan.models += entrants.models_for(task, others, left.skipped)
        mine = [each for each in chosen if request.tracks or entrants.track_of(each) == task.track]
        entered = _entrants(request, task, mine + offered, left)
        for start in (start for start in starts if start.model.about.track == task.track):
            entered += entrants.tuned_entrants(start, request.design.rows(), request.overrides)
        plan.runs = _runs(request, task, entered, precision)
    for name, file in request.predictions.items():
        task, row = rows.outside_row(name, Path(file), list(plans))
        plans[task].outside.append(row)
    _check_names(list(plans.values()), request.compare)
    return list(plans.values())


def assignments(overrides: Overrides) -> list[str]:
    if not isinstance(overrides, Mapping):
        return list(overrides)
    return [f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items()]


def _recipe_words(request: Request, task: Task, entrant: Entrant) -> list[str]:
    """Name the registered recipe and its changes if they give this very recipe, else a file."""
    name = entrant.recipe.name
    changes = assignments(request.overrides) + assignments(entrant.variant.changes)
    settings = [word for change in changes for word in ("--set", change)]
    if start := entrant.start:
        return ["--init", f"{start.given}=" * bool(start.given) + start.model.word, *settings]
    try:
        for recipe in entrants.recipes_on(task, [load_recipe(name)], []):
            if (
                entrants.entrants_of(recipe, [recipe], [Variant()], changes)[0].recipe
                == entrant.recipe
            ):
                return [name, *settings]
    except ZooError:
        pass
    return [RECIPE_FILE]


def _table_words(request: Request, plan: TablePlan) -> list[str]:
    design, task = request.design, plan.task
    options = {
        "--data": task.source or DATA,
        "--track": task.track,
        "--split": request.split != "test" and request.split,
        "--folds": design.folds,
        "--fold-by": design.fold_by != "group" and design.fold_by,
        "--metrics": request.metrics is not None and ",".join(plan.metrics),
        "--rank-by": request.rank_by,
        "--tokeniser": request.tokeniser != "zoo" and request.tokeniser,
        "--lexicon": request.lexicon,
        "--precision": request.precision != "auto" and request.precision,
    }
    return [word for option, value in options.items() if value for word in (option, str(value))]


def with_commands(request: Request, plan: TablePlan, rows: Sequence[Row]) -> list[Row]:
    """Floors get none: every command gives them."""
    words, settings = {}, {}
    for entrant, _ in plan.runs:
        own = [*_recipe_words(request, plan.task, entrant), "--seeds", str(request.seeds)]
        for name in plan.names_of(entrant):
            words[name] = own + ["--ensemble"] * name.endswith(JOINED)
            settings[name] = entrant.recipe.model_dump(mode="json", exclude_defaults=True)
    for model in plan.models:
        words[model.name] = ["--pretrained", model.word]
    for row in plan.outside:
        words[row.name] = ["--predictions", f"{row.name}={request.predictions[row.name]}"]
    common = _table_words(request, plan)

    def with_command(row: Row) -> Row:
        command = ("zoo", "benchmark", *words[row.name], *common)
        found = {"settings": settings.get(row.name, {}), "blanks": (DATA,) * (not plan.task.source)}
        return row.model_copy(update={"command": command, **found})

    return [with_command(row) if row.name in words else row for row in rows]
