"""Frames that a program hands over, as a recording."""

import hashlib
from collections.abc import Iterable, Sequence, Sized
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from zoo.data.images import open_image
from zoo.data.inputs import Input, as_sample, held, is_array, is_several
from zoo.errors import ZooError
from zoo.video.fingerprints import SAMPLED_FILES, fingerprint
from zoo.video.frames import Footage


def open_feed(inputs: Iterable[Input], every: float | None, fps: float | None) -> Footage:
    """Take frames in order, `fps` to a second. They are read once, and none is kept."""
    if not is_several(inputs):
        raise ZooError(
            "A report needs the path of a video or a folder, or several frames in order. For one "
            "frame use `model.caption`."
        )
    if fps is None:
        raise ZooError("The frames have no times. Give fps=, the number of them to a second.")
    stride = max(1, round((every or 0.0) * fps))
    chosen = islice(enumerate(inputs), 0, None, stride)
    frames: Any = ((place / fps, held(frame)) for place, frame in chosen)
    count = -(-len(inputs) // stride) if isinstance(inputs, Sized) else None
    return Footage(frames, stride / fps, count)


def feed_fingerprint(inputs: Any) -> str | None:
    """Hash a few frames of a list or an array. None for what can be read only once."""
    if not (isinstance(inputs, Sequence) or is_array(inputs)):
        return None
    found = hashlib.sha256(str(len(inputs)).encode())
    for place in range(0, len(inputs), len(inputs) // SAMPLED_FILES + 1):
        with suppress(ZooError):  # Whoever reads it names the fault.
            sample = as_sample(inputs[place])
            if sample.graph:
                found.update(sample.graph.model_dump_json(exclude={"image"}).encode())
            if isinstance(file := sample.features or sample.image, Path):
                found.update(str(fingerprint([file])).encode())
            elif sample.image is not None:
                found.update(open_image(sample.image).tobytes())
    return found.hexdigest()[:32]
