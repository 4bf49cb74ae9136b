"""What an export holds. In a hospital, groups, folders and so models are named for patients.

An export is built anew from the fields listed here, so a new field stays out until it is added.
Text is written only if it is ours or a plugin's. A user's own names are written too where all the
data is public, or on request; a path never is.
"""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from zoo import registry
from zoo.errors import ZooError
from zoo.evaluation import floors
from zoo.leaderboard.request import load_experiment
from zoo.leaderboard.results import (
    JOINED,
    NOTES,
    RECIPE_FILE,
    SCST,
    TUNED,
    UNAVAILABLE,
    Comparison,
    Point,
    Results,
    Row,
    Table,
)
from zoo.phases.metrics import CLOCK
from zoo.phases.recipe import is_phase_recipe, load_phase_recipe
from zoo.recipe import load_recipe, parse_value

ROW = {"kind", "seeds", "scores", "intervals", "by_fold", "beats_floors", "parameters"}
ROW |= {"latency_ms", "decoding"}
TABLE = {"track", "split", "synthetic", "count", "about", "columns", "rank_by", "groups", "public"}
PAIR = {"difference", "over_groups", "over_seeds", "verdict", "reason", "margin"}
RESULTS = {"zoo_version", "machine", "published"}
SIGNATURE = ("data:private-", "track:", "seen:", "decoding:", "references:", "tokeniser:", "zoo:")
"""A metric's part of a signature may name the user's lexicon."""
CHOICES = {"--track", "--split", "--folds", "--fold-by", "--metrics", "--rank-by", "--seeds"}
CHOICES |= {"--tokeniser", "--precision"}
"""The options whose values are numbers or our own words."""


class Blanks:
    """Rewrites one row's command and recipe, with a word of its own for each value left out.

    `allowed` is asked about a kind (`dataset`, `model`, `setting`...) and a value.
    """

    def __init__(self, allowed: Callable[[str, str], bool]) -> None:
        self._allowed, self._used = allowed, list[str]()

    def _or(self, blank: str, kind: str, value: str) -> str:
        if self._allowed(kind, value):
            return value
        self._used.append(blank)
        return blank

    def _setting(self, key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._setting(name, inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self._setting(key, inner) for inner in value]
        return self._or(key.upper(), "setting", value) if isinstance(value, str) else value

    def _models(self, value: str) -> str:
        recipe, equals, models = value.rpartition("=")
        members = models.split(",")
        numbers = [f"_{n + 1}" * (len(members) > 1) for n in range(len(members))]
        named = (self._or(f"MODEL{n}", "model", m) for n, m in zip(numbers, members, strict=True))
        return (equals and self._or("RECIPE", "recipe", recipe) + equals) + ",".join(named)

    def _word(self, option: str, word: str, name: str, split: str) -> str:
        if option in CHOICES:
            return word
        if option in ("--pretrained", "--init"):
            return self._models(word)
        if option == "--data":
            data, _, protocol = word.rpartition("@")
            if data and split.endswith(f", {protocol} protocol"):
                return f"{self._or('DATA', 'dataset', data)}@{protocol}"
            return self._or("DATA", "dataset", word)
        if option == "--predictions":
            return f"{name}={self._or('PREDICTIONS', 'file', word.rpartition('=')[2])}"
        if option == "--lexicon":
            return self._or("LEXICON", "lexicon", word)
        if option == "--set":
            key, _, value = word.partition("=")
            return f"{key}={self._or(key.rpartition('.')[2].strip().upper(), 'setting', value)}"
        if word == RECIPE_FILE or word.startswith("--"):
            return word
        return self._or("RECIPE", "recipe", word)

    def of(self, row: Row, table: Table) -> Row:
        pairs = zip(row.command[1:], row.command[2:], strict=False)
        words = (self._word(option, word, row.name, table.split) for option, word in pairs)
        changed = {
            "command": (*row.command[:2], *words),
            "settings": self._setting("", row.settings),
        }
        blanks = tuple(dict.fromkeys([*row.blanks, *self._used]))
        return row.model_copy(update={**changed, "blanks": blanks})


def _strings(value: Any) -> Iterable[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
    elif isinstance(value, str):
        yield value


def _registered_text() -> set[str]:
    """Return the plugins' names, what their recipes say, and their experiments' labels."""
    known = {
        "",
        CLOCK,
        *floors.NAMES,
        *(n for kind in registry.KINDS for n in registry.names(kind)),
    }
    for name in registry.names("recipe"):
        with contextlib.suppress(ZooError):
            recipe = load_phase_recipe(name) if is_phase_recipe(name) else load_recipe(name)
            known.update(_strings(recipe.model_dump(mode="json")))
    for name in registry.names("experiment"):
        with contextlib.suppress(ZooError):
            known.update(variant.label for variant in load_experiment(name).rows())
    return known


def _has_path(text: str) -> bool:
    return "/" in text or "\\" in text


def _fields(record: Any, names: set[str]) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


class _Export:
    def __init__(self, numbers: dict[str, str], users_names: bool) -> None:
        self.numbers, self._users_names, self._known = numbers, users_names, _registered_text()
        self._counts = Counter(neutral.rpartition(" ")[0] for neutral in numbers.values())

    def _or_number(self, kind: str, name: str, allowed: bool) -> str:
        if not allowed and name not in self.numbers:
            self._counts[kind] += 1
            self.numbers[name] = f"{kind} {self._counts[kind]}"
        return name if allowed else self.numbers[name]

    def _value(self, text: str) -> bool:
        value = parse_value(text)
        if isinstance(value, int | float) or (isinstance(value, str) and value in self._known):
            return True
        return self._users_names and not _has_path(text)

    def _name(self, name: str) -> str:
        """A row's name is a model's, then a variant in brackets, then endings of ours."""
        for ending in (JOINED, SCST, TUNED):
            if name.endswith(ending):
                return self._name(name.removesuffix(ending)) + ending
        model, bracket, variant = name.partition(" (")
        if name not in self._known and bracket and variant.endswith(")"):
            key, equals, value = (variant := variant[:-1]).partition("=")
            swept = bool(equals) and key.isidentifier() and self._value(value)
            plain = variant in self._known or (self._users_names and not _has_path(variant))
            return f"{self._name(model)} ({self._or_number('variant', variant, swept or plain)})"
        known = name in self._known or self._known.issuperset(name.split(","))
        return self._or_number("model", name, known or self._users_names)

    def _note(self, row: Row, table: Table) -> str:
        if row.name == floors.SHUFFLED:
            return NOTES["shuffled"].format(self._name(table.best.name))
        if self._users_names:
            return row.note
        sentences = re.split(r"(?<=\.) ", row.note)
        ours = {re.sub(r"\d+", "{}", note) for note in NOTES.values()}
        kept = [text for text in sentences if re.sub(r"\d+", "{}", text) in ours]
        other = row.note.startswith(NOTES["other data"].partition("{}")[0])
        return NOTES["other data"].format("other data") if other else " ".join(kept)

    def _row(self, row: Row, table: Table) -> Row:
        def allowed(kind: str, value: str) -> bool:
            if kind == "setting":
                return self._value(value)
            # A row is named by a Hub model's whole id, but only by the last part of a path.
            on_the_hub = kind == "model" and self._users_names and value in row.name
            return on_the_hub or (kind != "file" and value in registry.names(kind))

        def group(name: str) -> str:
            return self._or_number("group", name, table.public or self._users_names)

        point = row.point and Point(
            series=self._name(row.point.series),
            key=row.point.key,
            value=self._or_number("value", row.point.value, self._value(row.point.value)),
        )
        signature = row.signature.split("|")
        if not self._users_names:
            parts = (*SIGNATURE, "data:") if table.public else SIGNATURE
            signature = [part for part in signature if part.startswith(parts)]
        shared = Row(
            **_fields(row, ROW),
            name=self._name(row.name),
            recipe=row.recipe if self._users_names or row.recipe in self._known else "",
            by_group={group(name): score for name, score in row.by_group.items()},
            seen={group(name): role for name, role in row.seen.items()},
            signature="|".join(signature),
            note=self._note(row, table),
            point=point,
            settings=row.settings if self._users_names else {},
            command=row.command,
            blanks=row.blanks,
        )
        return Blanks(allowed).of(shared, table)

    def table(self, table: Table) -> Table:
        data = self._or_number("data set", table.data, table.public or self._users_names)
        rows = tuple(self._row(row, table) for row in table.rows)
        pairs = tuple(
            Comparison(
                **_fields(pair, PAIR), first=self._name(pair.first), second=self._name(pair.second)
            )
            for pair in table.comparisons
        )
        # Notes are ours, or the caveats that a data set's reader gives for every table and card.
        heads = (note.partition(UNAVAILABLE) for note in table.notes)
        return Table(
            **_fields(table, TABLE),
            data=data,
            rows=rows,
            comparisons=pairs,
            notes=tuple(head + (": unavailable." if cut else "") for head, cut, _ in heads),
            missing_floors=dict.fromkeys(table.missing_floors, ""),
        )

    def omission(self, line: str, otherwise: str) -> str:
        return line if self._users_names and not _has_path(line) else otherwise


def for_export(results: Results, *, keep_names: bool = False) -> tuple[Results, dict[str, str]]:
    """Return what may be shared, and what it calls each thing that it may not name."""
    private = results.private_names or not all(table.public for table in results.tables)
    hidden = bool(private) and not keep_names and "names" not in results.withheld
    export = _Export(dict(results.private_names) if hidden else {}, users_names=not hidden)
    tables = tuple(map(export.table, results.tables))
    causes = (re.split(r"(?<= failed)[:.]", line)[0] + "." for line in results.failed)
    shared = Results(
        **_fields(results, RESULTS),
        tables=tables,
        skipped=tuple(export.omission(line, "a row or a table.") for line in results.skipped),
        failed=tuple(export.omission(line, "A model or a run failed.") for line in causes),
        withheld=("sentences", "names")
        if hidden or "names" in results.withheld
        else ("sentences",),
    )
    return shared, export.numbers if hidden else {}


def with_private_names(results: Results, private_data: Iterable[str]) -> Results:
    """Store the key to the export. `private_data` also names those that got no table."""
    data = {name: f"data set {n}" for n, name in enumerate(dict.fromkeys(private_data), 1)}
    _, numbers = for_export(results.model_copy(update={"private_names": data}))
    return results.model_copy(update={"private_names": numbers})
