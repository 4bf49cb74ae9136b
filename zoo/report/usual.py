"""What is usual in an operation: the one rule behind a note's flags and the table's outliers."""

from typing import NamedTuple

import numpy as np

from zoo.phases import Procedure

RARE, FACTOR, MARGIN = 0.05, 2.0, 1 / 8
"""An outlier lies in this tail of the known lengths, is off their median by this factor, and by
this share of a whole operation. Without the last, two minutes more of a brief step would be one."""
USUAL_ORDER = 0.75
"""One phase usually follows another if it did in this share of the operations that had both."""


class Usual(NamedTuple):
    """A phase's seconds in the operations that came with the weights. Outliers lie outside."""

    shortest: float
    median: float
    longest: float


def usual_lengths(procedure: Procedure) -> dict[str, Usual]:
    known = {
        name: np.quantile(lengths, [RARE, 0.5, 1 - RARE]).tolist()
        for name, lengths in procedure.lengths.items()
    }
    margin = MARGIN * sum(median for _, median, _ in known.values())
    return {
        name: Usual(
            max(min(low, median / FACTOR, median - margin), 0),
            median,
            max(high, median * FACTOR, median + margin),
        )
        for name, (low, median, high) in known.items()
    }


def usually_before(first: str, second: str, procedure: Procedure) -> bool:
    both = [(order, count) for order, count in procedure.orders if {first, second} <= {*order}]
    if not both:
        return procedure.names.index(first) < procedure.names.index(second)
    agreeing = sum(count for order, count in both if order.index(first) < order.index(second))
    return agreeing >= USUAL_ORDER * sum(count for _, count in both)
