"""Reading scene graphs and pictures without torch. Exports run this file too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL.Image import Image, Resampling

from zoo.data.images import open_image
from zoo.data.scene import EXAMPLE, Box
from zoo.errors import ZooError, warn
from zoo.limits import RELATIONS

if TYPE_CHECKING:
    from zoo.data.graph import SceneObject
    from zoo.interfaces import Arrays, Run, Sample

WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Scene:
    labels: list[int]
    boxes: list[Box]
    """Fractions of the frame."""
    links: list[tuple[int, int]]
    """(subject, object), as places in `labels`."""

    @property
    def ends(self) -> list[tuple[int, int]]:
        """The two ends of each node: objects, which are both of their own ends, then relations."""
        return [(i, i) for i in range(len(self.labels))] + self.links


def packed(scenes: Sequence[Scene]) -> Arrays:
    """Pad the scenes to the most nodes that one has. Each array is [B, N, ...]."""
    shape = (len(scenes), max(len(scene.labels) + len(scene.links) for scene in scenes))
    ends, classes = np.zeros((*shape, 2), np.int64), np.zeros(shape, np.int64)
    corners, real = np.zeros((*shape, 4), np.float32), np.zeros(shape, bool)
    for row, scene in enumerate(scenes):
        objects, count = len(scene.labels), len(scene.labels) + len(scene.links)
        classes[row, :objects], corners[row, :objects] = scene.labels, scene.boxes
        ends[row, :count], real[row, :count] = scene.ends, True
    return {"ends": ends, "classes": classes, "boxes": corners, "mask": real}


@dataclass(frozen=True)
class SceneRules:
    labels: Sequence[str]
    tissues: Sequence[str]
    tissue_boxes: bool
    given_links: bool
    """Whether only the graph's own `relations` are linked, or each instrument to each tissue."""
    relation_nodes: bool

    def others(self, track: str) -> str:
        """Name the models of another track, for a message."""
        return ""

    def check(self, sample: Sample) -> None:
        if sample.graph is None:
            raise ZooError(
                f"{sample.id}: not a scene graph.\nThis model reads labelled boxes, as JSON:\n"
                f"{EXAMPLE}\nFor a bare image use an image model: "
                f"{self.others('image') or 'train one, such as the recipe transformer-frames'}."
            )
        for index, found in enumerate(sample.graph.objects):
            if found.label not in self.labels:
                raise ZooError(
                    f"{sample.id}, objects[{index}]: unknown label {found.label!r}.\n"
                    f"This model knows: {', '.join(self.labels)}."
                )
        if len(self._links(sample)) > RELATIONS:
            raise ZooError(f"{sample.id}: more than the limit of {RELATIONS} links.")
        if sample.graph.relations is not None and not self.given_links:
            warn(
                f'A model of the boxes track{self._such_as("boxes")} ignores "relations": it links '
                f"every instrument to every tissue. A links model{self._such_as('links')} "
                "reads them."
            )

    def scene(self, sample: Sample) -> Scene:
        """Put the objects in an order of their own, so that the order given cannot matter."""
        graph = sample.graph
        assert graph is not None, "check() comes first"
        labels = [self.labels.index(found.label) for found in graph.objects]
        boxes = graph.unit_boxes()
        if not self.tissue_boxes:
            pairs = zip(graph.objects, boxes, strict=True)
            boxes = [WHOLE_FRAME if self._is_tissue(o) else box for o, box in pairs]
        order = sorted(range(len(labels)), key=lambda i: (labels[i], boxes[i]))
        place = {old: new for new, old in enumerate(order)}
        linked = self._links(sample) if self.relation_nodes else ()
        links = sorted((place[i], place[j]) for i, j in linked)
        return Scene([labels[i] for i in order], [boxes[i] for i in order], links)

    def _such_as(self, track: str) -> str:
        return f" ({names})" if (names := self.others(track)) else ""

    def _is_tissue(self, found: SceneObject) -> bool:
        return found.kind == "tissue" if found.kind else found.label in self.tissues

    def _links(self, sample: Sample) -> set[tuple[int, int]]:
        assert sample.graph is not None
        if not self.given_links:
            tissue = [self._is_tissue(found) for found in sample.graph.objects]
            places = range(len(tissue))
            return {(i, j) for j in places if tissue[j] for i in places if not tissue[i]}
        if sample.graph.relations is None:
            raise ZooError(
                f'{sample.id}: no "relations".\nThis model needs to know which instruments '
                'interact: add "relations": [{"subject": 1, "object": 0}], with places in '
                f'"objects", or use a model of the boxes track{self._such_as("boxes")}.'
            )
        return {(link.subject, link.object) for link in sample.graph.relations}


class SceneReader:
    def __init__(self, run: Run, **rules: Any) -> None:
        self._rules = SceneRules(**rules)

    def read(self, sample: Sample) -> Scene:
        self._rules.check(sample)
        return self._rules.scene(sample)

    def join(self, inputs: Sequence[Scene]) -> tuple[Arrays, None]:
        return packed(inputs), None


def require_image(sample: Sample) -> None:
    if sample.image is None:
        raise ZooError(
            f"{sample.id}: no image.\nThis model looks at pixels. Give it a picture, a scene "
            'graph with "image", or a manifest with an image column.'
        )


class PictureReader:
    def __init__(self, run: Run, *, size: list[int]) -> None:
        self._size = size[1], size[0]

    def read(self, sample: Sample) -> Image:
        require_image(sample)
        assert sample.image is not None
        return open_image(sample.image).resize(self._size, Resampling.BICUBIC)

    def join(self, inputs: Sequence[Image]) -> tuple[Arrays, None]:
        return {"pixels": np.stack([np.asarray(image) for image in inputs])}, None
