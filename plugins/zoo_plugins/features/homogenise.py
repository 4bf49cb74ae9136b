"""SGT's first step: each link tissue -r- instrument becomes a node r, joined to both ends."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from zoo.interfaces import OBJECT, RELATION, Features
from zoo_plugins.features.readers import Scene, packed

GEOMETRY_CHANNELS = 16


def _describe(box: Tensor) -> Tensor:
    """Corners, centre and size, each from -1 to 1. [..., 4] -> [..., 8]."""
    low, high = box[..., :2], box[..., 2:]
    return torch.cat([box, (low + high) / 2, high - low], -1) * 2 - 1


def union(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([a[..., :2].minimum(b[..., :2]), a[..., 2:].maximum(b[..., 2:])], -1)


def _pair_geometry(a: Tensor, b: Tensor) -> Tensor:
    """Describe two boxes. [..., 4] each -> [..., GEOMETRY_CHANNELS].

    Their overlap and offset are left out: with those, models did worse on held-out videos.
    """
    return torch.cat([_describe(a), _describe(b)], -1)


def _augmented(boxes: Tensor, jitter: float, shift: float, flip: float) -> Tensor:
    """Move each edge, move and zoom the whole scene, and mirror it, at random. [B, N, 4]."""
    scene = torch.randn(len(boxes), 1, 3) * shift
    centred = (boxes - 0.5) * scene[..., :1].exp() + scene[..., 1:].repeat(1, 1, 2)
    mirror = torch.where(torch.rand(len(boxes), 1, 1) < flip, -1.0, 1.0)
    centred = centred * torch.cat([mirror, torch.ones_like(mirror)], -1).repeat(1, 1, 2)
    corners = (centred + 0.5 + torch.randn(boxes.shape) * jitter).clamp(0, 1)
    return torch.unflatten(corners, -1, (2, 2)).sort(-2).values.flatten(-2)


def channels(labels: int, appearance: int) -> int:
    return 1 + GEOMETRY_CHANNELS + appearance + 2 * labels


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
        arrays["boxes"] = _augmented(arrays["boxes"], *augment)
    return nodes(**arrays, labels=labels, appearance=appearance, placed=placed)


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
    parts = [relation, _pair_geometry(a, b) * float(placed), one_hot.flatten(2)]
    if appearance is not None:
        parts = [part.to(appearance.device) for part in (*parts[:2], appearance, parts[2])]
    joined = (_one_hot(subject, mask.shape[1]) + _one_hot(target, mask.shape[1])) * relation
    return Features(
        tokens=torch.cat([part.float() for part in parts], -1),
        mask=mask,
        adjacency=joined + joined.mT,
        kinds=torch.where(relation[..., 0], RELATION, OBJECT),
        boxes=union(a, b),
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
