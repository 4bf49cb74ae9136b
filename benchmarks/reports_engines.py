"""Each way to run the vision network of `predicted-scene`: its speed, and the facts it changes."""

import itertools
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

import zoo
from reports_stating import by_video, followed, stated
from timing import machine
from zoo.cli.allocator import keep_freed_memory
from zoo.cli.shared import print_table
from zoo.data.batches import Item, chunks
from zoo.data.sample import Sample
from zoo.export.runtime.sessions import Sessions
from zoo.export.tracing import write_graph
from zoo.interfaces import Traced
from zoo.nn import Linear
from zoo.report.smoothing import WINDOW

EAGER = "PyTorch, eager fp32"
Engine = Callable[[Tensor], Tensor]


def eager(name: str) -> zoo.Captioner:
    """Load a model whose feature runs on PyTorch's plain kernels, in fp32."""
    model = zoo.load(name, device="cpu", precision="fp32")
    for module in model.feature.modules():
        if type(module) is Linear:
            module.__class__ = nn.Linear  # type: ignore[assignment]
    return model


def _exported(model: Any, views: Tensor, folder: Path) -> dict[str, Engine]:
    trials = ({"views": views[:2].numpy()}, {"views": views[:3].numpy()})
    traced = Traced(lambda views: {"tokens": model.feature.eyes.tokens(views)}, trials)
    write_graph(model.network, "fp32", traced, folder)
    graph, sessions = onnx.load(whole := folder / "fp32.onnx").graph, Sessions(folder)
    shapes = {weight.name: weight.dims for weight in graph.initializer}
    maps = {n.name: shapes[n.input[1]] for n in graph.node if shapes.get(n.input[-1:][0])}
    # The maps that read a GELU's output, whose few large values take up most of int8's range.
    narrowing = [name for name, shape in maps.items() if len(shape) == 2 and shape[0] > shape[1]]
    for name, spared in {"int8": [], "int8 but after GELU": narrowing}.items():
        quantize_dynamic(
            whole, folder / f"{name}.onnx", ["MatMul"], True, True, nodes_to_exclude=spared
        )

    def engine(name: str) -> Engine:
        return lambda views: torch.cat(
            [
                torch.from_numpy(sessions.run(name, {"views": v.numpy()})["tokens"])
                for v in views.split(1)
            ]
        ).half()

    return {
        f"onnxruntime, {file.stem}": engine(file.stem) for file in sorted(folder.glob("*.onnx"))
    }


def _views(model: zoo.Captioner, samples: Sequence[Sample]) -> Tensor:
    return torch.cat([tensor for s in samples if (tensor := model.read(s).tensor) is not None])


def _said(model: zoo.Captioner, items: Sequence[Item]) -> tuple[list[str], list[str]]:
    """Return what is said of each frame alone, and in a report."""
    alone = [r for batch in chunks(items, 16) for r in model.describe(batch, model.search())]
    reported = stated(followed(model, items), 0, WINDOW, 1, model.speaker())
    return [reading.supported for reading in alone], reported


@torch.no_grad()
def run(name: str, samples: Sequence[Sample]) -> None:
    keep_freed_memory()
    model = eager(name)
    engines: dict[str, Engine] = {EAGER: model.feature.embed}
    for precision in ("fp32", "bf16"):
        engines[f"ours, {precision}"] = zoo.load(
            name, device="cpu", precision=precision
        ).feature.embed
    seconds, changed = defaultdict[str, float](float), Counter[tuple[str, int]]()
    with tempfile.TemporaryDirectory() as folder:
        engines |= _exported(model, trial := _views(model, samples[:3]), Path(folder))
        for engine in engines.values():
            engine(trial)
        for video in by_video(samples):
            items: dict[str, list[Item]] = {key: [] for key in engines}
            for batch in chunks(video, 16):
                views = _views(model, batch)
                for key, engine in engines.items():
                    began, tokens = time.perf_counter(), engine(views)
                    seconds[key] += time.perf_counter() - began
                    items[key] += (
                        Item(s, t[None], True) for s, t in zip(batch, tokens, strict=True)
                    )
            said = {key: _said(model, items[key]) for key in engines}
            for key, way in itertools.product(engines, (0, 1)):
                pairs = zip(said[EAGER][way], said[key][way], strict=True)
                changed[key, way] += sum(a != b for a, b in pairs)
    count = len(samples)
    print_table(
        ("", "ms a frame", "speed against eager", "changed alone", "changed in a report"),
        [
            [key, f"{1000 * s / count:.0f}", f"{seconds[EAGER] / s:.2f}"]
            + [f"{changed[key, way] / count:.1%}" for way in (0, 1)]
            for key, s in seconds.items()
        ],
    )
    print(f"The shares are of {count} frames.", machine(model.network.device))
