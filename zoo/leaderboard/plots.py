"""The axes and series of the page's plots."""

import math
from dataclasses import dataclass

from zoo.leaderboard.results import Row, Table


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    def at(self, value: float, start: float, end: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(start + share * (end - start), 1)


def axis(table: Table) -> Axis:
    """Return round ticks that take in 0, every seed and every interval."""
    key, values = table.rank_by, [0.0]
    for row in table.rows:
        values += [*row.scores[key], *row.intervals.get(key, ())]
    rough = (max(values) - min(values)) / 6 or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
    first, last = math.floor(min(values) / step), math.floor(max(values) / step) + 1
    return Axis([round(n * step, 12) for n in range(first, last + 1)])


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
