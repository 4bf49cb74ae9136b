"""Pictures: the one place that decodes them, tells blank ones, and finds their margins."""

import hashlib
import io
import re
import struct
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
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
    """Within this, and on this thread, opening a file again costs only a copy."""
    outer = _decoded.get()
    token = _decoded.set({} if outer is None else outer)
    try:
        yield
    finally:
        _decoded.reset(token)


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


_ONE_COLOUR, _ALL_BLACK, _ALL_WHITE = 16, 12, 243


def is_blank(image: Image.Image) -> bool:
    """Say whether the frame is of one colour, or its middle is all black or all white.

    The outer percentiles are left out, so that a time stamp or noise does not count as content.
    """
    pixels = np.asarray(image.resize((80, 60), Image.Resampling.BOX, reducing_gap=2))
    low, high = np.percentile(pixels, (1, 99), axis=(0, 1))
    darkest, brightest = np.percentile(pixels[10:50, 20:60], (1, 99))
    return bool((high - low).max() < _ONE_COLOUR or brightest < _ALL_BLACK or darkest > _ALL_WHITE)


BLACK = 24
SHARE = 0.15
"""A line belongs to the picture if this much of it is lit: more than a caption in the margin."""
FLAT = 0.04
"""A line of a margin varies by less than this share of the picture's brightest level."""
SAME_VIEW = 0.75
"""The two halves of a stereo frame correlate at least this much in their details."""
STACKED = 0.8
"""Two eyes, one above the other, are at least this high for their width."""
PLAIN = 4

Crop = tuple[int, int, int, int]


class Borders:
    """One crop for all frames of a size, so that a dark moment is not taken for a margin."""

    def __init__(self, examples: Iterable[Image.Image] = ()) -> None:
        lit: dict[tuple[int, int], NDArray[np.bool_]] = {}
        for image in examples:
            lit[image.size] = (np.asarray(image).max(-1) > BLACK) | lit.get(image.size, False)
        self._crops: dict[tuple[int, int], Crop] = {}
        for size, mask in lit.items():
            columns, rows = (np.flatnonzero(mask.mean(axis) > SHARE).tolist() for axis in (0, 1))
            if columns and rows:
                self._crops[size] = (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)

    def crop(self, size: tuple[int, int]) -> Crop:
        return self._crops.get(size, (0, 0, *size))


def picture_area(image: Image.Image) -> Crop:
    """Find the picture in one frame: inside plain margins, beside a panel, and one eye of two."""
    grey = image.convert("L")
    whole = (0, 0, *grey.size)
    for area in dict.fromkeys((whole, _inside_margins(grey, whole))):
        left, top, right, bottom = area
        if _is_stereo(part := grey.crop(area), stacked=False):
            return _inside_margins(grey, (left, top, (left + right) // 2, bottom))
        if part.height > STACKED * part.width and _is_stereo(part, stacked=True):
            return _inside_margins(grey, (left, top, right, (top + bottom) // 2))
    return _beside_panel(grey, area)


def _beside_panel(grey: Image.Image, area: Crop) -> Crop:
    """A recorder's panel may keep a still of an earlier moment, with a plain band beside it."""
    left, top, right, bottom = area
    pixels = np.asarray(grey)[top:bottom:2, left:right]
    varied = np.flatnonzero(pixels.max(0) - pixels.min(0) > PLAIN)
    runs = np.split(varied, np.flatnonzero(np.diff(varied) > 1) + 1)
    widest = max(runs, key=len)
    if not len(varied) / 1.6 < len(widest) < len(varied) / 1.1:
        return area
    start, end = int(widest[0]), int(widest[-1]) + 1
    band = pixels[0, start - 1 if start > varied[0] else end]
    empty = (np.abs(pixels.astype(np.int16) - band) <= PLAIN).mean(0)
    if empty[np.setdiff1d(varied, widest)].mean() > 0.4 > 2 * empty[widest].mean():
        return _inside_margins(grey, (left + start, top, left + end, bottom))
    return area


def _inside_margins(grey: Image.Image, area: Crop) -> Crop:
    pixels, (left, top, right, bottom) = np.asarray(grey), area
    least = FLAT * np.percentile(pixels[top:bottom:4, left:right:4], 99)
    # Twice, since one recorder's margins may lie inside another's, in another shade.
    for _ in range(2):
        before = left, top, right, bottom
        first, last = _varied(pixels[top:bottom, left:right], least)
        top, bottom = top + first, top + last
        first, last = _varied(pixels[top:bottom, left:right].T, least)
        left, right = left + first, left + last
        if before == (left, top, right, bottom):
            break
    # So small a remainder is a lit spot in a dark frame.
    if 4 * (right - left) < area[2] - area[0] or 4 * (bottom - top) < area[3] - area[1]:
        return area
    return left, top, right, bottom


def _varied(lines: NDArray[np.uint8], least: float) -> tuple[int, int]:
    """Return the span of the lines that vary by more than a caption in a margin would make them."""
    # numpy has vector instructions to sort 32-bit numbers, and none for bytes.
    some = np.sort(lines[:, :: max(1, lines.shape[1] // 96)].astype(np.int32, order="C"))
    skipped = int(SHARE * some.shape[1])
    varied = np.flatnonzero(some[:, -1 - skipped] - some[:, skipped] > least)
    return (int(varied[0]), int(varied[-1]) + 1) if len(varied) else (0, len(lines))


def _is_stereo(grey: Image.Image, stacked: bool) -> bool:
    """Compare the halves' changes along each row, which letterbox bars and gradients lack."""
    size = (96, 64) if stacked else (192, 32)
    small = np.asarray(grey.resize(size, Image.Resampling.BILINEAR, reducing_gap=2), np.float32)
    left, right = (half[:, 2:] - half[:, :-2] for half in np.split(small, 2, 0 if stacked else 1))
    a, best = left[:, 10:-10] - left[:, 10:-10].mean(), 0.0
    for shift in range(21):
        b = right[:, shift : shift + a.shape[1]]
        best = max(best, float((a * b).sum()) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-6))
    return bool(best > SAME_VIEW)
