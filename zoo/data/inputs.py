"""What a user may hand to a model: a picture or a scene graph, in a file or in memory."""

import io
import json
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image, fromarray

from zoo import limits
from zoo._util.progress import note
from zoo.data import dicom, images
from zoo.data.graph import SceneGraph, parse_graph, read_graph
from zoo.data.sample import Sample
from zoo.errors import ZooError, counted, some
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
CHANNELS = (1, 3, 4)
OVERSHOOT = 0.25
"""How far past its range, as a share of it, a bicubic resize may carry a few of the pixels."""
RARE = 0.02
DIMMEST = 16
"""Fractions that stay below this are no picture from 0 to 255."""
TINT, _BLUE = 12, "zoo_blue"
BGR = (
    "An array is blue where tissue would be red, so nothing is said of it. Its order is probably "
    "BGR, as OpenCV's is: give frame[..., ::-1]."
)


def is_several(inputs: object) -> bool:
    """Tell a list or a batch from one input, which may be iterable too."""
    if isinstance(inputs, _Plain) or hasattr(inputs, "read"):
        return False
    return is_batch(inputs) if is_array(inputs) else isinstance(inputs, Iterable)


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
    if is_array(source):
        return Sample("image", image=as_picture(source))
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


def suffix_of(path: Path) -> str:
    """Return the suffix that tells a file's kind. DICOM counts as what is inside it."""
    suffix = path.suffix.lower()
    if suffix in (".dcm", ".dicom") or not suffix[1:2].isalpha():
        with suppress(OSError):
            return _inside(path, path.stat().st_mtime_ns) or suffix
    return suffix


@lru_cache(4096)
def _inside(path: Path, changed: int) -> str | None:
    if not (path.is_file() and images.is_dicom(path)):
        return None
    try:
        return (".index", ".dcm", ".mp4")[dicom.frames_in(path)]
    except ZooError:
        return ".dcm"  # Whoever reads it names the fault.


def is_video(path: Path) -> bool:
    return suffix_of(path) in VIDEO_SUFFIXES


def _refuse_video(path: Path) -> None:
    if is_video(path):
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


def files_in(folder: Path) -> list[Path]:
    """Return its files in their natural order, without the hidden ones."""
    try:
        files = [f for f in folder.iterdir() if not (f.is_dir() or f.name.startswith("."))]
    except OSError as error:
        raise ZooError(f"{folder}: {error.strerror}.") from None
    return sorted(files, key=natural_order)


def inputs_among(files: Collection[Path], suffixes: frozenset[str], folder: Path) -> list[Path]:
    """Return the files with these suffixes, or if there are none any inputs."""
    for wanted in (suffixes, images.SUFFIXES | ARRAY_SUFFIXES | {".json"}):
        if chosen := [file for file in files if suffix_of(file) in wanted]:
            return chosen
    for file in files:
        _refuse_video(file)
    raise ZooError(f"{folder}: the folder holds no {', '.join(sorted(suffixes))} files.")


def list_inputs(paths: Iterable[Path], suffixes: frozenset[str]) -> list[Path]:
    """Replace each folder by the inputs in it, and count the files that are left out."""
    found = []
    for path in paths:
        files = files_in(path) if path.is_dir() else [path]
        found += (chosen := inputs_among(files, suffixes, path) if path.is_dir() else files)
        if left := sorted(file.name for file in {*files} - {*chosen}):
            note(f"{path}: left out {counted(len(left), 'file')} of another kind: {some(left, 3)}.")
    return found


def is_array(value: object) -> bool:
    return hasattr(value, "__array__") and hasattr(value, "ndim") and not hasattr(value, "iloc")


def is_batch(array: Any) -> bool:
    """Whether it holds several inputs: pictures [B, ...], or the paths of a table's column."""
    return bool(array.ndim == 4 or (array.ndim == 1 and getattr(array.dtype, "kind", "f") in "OUT"))


def as_picture(array: Any) -> Image:
    """Copy [H, W], [H, W, C] or [C, H, W], where C is grey, RGB or RGBA."""
    where = f"The {'tensor' if hasattr(array, 'detach') else 'array'} of shape {list(array.shape)}"
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = (array.float() if array.is_floating_point() else array).numpy()
    values = _channels_last(np.asarray(array), where)
    if values.shape[0] * values.shape[1] > limits.PIXELS:
        raise ZooError(f"{where}: over the limit of {limits.PIXELS:,} pixels. Shrink it.")
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.shape[2:] == (4,) and values.dtype != np.uint8:
        # Colours from 0 to 255 often come with an opacity from 0 to 1.
        values = np.dstack([_levels(part, where) for part in np.split(values, [3], -1)])
    image = fromarray(pixels := np.array(_levels(values, where), order="C"))
    if pixels.ndim == 3 and _is_blue(pixels):
        image.info[_BLUE] = True
    return image


def _is_blue(pixels: NDArray[np.uint8]) -> bool:
    few = pixels[:: len(pixels) // 32 + 1, :: pixels.shape[1] // 48 + 1].astype(np.int16)
    blue, red = ((sign * (few[..., 2] - few[..., 0]) > TINT).mean() for sign in (1, -1))
    return bool(blue > max(4 * red, 0.1))


def may_be_bgr(sample: Sample) -> bool:
    """Whether it came as an array that is blue where tissue would be red, as drapes also are."""
    return isinstance(sample.image, Image) and _BLUE in sample.image.info


def _channels_last(values: NDArray[Any], where: str) -> NDArray[Any]:
    if values.ndim == 4:
        raise ZooError(f"{where} is a batch. Give one picture of it here, such as batch[0].")
    if values.ndim == 2 and values.size:
        return values
    first, last = (values.ndim == 3 and values.shape[axis] in CHANNELS for axis in (0, -1))
    if not (first or last) or not values.size:
        raise ZooError(
            f"{where} is not a picture. Give RGB as [H, W, 3] or [3, H, W], grey as [H, W], or a "
            "batch as [B, H, W, 3] or [B, 3, H, W]."
        )
    if first and last:
        raise ZooError(f"{where} could have its channels first or last. Give a PIL image.")
    values = np.moveaxis(values, 0, -1) if first else values
    return values[..., 0] if values.shape[-1] == 1 else values


def _levels(values: NDArray[Any], where: str) -> NDArray[Any]:
    """Return what a file with these pixels is decoded to."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "iuf":
        raise ZooError(f"{where} must hold numbers, and it holds {values.dtype}.")
    if faulty := np.count_nonzero(~np.isfinite(values)):
        raise ZooError(
            f"{where} holds NaN or infinity in {faulty} values, and must be finite. Find where "
            "they come from, or replace them with numpy.nan_to_num."
        )
    low, high = float(values.min()), float(values.max())
    if values.dtype == np.uint16:
        if high > 255 or high == 0 or values.shape[2:] == (1,):
            return images.eight_bits(values)
    elif values.dtype.kind != "f":
        if low >= 0 and high <= 255:
            return values.astype(np.uint8)
    elif white := _white(values, low, high):
        return (values.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)
    raise ZooError(
        f"{where} holds {values.dtype} from {low:g} to {high:g}, so its range is unclear. Give "
        "uint8 from 0 to 255, or floats from 0 to 1. Do not normalise: the model does that."
    )


def _white(values: NDArray[Any], low: float, high: float) -> int | None:
    for white in (1, 255):
        if white > 1 and high < DIMMEST and (values % 1).any():
            break
        near = -OVERSHOOT * white <= low and high <= (1 + OVERSHOOT) * white
        slack = white / 32
        if near and ((values < -slack) | (values > white + slack)).mean() <= RARE:
            return white
    return None
