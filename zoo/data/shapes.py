"""The upright box around a shape that an annotation tool drew."""

import math
from collections.abc import Iterable, Sequence

from zoo.errors import ZooError

Box = tuple[float, float, float, float]
Size = tuple[float, float]


def numbers(values: Iterable[object], where: str, form: str) -> list[float]:
    try:
        found = [float(str(value).replace(",", ".")) for value in values]
    except ValueError:
        found = [math.nan]
    if not all(map(math.isfinite, found)):
        raise ZooError(f"{where}: expected numbers for {form}.")
    return found


def stated_size(width: object, height: object, where: str) -> Size | None:
    """Tools that do not know a picture's size leave it out, or write 0."""
    across, down = numbers([width or 0, height or 0], where, "the width and the height")
    return (across, down) if across > 0 and down > 0 else None


def around(points: Sequence[float]) -> Box:
    """Return the box of x, y, x, y and so on. No points give an empty box."""
    xs, ys = points[0::2] or [0], points[1::2] or [0]
    return min(xs), min(ys), max(xs), max(ys)


def centred(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def turned(box: Box, degrees: float, pivot: Sequence[float] = (), oval: bool = False) -> Box:
    """Turn a rectangle, or the oval in it, clockwise about a pivot: by default its centre."""
    if not degrees:
        return box
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    width, height, x, y = box[2] - box[0], box[3] - box[1], sum(box[::2]) / 2, sum(box[1::2]) / 2
    if pivot:
        dx, dy = x - pivot[0], y - pivot[1]
        x, y = pivot[0] + dx * cos - dy * sin, pivot[1] + dx * sin + dy * cos
    sides = (width * cos, height * sin), (width * sin, height * cos)
    across, down = (math.hypot(a, b) if oval else abs(a) + abs(b) for a, b in sides)
    return centred(x, y, across, down)
