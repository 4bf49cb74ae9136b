"""Scoring the rows of one board, and comparing them."""

import functools
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from zoo._util.progress import track
from zoo.data.splits import group_of
from zoo.errors import ZooError, suggest
from zoo.evaluation.evaluate import data_signature, seen_signature
from zoo.evaluation.floors import SHUFFLED, shuffled
from zoo.evaluation.scoring import Scores, by_reason, score
from zoo.evaluation.uncertainty import Groups, Values, jackknife_interval
from zoo.leaderboard.boards import Board
from zoo.leaderboard.cases import Cases
from zoo.leaderboard.results import SHOWN_GROUPS, Comparison, Row, Table
from zoo.leaderboard.verdicts import Verdicts
from zoo.recipe import Validation
from zoo.text.metric import Metric

KEPT_GROUPS = 200
UNGROUPED = (
    "Samples that name no video or patient each count as one. If they are frames of the same "
    "videos, the intervals and verdicts are too sure: add a group column."
)


def _columns(metric: Metric) -> Mapping[str, str]:
    return metric.columns or {key: key for key in metric.names}


def check_rank(rank_by: str | None, metrics: Mapping[str, Metric]) -> None:
    keys = [key for metric in metrics.values() for key in metric.names]
    if rank_by and rank_by not in keys:
        raise ZooError(f"--rank-by {rank_by}: no chosen metric gives it. {suggest(rank_by, keys)}")


class Judge:
    def __init__(
        self, board: Board, metrics: Mapping[str, Metric], tokeniser: str, rank_by: str | None
    ) -> None:
        self._board, self._metrics, self._tokeniser = board, metrics, tokeniser
        self._references = {sample.id: sample.references for sample in board.samples}
        self._groups = Groups([group_of(sample) for sample in board.samples])
        self._grouped = all(sample.group is not None for sample in board.samples)
        self._left_out: dict[str, dict[str, Values]] = {}
        self._by_group: dict[str, Values] = {}
        self._cases = Cases(board)
        self._unavailable: dict[str, str] = {}
        self._key = rank_by or Validation().monitor
        self._score = functools.cache(self._compute)

    def _compute(self, sentences: tuple[str, ...]) -> Scores:
        said, metrics = dict(zip(self._references, sentences, strict=True)), self._metrics.values()
        scores = score(said, self._references, metrics=list(metrics), tokeniser=self._tokeniser)
        self._unavailable |= scores.unavailable
        return scores

    def _seeds(self, row: Row) -> list[Scores]:
        return [
            self._score(tuple(map(said.__getitem__, self._references))) for said in row.predictions
        ]

    @property
    def _ranking(self) -> str:
        return next(name for name, metric in self._metrics.items() if self._key in metric.names)

    def _part(self, seeds: Sequence[Scores], rows: Sequence[int]) -> float:
        """Return the ranking score of some samples, as a mean over seeds."""
        summarise = self._metrics[self._ranking].summarise
        return fmean(summarise(s.statistics[self._ranking][list(rows)])[self._key] for s in seeds)

    def _scored(self, row: Row) -> Row:
        seeds, board, groups = self._seeds(row), self._board, self._groups
        left_out = self._left_out[row.name] = {}
        for name, metric in self._metrics.items():
            if all(name in seed.statistics for seed in seeds):
                left_out |= groups.left_out(metric, [seed.statistics[name] for seed in seeds])
        by_group = [self._part(seeds, rows.tolist()) for rows in groups.rows]
        self._by_group[row.name] = np.array(by_group)
        kept = 1 < len(by_group) <= (KEPT_GROUPS if self._grouped else SHOWN_GROUPS)
        ends = np.cumsum([len(fold.split("test")) for fold in board.folds])
        folds = np.split(np.arange(ends[-1]), ends[:-1]) if len(ends) > 1 else []
        split = board.split.removesuffix(" split")
        source = data_signature(board.data, split, board.track, keep_names=False)
        decoding = f"|decoding:{row.decoding}" if row.decoding else ""
        keys = [key for key in seeds[0] if all(key in seed for seed in seeds)]
        scores = {key: [seed[key] for seed in seeds] for key in keys}
        each = [self._part(seeds[:1], [index]) for index in range(len(self._references))]
        found = {
            "scores": scores,
            "intervals": {k: jackknife_interval(fmean(scores[k]), v) for k, v in left_out.items()},
            "by_group": dict(zip(groups.names, by_group, strict=True)) if kept else {},
            "by_fold": tuple(self._part(seeds, fold.tolist()) for fold in folds),
            "signature": f"{source}{seen_signature(row.seen)}{decoding}|{seeds[0].signature}",
            "cases": self._cases.worst(row.predictions[0], each),
        }
        return row.model_copy(update=found)

    def _with_interval(self, pair: Comparison) -> Comparison:
        first, second = (self._left_out[name].get(self._key) for name in (pair.first, pair.second))
        if first is None or second is None:
            return pair
        interval = jackknife_interval(pair.difference, first - second)
        return pair.model_copy(update={"over_groups": interval})

    def _notes(self) -> list[str]:
        notes = list(self._board.notes)
        if len(self._groups.names) == 1:
            notes.append("The scored samples are all of one group, so there is no interval.")
        elif not self._grouped:
            notes.append(UNGROUPED)
        for keys, reason in by_reason(self._unavailable).items():
            notes.append(f"{keys}: unavailable: {reason}")
        return notes

    def table(self, entered: Sequence[Row], pairs: Sequence[tuple[str, str]]) -> Table:
        """Rank the rows, add the best on shuffled inputs, and compare the pairs that are here."""
        board, protocol = self._board, self._board.data.protocol
        scores = [
            seed for row in track(entered, "Scoring", len(entered)) for seed in self._seeds(row)
        ]
        keys = [key for key in scores[0] if all(key in seed for seed in scores)]
        if not keys:
            raise ZooError(f"{board}: no metric has a value. {' '.join(self._notes())}")
        labels = {k: v for metric in self._metrics.values() for k, v in _columns(metric).items()}
        if self._key not in keys:
            self._key = next((key for key in reversed(labels) if key in keys), keys[0])
        key = self._key

        ranked = sorted(map(self._scored, entered), key=lambda row: -row.mean(key))
        rows = [row for row in ranked if row.kind != "floor"]
        best = rows[0]
        blind = Row(
            name=SHUFFLED,
            kind="floor",
            seeds=best.seeds,
            predictions=tuple(map(shuffled, best.predictions)),
            note=f"{best.name}, given another sample's input.",
        )
        floors = [*(row for row in ranked if row.kind == "floor"), self._scored(blind)]
        floors.sort(key=lambda row: -row.mean(key))
        bar = floors[0].mean(key)
        rows = [row.model_copy(update={"beats_floors": row.mean(key) > bar}) for row in rows]
        verdicts = Verdicts([*rows, *floors], key, self._by_group, self._groups.sizes, pairs)
        return Table(
            data=board.data.name,
            track=board.track,
            split=", ".join(filter(None, [board.split, protocol and f"{protocol} protocol"])),
            synthetic=board.data.synthetic,
            count=len(self._references),
            about=board.data.about,
            notes=tuple(self._notes()),
            columns={key: labels.get(key, key)} | {k: v for k, v in labels.items() if k in keys},
            rank_by=key,
            rows=(*rows, *floors),
            comparisons=tuple(map(self._with_interval, verdicts.comparisons())),
            cases=self._cases.with_pictures(best.cases),
            pictures=self._cases.pictures,
            groups=len(self._groups.names),
            public=board.data.public,
        )
