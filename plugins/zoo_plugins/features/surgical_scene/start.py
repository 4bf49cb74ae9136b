"""A backbone and detecting heads that were trained beforehand, as by distillation, in one file."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from zoo.errors import ZooError, some
from zoo.files import write_bytes
from zoo.interfaces import Tensors
from zoo_plugins.features.surgical_scene.losses import Classes

FORMAT_VERSION = 1
KEPT = ("eyes.", *(f"heads.{name}" for name in ("narrow", "mix", "maps", "regions", "gain", "off")))
"""What finds instruments and tissues. It does not depend on the verbs or the targets."""


def _described(names: Classes) -> dict[str, str]:
    classes = json.dumps([names.instruments, names.regions])
    return {"format_version": str(FORMAT_VERSION), "classes": classes}


def write_start(path: Path, names: Classes, feature: nn.Module) -> None:
    kept = {
        name: (tensor.half() if tensor.is_floating_point() else tensor).contiguous()
        for name, tensor in feature.state_dict().items()
        if name.startswith(KEPT)
    }
    write_bytes(path, save(kept, _described(names)))


def read_start(path: Path, names: Classes, feature: nn.Module) -> Tensors:
    try:
        with safe_open(path, "pt") as file:
            stored, found = file.metadata(), {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise ZooError(
            f"feature.start: {path} is not a readable file of weights ({error})."
        ) from None
    if stored != _described(names):
        raise ZooError(
            f"feature.start: {path} was made for {stored}, and this data needs "
            f"{_described(names)}. Use the data that it was made for, or teach a model with --init."
        )
    wanted = {(k, t.shape) for k, t in feature.state_dict().items() if k.startswith(KEPT)}
    if wrong := sorted({key for key, _ in wanted ^ {(k, t.shape) for k, t in found.items()}}):
        raise ZooError(
            f"feature.start: {path} does not fit {some(wrong, 3)}. Give the backbone, blocks, neck "
            "and width that it was made with."
        )
    return found
