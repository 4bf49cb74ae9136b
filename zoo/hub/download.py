"""Fetching a model into the Hub's standard cache."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, RepoFile, snapshot_download
from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]
from huggingface_hub.utils.tqdm import tqdm

from zoo._util.progress import console, note
from zoo.errors import ZooError, some
from zoo.hub.remote import Address, explained
from zoo.store import generated
from zoo.store.folder import CONFIG, FILES, VOCABULARY, WEIGHTS, read_config
from zoo.version import __version__

_CLIENT: dict[str, Any] = {"library_name": "surgical-zoo", "library_version": __version__}
_INERT: dict[str, Any] = {
    "allow_patterns": ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model"],
    "ignore_patterns": ["*/*", "consolidated*"],
}
"""Weights, settings and tokenisers: no code, no pickle, and no second copy in another layout."""


class _NoBar(tqdm):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Pulled:
    snapshot: Path
    """The repository's files in the cache. The folder is named after its commit."""
    model: Path
    """The model folder. For another library's model, it refers to the snapshot."""


def _snapshot(address: Address, revision: str | None, shown: bool = False, **which: Any) -> Path:
    with explained(address, "download"):
        bar = None if shown and console.is_terminal else _NoBar
        found = snapshot_download(
            address.repository, revision=revision, tqdm_class=bar, **_CLIENT, **which
        )
    return Path(str(found))


def pull(address: Address) -> Pulled:
    """Fetch a model's own files, and no others."""
    # The config comes first, so that weights which nothing here loads are never downloaded.
    folder = _snapshot(address, address.revision, allow_patterns=[CONFIG])
    if model := generated.adopted(str(Address(address.repository, folder.name)), folder):
        return Pulled(folder, model)
    try:
        read_config(folder)
    except ZooError as error:
        raise ZooError(f"{address} is not a model that this release loads. {error}") from None
    slow = not (folder / WEIGHTS).exists()
    _snapshot(address, folder.name, slow, allow_patterns=list(FILES))
    needed = (VOCABULARY, WEIGHTS)
    if absent := [name for name in needed if not (folder / name).exists()]:
        raise ZooError(f"{address} lacks {some(absent)}. Its owner must publish it again.")
    return Pulled(folder, folder)


def fetch(repository: str, wanted: Callable[[Path], bool]) -> Path:
    """Return the cached folder of another library's model, which is named after its commit.

    Its `config.json` comes first, and the rest only if `wanted` accepts the folder with that.
    """
    address = Address.parse(repository)
    folder = _snapshot(address, address.revision, allow_patterns=[CONFIG])
    if not ((folder / CONFIG).exists() and wanted(folder)):
        raise ZooError(f"{address} holds another kind of model.")
    with suppress(ZooError):
        _snapshot(address, folder.name, local_files_only=True, **_INERT)
        if any(folder.glob("*.safetensors")):
            return folder
    with explained(address, "download"):
        tree = HfApi(**_CLIENT).list_repo_tree(address.repository, revision=folder.name)
        sizes = {file.path: file.size for file in tree if isinstance(file, RepoFile)}
    names = list(filter_repo_objects(sizes, **_INERT))
    if not any(name.endswith(".safetensors") for name in names):
        raise ZooError(f"{address} has no .safetensors weights, and a pickle is never read.")
    size = sum(sizes[name] for name in names if not (folder / name).exists())
    note(f"Downloading {size / 1e6:,.0f} MB of {address.repository} to {folder.parents[1]}.")
    return _snapshot(address, folder.name, True, **_INERT)
