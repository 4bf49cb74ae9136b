"""What phases and the note add to a report, in time and in memory, at one and ten times the length.

python benchmarks/notes.py MODEL --frames FOLDER --fps 0.25

FOLDER holds a whole operation. It is captioned once. Each report then replays those captions, so
that the network's noise does not hide the rest. The long recording holds each frame ten times.
"""

import pickle
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar
from unittest.mock import patch

import typer

import zoo
from zoo.cli.shared import print_table

T = TypeVar("T")
CAPTIONING = "zoo.report.report.caption_frames"


def _apart(job: Callable[[], T]) -> T:
    """In a new process, since peak memory never falls."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(job).result()


def _caption(name: str, folder: Path, fps: float, kept: Path) -> float:
    """Keep the captioned frames, and return the CPU seconds that they took."""
    from zoo.report.report import caption_frames

    def keeping(*arguments: Any) -> Iterator[Any]:
        frames = list(caption_frames(*arguments))
        kept.write_bytes(pickle.dumps(list(map(pickle.dumps, frames))))
        yield from frames

    model, began = zoo.load(name), time.process_time()
    with patch(CAPTIONING, keeping):
        model.report(folder, fps=fps)
    return time.process_time() - began


def _replay(
    name: str, fps: float, kept: Path, times: int, phases: bool
) -> tuple[int, float, float]:
    """Return the frames, the CPU seconds and the peak MB of a report without its captioning."""
    model, stored = zoo.load(name), pickle.loads(kept.read_bytes())
    model.phases = model.phases if phases else None
    frames = (
        replace(pickle.loads(stored[place // times]), time=place / fps)
        for place in range(times * len(stored))
    )
    if not phases:
        frames = (
            replace(f, caption=f.caption and replace(f.caption, observation=None)) for f in frames
        )
    began = time.process_time()
    with patch(CAPTIONING, lambda *_: frames), tempfile.TemporaryDirectory() as out:
        report = model.report(iter(()), out, fps=fps)
    if phases and not report.note:
        sys.exit(f"There is no note to measure. {report.no_note}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        report.frames,
        time.process_time() - began,
        peak / 2 ** (20 if sys.platform == "darwin" else 10),
    )


def main(
    name: Annotated[str, typer.Argument(metavar="MODEL")],
    frames: Annotated[Path, typer.Option(help="A folder with the frames of a whole operation.")],
    fps: Annotated[float, typer.Option(help="Its frames a second.")],
) -> None:
    """Measure a report with and without phases, at one and ten times the length."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        kept = Path(folder, "frames.pickle")
        captioning = _apart(partial(_caption, name, frames, fps, kept))
        for times in (1, 10):
            (count, plain, low), (_, noted, high) = (
                _apart(partial(_replay, name, fps, kept, times, phases)) for phases in (False, True)
            )
            added = (noted - plain) / (times * captioning)
            figures = (f"{plain:.2f}", f"{noted:.2f}", f"{added:.2%}", f"{low:.0f}", f"{high:.0f}")
            rows.append([str(count), *figures])
    header = ("frames", "CPU s", "with a note", "added to a whole report", "peak MB", "with a note")
    print_table(header, rows)
    print(f"The short report took {captioning:.0f} CPU s with its captioning.")


if __name__ == "__main__":
    typer.run(main)
