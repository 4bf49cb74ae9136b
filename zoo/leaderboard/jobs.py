"""A benchmark's runs, each of a recipe, a seed and a fold, here or in worker processes."""

import contextlib
import inspect
import multiprocessing
import os
import re
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch

from zoo import registry
from zoo._util.progress import console, note
from zoo.catalog import load_model
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, ZooWarning, warn
from zoo.evaluation.evaluate import predict
from zoo.files import check_version, digest, read_json, sha256, write_json
from zoo.importers.datasets import fingerprint
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.recipe import FIELDS, Recipe
from zoo.training.run import train
from zoo.version import __version__

FORMAT_VERSION = 1

Ending = tuple[str | None, list[str]]
"""A job's failure, if any, and its warnings."""


def slug(text: str) -> str:
    return re.sub(r"[^\w]+", "-", text).strip("-")


def data_identity(data: Data) -> str:
    return digest({name: fingerprint(part, inputs=True) for name, part in data.splits.items()})


def _code(part: type) -> list[str]:
    """Return the checksums of the package that defines a part. A script gives its methods alone."""
    name = part.__module__.partition(".")[0]
    top = sys.modules.get(name)
    if folders := getattr(top, "__path__", None):
        return [sha256(file) for folder in folders for file in sorted(Path(folder).rglob("*.py"))]
    if name != "__main__" and (module := getattr(top, "__file__", None)):
        return [sha256(Path(module))]
    methods = []
    for _, method in inspect.getmembers(part, inspect.isfunction):
        with contextlib.suppress(OSError):  # It was typed at a prompt.
            methods.append(inspect.getsource(method))
    return methods


def run_name(recipe: Recipe, identity: str) -> str:
    """Name a run by all that it depends on: its recipe, its data, its parts' code, our version."""
    code = [_code(registry.find(kind, part.name).load()) for kind, part in recipe.parts.items()]
    key = digest([recipe.model_dump(mode="json"), identity, __version__, code])
    return f"{slug(recipe.name)}-seed{recipe.seed}-{key[:10]}"


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, ZooError) else f"{type(error).__name__}: {error}"


def outcome_of(model: LoadedModel, samples: Sequence[Sample]) -> dict[str, Any]:
    search, phases = model.search(), model.config.about.phases
    return {
        "predictions": predict(model, samples, search, Team(model.network.device)),
        "decoding": model.decoding(search),
        "epochs": phases[-1]["epochs"] if phases else None,
    }


@dataclass(frozen=True, eq=False)
class Job:
    label: str
    recipe: Recipe
    data: Data
    path: Path
    phases: tuple[int, ...]
    device: str
    precision: str
    init: Path | None = None

    @property
    def _file(self) -> Path:
        return self.path / f"predictions-{self.precision}.json"

    @property
    def finished(self) -> bool:
        return self._file.is_file()

    def model_folder(self, phase: int) -> Path:
        return self.path / "phases" / f"{phase + 1}-{self.recipe.phase[phase].objective}"

    def outcome(self, phase: int) -> dict[str, Any]:
        document = read_json(self._file)
        check_version(document, FORMAT_VERSION, self._file)
        return dict(document["phases"][str(phase)])

    def _train(self) -> None:
        # Fine-tuning takes these from the model, unless they come as changes.
        own = self.recipe.model_dump(mode="json", include={*FIELDS.values(), "text"})
        train(
            self.recipe,
            data=self.data,
            out=self.path,
            overrides=own if self.init else (),
            init=self.init,
            resume=True,
            device=self.device,
        )

    def run(self) -> Ending:
        """Train, or go on training, then caption. Return any failure, and the warnings."""
        failure = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ZooWarning)
            try:
                self._train()
                found = {}
                for phase in self.phases:
                    place = self.model_folder(phase)
                    model = load_model(place, device=self.device, precision=self.precision)
                    found[phase] = outcome_of(model, self.data.split("test"))
                write_json(self._file, {"format_version": FORMAT_VERSION, "phases": found})
            except Exception as error:  # Anyone's model may be here, and must not stop the rest.
                failure = describe_error(error)
        said = [str(w.message) for w in caught if issubclass(w.category, ZooWarning)]
        return failure, list(dict.fromkeys(said))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker(threads: int) -> None:
    torch.set_num_threads(threads)
    console.quiet = True


def _in_workers(jobs: Sequence[Job], count: int) -> Iterator[tuple[Job, Ending]]:
    """Give each worker a pool of its own, so that one that dies takes only its job with it."""
    # loky would not spare us this: with loky 3.7 and two workers, one death failed all six jobs
    # of its pool, the waiting ones too.

    def worker() -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, context, _start_worker, (max(1, cores() // count),))

    waiting, idle = list(reversed(jobs)), [worker() for _ in range(count)]
    busy: dict[Future[Ending], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                job, pool = waiting.pop(), idle.pop()
                busy[pool.submit(job.run)] = job, pool
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                job, pool = busy.pop(future)
                try:
                    ending = future.result()
                except BrokenProcessPool:
                    ending = "its process died, perhaps for lack of memory. Try fewer --jobs.", []
                    pool = worker()
                idle.append(pool)
                yield job, ending
    finally:
        for pool in (*idle, *(pool for _, pool in busy.values())):
            pool.shutdown(cancel_futures=True)


def run_jobs(jobs: Sequence[Job], workers: int) -> list[str]:
    """Run those that are not finished. Return the failures."""
    distinct = {job.path: job for job in jobs}.values()
    todo = [job for job in distinct if not job.finished]
    workers = min(workers, len(todo))
    note(f"{len(distinct)} runs: {len(distinct) - len(todo)} reused, {len(todo)} to train.")
    endings = _in_workers(todo, workers) if workers > 1 else ((job, job.run()) for job in todo)
    began, failures = time.monotonic(), []
    for done, (job, (failure, messages)) in enumerate(endings, 1):
        for message in messages:
            warn(f"{job.label}: {message}")
        if failure:
            failures.append(f"{job.label} failed: {failure}")
        left = (time.monotonic() - began) / max(done, workers) * (len(todo) - done)
        state = "FAILED" if failure else "done"
        note(f"[{done}/{len(todo)}] {job.label}: {state}. {timedelta(seconds=round(left))} left.")
    return failures
