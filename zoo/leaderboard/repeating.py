"""For each row, its recipe and a command that gives the row again."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.errors import ZooError
from zoo.importers.datasets import split_protocol
from zoo.leaderboard import plan
from zoo.leaderboard.boards import Board
from zoo.leaderboard.experiment import Variant
from zoo.leaderboard.redaction import PATH, each_text
from zoo.leaderboard.request import Request
from zoo.leaderboard.results import RECIPE_FILE, Row
from zoo.leaderboard.rows import JOINED
from zoo.leaderboard.sheets import Sheet
from zoo.recipe import Overrides, load_recipe, parse_value


def _assignments(overrides: Overrides) -> list[str]:
    if not isinstance(overrides, Mapping):
        return list(overrides)
    return [f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items()]


def _recipe_words(request: Request, board: Board, entrant: plan.Entrant) -> list[str]:
    """Name the registered recipe and its changes if they give this very recipe, else a file."""
    name = entrant.recipe.name
    changes = _assignments(request.overrides) + _assignments(entrant.variant.changes)
    settings = [word for change in changes for word in ("--set", change)]
    if start := entrant.start:
        return ["--init", f"{start.given}=" * bool(start.given) + start.model.word, *settings]
    try:
        for recipe in plan.recipes_on(board, [load_recipe(name)], []):
            if plan.entrants(recipe, [recipe], [Variant()], changes)[0].recipe == entrant.recipe:
                return [name, *settings]
    except ZooError:
        pass
    return [RECIPE_FILE]


def _table_words(request: Request, sheet: Sheet) -> list[str]:
    design, board = request.design, sheet.board
    options = {
        "--data": board.source or PATH,
        "--track": board.track,
        "--split": request.split != "test" and request.split,
        "--folds": design.folds,
        "--fold-by": design.fold_by != "group" and design.fold_by,
        "--metrics": request.metrics is not None and ",".join(sheet.metrics),
        "--rank-by": request.rank_by,
        "--tokeniser": request.tokeniser != "zoo" and request.tokeniser,
        "--lexicon": request.lexicon,
        "--precision": request.precision != "auto" and request.precision,
    }
    return [word for option, value in options.items() if value for word in (option, str(value))]


def with_commands(request: Request, sheet: Sheet, rows: Sequence[Row]) -> list[Row]:
    """Floors get none: every command gives them."""
    words, settings = {}, {}
    for entrant, _ in sheet.runs:
        own = [*_recipe_words(request, sheet.board, entrant), "--seeds", str(request.seeds)]
        for name in sheet.names_of(entrant):
            words[name] = own + ["--ensemble"] * name.endswith(JOINED)
            settings[name] = entrant.recipe.model_dump(mode="json", exclude_defaults=True)
    for model in sheet.models:
        words[model.name] = ["--pretrained", model.word]
    for row in sheet.outside:
        words[row.name] = ["--predictions", f"{row.name}={request.predictions[row.name]}"]
    common = _table_words(request, sheet)

    def told(row: Row) -> Row:
        command = ("zoo", "benchmark", *words[row.name], *common)
        return row.model_copy(update={"command": command, "settings": settings.get(row.name, {})})

    return [told(row) if row.name in words else row for row in rows]


def local_paths(request: Request, sheets: Sequence[Sheet]) -> tuple[str, ...]:
    """Return the paths of this machine that commands and recipes may hold, as they are written."""
    found: list[Any] = [request.lexicon, *request.predictions.values()]
    in_recipes: list[str] = []

    def collect(text: str) -> str:
        in_recipes.append(text)
        return text

    for sheet in sheets:
        found += [path for model in sheet.models for path in model.folders]
        starts = (entrant.start for entrant, _ in sheet.runs if entrant.start)
        in_recipes += [start.given for start in starts]
        source = sheet.board.source
        if split_protocol(source)[1]:
            source = source.rpartition("@")[0]
        if source not in registry.names("dataset"):
            found.append(source)
        for entrant, _ in sheet.runs:
            changes = _assignments(request.overrides) + _assignments(entrant.variant.changes)
            values = [parse_value(change.partition("=")[2]) for change in changes]
            each_text([entrant.recipe.model_dump(mode="json"), values], collect)
    # A bare word, such as a recipe's name, is no path even if a folder has that name too.
    found += [text for text in in_recipes if Path(text).stem != text]
    paths = (str(path) for path in found if path)
    return tuple(dict.fromkeys(p for p in paths if os.path.exists(os.path.expanduser(p))))  # noqa: PTH110, PTH111
