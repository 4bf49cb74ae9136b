"""Where each word of a sentence attended."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from zoo.data.batches import Item
from zoo.data.inputs import Input
from zoo.interfaces.answers import Objects
from zoo.interfaces.whole import NoAttention
from zoo.model.captions import Caption
from zoo.model.loaded import LoadedModel
from zoo.recipe import Search
from zoo.report.pictures import thumbnail


@dataclass(frozen=True)
class Attention:
    caption: Caption
    words: list[str]
    weights: NDArray[np.float32]
    """[T, N]: a row for each word."""
    boxes: NDArray[np.float32]
    """[N, 4]: where each token lies, in fractions of the frame."""
    links: dict[int, list[int]] | None
    """The objects that each relation token joins. None if the tokens are not a graph's nodes."""
    objects: Objects
    picture: Image


def attend(model: LoadedModel, source: Input, search: Search, seed: int | None = None) -> Attention:
    """Caption one input, then read the sentence back to the model for its attention."""
    item = model.read(source)
    (caption,) = model.describe([item], search, model.generator(seed))
    return attention_of(model, item, caption)


def attention_of(model: LoadedModel, item: Item, caption: Caption) -> Attention:
    if not caption.guess:
        raise NoAttention(f"{item.sample.id}: there is no sentence to explain. {caption.line}")
    try:
        look = model.look(item, caption.guess)
    except NoAttention as reason:
        raise NoAttention(f"{model.config.about.name} has no attention to show: {reason}") from None
    return Attention(
        caption,
        list(look.words),
        look.weights.float().cpu().numpy(),
        look.boxes.float().cpu().numpy(),
        None if look.links is None else {node: list(ends) for node, ends in look.links.items()},
        caption.objects,
        thumbnail(item.sample),
    )
