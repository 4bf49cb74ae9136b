"""From features to sentences, with a large CPU batch cut in two lanes.

A search alternates short kernels with Python, so cores that share each kernel mostly wait for each
other. With half of the batch and half of the cores each, one lane computes while the other is in
Python. More lanes would only queue for the interpreter.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import torch
from torch.nn import functional as F

from zoo.interfaces import Features
from zoo.network import Network
from zoo.recipe import Search
from zoo.search import Found, search
from zoo.text import PAD

LEAST_BATCH = 8
"""Each lane reads all the weights, which a smaller batch does not repay."""
LEAST_WORK = 10**8
"""Samples times decoder weights. Below this, the time goes to Python, which lanes would double."""


@torch.no_grad()
def find(
    network: Network, features: Features, options: Search, generator: torch.Generator | None = None
) -> Found:
    """Encode the features, and find one sentence for each sample."""
    count, threads = len(features.tokens), torch.get_num_threads()
    if (
        not features.tokens.is_cpu
        or options.sample  # Draws come from one generator, in order.
        or threads % 2
        or count < LEAST_BATCH
        or count * sum(p.numel() for p in network.decoder.parameters()) < LEAST_WORK
    ):
        return search(network.decoder, *network.start(features), options, generator)

    @torch.inference_mode()
    def lane(rows: slice) -> Found:
        torch.get_num_threads()  # A thread's first call to OpenMP would undo the next line.
        torch.set_num_threads(threads // 2)
        part = {name: value[rows] for name, value in vars(features).items() if value is not None}
        return search(network.decoder, *network.start(replace(features, **part)), options)

    try:
        with ThreadPoolExecutor(2) as pool:
            halves = list(pool.map(lane, [slice(count // 2), slice(count // 2, None)]))
    finally:
        torch.set_num_threads(threads)  # The lanes also changed what new threads start with.
    length = max(half.tokens.shape[-1] for half in halves)
    tokens = [F.pad(h.tokens, (0, length - h.tokens.shape[-1]), value=PAD) for h in halves]
    return Found(torch.cat(tokens), torch.cat([half.log_probability for half in halves]))
