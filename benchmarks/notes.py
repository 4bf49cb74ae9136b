"""What phases and the note add to a report, in time and in memory, at one and ten times the length.

python benchmarks/notes.py MODEL --frames FOLDER --fps 0.25

FOLDER holds a whole operation. It is captioned once. Each report then replays those captions, so
that the network's noise does not hide the rest. The long recording holds each frame ten times.
Memory is what Python and NumPy allocate, since the process's own peak is set by the network.
"""

import pickle
import tempfile
import time
import tracemalloc
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import patch

import typer

import zoo
from zoo.cli.shared import print_table
from zoo.errors import ZooError
from zoo.report.captioning import caption_frames
from zoo.report.smoothing import Frame

CAPTIONING = "zoo.report.report.caption_frames"
ROUNDS = 3


def _captioned(model: zoo.Captioner, folder: Path, fps: float) -> list[bytes]:
    """Pickled, so that each replay allocates its frames anew."""
    kept = []

    def keeping(*arguments: Any) -> Iterator[Frame]:
        for frame in caption_frames(*arguments):
            kept.append(pickle.dumps(frame))
            yield frame

    with patch(CAPTIONING, keeping):
        model.report(folder, fps=fps)
    return kept


def _replay(model: zoo.Captioner, kept: Sequence[bytes], fps: float) -> float:
    """Write a report of these frames, and return its CPU seconds."""

    def frames(*_: Any) -> Iterator[Frame]:
        for place, stored in enumerate(kept):
            frame = replace(pickle.loads(stored), time=place / fps)
            if frame.caption and not model.phases:
                frame = replace(frame, caption=replace(frame.caption, observation=None))
            yield frame

    began = time.process_time()
    with patch(CAPTIONING, frames), tempfile.TemporaryDirectory() as out:
        report = model.report(iter(()), out, fps=fps)
    if report.refusal:
        raise ZooError(f"There is no note to measure. {report.refusal}")
    return time.process_time() - began


def _cost(model: zoo.Captioner, kept: Sequence[bytes], fps: float) -> tuple[float, float]:
    """Return the CPU milliseconds a frame, and the peak MB."""
    seconds = min(_replay(model, kept, fps) for _ in range(ROUNDS))
    tracemalloc.start()
    _replay(model, kept, fps)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return 1000 * seconds / len(kept), peak / 2**20


def main(
    name: Annotated[str, typer.Argument(metavar="MODEL")],
    frames: Annotated[Path, typer.Option(help="A folder with the frames of a whole operation.")],
    fps: Annotated[float, typer.Option(help="Its frames a second.")],
) -> None:
    """Measure a report with and without phases, at one and ten times the length."""
    noting, plain = zoo.load(name), zoo.load(name)
    plain.phases, began = None, time.process_time()
    kept = _captioned(noting, frames, fps)
    whole = 1000 * (time.process_time() - began) / len(kept)
    print(f"With its captioning, a frame takes {whole:.0f} CPU ms.")
    rows = []
    for times in (1, 10):
        held = [frame for frame in kept for _ in range(times)]
        for label, model in {"no": plain, "yes": noting}.items():
            rows.append([str(len(held)), label, *(f"{x:.2f}" for x in _cost(model, held, fps))])
    print_table(("frames", "note", "CPU ms a frame, after captioning", "peak MB"), rows)


if __name__ == "__main__":
    typer.run(main)
