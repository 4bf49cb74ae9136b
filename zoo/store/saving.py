"""Writing a model folder together with its card."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import safetensors.torch
from huggingface_hub import constants
from torch import Tensor

from zoo import outputs, registry
from zoo.errors import ZooError
from zoo.files import digest, read_bytes, write_bytes, write_json
from zoo.model.config import FORMAT_VERSION, Config
from zoo.model.loaded import LoadedModel
from zoo.model.phases import PhaseConfig
from zoo.store import card, folder
from zoo.store.folder import CARD, CONFIG, FILES, LICENSE, VOCABULARY, WEIGHTS
from zoo.store.privacy import without_private_names
from zoo.text import Vocabulary


def _card_for(path: Path, config: Config, phases: PhaseConfig | None = None) -> bytes:
    """Return the card of `config`, with what a user wrote on the folder's present card."""
    present = [name for name in FILES if (path / name).exists()]
    stored = folder.read_phase_config(path)
    new = card.render_card(config, files=present, phases=phases or stored)
    if CARD not in present:
        return new.encode()
    try:
        old = card.render_card(folder.read_config(path), files=present, phases=stored)
    except ZooError:
        old = ""
    return card.with_edits(new, read_bytes(path / CARD), old)


def _write_description(path: Path, config: Config, text: bytes) -> None:
    document = config.model_dump(mode="json", exclude={"format_version"})
    write_json(path / CONFIG, {"format_version": FORMAT_VERSION} | document)
    write_bytes(path / CARD, text)


def write_config(path: Path, config: Config) -> None:
    """Write the config and its card into a folder that the caller holds, such as its own run's."""
    _write_description(path, config, _card_for(path, config))


def write(
    path: Path, config: Config, vocabulary: Vocabulary, weights: Mapping[str, Tensor]
) -> None:
    """Write a model into a folder that the caller holds."""
    # One key only: safetensors writes several in no fixed order.
    metadata = {"vocabulary": digest(vocabulary.words)}
    write_bytes(path / WEIGHTS, safetensors.torch.save(folder.detached(weights), metadata))
    document = {"format_version": folder.VOCABULARY_VERSION, "words": vocabulary.words}
    spellings = {"spellings": vocabulary.spellings} if vocabulary.spellings else {}
    write_json(path / VOCABULARY, document | spellings)
    for name, content in folder.companions(config, weights).items():
        write_bytes(path / name, content)
    write_config(path, config)


def _write_phases(path: Path, model: LoadedModel) -> None:
    if model.phases:
        weights = folder.detached(model.phases.model.state_dict())
        write_bytes(path / folder.PHASE_WEIGHTS, safetensors.torch.save(weights))
        write_json(path / folder.PHASES, model.phases.config.model_dump(mode="json"))
    if model.note_template is not None:
        write_bytes(path / folder.NOTE, model.note_template.encode())


def check_updatable(path: Path | None) -> Path:
    """Return a model's folder, if a calibration or scores may be stored in it."""
    if path is None or folder.is_generated(path):
        raise ZooError("This model has no folder of its own. Save it, and use that folder.")
    installed = [constants.HF_HUB_CACHE, *(str(e.target) for e in registry.entries("model"))]
    if any(path.resolve().is_relative_to(Path(place).resolve()) for place in installed):
        raise ZooError(
            f"{path} is an installed model, so it is left as it is. "
            "Copy the folder, and use the copy."
        )
    with outputs.lock(path):
        return path


def update_config(path: Path, config: Config | Callable[[Config], Config]) -> Config:
    """Change a user's config and card together. A function is given the stored config."""
    with outputs.update(check_updatable(path)) as staged:
        new = config if isinstance(config, Config) else config(folder.read_config(path))
        _write_description(staged, new, _card_for(path, new))
    return new


def _saved_earlier(path: Path) -> list[str]:
    """Name the files of a model that has no record. Its licence and example may be the user's."""
    place = path.resolve()
    if (path / "run.json").exists() or (
        place.parent.name == "phases" and (place.parents[1] / "run.json").exists()
    ):
        raise ZooError(f"{path} holds a training run, which would be lost. Choose another folder.")
    try:
        config = folder.read_config(path)
        names = [CONFIG, VOCABULARY, WEIGHTS, *folder.stored_companions(path)]
        phases = folder.read_phase_config(path)
    except ZooError:
        return []
    names += [folder.PHASES, folder.PHASE_WEIGHTS] * bool(phases)
    present = [name for name in FILES if (path / name).exists()]
    unedited = card.render_card(config, files=present, phases=phases)
    return names + [CARD] * (_card_for(path, config) == unedited.encode())


def destination(path: Path) -> AbstractContextManager[Path]:
    """Hold the place for a model. It may replace a saved or pulled one that nobody has edited."""
    names = (CONFIG, VOCABULARY, WEIGHTS, CARD)
    return outputs.folder(path, "model", names=names, earlier=_saved_earlier)


def copy(source: Path, target: Path) -> None:
    """Copy a downloaded model: its own files, or all that was fetched of another library's."""
    own = not folder.is_foreign(source)
    for file in (source / name for name in FILES) if own else source.iterdir():
        if file.is_file():
            shutil.copyfile(file, target / file.name)
    for name, content in folder.stored_companions(source).items() if own else ():
        write_bytes(target / name, content)


def update_phases(model: LoadedModel) -> None:
    """Store a model's phases in its own folder, and on its card."""
    path = check_updatable(model.path)
    with outputs.update(path) as staged:
        _write_phases(staged, model)
        phases = model.phases.config if model.phases else None
        write_bytes(staged / CARD, _card_for(path, folder.read_config(path), phases))


def fill(staged: Path, model: LoadedModel, *, half: bool = False, keep_names: bool = False) -> None:
    """Write a model into a `destination`, with the licence and the example that it came with."""
    if model.path and model.path.is_dir():
        for file in (folder.member(model.path, LICENSE), *folder.examples(model.path)):
            if file.exists():
                shutil.copyfile(file, staged / file.name)
    weights = {
        name: value.half() if half and value.is_floating_point() else value
        for name, value in model.network.state_dict().items()
    }
    config = model.config if keep_names else without_private_names(model.config)
    _write_phases(staged, model)
    write(staged, config, model.vocabulary, weights)


def save(model: LoadedModel, path: Path, *, half: bool = False, keep_names: bool = False) -> None:
    with destination(path) as staged:
        fill(staged, model, half=half, keep_names=keep_names)
