"""Frames that are nearly the same picture, whatever their size, format or name."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

SIDE = 16
TOLERANCE = 4
"""The root mean square difference between two thumbnails, of 255."""
BLOCK = 2048


def thumbnail(image: Image.Image) -> bytes:
    return image.resize((SIDE, SIDE), Image.Resampling.BOX).tobytes()


def near_duplicates(asked: Sequence[bytes], known: Sequence[bytes]) -> Iterator[tuple[int, int]]:
    """Yield the place of each asked thumbnail that has a twin among the known, and the twin's."""

    def block(thumbnails: Sequence[bytes], start: int) -> "np.typing.NDArray[np.float32]":
        values = np.frombuffer(b"".join(thumbnails[start : start + BLOCK]), np.uint8)
        return values.reshape(-1, 3 * SIDE**2).astype(np.float32) - 128

    for start in range(0, len(asked), BLOCK):
        a, twins = block(asked, start), dict[int, int]()
        for offset in range(0, len(known), BLOCK):
            b = block(known, offset)
            distances = np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T
            for row in np.flatnonzero(distances.min(1) <= TOLERANCE**2 * a.shape[1]).tolist():
                twins.setdefault(start + row, offset + int(distances[row].argmin()))
        yield from sorted(twins.items())
