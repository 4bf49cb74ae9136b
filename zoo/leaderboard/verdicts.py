"""Whether a difference between two rows is real, and what a whole table shows."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from zoo.evaluation.uncertainty import FEWEST_GROUPS, RISK, Values, sign_flip_margins, t_margin
from zoo.leaderboard.results import Comparison, Row, Table

HIGHER, LOWER, UNKNOWN = "higher", "lower", "cannot tell"

Pair = tuple[str, str]


def units(groups: int, samples: int) -> tuple[str, str]:
    """Name one and several of the things that count as independent."""
    if groups == samples:
        return "sample", "samples"
    return "video or patient", "videos or patients"


def _seed_margin(first: Row, second: Row, key: str, risk: float) -> float:
    a, b = first.scores[key], second.scores[key]
    if first.seeds == second.seeds:
        return t_margin([x - y for x, y in zip(a, b, strict=True)], risk)
    return math.hypot(t_margin(a, risk), t_margin(b, risk))


class Verdicts:
    """Tests all pairs of a table's rows at once, since which are shown depends on the scores.

    `rows` are ranked, with the floors last. `by_group` has each row's score in each group, as a
    mean over its seeds, and `sizes` the samples in each group. `asked` are the pairs that were
    chosen before any score was known.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        key: str,
        by_group: Mapping[str, Values],
        sizes: Sequence[int],
        asked: Sequence[Pair] = (),
    ) -> None:
        self._rows, self._key, self._groups = {row.name: row for row in rows}, key, len(sizes)
        self._units = units(len(sizes), sum(sizes))
        self._asked = [(a, b) for a, b in dict.fromkeys(asked) if {a, b} <= self._rows.keys()]
        models = [row.name for row in rows if row.kind != "floor"]
        pairs = [pair for pair in itertools.combinations(self._rows, 2) if pair[0] in models]
        pairs += self._asked
        weights = np.array(sizes) / np.mean(sizes)
        differences = np.array([(by_group[a] - by_group[b]) * weights for a, b in pairs])
        differences = differences.round(12)  # Rounding error is no difference, however steady.
        self._differences = dict(zip(pairs, differences, strict=True))
        self._margins = dict(zip(pairs, sign_flip_margins(differences).tolist(), strict=True))
        # Bonferroni's correction: any model could have come first, and met a floor and a rival.
        self._seed_risk = RISK / (len(models) + 1 + len(self._asked))

    def _doubt(self, first: Row, second: Row, difference: float, margin: float) -> str:
        """Return why there is no verdict, or nothing if there is one."""
        pair, (one, several) = (first.name, second.name), self._units
        by_groups = float(self._differences[pair].mean())
        if first.seen or second.seen:
            return "weights were scored on data that they had already seen"
        if self._groups < FEWEST_GROUPS:
            scored = f"one {one} is" if self._groups == 1 else f"{self._groups} {several} are"
            return f"{scored} too few to test (it takes at least {FEWEST_GROUPS})"
        if not self._differences[pair].any():
            return f"the two score the same on every {one}"
        if min(abs(difference), abs(by_groups)) <= self._margins[pair]:
            return f"chance could give this difference over {self._groups} {several}"
        if difference * by_groups < 0:
            return f"the pooled score and the scores by {one} disagree"
        if min(abs(difference), abs(by_groups)) <= margin:
            return "the seeds are too few, or too far apart, to rule out luck (try more --seeds)"
        return ""

    def compare(self, a: str, b: str) -> Comparison:
        first, second, key = self._rows[a], self._rows[b], self._key
        difference = first.mean(key) - second.mean(key)
        # A lucky seed is lucky in every group, so the groups alone would take it for real.
        margin = math.hypot(self._margins[a, b], _seed_margin(first, second, key, self._seed_risk))
        seeds, half = [len(first.seeds), len(second.seeds)], _seed_margin(first, second, key, RISK)
        doubt = self._doubt(first, second, difference, margin)
        limit = "one seed, so this holds for these weights only" if 1 in seeds else ""
        return Comparison(
            first=a,
            second=b,
            difference=difference,
            over_groups=None,
            over_seeds=(difference - half, difference + half) if max(seeds) > 1 else None,
            verdict=UNKNOWN if doubt else HIGHER if difference > 0 else LOWER,
            reason=doubt or limit,
            margin=margin if math.isfinite(margin) else None,
        )

    def comparisons(self) -> list[Comparison]:
        """Compare the best model with the best floor, the asked pairs, and it with the next model.

        Where it beats the best floor or the next model, the first floor or model that it does not
        beat is added. So it beats all of a kind if it beats those that are shown.
        """
        best, *others = self._rows.values()
        shown = []
        for floors in (True, False):
            rivals = (row.name for row in others if (row.kind == "floor") == floors)
            against = [self.compare(best.name, name) for name in rivals]
            shown += against[:1] + [pair for pair in against if pair.verdict != HIGHER][:1]
            shown += [self.compare(a, b) for a, b in self._asked if floors]
        return list({(pair.first, pair.second): pair for pair in shown}.values())


def headline(table: Table) -> str:
    """Say which row is best, or why the table cannot tell."""
    best, floor, key = table.best, table.best_floor, table.rank_by
    own = [pair for pair in table.comparisons if pair.first == best.name]
    unbeaten = [pair for pair in own if pair.verdict != HIGHER]
    floors = [pair for pair in unbeaten if table.row(pair.second).kind == "floor"]
    alone = sum(row.kind != "floor" for row in table.rows) == 1
    scores = f"{table.columns[key]} {best.mean(key):.3f} against the best floor's"
    scores += f" {floor.mean(key):.3f}"
    every = "every floor that could be measured" if table.missing_floors else "every floor"
    if best.mean(key) < floor.mean(key):
        gap = "That gap is more than chance."
        if floors and floors[0].verdict != LOWER:
            gap = f"We cannot tell whether that gap is real: {floors[0].reason}."
        if alone:
            return f"{best.name} does not reach the best floor: it has {scores}. {gap}"
        return f"No model reaches the best floor: the nearest, {best.name}, has {scores}. {gap}"
    if floors:
        if alone:
            return (
                f"Cannot tell whether {best.name} beats the floors: it has {scores}, "
                f"but {floors[0].reason}."
            )
        which = "which model is best, or whether any" if unbeaten != floors else "whether any model"
        return (
            f"Cannot tell {which} beats the floors: {best.name} leads the models, with {scores}, "
            f"but {floors[0].reason}."
        )
    if unbeaten:
        return (
            f"{best.name} beats {every}, with {scores}, but we cannot tell whether it beats "
            f"{unbeaten[0].second}: {unbeaten[0].reason}."
        )
    limit = next((f" ({pair.reason})" for pair in own if pair.reason), "")
    beaten = f"beats {every}" if alone else f"is best: it beats every other model and {every}"
    return f"{best.name} {beaten} by more than chance, with {scores}{limit}."


def settled(table: Table) -> bool:
    """Say whether the best model beats every other row."""
    own = (pair for pair in table.comparisons if pair.first == table.best.name)
    return {pair.verdict for pair in own} == {HIGHER} and not table.missing_floors
