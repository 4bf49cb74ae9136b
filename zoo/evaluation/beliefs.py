"""Scoring a model's fact probabilities, beside its sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from zoo.data.sample import Data, Sample
from zoo.evaluation.scoring import MetricNames, Scores, belief_metrics, choose_metrics
from zoo.facts.lexicon import Lexicon
from zoo.model.captions import Caption
from zoo.text.metric import BeliefMetric, Statistics, Unavailable

NONE_GIVEN = "the model gave no fact probabilities. If it has none, run `zoo calibrate` on a copy."

Rows = tuple[bool, dict[str, Statistics]]
"""Whether the model gave probabilities for a sample, and each metric's row."""


class BeliefScorer:
    """Turns each caption into rows at once, since a long split's beliefs would fill the memory."""

    def __init__(self, names: MetricNames, lexicon: Lexicon | None, data: Data) -> None:
        self._named = names is not None
        wanted = names if self._named else belief_metrics() * bool(lexicon)
        chosen = choose_metrics(wanted, lexicon) if wanted else {}
        self._metrics: dict[str, BeliefMetric] = {}
        self._unavailable: dict[str, str] = {}
        for name, metric in chosen.items():
            if isinstance(metric, BeliefMetric):
                try:
                    metric.check()
                    metric.prepare(data)
                    self._metrics[name] = metric
                except Unavailable as reason:
                    self._unavailable |= dict.fromkeys(metric.names, str(reason))

    def rows(self, sample: Sample, caption: Caption) -> Rows:
        """A frame that the model refuses to describe counts as one in which it believes nothing."""
        beliefs = caption.beliefs
        rows = {name: metric.row(beliefs or {}, sample) for name, metric in self._metrics.items()}
        return beliefs is not None, rows

    def added_to(self, scores: Scores, rows: Sequence[Rows]) -> Scores:
        """A model without probabilities hears of these metrics only if the user named them."""
        given = any(gave for gave, _ in rows)
        if not (given or self._named):
            return scores
        values: dict[str, float] = {}
        reasons, statistics = dict(self._unavailable), dict[str, Statistics]()
        for name, metric in self._metrics.items():
            table = np.stack([row[name] for _, row in rows])
            found, reason = _summary(metric, table) if given else ({}, NONE_GIVEN)
            values |= found
            reasons |= {key: reason for key in metric.names if key not in found}
            statistics |= {name: table} if found else {}
        start, _, end = scores.signature.rpartition("|")
        versions = [f"{name}:{self._metrics[name].version}" for name in statistics]
        return replace(
            scores,
            scores=scores.scores | values,
            unavailable={
                k: v for k, v in (scores.unavailable | reasons).items() if k not in values
            },
            statistics=scores.statistics | statistics,
            signature="|".join([start, *versions, end]),
        )


def _summary(metric: BeliefMetric, table: Statistics) -> tuple[Mapping[str, float], str]:
    """Return the scores, and the reason for any that is absent."""
    try:
        return metric.summarise(table), "the references hold no such fact."
    except Unavailable as reason:
        return {}, str(reason)
