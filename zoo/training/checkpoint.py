"""A run's state after an epoch, in one file that is replaced whole."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from zoo.errors import ZooError
from zoo.files import check_version, write_bytes
from zoo.store.folder import detached

FORMAT_VERSION = 1
NAME = "checkpoint.safetensors"


@dataclass
class Position:
    """Where a run stands. Random numbers are seeded from it, so none need be stored."""

    stage: str = "fit"
    phase: int = 0
    epoch: int = 0
    """The epochs finished in this phase."""
    best_epoch: int = 0
    best_score: float | None = None
    chosen: list[int] = field(default_factory=list)
    """The epoch that was kept in each finished phase of the first stage."""
    log: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Checkpoint:
    position: Position
    weights: dict[str, Tensor]
    best: dict[str, Tensor]
    optimiser: dict[str, Tensor]

    def write(self, path: Path) -> None:
        parts = {"weights": self.weights, "best": self.best, "optimiser": self.optimiser}
        tensors = {f"{p}/{name}": t for p, part in parts.items() for name, t in part.items()}
        header = json.dumps({"format_version": FORMAT_VERSION, **asdict(self.position)})
        write_bytes(path, safetensors.torch.save(detached(tensors), {"position": header}))

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        parts: dict[str, dict[str, Tensor]] = {"weights": {}, "best": {}, "optimiser": {}}
        try:
            with safetensors.safe_open(path, "pt") as stored:
                header = json.loads(stored.metadata()["position"])
                check_version(header, FORMAT_VERSION, path)
                for key in stored.keys():  # noqa: SIM118
                    part, _, name = key.partition("/")
                    parts[part][name] = stored.get_tensor(key).clone()
        except (OSError, SafetensorError, KeyError, TypeError) as error:
            raise ZooError(
                f"{path}: damaged ({error}). Delete it to start the run again."
            ) from None
        del header["format_version"]
        return cls(Position(**header), **parts)


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    state = optimiser.state_dict()["state"]
    return {f"{index}/{name}": t for index, slots in state.items() for name, t in slots.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: dict[str, Tensor]) -> None:
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        index, _, name = key.partition("/")
        if name != "step":
            # Fused Adam walks a parameter and its moments through memory together, unchecked.
            tensor = torch.empty_like(parameters[int(index)]).copy_(tensor)
        state.setdefault(int(index), {})[name] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
