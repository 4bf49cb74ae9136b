"""What a user may hand to a model: a picture or a scene graph, in a file or in memory."""

import io
import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

from PIL.Image import Image

from zoo import limits
from zoo.data import arrays, images
from zoo.data.graph import SceneGraph, parse_graph, read_graph
from zoo.data.sample import Sample
from zoo.errors import ZooError
from zoo.files import check_size, decoded, parse_json


@runtime_checkable
class Array(Protocol):
    """A NumPy array or a tensor."""

    def __array__(self) -> Any: ...


Bytes = bytes | bytearray | memoryview
_Plain = str | os.PathLike | Image | SceneGraph | Sample | dict | Bytes  # type: ignore[type-arg]
Input = (
    str | os.PathLike[str] | Image | SceneGraph | Sample | dict[str, Any] | Bytes | IO[Any] | Array
)
VIDEO_SUFFIXES = frozenset(
    {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ts"}
    | {".flv", ".m2t", ".vob", ".webm", ".wmv"}
)
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})


def is_several(inputs: object) -> bool:
    """Tell a list or a batch from one input, which may be iterable too."""
    if isinstance(inputs, _Plain) or hasattr(inputs, "read"):
        return False
    return arrays.is_batch(inputs) if arrays.is_array(inputs) else isinstance(inputs, Iterable)


def held(source: Input) -> Input:
    """Copy what may change before it is read: a camera fills its buffer again, a file is closed."""
    with suppress(ZooError):  # Whoever reads it names the fault.
        if isinstance(source, Image):
            return images.open_image(source)
        if isinstance(source, bytearray | memoryview):
            return bytes(source)
        if not isinstance(source, _Plain):
            return as_sample(source)
    return source


def as_sample(source: Input) -> Sample:
    if isinstance(source, Sample):
        return source
    if isinstance(source, dict):
        source = parse_graph(source, "Scene graph")
    if isinstance(source, SceneGraph):
        return Sample("scene graph", image=source.image, graph=source)
    if isinstance(source, Image):
        return Sample("image", image=source)
    if isinstance(source, str | os.PathLike):
        return sample_of_path(Path(os.fsdecode(source)))
    if isinstance(source, Bytes):
        return _of_content(bytes(source), None)
    if hasattr(source, "read"):
        return _of_file(source)
    if arrays.is_array(source):
        return Sample("image", image=arrays.as_picture(source))
    raise ZooError(
        f"Cannot caption a {type(source).__name__}. Give a path, a PIL image, an array, a tensor, "
        "a file's bytes, an open file or a SceneGraph."
    )


def sample_of_path(path: Path) -> Sample:
    if not os.path.isfile(path):  # noqa: PTH113 Path's own method raises for too long a name.
        folder = os.path.isdir(path)  # noqa: PTH112
        raise ZooError(
            f"{path}: {'a folder; give a list of its files' if folder else 'no such file'}."
        )
    if path.suffix.lower() == ".json":
        graph = read_graph(path)
        return Sample(str(path), image=graph.image, graph=graph)
    if path.suffix.lower() in ARRAY_SUFFIXES:
        return Sample(str(path), features=path)
    _refuse_video(path)
    return Sample(str(path), image=path)


def _refuse_video(path: Path) -> None:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        raise ZooError(
            f"{path} is a video. `zoo report MODEL VIDEO --out DIR`, or `model.report(path)`, "
            "describes it over time."
        )


def _of_file(file: Any) -> Sample:
    """Read it from its start, as Pillow does, and leave it open."""
    name = getattr(file, "name", None)
    path = Path(name) if isinstance(name, str | os.PathLike) else None
    if path:
        _refuse_video(path)
    try:
        with suppress(AttributeError, io.UnsupportedOperation):  # A pipe, or a response.
            file.seek(0)
        content = file.read(limits.TEXT_FILE_BYTES + 1)
    except (OSError, ValueError, TypeError) as error:
        raise ZooError(
            f"{path or 'The file'} cannot be read ({error}). Give a file that is open in the mode "
            '"rb". For a camera, give its frames.'
        ) from None
    check_size(len(content), limits.TEXT_FILE_BYTES, path or "The file")
    return _of_content(content.encode() if isinstance(content, str) else content, path)


def _of_content(content: bytes, path: Path | None) -> Sample:
    name, start = str(path or "The bytes"), content[:256]
    if start.decode(json.detect_encoding(start), "ignore").lstrip().startswith("{"):
        check_size(len(content), limits.SMALL_FILE_BYTES, name)
        graph = parse_graph(parse_json(decoded(content, name), name), name)
        if path and graph.image:
            graph = graph.model_copy(update={"image": path.parent / graph.image})
        return Sample(name, image=graph.image, graph=graph)
    if path and path.suffix.lower() in ARRAY_SUFFIXES:
        return sample_of_path(path)
    return Sample(name, image=images.from_bytes(content, name))


def natural_order(path: Path) -> list[int | str]:
    """Sort `frame2` before `frame10`."""
    parts = re.split(r"([0-9]+)", path.as_posix().lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def list_inputs(paths: Iterable[Path], suffixes: frozenset[str]) -> list[Path]:
    """Replace each folder by its files with these suffixes, or if it has none by any inputs."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        try:
            files = [f for f in path.iterdir() if not (f.is_dir() or f.name.startswith("."))]
        except OSError as error:
            raise ZooError(f"{path}: {error.strerror}.") from None
        for wanted in (suffixes, images.SUFFIXES | ARRAY_SUFFIXES | {".json"}):
            if chosen := [file for file in files if file.suffix.lower() in wanted]:
                found += sorted(chosen, key=natural_order)
                break
        else:
            for file in files:
                _refuse_video(file)
            raise ZooError(f"{path}: the folder holds no {', '.join(sorted(suffixes))} files.")
    return found
