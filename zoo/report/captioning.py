"""From a recording's frames to their captions, with all cores kept at work."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from zoo.data.batches import Item, ahead, in_background
from zoo.data.images import Borders, decoded_once, open_image
from zoo.data.inputs import Input, as_sample
from zoo.errors import ZooError
from zoo.interfaces import Answer
from zoo.model.captions import Thresholds, judge
from zoo.model.devices import half_the_cores
from zoo.model.loaded import LoadedModel
from zoo.recipe import Search
from zoo.report.pictures import as_jpeg, thumbnail
from zoo.report.smoothing import Frame
from zoo.video.fingerprints import fingerprint

Timed = Iterable[tuple[float, Input | None]]
"""Each frame after its time in seconds. None where a video is damaged."""
Read = tuple[float, Item | None, Frame]
"""A time, what the network is to see of it if anything, and the frame so far."""


def read_frames(
    model: LoadedModel,
    frames: Timed,
    thresholds: Thresholds,
    borders: Borders | None,
    pictures: bool,
) -> Iterator[Read]:
    """Make each frame ready for the network. Blank and unreadable ones never reach it."""

    def read(timed: tuple[float, Input | None]) -> Read:
        time, source = timed
        if source is None:
            return time, None, Frame(time, None)
        try:
            sample = as_sample(source)
            if borders and sample.image is not None:
                whole = open_image(sample.image)
                sample = replace(sample, image=whole.crop(borders.crop(whole.size)), graph=None)
            with decoded_once():
                item = model.read(sample)
                picture = as_jpeg(thumbnail(item.sample)) if pictures else None
        except ZooError as error:
            return time, None, Frame(time, None, error=str(error))
        file = fingerprint([Path(source)]) if isinstance(source, str | os.PathLike) else None
        if item.blank:
            return time, None, Frame(time, judge(Answer([]), thresholds, blank=True), file=file)
        if model.feature.cheap and item.tensor is not None:  # Two batches would hold whole frames.
            item.sample = replace(item.sample, image=None)
        return time, item, Frame(time, None, picture, file)

    return ahead(read, frames)


@contextmanager
def beside_network(
    model: LoadedModel, frames: Iterator[Read], batch_size: int
) -> Iterator[Iterator[Read]]:
    """Read the next batch while a small network works. A large one is better off with all cores."""
    if not model.feature.cheap:
        yield frames
        return
    with half_the_cores(), in_background(frames, batch_size) as taken:
        yield taken


def caption_frames(
    model: LoadedModel,
    frames: Iterable[Read],
    search: Search,
    thresholds: Thresholds,
    batch_size: int,
) -> Iterator[Frame]:
    answered = model.follow(frames, search, batch_size, thresholds=thresholds)
    return (replace(frame, caption=caption) if caption else frame for frame, caption in answered)
