"""From rows of sentences to a table: scores, intervals, worst cases and comparisons."""

import base64
import contextlib
import functools
import io
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from zoo._util.progress import track as progress
from zoo.data.images import open_image
from zoo.data.sample import Sample, Track
from zoo.data.splits import group_of
from zoo.errors import ZooError, suggest
from zoo.evaluation.floors import SHUFFLED, shuffled
from zoo.evaluation.scoring import Scores, by_reason, data_signature, score, seen_signature
from zoo.evaluation.uncertainty import Groups, Values, jackknife_interval
from zoo.leaderboard.results import NOTES, SHOWN_GROUPS, UNAVAILABLE, Case, Comparison, Row, Table
from zoo.leaderboard.tasks import Task
from zoo.leaderboard.verdicts import Verdicts
from zoo.recipe import Validation
from zoo.text.metric import Metric

KEPT_GROUPS, WORST_CASES, THUMBNAIL = 200, 8, 360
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


def _scene(sample: Sample, track: Track) -> dict[str, Any]:
    scene: dict[str, Any] = {}
    if sample.image is not None:
        with contextlib.suppress(ZooError):  # A model of boxes never needed the picture.
            image, content = open_image(sample.image).copy(), io.BytesIO()
            image.thumbnail((THUMBNAIL, THUMBNAIL))
            image.save(content, "JPEG", quality=75)
            scene["picture"] = base64.b64encode(content.getvalue()).decode()
            scene["aspect"] = image.width / image.height
    if (graph := sample.graph) and track != "image":
        labels = (found.label for found in graph.objects)
        scene["aspect"] = graph.width / graph.height
        scene["objects"] = tuple(zip(labels, graph.unit_boxes(), strict=True))
        if track == "links":
            scene["links"] = tuple((link.subject, link.object) for link in graph.relations or ())
    return scene


class _WorstCases:
    """Finds each row's worst cases on one task. A picture is read once, and kept once."""

    def __init__(self, task: Task) -> None:
        self._samples, self._track = task.samples, task.track
        self._scenes: dict[str, dict[str, Any]] = {}
        self.pictures: dict[str, str] = {}

    def _case(self, sample: Sample, score: float, said: str) -> Case:
        if sample.id not in self._scenes:
            scene = self._scenes[sample.id] = _scene(sample, self._track)
            if "picture" in scene:
                self.pictures[sample.id] = scene.pop("picture")
        scene = self._scenes[sample.id]
        return Case(
            id=sample.id, score=score, prediction=said, references=sample.references, **scene
        )

    def worst(self, said: Mapping[str, str], scores: Sequence[float]) -> tuple[Case, ...]:
        """Take the lowest scores, each mistake once: neighbouring frames repeat theirs."""
        worst: dict[object, tuple[Sample, float]] = {}
        for sample, value in sorted(zip(self._samples, scores, strict=True), key=lambda p: p[1]):
            worst.setdefault((said[sample.id], sample.references), (sample, value))
        chosen = list(worst.values())[:WORST_CASES]
        return tuple(self._case(sample, score, said[sample.id]) for sample, score in chosen)

    def with_pictures(self, cases: Sequence[Case]) -> tuple[Case, ...]:
        return tuple(
            case.model_copy(update={"picture": self.pictures.get(case.id, "")}) for case in cases
        )


class Ranking:
    def __init__(
        self, task: Task, metrics: Mapping[str, Metric], tokeniser: str, rank_by: str | None
    ) -> None:
        self._task, self._metrics, self._tokeniser = task, metrics, tokeniser
        self._references = {sample.id: sample.references for sample in task.samples}
        self._groups = Groups([group_of(sample) for sample in task.samples])
        self._grouped = all(sample.group is not None for sample in task.samples)
        self._left_out: dict[str, dict[str, Values]] = {}
        self._by_group: dict[str, Values] = {}
        self._cases = _WorstCases(task)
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
        seeds, task, groups = self._seeds(row), self._task, self._groups
        left_out = self._left_out[row.name] = {}
        for name, metric in self._metrics.items():
            if all(name in seed.statistics for seed in seeds):
                left_out |= groups.left_out(metric, [seed.statistics[name] for seed in seeds])
        by_group = [self._part(seeds, rows.tolist()) for rows in groups.rows]
        self._by_group[row.name] = np.array(by_group)
        kept = 1 < len(by_group) <= (KEPT_GROUPS if self._grouped else SHOWN_GROUPS)
        ends = np.cumsum([len(fold.split("test")) for fold in task.folds])
        folds = np.split(np.arange(ends[-1]), ends[:-1]) if len(ends) > 1 else []
        split = task.split.removesuffix(" split")
        source = data_signature(task.data, split, task.track, keep_names=False)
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
        return Row.model_validate(dict(row) | found)

    def _with_interval(self, pair: Comparison) -> Comparison:
        first, second = (self._left_out[name].get(self._key) for name in (pair.first, pair.second))
        if first is None or second is None:
            return pair
        interval = jackknife_interval(pair.difference, first - second)
        return pair.model_copy(update={"over_groups": interval})

    def _notes(self) -> list[str]:
        notes = list(self._task.notes)
        if len(self._groups.names) == 1:
            notes.append("The scored samples are all of one group, so there is no interval.")
        elif not self._grouped:
            notes.append(UNGROUPED)
        for keys, reason in by_reason(self._unavailable).items():
            notes.append(f"{keys}{UNAVAILABLE}{reason}")
        return notes

    def table(
        self,
        entered: Sequence[Row],
        pairs: Sequence[tuple[str, str]],
        missing_floors: dict[str, str],
    ) -> Table:
        """Rank the rows, add the best on shuffled inputs, and compare the pairs that are here."""
        task, protocol = self._task, self._task.data.protocol
        scores = [
            seed for row in progress(entered, "Scoring", len(entered)) for seed in self._seeds(row)
        ]
        keys = [key for key in scores[0] if all(key in seed for seed in scores)]
        if not keys:
            raise ZooError(f"{task}: no metric has a value. {' '.join(self._notes())}")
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
            note=NOTES["shuffled"].format(best.name),
        )
        floors = [*(row for row in ranked if row.kind == "floor"), self._scored(blind)]
        floors.sort(key=lambda row: -row.mean(key))
        bar = floors[0].mean(key)
        rows = [row.model_copy(update={"beats_floors": row.mean(key) > bar}) for row in rows]
        verdicts = Verdicts([*rows, *floors], key, self._by_group, self._groups.sizes, pairs)
        return Table(
            data=task.data.name,
            track=task.track,
            split=", ".join(filter(None, [task.split, protocol and f"{protocol} protocol"])),
            synthetic=task.data.synthetic,
            count=len(self._references),
            about=task.data.about,
            notes=tuple(self._notes()),
            columns={key: labels.get(key, key)} | {k: v for k, v in labels.items() if k in keys},
            rank_by=key,
            rows=(*rows, *floors),
            comparisons=tuple(map(self._with_interval, verdicts.comparisons())),
            cases=self._cases.with_pictures(best.cases),
            pictures=self._cases.pictures,
            groups=len(self._groups.names),
            public=task.data.public,
            missing_floors=missing_floors,
        )
