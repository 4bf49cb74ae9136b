"""Running the jobs, here or in worker processes, with progress and the time left."""

import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from datetime import timedelta

import torch

from zoo._util.progress import console, note
from zoo.errors import warn
from zoo.leaderboard.jobs import Job

Report = tuple[str | None, list[str]]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker(threads: int) -> None:
    torch.set_num_threads(threads)
    console.quiet = True


def _in_workers(jobs: Sequence[Job], count: int) -> Iterator[tuple[Job, Report]]:
    """Give each worker a pool of its own, so that one that dies takes only its job with it."""
    # loky would not spare us this: with loky 3.7 and two workers, one death failed all six jobs
    # of its pool, the waiting ones too.

    def worker() -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(1, context, _start_worker, (max(1, cores() // count),))

    waiting, idle = list(reversed(jobs)), [worker() for _ in range(count)]
    busy: dict[Future[Report], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                job, pool = waiting.pop(), idle.pop()
                busy[pool.submit(job.run)] = job, pool
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                job, pool = busy.pop(future)
                try:
                    report = future.result()
                except BrokenProcessPool:
                    report = "its process died, perhaps for lack of memory. Try fewer --jobs.", []
                    pool = worker()
                idle.append(pool)
                yield job, report
    finally:
        for pool in (*idle, *(pool for _, pool in busy.values())):
            pool.shutdown(cancel_futures=True)


def run_jobs(jobs: Sequence[Job], workers: int) -> list[str]:
    """Run those that are not finished. Return the failures."""
    distinct = {job.path: job for job in jobs}.values()
    todo = [job for job in distinct if not job.finished]
    workers = min(workers, len(todo))
    note(f"{len(distinct)} runs: {len(distinct) - len(todo)} reused, {len(todo)} to train.")
    reports = _in_workers(todo, workers) if workers > 1 else ((job, job.run()) for job in todo)
    began, failures = time.monotonic(), []
    for done, (job, (failure, warnings)) in enumerate(reports, 1):
        for message in warnings:
            warn(f"{job.label}: {message}")
        if failure:
            failures.append(f"{job.label} failed: {failure}")
        left = (time.monotonic() - began) / max(done, workers) * (len(todo) - done)
        state = "FAILED" if failure else "done"
        note(f"[{done}/{len(todo)}] {job.label}: {state}. {timedelta(seconds=round(left))} left.")
    return failures
