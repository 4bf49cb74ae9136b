"""The axes and series of the page's plots."""

import math
from dataclasses import dataclass

from zoo.leaderboard.results import Row, Table


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    def at(self, value: float, start: float = 0, end: float = 100) -> float:
        """Place a value between `start` and `end`. One beyond the ticks goes to the edge."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + min(max(share, 0), 1) * (end - start), 1)


def _round_axis(values: list[float]) -> Axis:
    rough = (max(values) - min(values)) / 6 or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
    first, last = math.floor(min(values) / step), math.floor(max(values) / step) + 1
    return Axis([round(n * step, 12) for n in range(first, last + 1)])


def axis(table: Table) -> Axis:
    """The bars' axis takes in 0, and the score of every seed and every group."""
    key, values = table.rank_by, [0.0]
    for row in table.rows:
        values += [*row.scores[key], *row.by_group.values()]
    return _round_axis(values)


def sweep_axis(table: Table) -> Axis:
    """The sweeps' axis takes in only what they draw: each seed, and the best floor."""
    seeds = [value for row in table.rows if row.point for value in row.scores[table.rank_by]]
    return _round_axis([*seeds, table.best_floor.mean(table.rank_by)])


def sweeps(table: Table) -> dict[str, list[Row]]:
    """Return the rows of each swept model, in the order of their values."""
    series: dict[str, list[tuple[float, str, Row]]] = {}
    for row in table.rows:
        if row.point:
            try:
                number = float(row.point.value)
            except ValueError:
                number = math.inf
            series.setdefault(row.point.series, []).append((number, row.point.value, row))
    return {
        name: [row for *_, row in sorted(points, key=lambda point: point[:2])]
        for name, points in sorted(series.items())
    }
