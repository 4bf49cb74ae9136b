"""Storing a public data set, from its pinned addresses or from a local copy."""

import shutil
from pathlib import Path

from zoo import limits, outputs, registry
from zoo._util.fetching import fetch
from zoo._util.progress import note
from zoo.data.sample import Dataset
from zoo.errors import ZooError
from zoo.files import sha256
from zoo.importers.datasets import datasets

TIMEOUT = 60
BY_HAND = "fetch the files by other means and give their folder as --from"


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
                target.write_bytes(fetch(source, limits.TEXT_FILE_BYTES, TIMEOUT, BY_HAND))
            if (found := sha256(target)) != wanted:
                raise ZooError(
                    f"{source}: its SHA-256 is {found}, not {wanted}. It is changed or cut short, "
                    "and was not stored. Fetch it again, byte for byte."
                )
    return download.folder


def stored() -> list[str]:
    """Return the names of the data sets that `get` has stored."""
    return [name for name, dataset in datasets() if dataset.download and dataset.default_path()]
