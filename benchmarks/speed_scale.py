"""Growth with the data, and captioning a folder of frames. All inputs are synthetic."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

import zoo
from timing import interleaved, ratio
from zoo.cli.allocator import keep_freed_memory
from zoo.data.sample import Data, Sample
from zoo.recipe import Recipe, load_recipe
from zoo.training import setup
from zoo_plugins.sgt import dpp

ROWS, FILES, SHAPE = (10_000, 100_000), 1000, (16, 256)
RELATIONS, RELATION_CHANNELS, FRAMES = 100_000, 554, 64
"""A relation with a ResNet-18 crop and nine classes has 554 channels."""
TINY = {
    "feature": {"name": "precomputed"},
    "encoder": {"name": "linear", "width": 16},
    "decoder": {"name": "lstm", "width": 16},
    "validation": {"share": 0},
    "calibration": {"method": "none"},
    "phase": [{"objective": "xe", "epochs": 1, "batch_size": 128}],
}


def _measured(work: Callable[..., object], *arguments: object) -> dict[str, float]:
    keep_freed_memory()
    began = time.perf_counter()
    work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak >> (20 if sys.platform == "darwin" else 10)
    return {"seconds": round(time.perf_counter() - began, 1), "peak_mb": megabytes}


def _apart(work: Callable[..., object], *arguments: object) -> dict[str, float]:
    """Run in a process of its own, whose peak memory is then the work's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, work, *arguments).result()


def _train(manifest: Path) -> None:
    zoo.train(
        Recipe.model_validate(TINY), data=manifest, out=manifest.with_suffix(""), device="cpu"
    )


def _choose(method: str) -> None:
    getattr(dpp, method)(dpp.Kernel(torch.randn(RELATIONS, RELATION_CHANNELS), "rbf"), 48)


def _manifests(folder: Path) -> dict[str, Any]:
    """Rows take their features from a thousand files in turn. Each row is still read afresh."""
    generator, results = np.random.default_rng(0), {}
    for index in range(FILES):
        np.save(folder / f"{index}.npy", generator.random(SHAPE, np.float32))
    for count in ROWS:
        rows = (f"{i},a tool is at place {i % 50},{i % FILES}.npy,train\n" for i in range(count))
        (manifest := folder / f"{count}.csv").write_text(
            "id,caption,features,split\n" + "".join(rows)
        )
        results[f"{count} rows"] = _apart(_train, manifest)
    small, large = results.values()
    return results | {
        "time_ratio": ratio(large["seconds"], small["seconds"]),
        "memory_kb_a_row": ratio((large["peak_mb"] - small["peak_mb"]) * 1024, ROWS[1] - ROWS[0]),
        "features_kb_a_row": SHAPE[0] * SHAPE[1] * 4 / 1024,
    }


def _folder(folder: Path, device: torch.device) -> dict[str, float]:
    """Time what `zoo caption` does once the model is loaded, beside its ResNet-50 alone."""
    generator, paths = np.random.default_rng(0), [folder / f"{i}.jpg" for i in range(FRAMES)]
    for path in paths:
        noise = Image.fromarray(generator.integers(0, 256, (120, 214, 3), np.uint8))
        noise.resize((854, 480), Image.Resampling.BICUBIC).save(path, quality=90)
    samples = [Sample("words", (" ".join(f"w{i}" for i in range(50)),))]
    config = setup.configure(
        load_recipe("transformer-frames", {"feature.backbone": "resnet50.a1_in1k"}),
        Data("synthetic", {}),
        samples,
    )
    model = setup.build(config, setup.learn_vocabulary(config, samples), 0).to(device)
    pixels = torch.randint(0, 256, (FRAMES, 3, 224, 224), dtype=torch.uint8, device=device)
    seconds = interleaved(
        {
            "backbone": lambda: [model.network.feature.embed(part) for part in pixels.split(32)],
            "caption": lambda: model.caption(paths, min_length=16, max_length=16),
        },
        2,
    )
    rates = {f"{name}_frames_a_second": ratio(FRAMES, time) for name, time in seconds.items()}
    return rates | {"share_of_backbone": ratio(seconds["backbone"], seconds["caption"])}


def run(device: torch.device) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        return {
            "manifest": _manifests(Path(folder)),
            "dpp": {method: _apart(_choose, method) for method in ("sample", "maximise")},
            "folder": _folder(Path(folder), device),
        }
