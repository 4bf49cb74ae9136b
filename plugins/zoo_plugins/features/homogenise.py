"""SGT's first step: each link tissue -r- instrument becomes a node r, joined to both ends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.data.graph import Box
from zoo.interfaces import OBJECT, RELATION, Features
from zoo_plugins.features import geometry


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


def channels(labels: int, appearance: int) -> int:
    return 1 + geometry.CHANNELS + appearance + 2 * labels


def homogenise(
    scenes: Sequence[Scene],
    labels: int,
    appearance: Tensor | None = None,
    augment: tuple[float, float, float] | None = None,
) -> Features:
    """Return X = [object nodes ; relation nodes] and the symmetric adjacency A.

    A node is [is a relation ; geometry ; appearance ; classes]. Classes come last, two columns
    each, so that a grown label set only appends columns. A relation carries no verb.
    """
    shape = (len(scenes), max(len(scene.labels) + len(scene.links) for scene in scenes))
    ends, classes = np.zeros((*shape, 2), np.int64), np.zeros(shape, np.int64)
    corners, real = np.zeros((*shape, 4), np.float32), np.zeros(shape, bool)
    for row, scene in enumerate(scenes):
        objects, nodes = len(scene.labels), len(scene.labels) + len(scene.links)
        classes[row, :objects], corners[row, :objects] = scene.labels, scene.boxes
        ends[row, :nodes], real[row, :nodes] = scene.ends, True
    mask, boxes = torch.from_numpy(real), torch.from_numpy(corners)
    if augment:
        boxes = geometry.augmented(boxes, *augment)

    subject, target = torch.from_numpy(ends).unbind(-1)
    relation = (subject != target)[..., None]
    rows, class_of = torch.arange(len(scenes))[:, None], torch.from_numpy(classes)
    a, b = boxes[rows, subject], boxes[rows, target]
    one_hot = torch.stack(
        [
            F.one_hot(class_of[rows, subject], labels),
            F.one_hot(class_of[rows, target], labels) * relation,
        ],
        -1,
    )
    parts = [relation, geometry.pair_geometry(a, b), one_hot.flatten(2)]
    if appearance is not None:
        parts = [part.to(appearance.device) for part in (*parts[:2], appearance, parts[2])]
    joined = (F.one_hot(subject, shape[1]) + F.one_hot(target, shape[1])) * relation
    return Features(
        tokens=torch.cat([part.float() for part in parts], -1),
        mask=mask,
        adjacency=(joined + joined.mT).float(),
        kinds=torch.where(relation[..., 0], RELATION, OBJECT),
        boxes=geometry.union(a, b),
    )
