"""Small copies of frames: making them, and keeping them on disk."""

import contextlib
import io
import math
import os
import tempfile
import threading
import weakref

from PIL import Image

from zoo.data.images import glance_at, reduced
from zoo.data.sample import Sample
from zoo.errors import ZooError

SIDE = 560
BACKGROUND = "#1d2733"
COLOURS = (
    *("#3fa9f5", "#b393ff", "#f5b81f", "#ff7aa8", "#2fc98f"),
    *("#3fd3e0", "#ff8c4a", "#a9d13f", "#d98be0", "#c7a27a"),
)
"""Of instruments. Each bears dark letters, and shows on a white page, a dark page and tissue."""


def thumbnail(sample: Sample) -> Image.Image:
    """Return the sample's picture at most SIDE long, or an empty frame of its graph's shape."""
    if sample.image is not None:
        # A model that reads only boxes can do without the picture that a graph names.
        with contextlib.suppress(ZooError):
            image = glance_at(sample.image)
            return reduced(image, math.ceil(max(image.size) / SIDE)).copy()
    width, height = (sample.graph.width, sample.graph.height) if sample.graph else (16, 9)
    scale = SIDE / max(width, height)
    return Image.new("RGB", (math.ceil(width * scale), math.ceil(height * scale)), BACKGROUND)


def as_jpeg(image: Image.Image) -> bytes:
    content = io.BytesIO()
    # A new picture, since a comment in the frame's file would be written again.
    Image.frombytes(image.mode, image.size, image.tobytes()).save(content, "JPEG", quality=78)
    return content.getvalue()


class Album:
    """JPEGs in a nameless temporary file, so that memory does not grow with a report."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: list[tuple[int, int]] = []
        self._turn = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, content: bytes) -> None:
        try:
            start = self._file.seek(0, os.SEEK_END)
            self._places.append((start, self._file.write(content)))
            self._file.flush()
        except OSError as error:
            raise ZooError(
                f"Could not keep a key frame in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space there, or set TMPDIR."
            ) from None

    def __getitem__(self, index: int) -> bytes:
        start, length = self._places[index]
        with self._turn:
            self._file.seek(start)
            return self._file.read(length)
