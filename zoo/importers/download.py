"""Storing a public data set, from its pinned addresses or from a local copy."""

import http.client
import shutil
import urllib.request
from pathlib import Path

from zoo import limits, registry
from zoo._util.progress import note
from zoo.data.sample import Dataset
from zoo.errors import ZooError
from zoo.files import atomic, sha256
from zoo.importers.datasets import datasets

TIMEOUT = 60


def _fetch(address: str, target: Path) -> None:
    # pooch 1.9 would replace this function alone, since a copy given by --from needs the same check
    # and move. It would add five packages (3.8 MB), and sets no limit on a download's size.
    try:
        with urllib.request.urlopen(address, timeout=TIMEOUT) as response:
            content = response.read(limits.TEXT_FILE_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise ZooError(
            f"Could not download {address}: {error}. Try again, or fetch the files by other "
            "means and give their folder as --from."
        ) from None
    target.write_bytes(content)


def _find(name: str, copy: Path) -> Path:
    found = sorted(copy.rglob(name), key=lambda file: len(file.parts))
    if not found:
        raise ZooError(f"{copy} holds no {name}. Give --from the folder with the data set's files.")
    return found[0]


def get(name: str, copy: Path | None = None) -> Path:
    """Store a data set, so that its bare name serves as `--data`. Return its folder."""
    dataset: Dataset = registry.find("dataset", name.lower()).load()()
    download = dataset.download
    if download is None:
        if ready := dataset.default_path():
            return ready
        raise ZooError(
            f"{name} cannot be downloaded for you. {dataset.layout} Then give its folder as --data."
        )
    note(download.terms)
    for file, (address, wanted) in download.files.items():
        target = download.folder / file
        if target.is_file() and sha256(target) == wanted:
            continue
        source = _find(file, copy) if copy else address
        note(f"Getting {source}")
        with atomic(target) as partial:
            if isinstance(source, Path):
                shutil.copyfile(source, partial)
            else:
                _fetch(source, partial)
            if (found := sha256(partial)) != wanted:
                raise ZooError(
                    f"{source}: its SHA-256 is {found}, not {wanted}. It is changed or cut short, "
                    "and was not stored. Fetch it again, byte for byte."
                )
    return download.folder


def stored() -> list[str]:
    """Return the names of the data sets that `get` has stored."""
    return [name for name, dataset in datasets() if dataset.download and dataset.default_path()]
