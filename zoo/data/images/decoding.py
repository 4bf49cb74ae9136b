"""The one place that decodes pictures."""

import hashlib
import io
import re
import struct
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from zoo import limits
from zoo.errors import ZooError
from zoo.files import sha256

SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pgm", ".png"}
    | {".dcm", ".dicom", ".ppm", ".tif", ".tiff", ".webp"}
)
# Named, because for some of its other formats Pillow starts outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "JPEG2000", "AVIF", "HEIF")
SENSOR_BITS = (8, 10, 12)
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We have our own limit.


_decoded: ContextVar[dict[Path, Image.Image] | None] = ContextVar("decoded", default=None)
_Copies = dict[int, Image.Image]
_reduced: ContextVar[dict[int, _Copies] | None] = ContextVar("reduced", default=None)
_task: ContextVar[ExitStack | None] = ContextVar("task", default=None)
_turn = threading.RLock()
LARGE = 9_000_000
"""More pixels than a 4K frame has. Such pictures are decoded one at a time."""


@contextmanager
def large_pictures_in_turn() -> Iterator[None]:
    """If this thread opens a large picture, others that want one wait until it leaves here."""
    with ExitStack() as task:
        task.callback(_task.reset, _task.set(task))
        yield


@contextmanager
def decoded_once() -> Iterator[None]:
    """Within this, and on this thread, a file is decoded once and a picture is `reduced` once."""
    with ExitStack() as scope:
        if _decoded.get() is None:
            scope.callback(_decoded.reset, _decoded.set({}))
            scope.callback(_reduced.reset, _reduced.set({}))
        yield


def open_image(source: Path | Image.Image) -> Image.Image:
    """Return the picture as a viewer shows it: upright, in 8-bit RGB, and on black."""
    if _decoded.get() is None or not isinstance(source, Path):
        return _decode(source)
    return glance_at(source).copy()


def glance_at(source: Path | Image.Image) -> Image.Image:
    """`open_image` for callers that change nothing and keep nothing. It saves a copy."""
    if not isinstance(source, Path):
        plain = type(source) is Image.Image and source.mode == "RGB" and not source.info
        usable = plain and 0 < source.width * source.height <= LARGE and not source.getexif()
        return source if usable else _decode(source)
    known = _decoded.get()
    if known is None:
        return _decode(source)
    if source not in known:
        known[source] = _decode(source)
    return known[source]


def reduced(image: Image.Image, block: int) -> Image.Image:
    """Average the pixels in squares of this side, for callers that change nothing.

    Even blocks go by way of the half size, so that all who read a large frame pass over it once.
    """
    if block <= 1:
        return image
    known = _reduced.get()
    # Holding the picture itself keeps its id() its own.
    copies = ({} if known is None else known).setdefault(id(image), {1: image})
    if block not in copies:
        even = block > 2 and block % 2 == 0
        copies[block] = reduced(image, 2).reduce(block // 2) if even else image.reduce(block)
    return copies[block]


def from_bytes(content: bytes, name: str) -> Image.Image:
    return _decode(io.BytesIO(content), name)


def _decode(source: Path | Image.Image | io.BytesIO, name: object = "The image") -> Image.Image:
    name = source if isinstance(source, Path) else name
    try:
        if isinstance(source, Image.Image):
            return _as_shown(source, own=False)
        if is_dicom(source):
            from zoo.data.dicom import read_still

            return _as_shown(read_still(source, name), own=True)
        with Image.open(source, formats=_FORMATS) as image:
            deep = image.mode in ("RGB", "RGBA") and any(";16" in str(t.args) for t in image.tile)
            shown = _as_shown(image, own=True)
        if deep and np.asarray(shown).max() < 2 ** (SENSOR_BITS[-1] - 8):
            return _as_shown(Image.fromarray(eight_bits(_both_bytes(source))), own=True)
        return shown
    except ImportError:
        raise ZooError(f"{name} is DICOM, which an export does not read. Save it as PNG.") from None
    except FileNotFoundError:
        raise ZooError(f"{name}: image not found.") from None
    except Image.DecompressionBombError:
        raise ZooError(f"{name}: over the limit of {limits.PIXELS:,} pixels. Shrink it.") from None
    except UnidentifiedImageError:
        raise ZooError(f"{name}: not a readable image. Save it as PNG or JPEG.") from None
    except _DAMAGE as error:
        raise ZooError(f"{name}: not a readable image ({error}). Copy it again.") from None


def is_dicom(source: Path | io.BytesIO) -> bool:
    """Archives often give such files no suffix."""
    if isinstance(source, io.BytesIO):
        return bytes(source.getbuffer()[128:132]) == b"DICM"
    with suppress(OSError), source.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
    return False


def _both_bytes(source: Path | io.BytesIO) -> NDArray[np.uint16]:
    """Pillow keeps only the high byte of 16-bit colour. Told the other order, it keeps the low."""

    def swapped(mode: str) -> str:
        return re.sub(";16(.)", lambda found: ";16L" if found[1] == "B" else ";16B", mode)

    halves = []
    for change in (str, swapped):
        with Image.open(source, formats=_FORMATS) as image:
            image.tile = [
                tile._replace(args=change(args))
                if isinstance(args := tile.args or "", str)
                else tile._replace(args=(change(args[0]), *args[1:]))
                for tile in image.tile
            ]
            halves.append(np.asarray(ImageOps.exif_transpose(image), np.uint16)[..., :3])
    return np.asarray(halves[0] << 8 | halves[1], np.uint16)


def eight_bits(values: NDArray[np.uint16]) -> NDArray[np.uint8]:
    """Cameras put 10 or 12 bits into 16, and leave the upper ones unused."""
    bits = next(bits for bits in (*SENSOR_BITS, 16) if values.max() < 2**bits)
    return (values >> (bits - 8)).astype(np.uint8)


def stored_as(path: Path) -> tuple[int, tuple[int, int]]:
    """Return the EXIF orientation, from 1 to 8, and the size before it is applied."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            # PNG's own method would decode the pixels, to look for EXIF behind them.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            return orientation if orientation in range(2, 9) else 1, image.size
    except (*_DAMAGE, Image.DecompressionBombError):
        return 1, (0, 0)  # `open_image` names the fault.


def _as_shown(image: Image.Image, own: bool) -> Image.Image:
    if image.width * image.height > limits.PIXELS:
        raise Image.DecompressionBombError
    if not image.width * image.height:
        raise ValueError("it has no pixels")
    if image.width * image.height > LARGE and (task := _task.get()):
        task.enter_context(_turn)
    upright = ImageOps.exif_transpose(image)
    if own:
        image.close()  # Frees the pixels that were just copied.
    image = upright
    if image.mode[0] in "IF":
        return _eight_bit(image)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        try:
            screen = ImageCms.createProfile("sRGB")
            shown = ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
            image = shown or image
        except ImageCms.PyCMSError:
            pass  # Viewers, too, pass over a broken profile.
    if image.has_transparency_data:
        return _by_strips(image, _on_black)
    return image if image.mode == "RGB" else image.convert("RGB")  # It is already a copy.


def _strips(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    rows = max(1, LARGE // 2 // image.width)
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def _by_strips(image: Image.Image, change: Callable[[Image.Image], Image.Image]) -> Image.Image:
    """Convert to RGB a part at a time, since the steps of a conversion each make a copy."""
    shown = Image.new("RGB", image.size)
    for top, strip in _strips(image):
        shown.paste(change(strip).convert("RGB"), (0, top))
    return shown


def _on_black(image: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow's own conversion would clip to white."""

    def values(strip: Image.Image) -> "np.typing.NDArray[np.float32]":
        return np.nan_to_num(np.asarray(strip, np.float32))

    def scaled(strip: Image.Image) -> Image.Image:
        return Image.fromarray(
            (values(strip) * (255 / white)).round().clip(0, 255).astype(np.uint8)
        )

    highest = max(values(strip).max() for _, strip in _strips(image))
    ranges = [1] * (image.mode == "F") + [2**bits - 1 for bits in (*SENSOR_BITS, 16)]
    white = next((top for top in ranges if highest <= top), highest)
    return _by_strips(image, scaled)


def as_jpeg(image: Image.Image) -> bytes:
    """Encode a frame for training. Saving to a file, Pillow misses a write that was cut short."""
    image.save(encoded := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    return encoded.getvalue()


def content_hash(source: Path | Image.Image) -> str:
    if isinstance(source, Path):
        return sha256(source)
    image = open_image(source)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
