"""Knowing a sample again by a short mark, whatever its name, size or format.

Models store these marks, so their arithmetic must stay.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image

from zoo.data.images import is_blank, open_image
from zoo.data.sample import Sample
from zoo.errors import ZooError
from zoo.files import digest, sha256

SIGNS, PICTURE_BYTES, EXACT_BYTES = 128, 19, 6
# Halving a frame and saving it at JPEG quality 60 changed at most 5 signs. Among 1,459 frames of
# 44 cholecystectomies, those of different operations differed in at least 30.
SIGN_TOLERANCE, COLOUR_TOLERANCE = 10, 12
SIDE, BLOCK = 32, 1024
_COSINES = np.cos(np.pi * np.arange(12)[:, None] * (np.arange(SIDE) + 0.5) / SIDE)


def mark_of(image: Image.Image) -> bytes | None:
    """The mean colour, then the signs of the lowest DCT coefficients. A blank frame has none."""
    if is_blank(image):
        return None
    small = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BOX), np.float64)
    lowest = (_COSINES[:11] @ small.mean(2) @ _COSINES.T).ravel()[1 : SIGNS + 1]
    colour = small.mean((0, 1)).round().astype(np.uint8)
    return np.concatenate([colour, np.packbits(lowest > 1e-6)]).tobytes()


def picture_mark(sample: Sample) -> bytes | None:
    with suppress(ZooError):  # Whoever needs the picture reports its fault.
        if sample.image is not None:
            return mark_of(open_image(sample.image))
    return None


def exact_mark(sample: Sample) -> bytes | None:
    """A hash of the feature file, or else of the boxes. Links and labels do not count."""
    with suppress(ZooError):
        if sample.features:
            return bytes.fromhex(sha256(sample.features))[:EXACT_BYTES]
    boxes = sample.graph.unit_boxes() if sample.graph else ()
    drawn = sorted([round(side, 4) for side in box] for box in boxes if box != (0, 0, 1, 1))
    return bytes.fromhex(digest(drawn))[:EXACT_BYTES] if drawn else None


def twins(asked: Sequence[bytes], known: bytes) -> list[int | None]:
    """For each picture's mark, the place of its nearest twin among the joined known marks."""

    def parts(marks: bytes) -> tuple["np.typing.NDArray[np.float32]", ...]:
        rows = np.frombuffer(marks, np.uint8).reshape(-1, PICTURE_BYTES)
        return rows[:, :3].astype(np.float32), np.unpackbits(rows[:, 3:], 1) * np.float32(2) - 1

    colours, signs = parts(known)
    found: list[int | None] = []
    for start in range(0, len(asked), BLOCK):
        own_colours, own_signs = parts(b"".join(asked[start : start + BLOCK]))
        for colour, differing in zip(own_colours, (SIGNS - own_signs @ signs.T) / 2, strict=True):
            near = np.flatnonzero(differing <= SIGN_TOLERANCE)
            near = near[np.abs(colours[near] - colour).max(1) <= COLOUR_TOLERANCE]
            found.append(int(near[differing[near].argmin()]) if len(near) else None)
    return found
