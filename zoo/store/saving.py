"""Writing a model folder together with its card."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from zoo.files import atomic, write_bytes, write_text
from zoo.model.config import Config
from zoo.model.loaded import LoadedModel
from zoo.store import contents, folder, foreign
from zoo.store.card import render_card
from zoo.store.privacy import without_private_names
from zoo.text import Vocabulary


def _write_card(path: Path, config: Config) -> None:
    present = [name for name in contents.FILES if (path / name).exists()]
    write_text(path / contents.CARD, render_card(config, files=present))


def write_config(path: Path, config: Config) -> None:
    """Write the config, and the card that is made from it."""
    _write_card(path, config)
    folder.write_config(path, config)


def write(
    path: Path, config: Config, vocabulary: Vocabulary, weights: Mapping[str, Tensor]
) -> None:
    _write_card(path, config)
    folder.write(path, config, vocabulary, weights)


def copy(source: Path, target: Path) -> None:
    """Copy a downloaded model: its own files, or all that was fetched of another library's."""
    own = not foreign.is_foreign(source)
    for file in (source / name for name in contents.FILES) if own else source.iterdir():
        if file.is_file():
            with atomic(target / file.name) as partial:
                shutil.copyfile(file, partial)
    for name, content in folder.stored_companions(source).items() if own else ():
        write_bytes(target / name, content)


def save(model: LoadedModel, path: Path, *, half: bool = False, keep_names: bool = False) -> None:
    """Write a model, with the licence and the example that it came with."""
    if model.path and model.path.is_dir():
        for file in (contents.member(model.path, contents.LICENSE), *contents.examples(model.path)):
            if file.exists():
                write_bytes(path / file.name, file.read_bytes())
    weights = {
        name: value.half() if half and value.is_floating_point() else value
        for name, value in model.network.state_dict().items()
    }
    config = model.config if keep_names else without_private_names(model.config)
    write(path, config, model.vocabulary, weights)
