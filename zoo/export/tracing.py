"""From torch functions to ONNX graphs, each of which is tried on sizes that it has not seen."""

import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.errors import ZooError
from zoo.export.runtime.model import Sessions
from zoo.interfaces import Arrays, Features, Tensors, Traced
from zoo.model import familiarity
from zoo.model.network import Network, appearance_of
from zoo.model.search import for_sentences
from zoo.text import UNKNOWN

OPSET = 20
TOLERANCE = 5e-3
"""As a share of an output's largest value. Some features round to fp16."""

FAR = 1e9
"""A distance past any limit of what is familiar."""


def _named(kind: str, tensors: Tensors) -> Tensors:
    return {f"{kind}.{name}": value for name, value in tensors.items()}


def _of(kind: str, tensors: Tensors) -> Tensors:
    prefix = f"{kind}."
    return {n.removeprefix(prefix): v for n, v in tensors.items() if n.startswith(prefix)}


def _arrays(tensors: Tensors) -> Arrays:
    return {name: value.detach().contiguous().numpy() for name, value in tensors.items()}


def _tensors(arrays: Arrays) -> Tensors:
    return {name: torch.tensor(value) for name, value in arrays.items()}


def encoder_and_step(network: Network, features: Traced) -> dict[str, Traced]:
    """Return the graph that runs once for a batch, and the one that runs for each word."""

    def encode(**arrays: Tensor) -> Tensors:
        found: Features = features.function(**arrays)
        context, state = network.start(found)
        outputs = _named("context", context) | _named("state", state)
        if hasattr(network, familiarity.KEY):
            appearance = appearance_of(found, network.feature)
            if appearance is not None:
                distance = network.get_submodule(familiarity.KEY)(appearance)
                if found.foreign is not None:
                    distance = distance.masked_fill(found.foreign, FAR)
                outputs["distance"] = distance
        return outputs

    def step(tokens: Tensor, **given: Tensor) -> Tensors:
        before = _of("state", given)
        logits, state = network.decoder(tokens[..., None], _of("context", given), before)
        return {"logits": logits[:, :, 0]} | _named("next", {name: state[name] for name in before})

    @torch.no_grad()
    def after(arrays: Arrays, sentences: int, words: int) -> Arrays:
        given = encode(**_tensors(arrays))
        given.pop("distance", None)
        given |= _named("state", for_sentences(_of("state", given), sentences))
        shape = (len(next(iter(given.values()))), sentences)
        for _ in range(words):
            given["tokens"] = torch.randint(UNKNOWN, len(network.vocabulary), shape, generator=draw)
            given |= _named("state", _of("next", step(**given)))
        return _arrays(given)

    draw, (first, second) = torch.Generator().manual_seed(0), features.trials
    return {
        "encoder": Traced(encode, features.trials),
        "step": Traced(step, (after(first, 3, 4), after(second, 2, 6))),
    }


class _Graph(nn.Module):
    def __init__(self, network: Network, function: Callable[..., Tensors], names: list[str]):
        super().__init__()
        self.network, self._function, self._names = network, function, names

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        # Copies, since each output of a graph needs a value of its own.
        outputs = self._function(**dict(zip(self._names, inputs, strict=True)))
        return [value.clone() for value in outputs.values()]


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's progress, warnings and dumps of graphs are addressed to torch's developers."""
    before, lost = logging.root.manager.disable, io.StringIO()
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(lost), redirect_stderr(lost):
            yield
    finally:
        logging.disable(before)


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    text = " ".join(str(error).split())
    if "specialized" in text:
        return "its code fixes a length that must vary, as len(x) does; x.shape[0] does not"
    return f"{type(error).__name__}: {text[:300]}"


def write_graph(network: Network, name: str, traced: Traced, folder: Path) -> None:
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    first, second = traced.trials
    with torch.no_grad():
        wanted = _arrays(traced.function(**_tensors(second)))
    varying: list[dict[int, Any]] = [
        {
            axis: torch.export.Dim.DYNAMIC
            for axis, n in enumerate(value.shape)
            if n != second[key].shape[axis]
        }
        for key, value in first.items()
    ]
    try:
        # With gradients on, the layers leave their CPU kernels aside for the plain ones.
        with _quietly(), torch.enable_grad():
            graph = _Graph(network, traced.function, list(first)).eval()
            arguments = (list(_tensors(first).values()),)
            traced_program = torch.export.export(graph, arguments, dynamic_shapes=(varying,))
            program = torch.onnx.export(
                traced_program,
                input_names=list(first),
                output_names=list(wanted),
                opset_version=OPSET,
            )
            assert program is not None
            ClearMetadataAndDocStringPass()(program.model)  # Its stack traces hold local paths.
            program.save(folder / f"{name}.onnx")
            found = Sessions(folder).run(name, second)
    except OSError:
        raise
    except Exception as error:
        raise ZooError(f"{name}.onnx cannot be made of it: {_cause(error)}") from error
    for key, value in wanted.items():
        scale = np.abs(value[np.isfinite(value)].astype(np.float32)).max(initial=1)
        if found[key].shape != value.shape or not np.allclose(
            found[key], value, 0, TOLERANCE * scale
        ):
            raise ZooError(f"{name}.onnx gives another {key} than torch, for inputs of a new size")
