"""A report and a live stream, beside what cannot be avoided: decoding, and the vision network.

python benchmarks/reports.py MODEL --frames FOLDER
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from PIL.Image import Image
from torch import Tensor

import clips
import zoo
from timing import interleaved, machine, timed
from zoo.cli.allocator import keep_freed_memory
from zoo.cli.shared import print_table
from zoo.data import images
from zoo.data.batches import Item, chunks
from zoo.data.inputs import list_inputs
from zoo.data.sample import Sample
from zoo.report.report import BATCH_SIZE
from zoo.video.reader import Recording

CLIP, ROUNDS, LIVE_FRAMES = 20, 3, 200


@torch.no_grad()
def _network(model: zoo.Captioner, inputs: Sequence[Tensor]) -> None:
    for batch in chunks(inputs, BATCH_SIZE):
        model.feature.embed_each([tensor.to(model.network.device) for tensor in batch])


def _report(model: zoo.Captioner, video: Path, length: int, inputs: Sequence[Tensor]) -> None:
    """Each job takes the whole video, but the network: it takes one frame a second of the clip."""
    decoding, network, whole = interleaved(
        {
            "decoding": lambda: deque(Recording(video).frames_every(1), maxlen=0),
            "network": partial(_network, model, inputs),
            "report": partial(model.report, video, video.with_name("report")),
        },
        ROUNDS,
    ).values()
    rows = {
        "decoding alone": decoding / length,
        "the vision network alone": network / len(inputs),
        "the report": whole / length,
    }
    print_table(
        ("", "ms a second of video"),
        [[name, f"{1000 * value:.1f}"] for name, value in rows.items()],
    )
    print(f"On {length} s of video, the report takes {whole / decoding:.2f} times decoding alone.")
    print(f"At that rate an hour takes {60 * whole / length:.1f} minutes, after start-up.\n")


def _live(model: zoo.Captioner, pictures: Sequence[Image], inputs: Sequence[Tensor]) -> None:
    """A frame's delay runs from when the stream takes it until its caption comes."""
    stream, turns = model.stream(cycle(pictures), batch_size=1, fps=1), cycle(inputs)
    sample, search = Sample("frame"), model.search()

    def delays(tensor: Tensor) -> list[float]:
        began = time.perf_counter()
        with torch.no_grad():
            (tokens,) = model.feature.embed_each([tensor.to(model.network.device)])
        vision = time.perf_counter() - began
        rest = timed(partial(model.answers, [Item(sample, tokens, embedded=True)], search))
        return [vision, vision + rest, timed(partial(next, stream))]

    found = [delays(next(turns)) for _ in range(LIVE_FRAMES + 3)][3:]
    vision, whole, live = 1000 * np.percentile(found, (50, 99), axis=0).T
    rows = {
        "the vision network alone": vision,
        "the whole network, with its search": whole,
        "a live stream": live,
        "divided by the vision network": live / vision,
        "divided by the whole network": live / whole,
    }
    print_table(
        ("ms a frame", "median", "99th percentile"),
        [[name, *(f"{value:.3g}" for value in values)] for name, values in rows.items()],
    )


def _command(model: str, video: Path) -> None:
    started, out = time.perf_counter(), video.with_name("command")
    command = [sys.executable, "-m", "zoo", "report", model, str(video), "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(1)
    seconds = time.perf_counter() - started
    peak = usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
    print(f"With its start-up, zoo report takes {seconds:.1f} s, and peaks at {peak:.0f} MB.\n")


def main(
    name: Annotated[str, typer.Argument(metavar="MODEL")],
    frames: Annotated[Path, typer.Option(help="A folder of pictures to make the video from.")],
    minutes: Annotated[float, typer.Option(min=0.1, help="The video's length.")] = 5,
    height: Annotated[int, typer.Option(min=144, help="The video's, in pixels.")] = 1080,
) -> None:
    """Time a report and a live stream beside their parts, all at their default settings."""
    files = list_inputs([frames], images.SUFFIXES)
    keep_freed_memory()  # As the zoo command does.
    seconds = min(CLIP, max(1, round(minutes * 6)))
    repeats = math.ceil(minutes * 60 / seconds)
    with tempfile.TemporaryDirectory() as folder:
        clips.encode(files, clip := Path(folder, "clip.mp4"), seconds, height)
        clips.repeat(clip, video := clip.with_stem("long"), seconds, repeats)
        _command(name, video)  # First, since a child's peak memory starts from its parent's.
        model = zoo.load(name)
        pictures = [frame.image for frame in Recording(clip).frames_every(1) if frame.image]
        inputs = [tensor for p in pictures if (tensor := model.read(p).tensor) is not None]
        _report(model, video, seconds * repeats, inputs)
        _live(model, pictures, inputs)
        print(f"\nSynthetic {clips.described(clip)}; {model.precision};", end=" ")
    print(machine(model.network.device))


if __name__ == "__main__":
    typer.run(main)
