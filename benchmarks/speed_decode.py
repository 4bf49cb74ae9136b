"""Beam search, from regions to tokens."""

import tempfile
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import peers
import workload
from timing import Job, interleaved, ratio
from zoo.interfaces import Features
from zoo.network import Network
from zoo.nn.linear import Int8Linear, Linear
from zoo.recipe import Search
from zoo.runtime import for_inference
from zoo.search import search
from zoo.text import PAD

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.float32}
OPTIONS = Search(beam=workload.BEAM, min_length=workload.TOKENS, max_length=workload.TOKENS)


def our_search(network: Network, precision: str) -> peers.Search:
    fast = for_inference(network.eval(), precision)

    @torch.inference_mode()
    def run(regions: Tensor) -> list[int]:
        mask = regions.new_ones(regions.shape[:2], dtype=torch.bool)
        features = Features(regions, mask).to(regions.device, DTYPES[precision])
        return (
            (search(fast.decoder, *fast.start(features), OPTIONS).tokens != PAD)
            .sum(-1)[:, 0]
            .tolist()
        )

    return run


def _checked(run: peers.Search, regions: Tensor) -> None:
    if (lengths := run(regions)) != [workload.TOKENS] * len(regions):
        raise RuntimeError(f"Every search must write {workload.TOKENS} tokens, not {lengths}.")


@torch.inference_mode()
def peak_flops(precision: str, device: torch.device) -> float:
    """Return the best rate of one large matrix product, over each kernel at this precision."""
    size, dtype = (2048 if device.type == "cpu" else 8192), DTYPES[precision]
    x = torch.randn(size, size, device=device, dtype=dtype)
    kernels: list[nn.Module] = [kind(size, size).to(device, dtype) for kind in (nn.Linear, Linear)]
    if precision == "int8":
        kernels = [Int8Linear(Linear(size, size))]
    jobs: dict[str, Job] = {str(i): partial(kernel, x) for i, kernel in enumerate(kernels)}
    return 2 * size**3 / min(interleaved(jobs, 5).values())


def _fastest(seconds: dict[str, float], side: str) -> tuple[float, str]:
    return min((time, name) for name, time in seconds.items() if name.startswith(side))


def run(device: torch.device) -> dict[str, Any]:
    network, bart = workload.network(device), peers.Bart()
    searches = {f"zoo {p}": our_search(network, p) for p in workload.precisions(device)}
    for precision in workload.precisions(device):
        searches[f"transformers {precision}"] = peers.transformers_search(bart, precision, device)
    with tempfile.TemporaryDirectory() as folder:
        for name, peer in peers.ctranslate2_searches(bart, Path(folder), device).items():
            searches[f"ctranslate2 {name}"] = peer

    def measure(batch: int, names: list[str], rounds: int) -> dict[str, float]:
        regions = torch.randn(batch, workload.REGIONS, workload.CHANNELS, device=device)
        return interleaved({n: partial(_checked, searches[n], regions) for n in names}, rounds)

    one, eight = measure(1, list(searches), 5), measure(8, list(searches), 3)
    ours, best = _fastest(eight, "zoo")
    many = measure(32, [best], 2)
    peak = peak_flops(best.removeprefix("zoo "), device)
    rival = min(_fastest(one, "transformers"), _fastest(one, "ctranslate2"))[0]
    return {
        "vs_transformers": ratio(_fastest(eight, "transformers")[0], ours),
        "vs_ctranslate2": ratio(_fastest(eight, "ctranslate2")[0], ours),
        "share_of_peak": ratio(32 * workload.search_flops() / many[best], peak),
        "vs_faster_peer_at_batch_1": ratio(rival, _fastest(one, "zoo")[0]),
        "fastest": best,
        "peak_gflops": round(peak / 1e9),
        "gflop_an_image": ratio(workload.search_flops(), 1e9),
        "seconds": {"batch 1": one, "batch 8": eight, "batch 32": many},
        "peers": {name: metadata.version(name) for name in ("transformers", "ctranslate2")},
    }
