"""Running an export's `run.py` beside the library."""

import json
import math
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from zoo.data.batches import chunks
from zoo.data.graph import SceneGraph, as_json
from zoo.data.images import open_image
from zoo.data.inputs import Input, as_sample
from zoo.errors import ZooError, ZooWarning
from zoo.model.loaded import LoadedModel

TOLERANCE = 1e-3
"""For a confidence or a probability. All else must be equal."""
FILES_IN_A_COMMAND = 200


def made_up_pictures() -> Iterator[Image.Image]:
    """Blots of colour in three shapes, one of them inside margins, and a blank picture."""
    draw = np.random.default_rng(0)
    for size in ((1920, 1080), (200, 260), (320, 240)):
        blots = Image.fromarray(draw.integers(30, 256, (6, 8, 3), np.uint8))
        yield (picture := blots.resize(size, Image.Resampling.BICUBIC))
    yield picture.crop((-50, -20, 370, 260))
    yield Image.new("RGB", (64, 48))


def _as_file(model: LoadedModel, source: Input, place: Path) -> Path:
    if isinstance(source, str | Path):
        return Path(source).absolute()
    sample = as_sample(source)
    model.feature.check(sample)
    image = sample.image
    if isinstance(image, Image.Image):
        open_image(image).save(image := place.with_suffix(".png"))
    if model.feature.track == "image" or sample.graph is None:
        assert image is not None
        return image.absolute()
    graph: SceneGraph = sample.graph.model_copy(update={"image": image and image.absolute()})
    place.with_suffix(".json").write_text(as_json(graph), "utf-8")
    return place.with_suffix(".json")


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(_same(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    return (
        math.isclose(ours, theirs, abs_tol=TOLERANCE) if isinstance(ours, float) else ours == theirs
    )


def _run(folder: Path, files: Sequence[Path]) -> list[Any]:
    # The last batch is of one, where a graph could go wrong in a way of its own.
    size = next((n for n in range(8, 1, -1) if len(files) % n == 1), 8)
    command = [sys.executable, "-B", str(folder / "run.py"), "--batch-size", str(size)]
    done = subprocess.run([*command, *files], capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ZooError(f"its run.py failed: {done.stderr.strip()[-600:].rstrip('.')}")
    return [json.loads(line) for line in done.stdout.splitlines()]


class Check:
    """What the library says of some inputs. It is asked first, so that a bad one is named early."""

    def __init__(self, model: LoadedModel, inputs: Sequence[Input], scratch: Path) -> None:
        self.files = [_as_file(model, x, scratch / str(n)) for n, x in enumerate(inputs)]
        self._names = [
            getattr(x, "id", x if isinstance(x, str | Path) else "a made-up input") for x in inputs
        ]
        with warnings.catch_warnings(action="ignore", category=ZooWarning):
            captions = model.caption(self.files, sample=False)
        self._lines = [caption.to_json() for caption in captions]

    def against(self, folder: Path) -> None:
        parts = chunks(self.files, FILES_IN_A_COMMAND)
        lines = [line for files in parts for line in _run(folder, files)]
        for name, ours, theirs in zip(self._names, self._lines, lines, strict=True):
            del theirs["id"]
            if not _same(ours, theirs):
                raise ZooError(
                    f"for {name}, its run.py says {json.dumps(theirs)}, but the library says "
                    f"{json.dumps(ours)}"
                )
