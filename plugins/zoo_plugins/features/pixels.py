"""What the features that look at pixels share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from zoo.data.graph import Box
from zoo.data.images import content_hash
from zoo.errors import warn
from zoo.interfaces import Feature, Sample
from zoo_plugins.features.readers import WHOLE_FRAME, require_image

if TYPE_CHECKING:
    from zoo.nn.backbone import Backbone

Side = Annotated[int, Field(ge=16, le=2048)]
ImageSize = Side | tuple[Side, Side]
"""A square's side, or (height, width)."""


def make_backbone(name: str, size: int | tuple[int, int], **options: Any) -> "Backbone":
    # timm takes seconds to import, and models that read only boxes never need it.
    from zoo.nn.backbone import Backbone

    return Backbone(name, (size, size) if isinstance(size, int) else size, **options)


def boxes_of(sample: Sample) -> list[tuple[str, Box]]:
    """Return what there is to detect: a box around the whole frame stands for no object."""
    if sample.graph is None:
        return []
    pairs = zip(sample.graph.objects, sample.graph.unit_boxes(), strict=True)
    return [(found.label, box) for found, box in pairs if box != WHOLE_FRAME]


def recoloured(pixels: Tensor, strength: float) -> Tensor:
    """Change each picture's saturation, contrast, brightness and tint at random. [n, 3, H, W]."""
    x = pixels.float()
    factors = 1 + strength * (2 * torch.rand(6, len(x), 1, 1, 1, device=x.device) - 1)
    x = x.mean(1, keepdim=True).lerp(x, factors[0])
    x = x.mean((1, 2, 3), keepdim=True).lerp(x, factors[1])
    return (x * factors[2] * torch.cat(list(factors[3:]), 1) ** 0.3).clamp(0, 255)


def random_views(pixels: Tensor, strength: float) -> Tensor:
    """Return a turn, zoom and move for each picture, as `affine_grid` takes them. [n, 2, 3]."""
    angle, zoom, dx, dy = strength * (2 * torch.rand(4, len(pixels), device=pixels.device) - 1)
    cos, sin = angle.cos() * zoom.exp(), angle.sin() * zoom.exp()
    aspect = pixels.shape[2] / pixels.shape[3]
    return torch.stack([cos, -sin * aspect, dx / 2, sin / aspect, cos, dy / 2], -1).view(-1, 2, 3)


def warped(pixels: Tensor, views: Tensor, size: tuple[int, int] | None = None) -> Tensor:
    with torch.autocast(pixels.device.type, enabled=False):
        shape = [*pixels.shape[:2], *(size or pixels.shape[2:])]
        grid = F.affine_grid(views, shape, align_corners=False)
        return F.grid_sample(pixels.float(), grid, align_corners=False)


class BackboneFeature(Feature):
    """A backbone that is frozen and cached, or fine-tuned on augmented pictures."""

    backbone: "Backbone | None"
    augment: float

    @classmethod
    def configure(cls, options: Mapping[str, Any], samples: Sequence[Sample]) -> Mapping[str, Any]:
        if not options["backbone"]:
            if options.get("finetune"):
                warn("feature.finetune has no effect, since this feature has no backbone.")
            return options
        from zoo.nn.backbone import pinned_name

        return {**options, "backbone": pinned_name(options["backbone"])}

    def prepare(self, samples: Sequence[Sample]) -> None:
        if self.backbone:
            self.backbone.load_pretrained()

    def check(self, sample: Sample) -> None:
        if self.backbone:
            require_image(sample)

    def cache_key(self, sample: Sample) -> str | None:
        if self.backbone and self.backbone.cacheable and sample.image is not None:
            return f"{content_hash(sample.image)}|{self.backbone.identity}"
        return None

    def embed(self, inputs: Tensor) -> Tensor:
        assert self.backbone is not None
        if self.training and self.backbone.finetune and self.augment:
            # No mirroring: a caption may say which side.
            inputs = warped(recoloured(inputs, self.augment), random_views(inputs, self.augment))
        embedded: Tensor = self.backbone(inputs)
        return embedded
