"""The run folder: a model folder, with the recipe, a log and a checkpoint beside it."""

import json
import shutil
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from zoo import outputs
from zoo._util.documents import Record, optional, validated
from zoo.errors import ZooError, some
from zoo.evaluation.calibrate import Abstention
from zoo.files import check_version, read_json, write_bytes, write_json, write_text
from zoo.model.loaded import LoadedModel
from zoo.recipe import Recipe
from zoo.store import saving
from zoo.store.folder import detached
from zoo.version import __version__

FORMAT_VERSION = 1
"""Of the checkpoint and the log."""
RUN_VERSION = 2
"""A run of version 1 split its data as `Data.former`, and drew its groups blind to `--init`."""
RUN, LOG, CHECKPOINT, FOLDS = "run.json", "log.jsonl", "checkpoint.safetensors", "folds"


class RunRecord(Record):
    """`run.json`, from which a run resumes."""

    format_version: int = RUN_VERSION
    zoo_version: str = __version__
    data: str
    init: str | None
    finished: bool = False
    recipe: Recipe
    abstention: Abstention | None = optional()
    """Held here from calibration to the end, which replaces the weights that it was made with."""


def read_run(path: Path) -> RunRecord | None:
    if not (file := path / RUN).is_file():
        return None
    check_version(document := read_json(file), RUN_VERSION, file)
    return validated(RunRecord, document, file)


@dataclass
class Position:
    """Where a run stands. Random numbers are seeded from it, so none need be stored."""

    stage: str = "fit"
    """`fit`, `refit`, or `fold N`. The later ones stop at the epochs that `fit` chose."""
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
    """A run's state after an epoch, in one file that is replaced whole."""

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


class RunFolder:
    def __init__(self, path: Path, recipe: Recipe, *, tensorboard: bool = False) -> None:
        self.path, self._recipe = path, recipe
        self._held = ExitStack()
        self._curves: Any = None
        self._writer = _summary_writer() if tensorboard else None

    def claim(self, resume: bool) -> None:
        """Lock the folder until `close`, and refuse it if it holds anything but a run to resume."""
        self._held.enter_context(outputs.lock(self.path))
        if (self.path / RUN).exists():
            if not resume:
                raise ZooError(
                    f"{self.path} already holds a run. Add --resume, or choose another --out."
                )
        elif any(not file.name.startswith(".") for file in self.path.glob("*")):
            raise ZooError(f"{self.path} is not empty and holds no run. Choose another --out.")

    def open(self, data: str, init: str | None) -> bool:
        """Start the run, or check that the one here is the same. Return whether it is finished."""
        for place in (self.path, *self.path.glob("phases/*")):
            for partial in filter(Path.is_file, place.glob(".*.partial*")):  # A killed run's.
                partial.unlink()
        asked, begun = RunRecord(data=data, init=init, recipe=self._recipe), read_run(self.path)
        if begun is None:
            self._write(asked)
            return False
        changed = [f"recipe's {key}" for key in _differences(self._recipe, begun.recipe)]
        changed += [key for key in ("data", "init") if getattr(asked, key) != getattr(begun, key)]
        if changed:
            raise ZooError(
                f"{self.path} holds another run: it differs in the {some(changed)}. "
                "Resume with the same arguments, or choose another --out."
            )
        return begun.finished

    def _write(self, record: RunRecord, **changes: Any) -> None:
        write_json(self.path / RUN, record.model_copy(update=changes).model_dump(mode="json"))

    @property
    def record(self) -> RunRecord:
        record = read_run(self.path)
        assert record is not None
        return record

    def fold(self, number: int) -> "RunFolder":
        """Return the place for the checkpoints of one model of a cross-fit."""
        return RunFolder(self.path / FOLDS / str(number), self._recipe)

    def read_checkpoint(self) -> Checkpoint | None:
        file = self.path / CHECKPOINT
        return Checkpoint.read(file) if file.exists() else None

    def save_epoch(self, state: Checkpoint, model: LoadedModel, improved: bool) -> None:
        # Until a refit ends, the folder keeps the validated model.
        if improved and state.position.stage == "fit":
            self._save_model(self.path, model, state.position)
        state.write(self.path / CHECKPOINT)
        self._save_log(state.position)
        if self._writer:
            self._curves = self._curves or self._writer(self.path / "tensorboard")
            record = state.position.log[-1]
            for key, value in record.items():
                if isinstance(value, float):
                    self._curves.add_scalar(
                        f"{record['stage']}/{key}", value, len(state.position.log)
                    )

    def save_best(self, model: LoadedModel, position: Position) -> None:
        """Store the weights that are the run's best so far."""
        self._save_model(self.path, model, position)

    def save_phase(self, name: str, model: LoadedModel, position: Position) -> None:
        if position.stage in ("fit", "refit"):
            self._save_model(self.path / "phases" / name, model, position)

    def save_abstention(self, abstention: Abstention) -> None:
        self._write(self.record, abstention=abstention)

    def finish(self, model: LoadedModel, position: Position) -> None:
        self._save_model(self.path, model, position)
        self._save_log(position)
        if (self.path / FOLDS).exists():
            shutil.rmtree(self.path / FOLDS)
        self._write(self.record, finished=True, abstention=None)
        (self.path / CHECKPOINT).unlink(missing_ok=True)

    def close(self) -> None:
        self._held.close()
        if self._curves:
            self._curves.close()

    def _save_log(self, position: Position) -> None:
        records = ({"format_version": FORMAT_VERSION} | record for record in position.log)
        write_text(self.path / LOG, "".join(json.dumps(record) + "\n" for record in records))

    def _save_model(self, path: Path, model: LoadedModel, position: Position) -> None:
        epochs = [*position.chosen[: position.phase], position.best_epoch]
        phases = tuple(
            {key: getattr(phase, key) for key in ("objective", "batch_size", "lr")} | {"epochs": n}
            for phase, n in zip(self._recipe.phase, epochs, strict=False)
        )
        about = model.config.about.model_copy(update={"phases": phases})
        config = model.config.model_copy(update={"about": about})
        saving.write(path, config, model.vocabulary, model.network.state_dict())


def _differences(asked: Recipe, begun: Recipe) -> list[str]:
    """Calibration changes no weight, so a run may be resumed with another."""
    now, then = (r.model_dump(mode="json", exclude={"calibration"}) for r in (asked, begun))
    return [key for key in now | then if now.get(key) != then.get(key)]


def _summary_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise ZooError("--tensorboard needs the extra: pip install '.[tensorboard]'.") from None
    return SummaryWriter
