"""Beam search, from regions to tokens.

Each contender has a process to itself. OpenMP stops its threads from spinning once a process holds
more of them than there are cores, which would slow every side for reasons that no user meets.
"""

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import peers
import workload
from timing import interleaved, ratio, timed
from zoo.cli.allocator import keep_freed_memory
from zoo.interfaces import Features
from zoo.model.devices import for_inference
from zoo.model.search import search
from zoo.nn.linear import Int8Linear, Linear
from zoo.recipe import Search
from zoo.text import PAD

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.float32}
OPTIONS = Search(beam=workload.BEAM, min_length=workload.TOKENS, max_length=workload.TOKENS)
PEERS = tuple(filter(find_spec, ("transformers", "ctranslate2")))
"""Those that are installed. The results name them."""

Maker = Callable[[torch.device], peers.Search]
Measure = Callable[[int, Sequence[str], int], dict[str, float]]
"""From a batch size, the contenders (all, if none) and the rounds, to each one's seconds."""
_search: peers.Search
"""The contender of this process."""


def our_search(precision: str, device: torch.device) -> peers.Search:
    fast = for_inference(workload.network(device).eval(), precision)

    @torch.inference_mode()
    def run(regions: Tensor) -> list[int]:
        mask = regions.new_ones(regions.shape[:2], dtype=torch.bool)
        features = Features(regions, mask).to(regions.device, DTYPES[precision])
        found = search(fast.decoder, *fast.start(features), OPTIONS)
        return (found.tokens != PAD).sum(-1)[:, 0].tolist()

    return run


def _enter(make: Maker, device: torch.device) -> None:
    global _search
    keep_freed_memory()  # As the zoo command does. The peers gain from it too.
    _search = make(device)


@cache
def _regions(batch: int, device: torch.device) -> Tensor:
    return torch.randn(batch, workload.REGIONS, workload.CHANNELS, device=device)


def _checked(batch: int, device: torch.device) -> None:
    if (lengths := _search(_regions(batch, device))) != [workload.TOKENS] * batch:
        raise RuntimeError(f"Every search must write {workload.TOKENS} tokens, not {lengths}.")


@torch.inference_mode()
def peak_flops(precision: str, device: torch.device) -> float:
    """Return the best rate seen in a large matrix product, over each kernel at this precision."""
    size, dtype = (2048 if device.type == "cpu" else 8192), DTYPES[precision]
    x = torch.randn(size, size, device=device, dtype=dtype)
    kernels: list[nn.Module] = [kind(size, size).to(device, dtype) for kind in (nn.Linear, Linear)]
    if precision == "int8":
        kernels = [Int8Linear(Linear(size, size))]
    return 2 * size**3 / min(timed(partial(kernel, x)) for kernel in kernels * 12)


def _fastest(seconds: dict[str, float], side: str) -> tuple[float, str]:
    return min((time, name) for name, time in seconds.items() if name.startswith(side))


def _contenders(folder: Path, device: torch.device) -> dict[str, Maker]:
    makers: dict[str, Maker] = {}
    for precision in workload.precisions(device):
        makers[f"zoo {precision}"] = partial(our_search, precision)
        for attention in peers.attentions(precision):
            make = partial(peers.transformers_search, precision, attention)
            makers[f"transformers {precision}, {attention}"] = make
    if "ctranslate2" in PEERS:
        peers.write_ctranslate2(peers.Bart(), folder)
        for name, setting in peers.ctranslate2_settings(device).items():
            makers[f"ctranslate2 {name}"] = partial(peers.ctranslate2_search, folder, *setting)
    return makers


@contextmanager
def contest(device: torch.device) -> Iterator[Measure]:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ctranslate2", "transformers.models.bart.modeling_bart"])
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        pools = {
            name: stack.enter_context(ProcessPoolExecutor(1, context, _enter, (make, device)))
            for name, make in _contenders(Path(folder), device).items()
        }

        def job(name: str, batch: int) -> None:
            pools[name].submit(_checked, batch, device).result()

        yield lambda batch, names, rounds: interleaved(
            {name: partial(job, name, batch) for name in names or pools}, rounds
        )


def leads(seconds: dict[str, float]) -> dict[str, float]:
    """Return our speed divided by each peer's, with every side at its fastest."""
    ours = _fastest(seconds, "zoo")[0]
    return {f"vs_{peer}": ratio(_fastest(seconds, peer)[0], ours) for peer in PEERS}


def run(device: torch.device) -> dict[str, Any]:
    with contest(device) as measure:
        one, eight = measure(1, (), 5), measure(8, (), 3)
        _, best = _fastest(eight, "zoo")
        peak = peak_flops(best.removeprefix("zoo "), device)
        many = measure(32, [best], 2)
    peak = max(peak, peak_flops(best.removeprefix("zoo "), device))
    return leads(eight) | {
        "share_of_peak": ratio(32 * workload.search_flops() / many[best], peak),
        "vs_faster_peer_at_batch_1": min(leads(one).values()),
        "fastest": best,
        "peak_gflops": round(peak / 1e9),
        "gflop_an_image": ratio(workload.search_flops(), 1e9),
        "seconds": {"batch 1": one, "batch 8": eight, "batch 32": many},
        "peers": {name: metadata.version(name) for name in PEERS},
    }
