"""What was dropped on the local page, and messages that fit a page."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo.data import images
from zoo.data.inputs import ARRAY_SUFFIXES, VIDEO_SUFFIXES, as_sample
from zoo.data.sample import Sample
from zoo.errors import ZooError, warn
from zoo.interfaces import Feature
from zoo.report.problems import without_folders

ASK = "Drop one image, one video, or one scene graph with or without its image."
_FOR_A_TERMINAL = re.compile(r"(?<!\S)--[a-z]|`zoo |\bmanifest\b|\bgive a folder\b")


@dataclass(frozen=True)
class Dropped:
    source: Path | Sample
    """A video's path, or the sample of anything else."""
    suffixes: frozenset[str]
    """The kinds of file that it can stand for."""

    def suits(self, feature: Feature) -> bool:
        return not self.suffixes.isdisjoint(feature.suffixes)


def for_a_page(message: object, uploads: Sequence[Path]) -> str:
    """Call each file by its own name, and leave out the advice that needs a command line."""
    first, *advice = re.split(r"(?<=\.)(?=\s+[A-Z])", without_folders(str(message), uploads))
    return "".join([first, *(line for line in advice if not _FOR_A_TERMINAL.search(line))])


def wanted_by(feature: Feature) -> str:
    if feature.suffixes & images.SUFFIXES:
        return "an image or a video"
    return "a scene graph" if ".json" in feature.suffixes else "stored features"


def _picture_size(path: Path) -> tuple[int, int]:
    try:
        return images.open_image(path).size
    except ZooError:
        if path.suffix.lower() in images.SUFFIXES:
            raise
        raise ZooError(f"{path}: not an image, a video or a scene graph. {ASK}") from None


def read_uploads(uploads: Sequence[Path]) -> Dropped:
    graphs = [path for path in uploads if path.suffix.lower() == ".json"]
    others = [path for path in uploads if path not in graphs]
    if not uploads or len(graphs) > 1 or len(others) > 1:
        raise ZooError(ASK)
    if empty := [path for path in uploads if not path.stat().st_size]:
        raise ZooError(f"{empty[0]}: the file is empty. Copy it again.")
    other = next(iter(others), None)
    if other and (suffix := other.suffix.lower()) in VIDEO_SUFFIXES | ARRAY_SUFFIXES:
        if graphs:
            raise ZooError(ASK)
        if suffix in VIDEO_SUFFIXES:
            return Dropped(other, images.SUFFIXES)
        return Dropped(as_sample(other), frozenset({suffix}))
    size = _picture_size(other) if other else None
    if not graphs:
        return Dropped(as_sample(others[0]), images.SUFFIXES)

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
    return Dropped(sample, frozenset({".json", *(images.SUFFIXES if other else ())}))
