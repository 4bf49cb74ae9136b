"""Publishing a model folder in one commit. What leaves the machine is listed, and nothing else."""

import io
import json
import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, errors
from PIL import Image

from zoo._util.progress import note
from zoo.data.graph import read_graph
from zoo.data.images import open_image
from zoo.errors import ZooError, warn
from zoo.hub.remote import Address, explained
from zoo.model.config import FORMAT_VERSION, About, Config
from zoo.model.loaded import LoadedModel
from zoo.store import folder
from zoo.store.card import render_card
from zoo.store.privacy import doubtful_phase_words, doubtful_words, without_private_names
from zoo.version import __version__


@dataclass(frozen=True)
class Publication:
    address: str
    """`owner/name@commit`, for `zoo.load`. A dry run has no commit."""
    files: dict[str, int]
    """The size in bytes of each file that left the machine, or would."""
    words: dict[str, list[str]] = field(default_factory=dict)
    """The words in those files that may identify someone, under the reason for the doubt."""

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
    yes: bool = False,
) -> Publication:
    address = Address.parse(repository)
    if address.revision:
        raise ZooError(f"{address}: leave out the revision. Publishing makes one, and prints it.")
    model = folder.load(LoadedModel, path, {})
    config, vocabulary = model.config, model.vocabulary
    config = _without_paths(config if keep_names else without_private_names(config), path)
    config = config.described(license=license) if license else config
    files, words = _files(path, config, repository, example), doubtful_words(config, vocabulary)
    words |= doubtful_phase_words(model)
    if dry_run and words:
        note(f"{_listed(words)}\nPublishing will stop here, unless you add --yes.")
    elif words and not yes:
        raise ZooError(
            f"Nothing was sent. {_listed(words)}\n"
            "If none does, publish again with --yes (in Python, yes=True). Otherwise take them "
            "out of the captions or the settings and train again, since the weights learned them."
        )
    if not dry_run:
        with explained(address, "upload"):
            address = Address(repository, _commit(repository, files, public))
    return Publication(str(address), {name: len(content) for name, content in files.items()}, words)


def _listed(words: dict[str, list[str]]) -> str:
    lines = ["These words would be published, and may identify someone."]
    for reason, found in words.items():
        text = textwrap.fill(" ".join(found), 96, break_long_words=False, break_on_hyphens=False)
        lines += [f"{len(found)} {reason}:", textwrap.indent(text, "  ")]
    return "\n".join(lines)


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
    stale = sorted(present.intersection(folder.FILES) - files.keys())
    if folder.LICENSE in stale:
        warn(f"This model has no {folder.LICENSE}, so the earlier one leaves the new revision.")
    operations = [CommitOperationAdd(name, content) for name, content in files.items()]
    return api.create_commit(
        repository,
        [*operations, *map(CommitOperationDelete, stale)],
        commit_message=f"Publish with surgical-zoo {__version__}",
    ).oid


_FOLDERS = re.compile(r"""(?<![^\s:="'(|])(?:~|\.\.?|[A-Za-z]:)?[/\\](?:[^\s/\\|]+[/\\])+""")


def _files(path: Path, config: Config, repository: str, example: bool) -> dict[str, bytes]:
    names = (folder.VOCABULARY, folder.WEIGHTS, folder.LICENSE, *folder.PHASE_FILES)
    kept = (folder.member(path, name) for name in names)
    files = {file.name: file.read_bytes() for file in kept if file.exists()}
    files |= folder.stored_companions(path)
    if example:
        files |= _examples(path)
    config = config.model_copy(update={"format_version": FORMAT_VERSION})
    phases = folder.read_phase_config(path)
    files[folder.CONFIG] = config.model_dump_json(indent=1).encode()
    files[folder.CARD] = render_card(config, repository, files, phases).encode()
    return dict(sorted(files.items()))


def _shortened(value: Any) -> Any:
    """Cut each local path in a JSON value down to its last part."""
    if isinstance(value, dict):
        return {key: _shortened(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    if isinstance(value, str):
        return _FOLDERS.sub("", value)
    return value


def _without_paths(config: Config, path: Path) -> Config:
    for kind, part in config.parts.items():
        for option, value in part.model_dump(mode="json").items():
            if _shortened(value) != value or (value == config.builds_on and Path(value).anchor):
                raise ZooError(
                    f"{path / folder.CONFIG}: {kind}.{option} holds a local path, which must not "
                    "be published and would not exist elsewhere. Name a model on the Hub, or keep "
                    "the data in the weights."
                )
    about = About.model_validate(_shortened(config.about.model_dump(mode="json", exclude={"seen"})))
    return config.model_copy(update={"about": about}).having_seen(*config.about.seen)


def _examples(path: Path) -> dict[str, bytes]:
    files, found = {}, folder.examples(path)
    if not found:
        raise ZooError(f"{path} has no example.json, example.png or example.jpg to publish.")
    for file in found:
        if file.suffix == ".json":
            graph = read_graph(file).model_dump(mode="json", exclude_none=True)
            beside = {"image": "example.png"} if "image" in graph else {}
            files[file.name] = json.dumps(graph | beside, indent=1).encode()
        else:
            # Only the pixels: a file's metadata may name the patient, the date or the hospital.
            picture, encoded = open_image(file), io.BytesIO()
            Image.frombytes("RGB", picture.size, picture.tobytes()).save(encoded, "PNG")
            files["example.png"] = encoded.getvalue()
    return files
