"""Folders for whole models that need no training: a plugin's own, or another library's."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.errors import ZooError, warn
from zoo.files import cache_folder, digest, read_json
from zoo.model.config import Config
from zoo.model.network import build
from zoo.recipe import Component
from zoo.store import contents
from zoo.text import SPECIAL_WORDS, Vocabulary


def made_folder(key: object) -> Path:
    """Return a place in the cache for a folder that is written again at each load."""
    return cache_folder() / "models" / digest(key)[:12]


def is_made(folder: Path) -> bool:
    return folder.parent == cache_folder() / "models"


def _config(entry: registry.Entry, options: Mapping[str, Any], **about: str) -> Config:
    kind = entry.load()
    config = Config(
        model=Component(name=entry.name, **options).with_defaults("whole-model"),
        search=kind.default_search,
        distributions={"whole-model": entry.source},
    )
    return config.described(track=kind.track, **about)


def _written(key: str, config: Config, weights: Mapping[str, Any]) -> Path:
    from zoo.store import saving

    path = made_folder(key)
    saving.write(path, config, Vocabulary(SPECIAL_WORDS, config.text), weights)
    return path


def ready_model(name: str) -> Path:
    """Write the folder of a registered whole model, as its plugin now builds it."""
    entry = registry.find("whole-model", name)
    if not entry.load().ready:
        raise ZooError(f"The whole model {name} has no weights yet. Train a recipe that names it.")
    config = _config(entry, {}, name=name, description=entry.summary)
    model = build(config, Vocabulary(SPECIAL_WORDS, config.text))
    return _written(name, config.described(reads=model.feature.reads), model.state_dict())


def is_foreign(folder: Path) -> bool:
    file = contents.member(folder, contents.CONFIG)
    document = read_json(file) if file.exists() else None
    return isinstance(document, dict) and not {"format_version", "zoo_version"} & document.keys()


def adopted(source: str, folder: Path) -> Path | None:
    """Offer another library's model to each plugin, and write a folder for the first taker."""
    for entry in registry.entries("whole-model") if is_foreign(folder) else ():
        try:
            kind = entry.load()
        except ZooError as error:
            warn(str(error))
            continue
        if (options := kind.adopt(source, folder)) is not None:
            name = folder.name if source == str(folder) else source.rpartition("@")[0]
            config = _config(entry, options, name=name, description=f"{name}, as it was released.")
            return _written(source, config, {})
    return None
