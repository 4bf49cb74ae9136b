"""The one place where pictures are decoded, for training and captioning alike."""

import hashlib
from pathlib import Path

from PIL import Image, ImageOps

from zoo import limits
from zoo.errors import ZooError
from zoo.files import sha256

SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})


def open_image(source: Path | Image.Image) -> Image.Image:
    """Return the picture in RGB, upright."""
    try:
        if isinstance(source, Image.Image):
            return _as_shown(source)
        with Image.open(source) as image:
            return _as_shown(image)
    except FileNotFoundError:
        raise ZooError(f"{source}: image not found.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ZooError(f"{source}: not a readable image ({error}).") from None


def _as_shown(image: Image.Image) -> Image.Image:
    if image.width * image.height > limits.PIXELS:
        raise ValueError(
            f"{image.width}x{image.height} is over the limit of {limits.PIXELS} pixels"
        )
    return ImageOps.exif_transpose(image).convert("RGB")


def content_hash(source: Path | Image.Image) -> str:
    if isinstance(source, Path):
        return sha256(source)
    image = open_image(source)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()
