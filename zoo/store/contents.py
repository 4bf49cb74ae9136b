"""The files of a model folder, and the rule that none of them leads outside it."""

from pathlib import Path

from zoo._util.documents import validated
from zoo.data.graph import read_graph
from zoo.errors import ZooError
from zoo.files import check_version, read_json
from zoo.model.config import FORMAT_VERSION, Config

CONFIG, VOCABULARY, WEIGHTS, CARD = "config.json", "vocab.json", "model.safetensors", "README.md"
LICENSE = "LICENSE"
EXAMPLES = ("example.json", "example.png", "example.jpg", "example.jpeg")
FILES = (CONFIG, VOCABULARY, WEIGHTS, CARD, LICENSE, *EXAMPLES)


def member(folder: Path, name: str) -> Path:
    """Return a file of the folder, which may be absent, but may not be a link to elsewhere."""
    file, root = folder / name, folder.resolve()
    # The Hub's cache is CACHE/models--OWNER--NAME/snapshots/COMMIT, with links to its blobs.
    if root.parent.name == "snapshots" and root.parents[1].name.startswith("models--"):
        root = root.parents[2]
    if file.is_symlink() and not (file.exists() and file.resolve().is_relative_to(root)):
        raise ZooError(f"{file}: a link that leads outside the model folder. Copy the file in.")
    if file.exists() and not file.is_file():
        raise ZooError(f"{file}: not a plain file.")
    return file


def examples(folder: Path) -> list[Path]:
    """Return the inputs that came with a model: a scene graph, a picture, or both."""
    found = [file for name in EXAMPLES if (file := member(folder, name)).exists()]
    for file in found:
        if file.suffix == ".json" and read_graph(file).image not in (None, *found):
            raise ZooError(f'{file}: "image" must be example.png or example.jpg, beside it.')
    return found


def read_config(folder: Path) -> Config:
    file = member(folder, CONFIG)
    if not file.exists():
        raise ZooError(f"{folder}: not a model folder, since {CONFIG} is missing.")
    document = read_json(file)
    check_version(document, FORMAT_VERSION, file)
    config = validated(Config, document, str(file))
    # Elsewhere a lexicon may be given by its path. A config may only name a registered one.
    if (config.about.lexicon or "").lower().endswith(".toml"):
        return config.described(lexicon=None)
    return config
