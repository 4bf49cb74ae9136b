"""Choosing the probability from which each instrument, and each depth of fact, is stated.

Each instrument, finding and verb must come near the aim by itself, and the targets must reach it.
Among the thresholds at which all stated facts together reach it, those win that state most true
parts.

Shapes: N believed facts, T thresholds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoo.data.scene import Fact
from zoo.facts.beliefs import LEAST_STATED, NEVER, Rule, keeps
from zoo.facts.records import Kind
from zoo.facts.trials import Trial, fully_labelled

THRESHOLDS = tuple(step / 40 for step in range(20, 40))
"""Nothing is stated that is less likely than not."""
SEVERAL = 3
"""From so many videos, we can tell how videos differ."""
SLACK = 0.1
"""How far one class may fall short. A rare one's few mistakes would otherwise silence it."""
_GRID = np.array([*THRESHOLDS, NEVER])

Array = NDArray[Any]


class _Believed:
    """The facts that some threshold would let through, as columns. Each is [N]."""

    def __init__(self, trials: Sequence[Trial], rule: Rule) -> None:
        rows: list[tuple[float, ...]] = []
        keys, counted = [], fully_labelled(trials)
        for number, trial in enumerate(trials):
            places: dict[Fact, int] = {}
            for fact in sorted(trial.beliefs, key=lambda fact: fact.depth):
                above = [fact.cut(depth) for depth in range(1, fact.depth)]
                if trial.beliefs[fact] >= THRESHOLDS[0] and places.keys() >= set(above):
                    places[fact], line = len(rows), [*above, fact]
                    true = trial.holds(fact, rule.unnamed)
                    tree = places[line[0]], places[line[-2:][0]]
                    rows.append((number, fact.depth, *tree, trial.beliefs[fact], true))
                    keys.append(("verb", fact.verb or "") if fact.depth == 2 else rule.key(fact))
        table = np.array(rows, float).reshape(-1, 6).T
        self.trial, self.depth, self.root, self.parent = table[:4].astype(int)
        self.chance, self.true = table[4:]
        self.weight = np.array([trial.weight for trial in trials])[self.trial]
        self.counted = np.array(counted, bool)[self.trial]
        groups = np.array([trial.group or "" for trial in trials], str)
        self.videos = np.unique(groups)[:, None] == groups[self.trial]  # [videos, N]
        self.kinds = np.array([kind for kind, _ in keys], str)
        verbs = sorted({name for kind, name in keys if kind == "verb"})
        self.verbs: list[tuple[Kind, str]] = [("verb", name) for name in verbs]
        self._names = np.array([name for _, name in keys], str)

    def of(self, key: tuple[Kind, str]) -> Array:
        found: Array = (self.kinds == key[0]) & (self._names == key[1])
        return found

    def enough(self, rows: Array, aim: float, least: float, slack: float = 0.0) -> Array:
        """Return the thresholds, from `least`, at which these facts reach the aim by themselves.

        If they are too few to tell, each must be as probable as the aim. If they fail, none is.
        """
        chance, true, weight = self.chance[rows], self.true[rows], self.weight[rows]
        said = (chance >= _GRID[:, None]) * weight
        needed = np.full(len(_GRID), max(aim - slack, THRESHOLDS[0]))
        if (self.depth[rows] == 1).all():  # A rare instrument's mistakes gather in a few videos.
            videos = self.videos[:, rows]
            needed += _standard_error(videos @ said.T, videos @ (said * true).T)
        reached: Array = _GRID[
            keeps(needed, said @ true, said.sum(1)) & said.any(1) & (least <= _GRID)
        ]
        if len(reached):
            return reached
        surest = (chance >= aim) * weight
        fails = surest @ true < aim * surest.sum() if surest.any() else weight.sum() >= LEAST_STATED
        return np.array([NEVER if fails else max(aim, least)])


def _from(floors: Array, allowed: Array) -> Array:
    """Return for each floor the lowest allowed threshold that is not under it, or the highest."""
    found: Array = allowed[np.searchsorted(allowed, floors).clip(max=len(allowed) - 1)]
    return found


def _standard_error(stated: Array, true: Array) -> Array:
    """Return a precision's error from video to video, or 0 if they are few. [videos, ...] -> [...].

    Thresholds that only just reach the aim on these videos would mostly miss it on the next.
    """
    count, total = len(stated), stated.sum(0).clip(min=1e-9)
    spread = np.square(true - stated * true.sum(0) / total).sum(0) * count / max(count - 1, 1)
    found: Array = np.sqrt(spread) / total * (count >= SEVERAL)
    return found


def _next_rule(believed: _Believed, aim: float, earlier: Rule) -> Rule:
    """No threshold falls below the `earlier` one, so that a higher aim never states more."""
    chance, depth, root = believed.chance, believed.depth, believed.root
    subjects = [key for key in earlier.own if key[1] and key[0] != "verb"]
    allowed = {
        key: believed.enough(believed.of(key), aim, earlier.own[key], SLACK) for key in subjects
    }
    floors = _GRID[min(own[0] for own in allowed.values()) - 1e-9 <= _GRID]
    each = {key: _from(floors, own) for key, own in allowed.items()}
    named = np.zeros((len(floors), len(chance)), bool)  # [T, N]
    for key, own in each.items():
        named |= believed.of(key) & (chance >= own[:, None])
    named = named[:, root]

    target = believed.enough((depth == 3) & named[0], aim, earlier.own["target", ""])[0]
    verbs = _GRID[earlier.own["verb", ""] - 1e-9 <= _GRID]
    targets = np.maximum(verbs, target)
    least = np.stack([np.zeros_like(verbs), verbs, targets], 1)[:, depth - 1]  # [T, N]
    for key in believed.verbs:
        rows = believed.of(key)
        lowest = earlier.own.get(key, earlier.own["verb", ""])
        each[key] = _from(verbs, believed.enough(rows & named[0], aim, lowest, SLACK))
        least[:, rows] = each[key][:, None]
    fullest = chance >= least
    fullest &= fullest[:, believed.parent]
    for row in fullest:
        row[believed.parent[row & (depth > 1)]] = False

    # [floors, verbs]: the facts stated, those that are true, and their parts.
    weight = believed.weight * believed.counted
    stated, true, parts = (
        (named * weight * value) @ fullest.T for value in (1, believed.true, believed.true * depth)
    )
    apart = (own * weight for own in believed.videos if (own & believed.counted).any())
    counts = [[named * own * x @ fullest.T for x in (1, believed.true)] for own in apart]
    safe = aim + _standard_error(*np.reshape(counts, (-1, 2, *stated.shape)).swapaxes(0, 1))
    reached = keeps(safe, true, stated) & (stated >= LEAST_STATED) & (floors[:, None] <= verbs)
    if reached.any():
        floor, verb = np.unravel_index(np.where(reached, parts, -1).argmax(), parts.shape)
    else:  # Every single fact must then be as probable as the aim.
        floor, verb = (np.searchsorted(own, aim - 1e-9) for own in (floors, verbs))
    chosen = {key: float(own[verb if key[0] == "verb" else floor]) for key, own in each.items()}
    chosen |= {("verb", ""): float(verbs[verb]), ("target", ""): float(targets[verb])}

    taken = believed.trial[named[floor] & (believed.kinds == "instrument")]
    alone = believed.of(("unnamed", "")) & ~np.isin(believed.trial, taken)
    lowest = min(chosen.values())
    chosen["unnamed", ""] = float(believed.enough(alone, aim, lowest)[0])
    return replace(earlier, lowest=lowest, own=chosen)


def rules_for(
    trials: Sequence[Trial], aims: Sequence[float], subjects: Sequence[Fact], unnamed: Fact | None
) -> Iterator[Rule]:
    """Yield a rule for each of the rising aims, from trials whose beliefs are calibrated."""
    rule = Rule(THRESHOLDS[0], unnamed=unnamed)
    keys: list[tuple[Kind, str]] = [*map(rule.key, subjects), ("verb", ""), ("target", "")]
    believed, rule = _Believed(trials, rule), replace(rule, own=dict.fromkeys(keys, rule.lowest))
    for aim in aims:
        yield (rule := _next_rule(believed, aim, rule))
