"""`zoo data check`: every problem of a data set at once, and what its scores will be worth."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from zoo._util.progress import track
from zoo.data.duplicates import mark_of, twins
from zoo.data.images import open_image
from zoo.data.manifest import Inspection, inspect_manifest
from zoo.data.problems import Problem, without_boxes
from zoo.data.sample import Data, Sample
from zoo.data.splits import ORDER, group_of, leaks, near_leaks
from zoo.errors import ZooError, some
from zoo.evaluation.scoring import choose_metrics, score
from zoo.importers.datasets import find_manifest, load_data
from zoo.text import TextRules, Vocabulary, words
from zoo.text.metric import Metric


@dataclass(frozen=True)
class Split:
    samples: int
    groups: int
    captions: int
    unknown_words: float
    """The share of words that a vocabulary learned from `train` lacks."""
    truncated: float
    """The share of captions longer than the text preset allows."""
    seen_in_training: float | None
    """The share of captions that `train` holds word for word."""


@dataclass(frozen=True)
class Floor:
    """What a model scores that never looks: it always says the commonest training caption."""

    split: str
    sentence: str
    scores: dict[str, float]
    unavailable: dict[str, str]


@dataclass(frozen=True)
class Report:
    source: str
    problems: list[Problem]
    splits: dict[str, Split]
    blind_floor: Floor | None
    caveats: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not any(problem.fatal for problem in self.problems)

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def check(source: str | Path | Data, rules: TextRules, metrics: str | None = None) -> Report:
    if path := None if isinstance(source, Data) else find_manifest(source):
        try:
            found = inspect_manifest(path)
        except ZooError as error:
            lines = (line.removeprefix(str(path)).lstrip(":, ") for line in str(error).split("\n"))
            return Report(str(path), [Problem("table", line) for line in lines], {}, None, ())
    else:
        data = load_data(source, labels="any")
        found = Inspection(data, leaks(data.splits, {}) + near_leaks(data.splits))
    problems = [*found.problems, *_pictures(found), *_shape(found.data)]
    problems += without_boxes(itertools.chain(*found.data.splits.values()))
    problems.sort(key=lambda problem: (not problem.fatal, problem.row or 0))
    name = source.name if isinstance(source, Data) else str(path or source)
    splits, floor = _figures(found.data, rules), _floor(found.data, metrics)
    return Report(name, problems, splits, floor, found.data.caveats)


def _pictures(found: Inspection) -> Iterator[Problem]:
    def read(sample: Sample) -> bytes | ZooError | None:
        assert sample.image is not None
        try:
            return mark_of(open_image(sample.image))
        except ZooError as error:
            return error

    seen: dict[str, dict[str, bytes]] = {}
    blank = []
    for split in ORDER:
        samples = [s for s in found.data.splits.get(split, ()) if s.image is not None]
        seen[split], pool = {}, ThreadPoolExecutor(4)
        try:
            results = track(pool.map(read, samples), f"Reading {split}", len(samples))
            for sample, result in zip(samples, results, strict=True):
                if isinstance(result, ZooError):
                    yield Problem("unreadable", str(result), found.rows.get(sample.id))
                elif result:
                    seen[split][sample.id] = result
                elif sample.references:
                    blank.append(sample.id)
        finally:
            pool.shutdown(cancel_futures=True)
    if blank:
        message = f"{len(blank)} captioned frames are blank: {some(blank, 5)}. Delete their rows."
        yield Problem("blank", message, found.rows.get(blank[0]), fatal=False)
    for earlier, later in itertools.combinations(ORDER, 2):
        asked, known = list(seen[later]), list(seen[earlier])
        for a, k in enumerate(twins(list(seen[later].values()), b"".join(seen[earlier].values()))):
            if k is None:
                continue
            row = f", row {found.rows[known[k]]}" if found.rows else ""
            message = (
                f"{asked[a]} ({later}) is nearly the same picture as {known[k]} ({earlier}{row}). "
                "Remove one, or put both in one split."
            )
            yield Problem("duplicate", message, found.rows.get(asked[a]), fatal=False)


def _shape(data: Data) -> Iterator[Problem]:
    if not (train := data.splits.get("train")):
        yield Problem("split", "no train split: this data can only be scored.", fatal=False)
    elif not data.splits.get("val") and len(set(map(group_of, train))) < 2:
        message = (
            "one group is left for training, so none can be held out for validation. Add a "
            "video, or train with --set validation.by=sample or --set validation.share=0."
        )
        yield Problem("split", message, fatal=False)
    if not data.splits.get("test"):
        message = "no test split. Add videos, or give some rows the split test."
        yield Problem("split", message, fatal=False)


def _captions(samples: Sequence[Sample]) -> list[str]:
    return [caption for sample in samples for caption in sample.references]


def _figures(data: Data, rules: TextRules) -> dict[str, Split]:
    training = _captions(data.splits.get("train", ()))
    known = set(Vocabulary.learn(training, rules).words)
    said = {tuple(rules.words(caption)) for caption in set(training)}
    figures = {}
    for name in ORDER:
        if samples := data.splits.get(name):
            cleaned = [tuple(rules.words(caption)) for caption in _captions(samples)]
            tokens, count = [word for caption in cleaned for word in caption], len(cleaned) or 1
            figures[name] = Split(
                len(samples),
                len(set(map(group_of, samples))),
                len(cleaned),
                sum(word not in known for word in tokens) / (len(tokens) or 1),
                sum(len(caption) > rules.max_words for caption in cleaned) / count,
                None if name == "train" else sum(caption in said for caption in cleaned) / count,
            )
    return figures


def _floor(data: Data, metrics: str | None) -> Floor | None:
    split = "test" if data.splits.get("test") else "val"
    references = {s.id: s.references for s in data.splits.get(split, ()) if s.references}
    training = [s for name in ORDER[: ORDER.index(split)] for s in data.splits.get(name, ())]
    counts = caption_counts(training)
    if not (references and counts):
        return None
    sentence = counts.most_common(1)[0][0]
    chosen = list(choose_metrics(metrics).values())
    if metrics is None:  # Leave out those that need something of the machine: they start slowly.
        chosen = [metric for metric in chosen if type(metric).check is Metric.check]
    scores = score(dict.fromkeys(references, sentence), references, metrics=chosen)
    return Floor(split, sentence, scores.scores, scores.unavailable)


def caption_counts(samples: Iterable[Sample]) -> Counter[str]:
    return Counter(" ".join(words(text)) for sample in samples for text in sample.references)
