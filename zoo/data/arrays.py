"""Arrays and tensors as pictures. Where a layout or a range could mean two things, it says so."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from zoo import limits
from zoo.errors import ZooError

CHANNELS = (1, 3, 4)
OVERSHOOT = 0.25
"""How far past its range, as a share of it, a bicubic resize may carry a few of the pixels."""
RARE = 0.02
DIMMEST = 16
"""Fractions that stay below this are no picture from 0 to 255."""


def is_array(value: object) -> bool:
    return hasattr(value, "__array__") and hasattr(value, "ndim") and not hasattr(value, "iloc")


def is_batch(array: Any) -> bool:
    """Whether it holds several inputs: pictures [B, ...], or the paths of a table's column."""
    return bool(array.ndim == 4 or (array.ndim == 1 and getattr(array.dtype, "kind", "f") in "OUT"))


def as_picture(array: Any) -> Image.Image:
    """Copy [H, W], [H, W, C] or [C, H, W], where C is grey, RGB or RGBA."""
    where = f"The {'tensor' if hasattr(array, 'detach') else 'array'} of shape {list(array.shape)}"
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = (array.float() if array.is_floating_point() else array).numpy()
    values = _channels_last(np.asarray(array), where)
    if values.shape[0] * values.shape[1] > limits.PIXELS:
        raise ZooError(f"{where}: over the limit of {limits.PIXELS:,} pixels. Shrink it.")
    return Image.fromarray(np.array(_levels(values, where), order="C"))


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
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise ZooError(f"{where} must hold finite numbers, and it holds other {values.dtype}s.")
    low, high = float(values.min()), float(values.max())
    if values.dtype == np.uint16:
        if high > 255 or high == 0:
            return values if values.ndim == 2 else (values >> 8).astype(np.uint8)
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
