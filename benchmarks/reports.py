"""A report and a live stream, beside what cannot be avoided: decoding, and the vision network.

python benchmarks/reports.py MODEL --frames FOLDER --minutes 60
"""

import json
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
from zoo.video.reader import Recording

CLIP, ROUNDS, LIVE_FRAMES = 32, 3, 200
BATCH_SIZE = 8
"""Half of a report's default, to hold fewer large frames in memory."""


@torch.no_grad()
def _network(model: zoo.Captioner, inputs: Sequence[Tensor]) -> None:
    for batch in chunks(inputs, BATCH_SIZE):
        model.feature.embed_each([tensor.to(model.network.device) for tensor in batch])


def _report(model: zoo.Captioner, video: Path, inputs: Sequence[Tensor]) -> None:
    out = video.with_name("report")
    seconds = interleaved(
        {
            "decoding alone": lambda: deque(Recording(video).frames_every(1), maxlen=0),
            "the vision network alone": partial(_network, model, inputs),
            "the report": partial(model.report, video, out, batch_size=BATCH_SIZE),
        },
        ROUNDS,
    )
    rows = [[name, f"{1000 * value / len(inputs):.0f}"] for name, value in seconds.items()]
    print_table(("", "ms a second of video"), rows)
    decoding, network, whole = seconds.values()
    print(f"The report takes {whole / (decoding + network):.2f} times the first two together.\n")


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


def _command(model: str, video: Path, out: Path) -> tuple[int, float, float]:
    """Return the frames, the seconds and the peak MB of `zoo report`."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "zoo", "report", model, str(video), "--out", str(out)]
    command += ["--batch-size", str(BATCH_SIZE)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(1)
    seconds, report = time.perf_counter() - started, json.loads((out / "report.json").read_bytes())
    return (
        report["frames"],
        seconds,
        usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10),
    )


def _lengths(model: str, clip: Path, seconds: int, minutes: float) -> None:
    repeats, video, found = max(2, round(minutes * 60 / seconds)), clip.with_stem("long"), []
    for times in (max(1, repeats // 10), repeats):
        clips.repeat(clip, video, seconds, times)
        found.append(_command(model, video, clip.with_name(f"long-{times}")))
    rows = [[f"{value:.0f}" for value in row] for row in found]
    print_table(("seconds of video", "seconds for zoo report", "peak MB"), rows)
    (few, short, _), (many, long, _) = found
    hour = long + (3600 - many) * (long - short) / (many - few)
    print(f"At that rate an hour takes {hour / 60:.1f} minutes.\n")


def main(
    name: Annotated[str, typer.Argument(metavar="MODEL")],
    frames: Annotated[Path, typer.Option(help="A folder of pictures to make the video from.")],
    minutes: Annotated[float, typer.Option(min=0.1, help="The long video's length.")] = 60,
    height: Annotated[int, typer.Option(min=144, help="The video's, in pixels.")] = 1080,
) -> None:
    """Time a report and a live stream beside their parts, and `zoo report` on a long video."""
    files = list_inputs([frames], images.SUFFIXES)
    keep_freed_memory()  # As the zoo command does.
    seconds = min(CLIP, max(1, round(minutes * 6)))
    with tempfile.TemporaryDirectory() as folder:
        clips.encode(files, clip := Path(folder, "clip.mp4"), seconds, height)
        # First, since a child's peak memory starts from its parent's.
        _lengths(name, clip, seconds, minutes)
        model = zoo.load(name)
        pictures = [frame.image for frame in Recording(clip).frames_every(1) if frame.image]
        inputs = [tensor for p in pictures if (tensor := model.read(p).tensor) is not None]
        _report(model, clip, inputs)
        _live(model, pictures, inputs)
        print(f"\nSynthetic {clips.described(clip)}; {model.precision};", end=" ")
    print(machine(model.network.device))


if __name__ == "__main__":
    typer.run(main)
