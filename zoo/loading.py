"""From a model's name or folder to the model."""

import functools
import os
from pathlib import Path

from zoo import folder, registry
from zoo.captioner import Captioner
from zoo.errors import ZooError, suggest


def locate(source: str | os.PathLike[str]) -> Path:
    """Return the folder of a registered name, or the folder given."""
    if isinstance(source, str) and source in registry.list_models():
        return Path(str(registry.find("model", source).target))
    path = Path(source).expanduser()
    if not path.is_dir():
        hint = suggest(str(source), registry.list_models())
        raise ZooError(f"{source} is neither a registered model nor a folder. {hint}")
    return path


def load(
    source: str | os.PathLike[str], *, device: str = "auto", precision: str = "auto"
) -> Captioner:
    """Load a model by its registered name or from its folder."""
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
