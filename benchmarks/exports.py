"""Export models, check them on a test split, and time a cold start. Prints a JSON line a model."""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import zoo
from timing import interleaved, ratio
from zoo.importers.datasets import load_data


def cold_start(
    model: str, folder: Path, source: Path, python: str, rounds: int
) -> dict[str, float]:
    commands = {
        "zoo_caption": [sys.executable, "-m", "zoo", "caption", model, str(source), "--json"],
        "run_py": [python, "-I", str(folder / "run.py"), str(source)],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    seconds = interleaved({name: partial(run, words) for name, words in commands.items()}, rounds)
    return seconds | {"ratio": ratio(seconds["zoo_caption"], seconds["run_py"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", required=True)
    parser.add_argument("--python", default=sys.executable, help="the interpreter for run.py")
    parser.add_argument("--rounds", type=int, default=3, help="cold starts to time, or 0")
    given = parser.parse_args()
    for name in given.models:
        model = zoo.load(name)
        samples = load_data(given.data, model.feature.track).split("test")
        with tempfile.TemporaryDirectory() as scratch:
            model.export(
                folder := Path(scratch) / "export", check=samples
            )  # Raises if one differs.
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            line = {"model": name, "agreed": len(samples), "megabytes": round(size / 1e6, 1)}
            if given.rounds:
                picture = samples[0].image if model.feature.track == "image" else None
                source = picture if isinstance(picture, Path) else model.example
                line |= cold_start(name, folder, source, given.python, given.rounds)
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
