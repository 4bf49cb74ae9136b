"""One run of a benchmark: a recipe, a seed and a fold. Its folder is named by all it depends on."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.catalog import load_model
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, ZooWarning
from zoo.evaluation.evaluate import predict
from zoo.files import check_version, digest, read_json, write_json
from zoo.importers.datasets import fingerprint
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.recipe import FIELDS, Recipe
from zoo.training.run import train
from zoo.version import __version__

FORMAT_VERSION = 1


def slug(text: str) -> str:
    return re.sub(r"[^\w]+", "-", text).strip("-")


def data_identity(data: Data) -> str:
    return digest({name: fingerprint(part, inputs=True) for name, part in data.splits.items()})


def run_name(recipe: Recipe, identity: str) -> str:
    """Name a run by its recipe, its data, and the versions of the code that trains it."""
    sources = {registry.find(kind, part.name).source for kind, part in recipe.parts.items()}
    versions = {name: [d.version for d in metadata.distributions(name=name)] for name in sources}
    key = digest([recipe.model_dump(mode="json"), identity, __version__, versions])
    return f"{slug(recipe.name)}-seed{recipe.seed}-{key[:10]}"


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, ZooError) else f"{type(error).__name__}: {error}"


def outcome_of(model: LoadedModel, samples: Sequence[Sample]) -> dict[str, Any]:
    search, phases = model.search(), model.config.about.phases
    return {
        "predictions": predict(model, samples, search, Team(model.network.device)),
        "decoding": model.decoding(search),
        "epochs": phases[-1]["epochs"] if phases else None,
    }


@dataclass(frozen=True, eq=False)
class Job:
    label: str
    recipe: Recipe
    data: Data
    path: Path
    phases: tuple[int, ...]
    device: str
    precision: str
    init: Path | None = None

    @property
    def _file(self) -> Path:
        return self.path / f"predictions-{self.precision}.json"

    @property
    def finished(self) -> bool:
        return self._file.is_file()

    def model_folder(self, phase: int) -> Path:
        return self.path / "phases" / f"{phase + 1}-{self.recipe.phase[phase].objective}"

    def outcome(self, phase: int) -> dict[str, Any]:
        document = read_json(self._file)
        check_version(document, FORMAT_VERSION, self._file)
        return dict(document["phases"][str(phase)])

    def _train(self) -> None:
        # Fine-tuning takes these from the model, unless they come as changes.
        own = self.recipe.model_dump(mode="json", include={*FIELDS.values(), "text"})
        train(
            self.recipe,
            data=self.data,
            out=self.path,
            overrides=own if self.init else (),
            init=self.init,
            resume=True,
            device=self.device,
        )

    def run(self) -> tuple[str | None, list[str]]:
        """Train, or go on training, then caption. Return any failure, and the warnings."""
        failure = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ZooWarning)
            try:
                self._train()
                found = {}
                for phase in self.phases:
                    place = self.model_folder(phase)
                    model = load_model(place, device=self.device, precision=self.precision)
                    found[phase] = outcome_of(model, self.data.split("test"))
                write_json(self._file, {"format_version": FORMAT_VERSION, "phases": found})
            except Exception as error:  # Anyone's model may be here, and must not stop the rest.
                failure = describe_error(error)
        said = [str(w.message) for w in caught if issubclass(w.category, ZooWarning)]
        return failure, list(dict.fromkeys(said))
