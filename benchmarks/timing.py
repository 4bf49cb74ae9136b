"""Timing several jobs in turn, so that a noisy machine slows all of them alike."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any

import torch

Job = Callable[[], object]


def timed(job: Job) -> float:
    began = time.perf_counter()
    job()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - began


def interleaved(jobs: Mapping[str, Job], rounds: int) -> dict[str, float]:
    """Return each job's median seconds, after one round to warm up."""
    times = [{name: timed(job) for name, job in jobs.items()} for _ in range(rounds + 1)][1:]
    return {name: round(statistics.median(t[name] for t in times), 4) for name in jobs}


def ratio(a: float, b: float) -> float:
    return round(a / b, 3)


def machine(device: torch.device) -> dict[str, Any]:
    cpu = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    return {
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu,
        "threads": torch.get_num_threads(),
        "torch": metadata.version("torch"),
    }
