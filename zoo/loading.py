"""From a model's name, folder or Hub address to the model."""

import functools
import os
from pathlib import Path

from zoo import folder, registry
from zoo.captioner import Captioner
from zoo.errors import ZooError, suggest
from zoo.files import read_toml
from zoo.hub.address import Address


def locate(source: str | os.PathLike[str]) -> Path:
    """Return the folder of a registered name, the folder given, or a Hub model's cached folder."""
    if isinstance(source, str) and source in registry.list_models():
        target = registry.find("model", source).target
        source = target if isinstance(target, Path) else str(target)
    path = Path(source).expanduser()
    if path.is_dir():
        return path
    if path.exists():
        raise ZooError(f"{path} is a file. Give the model's folder.")
    if not isinstance(source, str):
        raise ZooError(f"{path}: no such folder.")
    if address := Address.match(source):
        if not address.revision and path.parent.exists():
            raise ZooError(
                f"{source}: no such folder. Since {path.parent} exists here, the Hub was not "
                f"asked. For a model on the Hub, write {source}@main."
            )
        from zoo.hub.download import pull

        return pull(address)
    optional = _optional_models()
    if source in optional:
        raise ZooError(f"The model {source} is not installed. {optional[source]}")
    hint = suggest(source, [*registry.list_models(), *optional])
    raise ZooError(f"{source} is not a registered model, a folder or OWNER/NAME on the Hub. {hint}")


def _optional_models() -> dict[str, str]:
    """Return how to get each model that a plugin knows of but does not ship."""
    return {
        name: f"It comes with the distribution {model['distribution']}: {model['install']}"
        for file in registry.optional_files()
        for name, model in read_toml(file).get("model", {}).items()
    }


def load(
    source: str | os.PathLike[str], *, device: str = "auto", precision: str = "auto"
) -> Captioner:
    """Load a model by its registered name, its folder, or `owner/name[@revision]` on the Hub."""
    path = locate(source)
    return Captioner(*folder.read(path), path).to(device, precision)


@functools.cache
def _track(path: Path) -> str | None:
    try:
        return folder.read_config(path).about.track
    except ZooError:
        return None


def models_on_track(track: str) -> list[str]:
    """Return the installed models that read this track's input."""
    entries = registry.entries("model")
    return [entry.name for entry in entries if _track(Path(str(entry.target))) == track]
