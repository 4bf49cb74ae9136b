"""What was dropped on the local page: storing it, reading it, and which models it suits."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from zoo.data import images
from zoo.data.inputs import ARRAY_SUFFIXES, VIDEO_SUFFIXES, as_sample, suffix_of
from zoo.data.sample import Sample
from zoo.errors import ZooError, warn
from zoo.interfaces import Feature

Files = Iterable[tuple[str, BinaryIO]]
ASK = "Drop one image, one video, or one scene graph with or without its image."
_FOR_A_TERMINAL = re.compile(r"(?<!\S)--[a-z]|`zoo |\bmanifest\b|\bgive a folder\b")


@dataclass(frozen=True)
class Upload:
    content: Path | Sample
    """A video's path, or the sample of anything else."""
    suffixes: frozenset[str]
    """The kinds of file that it can stand for."""

    def lacks(self, feature: Feature) -> str:
        """Return what a model would need in its place, or nothing if it can read this."""
        graph = self.content.graph if isinstance(self.content, Sample) else None
        if feature.track == "links" and graph and graph.relations is None:
            return 'a scene graph with "relations"'
        if self.suffixes & feature.suffixes:
            return ""
        if feature.suffixes & images.SUFFIXES:
            return "an image or a video"
        return "a scene graph" if ".json" in feature.suffixes else "stored features"


def store(files: Files, folder: Path) -> list[Path]:
    """Copy files into a new folder, each under its own name, whatever path it claims."""
    paths = []
    try:
        for place, (name, content) in enumerate(files):
            own = PureWindowsPath(name).name.replace("\0", "").lstrip(".") or "upload"
            paths.append(path := folder / str(place) / own)
            path.parent.mkdir(parents=True)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
    except OSError:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return paths


def _picture_size(path: Path) -> tuple[int, int]:
    try:
        return images.open_image(path).size
    except ZooError:
        if suffix_of(path) in images.SUFFIXES:
            raise
        raise ZooError(f"{path}: not an image, a video or a scene graph. {ASK}") from None


def read(paths: Sequence[Path]) -> Upload:
    graphs = [path for path in paths if path.suffix.lower() == ".json"]
    others = [path for path in paths if path not in graphs]
    if not paths or len(graphs) > 1 or len(others) > 1:
        raise ZooError(ASK)
    if empty := [path for path in paths if not path.stat().st_size]:
        raise ZooError(f"{empty[0]}: the file is empty. Copy it again.")
    other = next(iter(others), None)
    if other and (suffix := suffix_of(other)) in VIDEO_SUFFIXES | ARRAY_SUFFIXES:
        if graphs:
            raise ZooError(ASK)
        if suffix in VIDEO_SUFFIXES:
            return Upload(other, images.SUFFIXES)
        return Upload(as_sample(other), frozenset({suffix}))
    size = _picture_size(other) if other else None
    if not graphs:
        return Upload(as_sample(others[0]), images.SUFFIXES)

    scene = as_sample(graphs[0]).graph
    assert scene is not None
    if scene.image and not other:
        warn(f"{graphs[0]} names a picture that did not come with it. Drop both together.")
    if size and abs(size[0] * scene.height / (size[1] * scene.width) - 1) > 0.02:
        warn(
            f"{graphs[0]} is of a {scene.width:g}x{scene.height:g} frame, but {other} is "
            f"{size[0]}x{size[1]}. Check that they belong together."
        )
    # An uploaded graph's "image" would name a file of the server's: only an upload may stand there.
    sample = Sample(graphs[0].name, image=other, graph=scene.model_copy(update={"image": other}))
    return Upload(sample, frozenset({".json", *(images.SUFFIXES if other else ())}))


def for_a_page(message: object, paths: Sequence[Path]) -> str:
    """Call each file by its own name, and leave out the advice that needs a command line."""
    text = str(message)
    for path in paths:
        # The system's own messages quote a path as Python would.
        text = text.replace(str(path), path.name).replace(repr(str(path))[1:-1], path.name)
    first, *advice = re.split(r"(?<=\.)(?=\s+[A-Z])", text)
    return "".join([first, *(line for line in advice if not _FOR_A_TERMINAL.search(line))])
