"""Storing a public data set, from its pinned addresses or from a local copy."""

import http.client
import shutil
import urllib.request
from pathlib import Path

from zoo import limits, outputs, registry
from zoo._util.progress import note
from zoo.data.sample import Dataset
from zoo.errors import ZooError
from zoo.files import sha256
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

    def whole(folder: Path) -> list[str]:
        present = (file for file in download.files if (folder / file).is_file())
        return [file for file in present if sha256(folder / file) == download.files[file][1]]

    if len(stored := whole(download.folder)) == len(download.files):
        return download.folder
    with outputs.folder(download.folder, "data set", names=download.files, earlier=whole) as staged:
        for file, (address, wanted) in download.files.items():
            source: Path | str = download.folder / file
            if file not in stored:
                source = _find(file, copy) if copy else address
                note(f"Getting {source}")
            (target := staged / file).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, Path):
                shutil.copyfile(source, target)
            else:
                _fetch(source, target)
            if (found := sha256(target)) != wanted:
                raise ZooError(
                    f"{source}: its SHA-256 is {found}, not {wanted}. It is changed or cut short, "
                    "and was not stored. Fetch it again, byte for byte."
                )
    return download.folder


def stored() -> list[str]:
    """Return the names of the data sets that `get` has stored."""
    return [name for name, dataset in datasets() if dataset.download and dataset.default_path()]
