"""Captioning frames as they arrive."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from zoo.data.batches import Item, ahead
from zoo.data.images import Borders, decoded_once, open_image
from zoo.data.inputs import Input, as_sample
from zoo.errors import ZooError
from zoo.model.captions import Caption, Thresholds
from zoo.model.loaded import LoadedModel
from zoo.recipe import Search
from zoo.report.pictures import thumbnail
from zoo.report.problems import without_folders
from zoo.report.smoothing import JUDGED, Observation


def _prepare(
    model: LoadedModel, time: float, source: Input | None, borders: Borders | None, pictures: bool
) -> tuple[float, Item | None, Observation]:
    if source is None:
        return time, None, Observation(time, "unreadable")
    named: list[object] = [source]
    try:
        sample = as_sample(source)
        named += [sample.id, sample.image, sample.features]
        file = sample.image.name if isinstance(sample.image, Path) else ""
        if borders and sample.image is not None:
            whole = open_image(sample.image)
            sample = replace(sample, image=whole.crop(borders.crop(whole.size)), graph=None)
        with decoded_once():
            item = model.read(sample)
            picture = thumbnail(item.sample) if pictures else None
    except ZooError as error:
        return time, None, Observation(time, "unreadable", without_folders(str(error), named))
    seen = Observation(time, "blank", picture=picture, file=file)
    return time, None if item.blank else item, seen


def observed(frame: Observation, caption: Caption) -> Observation:
    """Add what the model said. Of a frame that it refused, nothing is kept."""
    if caption.status not in JUDGED:
        return Observation(frame.time, caption.status, file=frame.file)
    return replace(
        frame,
        status=caption.status,
        text=caption.guess,
        confidence=caption.confidence,
        objects=caption.objects,
        beliefs=caption.beliefs or {},
    )


def observe(
    model: LoadedModel,
    frames: Iterable[tuple[float, Input | None]],
    search: Search,
    thresholds: Thresholds,
    batch_size: int,
    borders: Borders | None = None,
    pictures: bool = True,
) -> Iterator[Observation]:
    """Yield what the model says of each frame. Blank and unreadable ones never reach it."""
    prepared = ahead(lambda frame: _prepare(model, *frame, borders, pictures), frames)
    for frame, caption in model.follow(prepared, search, batch_size, thresholds=thresholds):
        yield observed(frame, caption) if caption else frame
