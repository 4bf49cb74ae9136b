"""Choosing the device and the precision."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from zoo.errors import ZooError, suggest, warn
from zoo.interfaces import Model
from zoo.model.network import Network
from zoo.nn.linear import CPU_BF16, int8_fault, quantise

M = TypeVar("M", bound=Model)
PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")


def device_counts() -> dict[str, int]:
    """Return the number of devices of each kind, the best kind first."""
    return {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Return the named device, or for `auto` the best present. Each process gets its own GPU."""
    counts = device_counts()
    present = [kind for kind, count in counts.items() if count]
    kind, colon, index = (present[0] if name == "auto" else str(name).lower()).partition(":")
    if kind not in present or (colon and not (index.isdigit() and int(index) < counts[kind])):
        raise ZooError(f"There is no device {str(name)!r} here. Choose from: {', '.join(present)}.")
    if kind == "cuda" and not colon and (rank := os.environ.get("LOCAL_RANK", "")).isdigit():
        return torch.device(kind, int(rank) % counts[kind])
    return torch.device(kind + colon + index)


@contextmanager
def half_the_cores() -> Iterator[None]:
    """Leave cores to other work. Torch's threads would spin while one of them waits for a core."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, before // 2))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def fast_at_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and CPU_BF16


def pick_precision(name: str, device: torch.device) -> str:
    """Check a precision. `auto` is the fastest in which this device trains."""
    if name not in PRECISIONS:
        raise ZooError(f"There is no precision {name!r}. {suggest(name, PRECISIONS)}")
    if name == "int8" and device.type != "cpu":
        raise ZooError("int8 runs on the CPU only. Add --device cpu, or choose bf16.")
    if name == "int8" and (fault := int8_fault()):
        warn(f"This PyTorch has no working int8 kernels ({fault}), so the model runs in fp32.")
        return "fp32"
    if name == "auto":
        return "bf16" if fast_at_bf16(device) else "fp32"
    return name


def for_inference(network: M, precision: str) -> M:
    """Return the network, or a copy of it in a lower precision."""
    if precision == "fp32" or not isinstance(network, Network):
        return network
    parts = torch.nn.ModuleList(copy.deepcopy([network.encoder, network.decoder]))
    fast = copy.copy(network)
    feature = network.feature.in_precision(precision)
    fast._modules = {"feature": feature, "encoder": parts[0], "decoder": parts[1]}
    if precision == "int8":
        quantise(parts)
    else:
        dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}[precision]
        parts.to(dtype)
        fast._buffers = {"_anchor": network._anchor.to(dtype)}
    return fast.eval()


def running(network: M, precision: str) -> tuple[M, str]:
    """Return what answers for a model when a precision is asked for, and the one that it uses."""
    # In fewer bits, rounding depends on the batch, and now and then so does a sentence.
    chosen = "fp32" if precision == "auto" else pick_precision(precision, network.device)
    if isinstance(network, Network):
        return for_inference(network, chosen), chosen
    return network.in_precision(precision)
