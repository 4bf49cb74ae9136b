"""The plan of a benchmark: its tables, and the runs, models and files that give their rows."""

from collections import Counter
from collections.abc import Sequence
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
from zoo.leaderboard import plan, rows
from zoo.leaderboard.boards import Board, Unserved, make_board
from zoo.leaderboard.jobs import Job, data_identity, run_name, slug
from zoo.leaderboard.judge import check_rank
from zoo.leaderboard.request import TRACKS, Request, Source
from zoo.leaderboard.results import Row
from zoo.recipe import Recipe, load_recipe
from zoo.text.metric import Metric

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
class Sheet:
    """One table in the making."""

    board: Board
    metrics: dict[str, Metric]
    runs: list[tuple[plan.Entrant, Runs]] = field(default_factory=list)
    models: list[plan.Trained] = field(default_factory=list)
    outside: list[Row] = field(default_factory=list)
    ensemble: bool = False

    def names_of(self, entrant: plan.Entrant) -> list[str]:
        ends = ["", rows.JOINED] if self.ensemble else [""]
        return [entrant.name(suffix + end) for end in ends for suffix in entrant.stages]

    def jobs(self) -> list[Job]:
        return [job for _, runs in self.runs for folds in runs.values() for job in folds]

    def names(self) -> list[str]:
        trained = [name for entrant, _ in self.runs for name in self.names_of(entrant)]
        others = [each.name for each in self.models] + [each.name for each in self.outside]
        return [*trained, *others, *floors.NAMES]

    def pairs(self) -> list[tuple[str, str]]:
        """Pair each row with what it adds to: XE, the first variant, its seeds or its start."""
        pairs, first = [], dict[str, plan.Entrant]()
        for entrant, _ in self.runs:
            base = first.setdefault(entrant.title, entrant)
            pairs += [(entrant.name(s), entrant.name("")) for s in entrant.stages if s]
            pairs += [
                (entrant.name(s), base.name(s)) for s in entrant.stages if base is not entrant
            ]
            if self.ensemble:
                pairs += [(entrant.name(s + rows.JOINED), entrant.name(s)) for s in entrant.stages]
            if entrant.start:
                pairs.append((entrant.name(""), entrant.start.model.name))
        return pairs


def _default_data() -> list[Source]:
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


def _boards(request: Request, tracks: Sequence[Track], left: Omissions) -> list[Board]:
    boards, skipped = [], left.skipped
    for source in request.data or _default_data():
        usable = []
        for track in tracks:
            try:
                usable.append(make_board(source, track, request.split, request.design))
            except Unserved as reason:
                skipped.append(str(reason))
                left.data += [reason.data.name] * (not reason.data.public)
        brief = request.takes_all and not request.tracks
        if brief and len(usable) > 1 and usable[0].data.synthetic:
            # One track is enough to show that the command works.
            kept = next(board for board in usable if board.track != "image")
            skipped += [f"{b}: on synthetic data, only with --track." for b in usable if b != kept]
            usable = [kept]
        boards += usable
    if not boards:
        raise ZooError("\n".join(["There is nothing to score.", *skipped]))
    return boards


def _entrants(
    request: Request, board: Board, recipes: Sequence[Recipe], left: Omissions
) -> list[plan.Entrant]:
    here, entrants = plan.recipes_on(board, recipes, left.skipped), []
    for recipe in here:
        try:
            entrants += plan.entrants(recipe, here, request.design.rows(), request.overrides)
        except ZooError as error:
            if not request.takes_all:
                raise
            left.failed.append(f"{board}: {recipe.name} failed: {error}")
    return entrants


def _runs(
    request: Request, board: Board, entrants: Sequence[plan.Entrant], precision: str
) -> list[tuple[plan.Entrant, Runs]]:
    identities = [data_identity(fold) for fold in board.folds] if entrants else []
    strangers = list(map(board.strangers, board.folds))
    place = request.out / "runs" / slug(f"{board.data.name}-{board.track}")

    def job(entrant: plan.Entrant, seed: int, fold: int) -> Job:
        recipe = plan.told_of(strangers[fold], entrant.recipe.model_copy(update={"seed": seed}))
        label = f"{board}: {entrant.name('')}, seed {seed}"
        label += f", fold {fold + 1}" * (len(identities) > 1)
        start, phases = entrant.start, tuple(entrant.stages.values())
        path = place / run_name(recipe, identities[fold] + (start.identity if start else ""))
        init = start.model.path if start else None
        return Job(label, recipe, board.folds[fold], path, phases, request.device, precision, init)

    def runs(entrant: plan.Entrant) -> Runs:
        seeds = range(entrant.recipe.seed, entrant.recipe.seed + request.seeds)
        return {seed: [job(entrant, seed, n) for n in range(len(identities))] for seed in seeds}

    return [(entrant, runs(entrant)) for entrant in entrants]


def _check_names(sheets: Sequence[Sheet], compare: Sequence[tuple[str, str]]) -> None:
    for sheet in sheets:
        if twice := [name for name, count in Counter(sheet.names()).items() if count > 1]:
            raise ZooError(f"{sheet.board}: two rows are named {some(twice)}. Rename one.")
    known = {name for sheet in sheets for name in sheet.names()}
    for name in (name for pair in compare for name in pair if name not in known):
        raise ZooError(f"--compare: there is no row {name!r}. Rows: {some(sorted(known), 40)}.")


def plan_sheets(request: Request, precision: str, left: Omissions) -> list[Sheet]:
    """Lay out every table. Whatever the user can have got wrong is found here."""
    everything, pretrained = request.takes_all, request.pretrained
    models = [plan.trained_model(source) for source in request.named if pretrained]
    starts = list(map(plan.start_from, request.init))
    beside = [*map(plan.trained_model, request.models), *(start.model for start in starts)]
    models += {model.path: model for model in beside if model not in models}.values()
    chosen = [load_recipe(source) for source in request.named if not pretrained]
    own = {model.about.track for model in models} | set(map(plan.track_of, chosen))
    others = plan.registered_models(left.failed) if everything and pretrained else []
    trains_all = everything and not pretrained
    offered = plan.registered_recipes(left.failed, request.large) if trains_all else []
    others = [model for model in others if model not in models]
    offered = [recipe for recipe in offered if recipe not in chosen]
    tracks = request.tracks or [track for track in TRACKS if track in own or everything or not own]

    sheets = {}
    for board in _boards(request, tracks, left):
        metrics = choose_metrics(request.metrics, request.lexicon or board.data.lexicon)
        check_rank(request.rank_by, metrics)
        sheet = sheets[board] = Sheet(board, metrics, ensemble=request.ensemble)
        sheet.models = [model for model in models if model.about.track == board.track]
        sheet.models += plan.models_for(board, others, left.skipped)
        mine = [each for each in chosen if request.tracks or plan.track_of(each) == board.track]
        entrants = _entrants(request, board, mine + offered, left)
        for start in (start for start in starts if start.model.about.track == board.track):
            entrants += plan.tuned_entrants(start, request.design.rows(), request.overrides)
        sheet.runs = _runs(request, board, entrants, precision)
    for name, file in request.predictions.items():
        board, row = rows.outside_row(name, Path(file), list(sheets))
        sheets[board].outside.append(row)
    _check_names(list(sheets.values()), request.compare)
    return list(sheets.values())
