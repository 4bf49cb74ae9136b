"""SGT's first step: each link tissue -r- instrument becomes a node r, joined to both ends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from zoo.data.graph import Box
from zoo.interfaces import OBJECT, RELATION, Arrays, Features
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
    placed: bool = True,
) -> Features:
    """Return X = [object nodes ; relation nodes] and the symmetric adjacency A.

    A node is [is a relation ; geometry ; appearance ; classes]. Classes come last, two columns
    each, so that a grown label set only appends columns. A relation carries no verb. Nodes that
    are not `placed` have zeros for geometry.
    """
    arrays = {name: torch.from_numpy(value) for name, value in packed(scenes).items()}
    if augment:
        arrays["boxes"] = geometry.augmented(arrays["boxes"], *augment)
    return nodes(**arrays, labels=labels, appearance=appearance, placed=placed)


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


def _one_hot(values: Tensor, count: int) -> Tensor:
    return (values[..., None] == torch.arange(count)).float()


def nodes(
    ends: Tensor,
    classes: Tensor,
    boxes: Tensor,
    mask: Tensor,
    labels: int,
    appearance: Tensor | None = None,
    placed: bool = True,
) -> Features:
    subject, target = ends.unbind(-1)
    relation = (subject != target)[..., None]
    a, b = (boxes.gather(1, end[..., None].expand(-1, -1, 4)) for end in (subject, target))
    first, second = (_one_hot(classes.gather(1, end), labels) for end in (subject, target))
    one_hot = torch.stack([first, second * relation], -1)
    parts = [relation, geometry.pair_geometry(a, b) * float(placed), one_hot.flatten(2)]
    if appearance is not None:
        parts = [part.to(appearance.device) for part in (*parts[:2], appearance, parts[2])]
    joined = (_one_hot(subject, mask.shape[1]) + _one_hot(target, mask.shape[1])) * relation
    return Features(
        tokens=torch.cat([part.float() for part in parts], -1),
        mask=mask,
        adjacency=joined + joined.mT,
        kinds=torch.where(relation[..., 0], RELATION, OBJECT),
        boxes=geometry.union(a, b),
    )


def made_up_scenes(count: int, labels: int) -> list[Scene]:
    """Return scenes of 2, 3, 4... objects, the first of which is linked to the others."""
    draw = np.random.default_rng(count)
    return [
        Scene(
            draw.integers(labels, size=size).tolist(),
            [(x, y, x + 0.3, y + 0.4) for x, y in (0.6 * draw.random((size, 2))).tolist()],
            [(other, 0) for other in range(1, size)],
        )
        for size in range(2, 2 + count)
    ]
