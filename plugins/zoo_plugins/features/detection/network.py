"""A light dense detector: a heat map for each class, and a box at each cell.

It follows CenterNet (Zhou et al. 2019) in finding objects as peaks, and FCOS (Tian et al. 2019) in
giving a box as distances to its edges. Boxes are fractions of the frame.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import generalized_box_iou_loss, nms

from zoo.nn.backbone import Backbone

OVERLAP = 0.4
"""Of two boxes that overlap by more, whatever their classes, the weaker is dropped."""


@dataclass(frozen=True)
class Maps:
    heat: Tensor
    """[B, classes, cells], logits."""
    boxes: Tensor
    """[B, cells, 4]"""
    appearance: Tensor
    """[B, cells, width]"""
    centres: Tensor
    """[rows, columns, 2], as (x, y)."""


def _block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Detector(nn.Module):
    """Joins the backbone's last two maps at the finer one's stride."""

    def __init__(self, backbone: Backbone, classes: int, width: int) -> None:
        super().__init__()
        self.backbone = backbone
        fine, coarse = backbone.stage_channels[-2:]
        self.fine, self.coarse = _block(fine, width, 1), _block(coarse, width, 1)
        self.neck = _block(width, width, 3)
        self.heat, self.edges = nn.Conv2d(width, classes, 1), nn.Conv2d(width, 4, 1)
        assert self.heat.bias is not None
        nn.init.constant_(self.heat.bias, -4.0)  # Nearly every cell is empty.

    def forward(self, pixels: Tensor) -> Maps:
        fine, coarse = self.backbone.stages(pixels, 2)
        x = self.fine(fine) + F.interpolate(self.coarse(coarse), fine.shape[2:], mode="bilinear")
        x = self.neck(x)
        ys, xs = ((torch.arange(n, device=x.device) + 0.5) / n for n in x.shape[2:])
        centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1)
        # The same distance is a larger fraction of a crop than of the whole frame.
        zoom = [self.backbone.size[axis] / pixels.shape[2 + axis] for axis in (1, 0, 1, 0)]
        edges = F.softplus(self.edges(x).float()).flatten(2).mT * 0.15 * centres.new_tensor(zoom)
        points = centres.flatten(0, 1)
        boxes = torch.cat([points - edges[..., :2], points + edges[..., 2:]], -1)
        return Maps(self.heat(x).float().flatten(2), boxes, x.flatten(2).mT.float(), centres)


def detection_loss(maps: Maps, boxes: Tensor, classes: Tensor, annotated: Tensor) -> Tensor:
    """Return each picture's loss, [B]: heat map + presence of each class + box overlap.

    `boxes` is [B, M, 4] and `classes` one-hot, [B, M, classes], with zeros for padding. Only the
    classes in `annotated` [B, classes] count, since a source may leave a class unlabelled.
    """
    cell = 1 / boxes.new_tensor(maps.centres.shape[1::-1])
    centre, size = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    spread = (size / 5).maximum(0.6 * cell)
    distance = ((maps.centres.flatten(0, 1) - centre[:, :, None]) / spread[:, :, None]).square()
    bumps = (-distance.sum(-1) / 2).softmax(-1)  # [B, M, cells]
    target = (bumps / bumps.amax(-1, keepdim=True))[:, :, None].mul(classes[..., None]).amax(1)

    # The quality focal loss (Li et al. 2020), which takes soft targets.
    cells = F.binary_cross_entropy_with_logits(maps.heat, target, reduction="none")
    heat = (cells * (maps.heat.sigmoid() - target).square()).sum(-1) / 2
    presence = F.binary_cross_entropy_with_logits(
        maps.heat.amax(-1), classes.amax(1), reduction="none"
    )
    pairs = torch.broadcast_tensors(maps.boxes[:, None], boxes[:, :, None])
    overlap = (generalized_box_iou_loss(*pairs) * bumps).sum(-1) * classes.sum(-1)
    total: Tensor = ((heat + presence) * annotated).sum(-1) + overlap.sum(-1)
    return total


def detections(maps: Maps, most: int) -> Tensor:
    """Return [B, 1 + most, 6 + width]: score, class, box and appearance, the strongest first.

    Row 0 is the whole frame. Rows that are not used have the score 0.
    """
    scores = maps.heat.sigmoid()
    grid = scores.unflatten(2, maps.centres.shape[:2])
    peaks = (grid * (grid == F.max_pool2d(grid, 3, 1, 1))).flatten(1)
    strongest, places = peaks.topk(min(4 * most, peaks.shape[1]))
    classes, cells = places // scores.shape[2], places % scores.shape[2]
    rows = scores.new_zeros(len(scores), 1 + most, 6 + maps.appearance.shape[-1])
    rows[:, 0, :6] = scores.new_tensor([1, -1, 0, 0, 1, 1])
    rows[:, 0, 6:] = maps.appearance.mean(1)
    for b in range(len(scores)):
        boxes, appearance = maps.boxes[b, cells[b]].clamp(0, 1), maps.appearance[b, cells[b]]
        kept = nms(boxes, strongest[b], OVERLAP)[:most]
        found = torch.cat([strongest[b, :, None], classes[b, :, None], boxes, appearance], -1)
        rows[b, 1 : 1 + len(kept)] = found[kept]
    return rows
