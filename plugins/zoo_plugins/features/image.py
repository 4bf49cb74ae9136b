"""A whole picture, through any timm backbone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.data.images import open_image
from zoo.interfaces import Features, Portable, Sample, Traced
from zoo.options import Count, Share
from zoo_plugins.features.pixels import BackboneFeature, ImageSize, make_backbone
from zoo_plugins.features.readers import PictureReader

if TYPE_CHECKING:
    from zoo.nn.backbone import Backbone


class _WholeImage(BackboneFeature):
    backbone: "Backbone"

    def _use(self, backbone: "Backbone", augment: float) -> None:
        self.backbone, self.augment, self.channels = backbone, augment, backbone.channels
        state = "fine-tuned" if backbone.finetune else "frozen"
        self.reads = f"an image's pixels, through a {state} {backbone.name}"

    def read(self, sample: Sample) -> Tensor:
        assert sample.image is not None
        return self.backbone.pixels(open_image(sample.image))[None]

    def portable(self) -> Portable:
        def features(pixels: Tensor) -> Features:
            return self.forward((), [self.backbone(pixels.permute(0, 3, 1, 2))])

        draw, size = np.random.default_rng(0), self.backbone.size
        first, second = ({"pixels": draw.integers(0, 256, (n, *size, 3), np.uint8)} for n in (2, 1))
        return Portable(PictureReader, {"size": size}, Traced(features, (first, second)))


def _joined(embedded: Sequence[Tensor | None]) -> Tensor:
    return torch.cat([tensor for tensor in embedded if tensor is not None])


def _all_real(tokens: Tensor) -> Tensor:
    return tokens.new_ones(tokens.shape[:2], dtype=torch.bool)


class ImageGrid(_WholeImage):
    """The last feature map, adaptively max-pooled to `grid` x `grid` regions."""

    provides = frozenset({"boxes"})

    def __init__(
        self,
        *,
        backbone: str = "resnet50.a1_in1k",
        size: ImageSize = 224,
        grid: Count | None = None,
        finetune: bool = False,
        pretrained: bool = True,
        augment: Share = 0.2,
    ) -> None:
        super().__init__()
        self._use(make_backbone(backbone, size, pretrained=pretrained, finetune=finetune), augment)
        self._grid = grid

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        maps = _joined(embedded).to(torch.float32, memory_format=torch.channels_last)
        if self._grid and maps.shape[2:] != (self._grid, self._grid):
            # MPS is reported to pool wrongly where the sizes do not divide (pytorch#190064).
            even = not any(side % self._grid for side in maps.shape[2:])
            safe = even or maps.is_cuda or maps.is_meta
            maps = F.adaptive_max_pool2d(maps if safe else maps.cpu(), self._grid).to(maps.device)
        tokens = maps.permute(0, 2, 3, 1).flatten(1, 2)
        rows, columns = maps.shape[2:]
        corners = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(-1)
        cells = torch.cat([corners, corners + 1], -1) / torch.tensor([columns, rows] * 2)
        return Features(tokens, _all_real(tokens), boxes=cells.expand(tokens.shape[0], -1, -1))


class ImageVector(_WholeImage):
    """One token: the mean of the last map, or what the backbone's own head gives its classifier."""

    def __init__(
        self,
        *,
        backbone: str = "resnet50.a1_in1k",
        size: ImageSize = 224,
        pool: Literal["average", "head"] = "average",
        finetune: bool = False,
        pretrained: bool = True,
        augment: Share = 0.2,
    ) -> None:
        super().__init__()
        output = "map" if pool == "average" else "vector"
        network = make_backbone(
            backbone, size, output=output, pretrained=pretrained, finetune=finetune
        )
        self._use(network, augment)

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        joined = _joined(embedded).float()
        tokens = (joined.mean((2, 3)) if joined.ndim == 4 else joined)[:, None]
        return Features(tokens, _all_real(tokens))
