"""Speed beside peers, as ratios from one interleaved run.

python benchmarks/speed.py decode|train|scale [--json]

All but `scale` need the peers: pip install '.[peers]'.
"""

import argparse
import importlib
import json
from typing import Any

from zoo.cli.allocator import keep_freed_memory

PARTS = ("decode", "train", "scale")


def show(results: dict[str, Any], indent: str = "") -> None:
    for name, value in results.items():
        if isinstance(value, dict):
            print(f"{indent}{name}")
            show(value, indent + "  ")
        else:
            print(f"{indent + name:44}{value}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device", default="cpu", help="cpu or cuda, for decode and train")
    arguments = parser.parse_args()
    keep_freed_memory()  # As the zoo command does. The peers gain from it too.
    try:
        part = importlib.import_module(f"speed_{arguments.part}")
    except ModuleNotFoundError as error:
        parser.exit(1, f"{error}. Install the peers: pip install '.[peers]'\n")
    import timing
    from zoo.model.devices import pick_device

    device = pick_device(arguments.device)
    results = part.run(device) | {"machine": timing.machine(device)}
    if arguments.json:
        print(json.dumps(results))
    else:
        show(results)


if __name__ == "__main__":
    main()
