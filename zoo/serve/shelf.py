"""The models and the examples that the local page offers."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from zoo import registry
from zoo.catalog import load_model, locate
from zoo.data import graph
from zoo.errors import ZooError, some
from zoo.facts.beliefs import check_precision
from zoo.model.loaded import LoadedModel
from zoo.report.totals import spoken
from zoo.store import folder

MOST_EXAMPLES = 6


@dataclass(frozen=True)
class Example:
    title: str
    files: dict[str, bytes]


def _example(files: Sequence[Path], model: str) -> Example:
    title = f"The picture that comes with {Path(model).name}"
    if files[0].suffix == ".json":
        scene = graph.read_graph(files[0])
        linked = " with links" * (scene.relations is not None)
        title = f"Scene graph{linked}: {some((spoken(o.label) for o in scene.objects), 3)}"
    return Example(title, {file.name: file.read_bytes() for file in files})


class Shelf:
    """Named models load at once, so that a mistake shows before the page does."""

    def __init__(
        self,
        names: Sequence[str],
        device: str = "auto",
        precision: str = "auto",
        min_precision: float | None = None,
    ) -> None:
        self.names = list(dict.fromkeys(names)) or registry.list_models()
        if not self.names:
            raise ZooError("No model is installed. Name a model's folder: zoo serve runs/a")
        if min_precision is not None:
            check_precision(min_precision)
        self.min_precision = min_precision
        self.lock = threading.Lock()
        """Held while a model works, since neither models nor the catching of warnings can share."""
        self._device, self._precision = device, precision
        self._loaded: dict[str, LoadedModel] = {}
        for name in names:
            self.get(name)

    def get(self, name: str) -> LoadedModel:
        if name not in self._loaded:
            self._loaded[name] = load_model(name, device=self._device, precision=self._precision)
        return self._loaded[name]

    @cached_property
    def examples(self) -> list[Example]:
        """The different inputs that came with the models, or else the scene graph of the docs."""
        found: dict[tuple[bytes, ...], Example] = {}
        for name in self.names:
            with suppress(ZooError):  # The model's own answer will name the fault.
                if files := folder.examples(locate(name)):
                    example = _example(files, name)
                    found.setdefault(tuple(example.files.values()), example)
        plain = Example("A scene graph", {"example.json": graph.EXAMPLE.encode()})
        return list(found.values())[:MOST_EXAMPLES] or [plain]
