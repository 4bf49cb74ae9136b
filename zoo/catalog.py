"""From a model's name, folder or Hub address to the model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from zoo import registry
from zoo._util.documents import Record
from zoo.errors import ZooError, explain, suggest, warn
from zoo.files import read_toml
from zoo.hub.remote import Address
from zoo.model.loaded import LoadedModel
from zoo.store import folder, generated

One = str | os.PathLike[str]
ModelSource = One | Sequence[One | LoadedModel]
"""A model, or the members of an ensemble. In one string, commas part them."""


def members_of(source: ModelSource) -> Sequence[One | LoadedModel] | None:
    """Return an ensemble's members, or None for a single model. A folder's name may hold commas."""
    if isinstance(source, list | tuple):
        return source
    if isinstance(source, str) and "," in source and not os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111
        return [name.strip() for name in source.split(",") if name.strip()]
    return None


def _ensemble(members: Sequence[One | LoadedModel]) -> Path:
    generated.check_members(len(members))
    return generated.ensemble(
        [
            each if isinstance(each, LoadedModel) else load_model(each, device="cpu")
            for each in members
        ]
    )


def locate(source: ModelSource) -> Path:
    """Return the folder of a registered name, the folder given, or a Hub model's cached folder."""
    if (members := members_of(source)) is not None:
        return _ensemble(members)
    if not isinstance(source, str | os.PathLike):
        raise ZooError(f"Cannot load a {type(source).__name__}. Give a name, a folder or a list.")
    if isinstance(source, str) and source in registry.list_models():
        target = registry.find("model", source).target
        source = target if isinstance(target, Path) else str(target)
    path = Path(source).expanduser()
    if path.is_dir():
        return generated.adopted(str(path.resolve()), path.resolve()) or path
    if path.exists():
        raise ZooError(f"{path} is a file. Give the model's folder.")
    if not isinstance(source, str):
        raise ZooError(f"{path}: no such folder.")
    if source in registry.names("whole-model"):
        return generated.ready_model(source)
    if address := Address.match(source):
        if not address.revision and path.parent.exists():
            raise ZooError(
                f"{source}: no such folder. Since {path.parent} exists here, the Hub was not "
                f"asked. For a model on the Hub, write {source}@main."
            )
        from zoo.hub.download import pull

        return pull(address).model
    optional = _optional_models()
    if known := optional.get(source):
        raise ZooError(
            f"The model {source} is not installed. It comes with the distribution "
            f"{known.distribution}: {known.install}"
        )
    hint = suggest(source, [*registry.list_models(), *optional])
    raise ZooError(f"{source} is not a registered model, a folder or OWNER/NAME on the Hub. {hint}")


class _Elsewhere(Record):
    distribution: str
    install: str


class _Optional(Record):
    format_version: Literal[1] = 1
    model: dict[str, _Elsewhere] = {}  # noqa: RUF012


def _optional_models() -> dict[str, _Elsewhere]:
    """Return the models that a plugin knows of but does not ship."""
    found: dict[str, _Elsewhere] = {}
    for file in registry.optional_files():
        try:
            found |= _Optional.model_validate(read_toml(file)).model
        except ValidationError as error:
            warn(str(explain(error, str(file))))
    return found


def load_model(
    source: ModelSource, *, device: str = "auto", precision: str = "auto", **options: Any
) -> LoadedModel:
    """`zoo.load` for the layers below `Captioner`."""
    return folder.load(LoadedModel, locate(source), options).to(device, precision)
