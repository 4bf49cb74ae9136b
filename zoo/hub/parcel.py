"""What leaves the machine when a model is published. It is a list of what may, not what may not."""

import io
import json
import re
from pathlib import Path
from typing import Any

from PIL import Image

from zoo.data.graph import read_graph
from zoo.data.images import open_image
from zoo.errors import ZooError
from zoo.model.config import FORMAT_VERSION, About, Config
from zoo.store import contents, folder
from zoo.store.card import render_card
from zoo.store.privacy import without_private_names

_FOLDERS = re.compile(r"""(?<![^\s:="'(|])(?:~|\.\.?|[A-Za-z]:)?[/\\](?:[^\s/\\|]+[/\\])+""")


def pack(
    path: Path, repository: str, license: str | None, example: bool, keep_names: bool
) -> dict[str, bytes]:
    """Return the files to upload, by name. A folder that would not load is refused."""
    config = folder.read(path)[0]
    config = _without_paths(config if keep_names else without_private_names(config), path)
    if license:
        config = config.described(license=license)
    kept = (
        contents.member(path, n) for n in (contents.VOCABULARY, contents.WEIGHTS, contents.LICENSE)
    )
    files = {file.name: file.read_bytes() for file in kept if file.exists()}
    files |= folder.stored_companions(path)
    if example:
        files |= _examples(path)
    config = config.model_copy(update={"format_version": FORMAT_VERSION})
    files[contents.CONFIG] = config.model_dump_json(indent=1).encode()
    files[contents.CARD] = render_card(config, repository, files).encode()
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
            if _shortened(value) != value:
                raise ZooError(
                    f"{path / contents.CONFIG}: {kind}.{option} holds a local path, which must not "
                    "be published and would not exist elsewhere. Keep its data in the weights."
                )
    about = About.model_validate(_shortened(config.about.model_dump(mode="json", exclude={"seen"})))
    return config.model_copy(update={"about": about}).having_seen(*config.about.seen)


def _examples(path: Path) -> dict[str, bytes]:
    files, found = {}, contents.examples(path)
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
