"""Each row's sentences and costs, before scoring: from runs, weights, files and floors."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from zoo.catalog import load_model
from zoo.data.sample import Sample
from zoo.errors import ZooError, warn
from zoo.evaluation.floors import floor_predictions
from zoo.evaluation.scoring import align
from zoo.evaluation.sentences import read_sentences
from zoo.leaderboard.entrants import Entrant, Trained
from zoo.leaderboard.jobs import Job, outcome_of
from zoo.leaderboard.results import JOINED, NOTES, Row
from zoo.leaderboard.tasks import Task
from zoo.model import provenance
from zoo.model.config import Config, Role
from zoo.model.loaded import LoadedModel
from zoo.store import folder

TIMED_SAMPLES = 15


def _costs(model: LoadedModel, samples: Sequence[Sample]) -> dict[str, Any]:
    """Count the parameters, and time one sample at a time from its files, with no cache."""
    seconds = []
    for sample in [samples[0], *samples[:: -(-len(samples) // TIMED_SAMPLES)]]:
        began = time.perf_counter()
        model.caption([sample])
        seconds.append(time.perf_counter() - began)
    return {
        "parameters": sum(parameter.numel() for parameter in model.network.parameters()),
        "latency_ms": round(1000 * median(seconds[1:]), 1),
    }


def _finished(runs: Mapping[int, Sequence[Job]]) -> dict[int, Sequence[Job]]:
    """`runs` holds each seed's folds. A seed counts if all of them finished."""
    return {seed: jobs for seed, jobs in runs.items() if all(job.finished for job in jobs)}


def _seen(name: str, config: Config, task: Task) -> dict[str, Role]:
    if seen := provenance.seen_groups(config, task.samples, task.data):
        warn(
            f"{task}: {name} was {provenance.in_words(seen)}, so its scores overstate "
            "what it does on a new video. Its row says so, and gets no verdict."
        )
    return seen


def _seen_before(entrant: Entrant, folds: Sequence[Job], task: Task) -> dict[str, Role]:
    """A run sees no group that it is scored on, but its starting weights may have.

    So may a model that a whole model consults.
    """
    start = entrant.start
    seen = _seen(entrant.name(""), folder.read_config(start.model.path), task) if start else {}
    for job in (job for job in folds if job.recipe.model):
        tested = job.data.split("test")
        seen |= provenance.seen_groups(folder.read_config(job.path), tested, job.data)
    return seen


def trained_rows(entrant: Entrant, runs: Mapping[int, Sequence[Job]], task: Task) -> list[Row]:
    if not (whole := _finished(runs)):
        return []
    runs_of_a_seed = next(iter(whole.values()))
    rows, first, seen = [], runs_of_a_seed[0], _seen_before(entrant, runs_of_a_seed, task)
    for suffix, phase in entrant.stages.items():
        seeds = [[job.outcome(phase) for job in jobs] for jobs in whole.values()]
        epochs = [fold["epochs"] for folds in seeds for fold in folds]
        notes = []
        if suffix and 0 in epochs:
            notes.append(NOTES["no scst"].format(epochs.count(0), len(epochs)))
        if len(whole) < len(runs):
            notes.append(NOTES["unfinished"].format(len(whole), len(runs)))
        model = load_model(
            first.model_folder(phase), device=first.device, precision=first.precision
        )
        said = ({k: v for fold in folds for k, v in fold["predictions"].items()} for folds in seeds)
        row = Row(
            name=entrant.name(suffix),
            recipe=entrant.recipe.name,
            seeds=tuple(whole),
            seen=seen,
            predictions=tuple(said),
            decoding=seeds[0][0]["decoding"],
            note=" ".join(notes),
            point=entrant.variant.point(entrant.title + suffix),
            **_costs(model, first.data.split("test")),
        )
        rows.append(row)
    return rows


def ensemble_rows(entrant: Entrant, runs: Mapping[int, Sequence[Job]], task: Task) -> list[Row]:
    """Join the seeds of each of an entrant's rows, fold by fold."""
    if len(whole := _finished(runs)) < 2:
        return []
    rows, seen = [], _seen_before(entrant, next(iter(whole.values())), task)
    for suffix, phase in entrant.stages.items():
        said: dict[str, str] = {}
        for jobs in zip(*whole.values(), strict=True):
            members, first = [job.model_folder(phase) for job in jobs], jobs[0]
            model = load_model(members, device=first.device, precision=first.precision)
            outcome = outcome_of(model, first.data.split("test"))
            said |= outcome["predictions"]
        row = Row(
            name=entrant.name(suffix + JOINED),
            recipe=entrant.recipe.name,
            seeds=(min(whole),),
            seen=seen,
            predictions=(said,),
            decoding=outcome["decoding"],
            note=NOTES["ensemble"].format(len(whole)),
            **_costs(model, first.data.split("test")),
        )
        rows.append(row)
    return rows


def pretrained_row(trained: Trained, task: Task, device: str, precision: str) -> Row:
    model, about = load_model(trained.path, device=device, precision=precision), trained.about
    outcome = outcome_of(model, task.samples)
    seen = _seen(trained.name, model.config, task)
    return Row(
        name=trained.name,
        recipe=about.name,
        seeds=(about.seed,),
        seen=seen,
        predictions=(outcome["predictions"],),
        decoding=outcome["decoding"],
        note=""
        if not about.data or about.is_of(task.data)
        else NOTES["other data"].format(about.data),
        **_costs(model, task.samples),
    )


def outside_row(name: str, file: Path, tasks: Sequence[Task]) -> tuple[Task, Row]:
    """Return someone else's predictions, with the task whose ids they have."""
    said = read_sentences(file)
    overlap = {task: len(said.keys() & {s.id for s in task.samples}) for task in tasks}
    task, *others = (task for task in tasks if overlap[task] == max(overlap.values()))
    try:
        sentences, _ = align(said, {sample.id: sample.references for sample in task.samples})
    except ZooError as error:
        raise ZooError(f"{file} against {task.data.name}: {error}") from None
    if others:
        raise ZooError(
            f"{file} fits several tables ({'; '.join(map(str, (task, *others)))}). "
            "Say what its model was given, with one --track."
        )
    return task, Row(name=name, kind="outside", predictions=(sentences,), note=NOTES["outside"])


def floor_rows(task: Task, device: str) -> tuple[list[Row], dict[str, str]]:
    """Return the floors that every fold gives, and why each other one is missing."""
    joined: dict[str, dict[str, str]] = {}
    missing: dict[str, str] = {}
    for fold in task.folds:
        said, reasons = floor_predictions(fold, "test", task.track, device=device)
        missing |= reasons
        for name, sentences in said.items():
            joined.setdefault(name, {}).update(sentences)
    whole = (name for name in joined if name not in missing)
    return [Row(name=name, kind="floor", predictions=(joined[name],)) for name in whole], missing
