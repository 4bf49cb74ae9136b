"""Finding the picture in a frame: whether there is one, and what is margin, panel or second eye."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from zoo.data.images.decoding import reduced

Crop = tuple[int, int, int, int]
Grey = NDArray[np.uint8]

ONE_COLOUR, ALL_BLACK, ALL_WHITE = 16, 12, 243
BLACK = 24
SHARE = 0.15
"""A line belongs to the picture if this much of it is lit: more than a caption in the margin."""
FLAT = 0.04
"""A line of a margin varies by less than this share of the picture's brightest level."""
SAME_VIEW = 0.7
"""The two halves of a stereo frame correlate at least this much in their details."""
DISPARITY = 10
"""The most by which two eyes differ, in 96ths of their width."""
PLAIN, SHARP = 5, 24
"""In grey levels: the most by which a drawn background varies, and the least step out of it."""


def is_blank(image: Image.Image) -> bool:
    """Say whether the frame is of one colour, or its middle is all black or all white.

    The outer percentiles are left out, so that a time stamp or noise does not count as content.
    """
    small = reduced(image, min(4, image.width // 320, image.height // 240))
    pixels = np.asarray(small.resize((80, 60), Image.Resampling.BOX, reducing_gap=1))
    low, high = _extremes(pixels.reshape(80 * 60, -1).T)
    darkest, brightest = _extremes(pixels[10:50, 20:60].ravel())
    return bool((high - low).max() < ONE_COLOUR or brightest < ALL_BLACK or darkest > ALL_WHITE)


def _extremes(lines: Grey, share: float = 0.01) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return each line's lowest and highest level, leaving out this share at either end."""
    # numpy has vector instructions to sort 32-bit numbers, and none for bytes.
    ordered, skipped = np.sort(lines.astype(np.int32, order="C")), int(share * lines.shape[-1])
    return ordered[..., skipped], ordered[..., -1 - skipped]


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
    pixels, whole = np.asarray(grey), (0, 0, *grey.size)
    screen = _inside_margins(pixels, whole)
    live = _beside_panels(pixels, screen)
    for area in dict.fromkeys((whole, screen, live)):
        if eye := _first_eye(grey, area):
            return _beside_panels(pixels, _inside_margins(pixels, eye))
    return live


def _inside_margins(pixels: Grey, area: Crop) -> Crop:
    left, top, right, bottom = area
    least = FLAT * float(_extremes(pixels[top:bottom:4, left:right:4].ravel())[1])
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


def _varied(lines: Grey, least: float) -> tuple[int, int]:
    """Return the span of the lines that vary by more than a caption in a margin would make them."""

    def plain_at_start(lines: Grey, block: int = 64) -> int:
        for start in range(0, len(lines), block):
            low, high = _extremes(lines[start : start + block], SHARE)
            if (varied := high - low > least).any():
                return start + int(varied.argmax())
        return 0

    some = lines[:, :: max(1, lines.shape[1] // 96)]
    return plain_at_start(some), len(lines) - plain_at_start(some[::-1])


def _beside_panels(pixels: Grey, area: Crop) -> Crop:
    """A recorder shows text, and stills of earlier moments, on any side of the live picture."""
    left, top, right, bottom = area
    screen = pixels[top:bottom, left:right]
    if span := _live_lines(screen):
        live = left, top + span[0], right, top + span[1]
    elif span := _live_lines(screen.T):
        live = left + span[0], top, left + span[1], bottom
    else:
        return area
    return _beside_panels(pixels, _inside_margins(pixels, live))


def _live_lines(lines: Grey) -> tuple[int, int] | None:
    """Return the span of most of the lines, if plain ones part it from a panel.

    Shadows and glare make plain lines too. A panel is far emptier than the picture, or else its
    ground shows between sharp edges, where tissue comes out of a shadow gradually.
    """
    some = np.ascontiguousarray(lines[:, :: max(1, lines.shape[1] // 128)].T)
    varied = np.flatnonzero(some.max(0) - some.min(0) > PLAIN)
    widest = max(np.split(varied, np.flatnonzero(np.diff(varied) > 1) + 1), key=len)
    if not max(len(varied) / 1.8, len(lines) / 3) < len(widest) < len(varied):
        return None
    start, end = int(widest[0]), int(widest[-1]) + 1
    levels, others = some.astype(np.int16), np.setdiff1d(varied, widest)
    ground = levels[0, others[others < start][-1] + 1 if others[0] < start else others[0] - 1]
    empty = (np.abs(levels - ground) <= PLAIN).mean(0)
    if empty[others].mean() > 0.4 > 2 * empty[widest].mean():
        return start, end
    rest = np.delete(levels, slice(start, end), 1)
    steps = np.abs(rest[:, 2:] - rest[:, :-2])
    level, sharp = steps <= PLAIN, steps > SHARP
    edges = level[:, :-2] & sharp[:, 2:] | sharp[:, :-2] & level[:, 2:]
    return (start, end) if edges.any(1).mean() > 0.1 and empty[others].mean() > 0.04 else None


def _first_eye(grey: Image.Image, area: Crop) -> Crop | None:
    """Return the left or the upper half, if the other shows the same.

    Bars and gradients are alike in both halves, so only changes across the cut are compared.
    """
    left, top, right, bottom = area
    sampled = grey.resize((384, 256), Image.Resampling.NEAREST, area)
    beside = np.asarray(sampled.reduce((2, 8)), np.float32).reshape(32, 2, 96).swapaxes(0, 1)
    if _likeness(_changes(beside)) > SAME_VIEW:
        return left, top, (left + right) // 2, bottom
    stacked = np.asarray(sampled.reduce(4), np.float32).reshape(2, 32, 96)
    if _likeness(_changes(stacked.mT).mT) > SAME_VIEW:
        return left, top, right, (top + bottom) // 2
    return None


def _changes(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the slope along each row, a little smoothed."""
    pairs = rows[..., 1:] + rows[..., :-1]
    return pairs[..., 2:] - pairs[..., :-2]


def _likeness(eyes: NDArray[np.float32]) -> float:
    """Return the highest correlation of two eyes [2, H, W] under a shift to either side."""
    first = eyes[0, :, DISPARITY:-DISPARITY].T.ravel()
    first = first - first.mean()
    shifted = sliding_window_view(eyes[1].T.ravel(), first.size)[:: eyes.shape[1]]
    products, squares = np.einsum("sn,n", shifted, first), np.einsum("sn,sn->s", shifted, shifted)
    return float((products / (np.sqrt(squares * np.square(first).sum()) + 1e-6)).max())
