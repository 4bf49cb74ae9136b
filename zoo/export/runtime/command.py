"""The command line of `run.py`."""

import argparse
import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

from zoo.errors import ZooError
from zoo.export.runtime.inputs import list_inputs
from zoo.export.runtime.model import Exported


def _note(message: object) -> None:
    print(message, file=sys.stderr)


def main(load: Callable[..., Exported], arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description="Print a line of JSON for each input. Research software, not a medical device."
    )
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="a file or a folder")
    parser.add_argument("--beam", type=int, help="the beam's width; 1 is greedy")
    parser.add_argument("--length-penalty", type=float, help="above 0 favours longer sentences")
    parser.add_argument("--min-precision", type=float, help="the share of facts that must be true")
    parser.add_argument("--batch-size", type=int, default=8, help="inputs in one pass")
    parser.add_argument("--json", action="store_true", help="changes nothing: the output is JSON")
    given = parser.parse_intermixed_args(arguments)
    if given.batch_size < 1:
        parser.error("the batch size must be at least 1")
    failed = 0
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _note(f"Warning: {message}")
        try:
            model = load(
                beam=given.beam,
                length_penalty=given.length_penalty,
                min_precision=given.min_precision,
            )
            paths = list_inputs(given.inputs, model.settings["suffixes"])
            for path, result in zip(paths, model.stream(paths, given.batch_size), strict=True):
                if isinstance(result, ZooError):
                    failed += 1
                    _note(f"Error: {result}")
                else:
                    line = {"id": str(path), **result.to_json()}
                    print(json.dumps(line), flush=True)
        except ZooError as error:
            _note(f"Error: {error}")
            return 1
    if model.settings["lacks_familiarity"]:
        _note("This model cannot tell unfamiliar pictures, and describes them all.")
    if failed and len(paths) > 1:
        _note(f"{failed} of {len(paths)} inputs could not be captioned.")
    return 1 if failed else 0
