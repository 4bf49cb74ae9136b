"""The run folder: a model folder, with the recipe, a log and a checkpoint beside it."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from zoo.errors import ZooError, some
from zoo.files import check_version, read_json, write_json, write_text
from zoo.model.loaded import LoadedModel
from zoo.recipe import Recipe
from zoo.store import saving
from zoo.training import checkpoint
from zoo.training.checkpoint import Checkpoint, Position
from zoo.version import __version__

FORMAT_VERSION = 1
RUN, LOG, LOCK = "run.json", "log.jsonl", ".lock"


class RunFolder:
    def __init__(self, path: Path, recipe: Recipe, *, tensorboard: bool = False) -> None:
        self.path, self._recipe = path, recipe
        self._lock = FileLock(path / LOCK, timeout=0)
        self._curves: Any = None
        self._writer = _summary_writer() if tensorboard else None

    def check_free(self, resume: bool) -> None:
        """Refuse a folder that holds anything but the run to resume."""
        if self.path.exists() and not self.path.is_dir():
            raise ZooError(f"{self.path} is a file. Choose a folder for --out.")
        if (self.path / RUN).exists():
            if not resume:
                raise ZooError(
                    f"{self.path} already holds a run. Add --resume, or choose another --out."
                )
        elif any(not file.name.startswith(".") for file in self.path.glob("*")):
            raise ZooError(f"{self.path} is not empty and holds no run. Choose another --out.")

    def holds_this_recipe(self) -> bool:
        return (self.path / RUN).exists() and not _differences(self._recipe, self._stored())

    def _stored(self) -> dict[str, Any]:
        stored = read_json(self.path / RUN)
        check_version(stored, FORMAT_VERSION, self.path / RUN)
        return dict(stored)

    def open(self, data: str, init: str | None) -> bool:
        """Start the run, or check that the one here is the same. Return whether it is finished."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise ZooError(f"{self.path}: another process is training here.") from None
        except OSError as error:
            raise ZooError(f"Could not write {self.path}: {error.strerror}.") from None
        for partial in self.path.rglob(".*.partial*"):  # What a killed run was writing.
            partial.unlink()
        recipe = self._recipe.model_dump(mode="json")
        if not (self.path / RUN).exists():
            header = {"format_version": FORMAT_VERSION, "zoo_version": __version__}
            run = {"data": data, "init": init, "finished": False, "recipe": recipe}
            write_json(self.path / RUN, header | run)
            return False
        stored = self._stored()
        changed = [f"recipe's {key}" for key in _differences(self._recipe, stored)]
        changed += [key for key, value in (("data", data), ("init", init)) if stored[key] != value]
        if changed:
            raise ZooError(
                f"{self.path} holds another run: it differs in the {some(changed)}. "
                "Resume with the same arguments, or choose another --out."
            )
        return bool(stored["finished"])

    def read_checkpoint(self) -> Checkpoint | None:
        file = self.path / checkpoint.NAME
        return Checkpoint.read(file) if file.exists() else None

    def save_epoch(self, state: Checkpoint, model: LoadedModel, improved: bool) -> None:
        # Until a refit ends, the folder keeps the validated model.
        if improved and state.position.stage == "fit":
            self._save_model(self.path, model, state.position)
        state.write(self.path / checkpoint.NAME)
        self._save_log(state.position)
        if self._writer:
            self._curves = self._curves or self._writer(self.path / "tensorboard")
            record = state.position.log[-1]
            for key, value in record.items():
                if isinstance(value, float):
                    self._curves.add_scalar(
                        f"{record['stage']}/{key}", value, len(state.position.log)
                    )

    def save_start(self, model: LoadedModel, position: Position) -> None:
        """Store the weights that a run starts from, which are its best so far."""
        self._save_model(self.path, model, position)

    def save_phase(self, name: str, model: LoadedModel, position: Position) -> None:
        self._save_model(self.path / "phases" / name, model, position)

    def finish(self, model: LoadedModel, position: Position) -> None:
        self._save_model(self.path, model, position)
        self._save_log(position)
        write_json(self.path / RUN, read_json(self.path / RUN) | {"finished": True})
        (self.path / checkpoint.NAME).unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.release()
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


def _differences(recipe: Recipe, stored: dict[str, Any]) -> list[str]:
    now, then = (
        r.model_dump(mode="json") for r in (recipe, Recipe.model_validate(stored["recipe"]))
    )
    return [key for key in now if now[key] != then[key]]


def _summary_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise ZooError("--tensorboard needs the extra: pip install '.[tensorboard]'.") from None
    return SummaryWriter
