"""Publishing a model folder in one commit."""

from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, errors

from zoo.errors import ZooError, warn
from zoo.hub.address import Address
from zoo.hub.faults import explained
from zoo.hub.parcel import pack
from zoo.store import contents
from zoo.version import __version__


@dataclass(frozen=True)
class Publication:
    address: str
    """`owner/name@commit`, for `zoo.load`. A dry run has no commit."""
    files: dict[str, int]
    """The size in bytes of each file that left the machine, or would."""

    def __str__(self) -> str:
        return self.address


def publish(
    path: Path,
    repository: str,
    *,
    public: bool = False,
    license: str | None = None,
    example: bool = False,
    dry_run: bool = False,
    keep_names: bool = False,
) -> Publication:
    address = Address.parse(repository)
    if address.revision:
        raise ZooError(f"{address}: leave out the revision. Publishing makes one, and prints it.")
    files = pack(path, repository, license, example, keep_names)
    warn(
        "A model derives from patient data if its training set did. The vocabulary lists the "
        "captions' words, names included, and the weights can hold training samples, as an "
        "encoder's memory of prototypes does. Publish only what you may share."
        + " The example is published as well."
        * example
    )
    if not dry_run:
        with explained(address, "upload"):
            address = Address(repository, _commit(repository, files, public))
    return Publication(str(address), {name: len(content) for name, content in files.items()})


def _existing(api: HfApi, repository: str) -> ModelInfo | None:
    try:
        return api.model_info(repository, revision="main")
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        return None


def _commit(repository: str, files: dict[str, bytes], public: bool) -> str:
    api = HfApi(library_name="surgical-zoo", library_version=__version__)
    before = _existing(api, repository)
    if before is None:
        api.create_repo(repository, private=not public, exist_ok=True)
    elif before.private is False and not public:
        raise ZooError(f"{repository} exists and is public. Add --public, or choose another name.")
    elif before.private and public:
        warn(
            f"{repository} exists and stays private, since opening it would show every earlier "
            "revision too. Open it in its settings on the Hub."
        )
    present = {file.rfilename for file in (before and before.siblings) or ()}
    stale = sorted(present.intersection(contents.FILES) - files.keys())
    if contents.LICENSE in stale:
        warn(f"This model has no {contents.LICENSE}, so the earlier one leaves the new revision.")
    operations = [CommitOperationAdd(name, content) for name, content in files.items()]
    return api.create_commit(
        repository,
        [*operations, *map(CommitOperationDelete, stale)],
        commit_message=f"Publish with surgical-zoo {__version__}",
    ).oid
