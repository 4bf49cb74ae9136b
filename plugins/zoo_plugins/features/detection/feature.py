"""`predicted-graph`: a detector turns a bare image into the scene graph that SGT reads."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from zoo.data.images import content_hash, open_image
from zoo.errors import ZooError
from zoo.interfaces import Features, Sample
from zoo.options import Count, Share, Size
from zoo_plugins.features.detection.augment import augmented
from zoo_plugins.features.detection.network import Detector, detection_loss, detections
from zoo_plugins.features.homogenise import channels, homogenise
from zoo_plugins.features.pixels import BackboneFeature, ImageSize, boxes_of, make_backbone
from zoo_plugins.features.readers import WHOLE_FRAME, Scene


class PredictedGraph(BackboneFeature):
    """The whole frame is the one tissue node, and every detected object is linked to it.

    The detector learns in a `feature` phase, from the samples' boxes, and is frozen afterwards.
    """

    provides = frozenset({"adjacency", "kinds", "boxes"})
    annotated: Tensor
    """[2, classes]: the classes that occur in samples without captions, and in those with."""

    def __init__(
        self,
        *,
        labels: tuple[str, ...] = (),
        backbone: str = "resnet18.a1_in1k",
        size: ImageSize = (192, 320),
        pretrained: bool = True,
        frozen: tuple[str, ...] = (),
        width: Size = 128,
        augment: Share = 0.3,
        threshold: Share = 0.4,
        most: Count = 4,
        appearance: bool = False,
        jitter: Share = 0.03,
        crop: ImageSize | None = None,
        overview: bool = False,
    ) -> None:
        super().__init__()
        network = make_backbone(backbone, size, pretrained=pretrained, finetune=True)
        self._crop = (crop, crop) if isinstance(crop, int) else crop
        if self._crop and any(a > b for a, b in zip(self._crop, network.size, strict=True)):
            raise ZooError(f"The crop {crop} must fit in the size {size}. Change feature.crop.")
        self.detector = Detector(network, max(len(labels), 1), width)
        vars(self)["backbone"] = network  # Not as a child: the detector already stores it.
        network.freeze(frozen)
        self.labels, self.augment, self._jitter = labels, augment, jitter
        self._threshold, self._most, self._overview = threshold, most, overview
        self._appearance = width if appearance else 0
        self.channels = channels(len(labels) + 1, 1 + self._appearance)
        self.reads = f"an image's pixels, in which a fine-tuned {network.name} detects instruments"
        self.register_buffer("annotated", torch.zeros(2, max(len(labels), 1)))
        self._digest: str | None = None
        self.register_load_state_dict_post_hook(_forget_digest)  # type: ignore[no-untyped-call]

    @classmethod
    def configure(cls, options: Mapping[str, Any], samples: Sequence[Sample]) -> Mapping[str, Any]:
        seen = {label for sample in samples for label, _ in boxes_of(sample)}
        labels = tuple(dict.fromkeys([*options["labels"], *sorted(seen)]))
        if not labels:
            raise ZooError(
                "The detector learns from boxes, and no sample has any. Add a `graph` column to "
                "the manifest, or import boxes with `zoo data import`."
            )
        # Stored models without it keep their cached detections.
        return super().configure({**options, "labels": labels, "overview": True}, samples)

    def prepare(self, samples: Sequence[Sample]) -> None:
        super().prepare(samples)
        seen = {(bool(s.references), label) for s in samples for label, _ in boxes_of(s)}
        for captioned, label in seen:
            self.annotated[int(captioned), self.labels.index(label)] = 1

    def read(self, sample: Sample) -> Tensor:
        assert sample.image is not None
        return self.detector.backbone.pixels(open_image(sample.image))[None]

    def loss(self, samples: Sequence[Sample], inputs: Sequence[Tensor]) -> Tensor:
        self._digest, pixels = None, torch.cat(list(inputs))
        found = [boxes_of(sample) for sample in samples]
        boxes = pixels.new_tensor(WHOLE_FRAME, dtype=torch.float32)
        boxes = boxes.repeat(len(found), max(1, *map(len, found)), 1)
        classes = boxes.new_zeros(*boxes.shape[:2], len(self.labels))
        for row, objects in enumerate(found):
            for column, (label, box) in enumerate(objects):
                boxes[row, column] = boxes.new_tensor(box)
                classes[row, column, self.labels.index(label)] = 1
        if self.training and (self.augment or self._crop):
            real = classes.any(-1)
            pixels, boxes, in_view = augmented(pixels, boxes, self.augment, self._crop, real)
            classes = classes * in_view[..., None]
        annotated = self.annotated[[int(bool(sample.references)) for sample in samples]]
        # A frame without a graph was never given boxes, so it teaches no absence either.
        annotated = annotated * annotated.new_tensor([[s.graph is not None] for s in samples])
        maps = self.detector.train(self.training)(pixels)
        with torch.autocast(pixels.device.type, enabled=False):
            return detection_loss(maps, boxes, classes, annotated).sum()

    def cache_key(self, sample: Sample) -> str | None:
        if sample.image is None:
            return None
        if self._digest is None:
            digest = hashlib.sha256(f"{self.detector.backbone.identity}|{self._most}".encode())
            for tensor in self.detector.state_dict().values():
                digest.update(tensor.cpu().contiguous().numpy().tobytes())
            self._digest = digest.hexdigest()
        return (
            f"{content_hash(sample.image)}|detections|{self._digest}{'|overview' * self._overview}"
        )

    @torch.no_grad()
    def embed(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            maps = self.detector.eval()(inputs)
            found = detections(maps, self._most)
        if not self._overview:
            return found
        # A last row with the score 0 holds the look of the whole picture.
        return torch.cat([found, F.pad(maps.appearance.mean(1, keepdim=True), (6, 0))], 1)

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        scenes, evidence = [], []
        found = torch.cat([tensor for tensor in embedded if tensor is not None]).cpu()
        for rows in found:
            rows = rows[(rows[:, 0] >= self._threshold) & (rows[:, 0] > 0)]
            labels, boxes = (rows[:, 1] + 1).long().tolist(), rows[:, 2:6].tolist()
            scene = Scene(labels, list(map(tuple, boxes)), [(i, 0) for i in range(1, len(rows))])
            # A relation has its instrument's score and appearance.
            nodes = rows[[subject for subject, _ in scene.ends]]
            evidence.append(torch.cat([nodes[:, :1], nodes[:, 6 : 6 + self._appearance]], -1))
            scenes.append(scene)
        augment = (self._jitter, self._jitter, 0.0) if self.training and self._jitter else None
        graph = homogenise(scenes, len(self.labels) + 1, pad_sequence(evidence, True), augment)
        objects = [
            [
                (self.labels[label - 1], box)
                for label, box in zip(s.labels, s.boxes, strict=True)
                if label
            ]
            for s in scenes
        ]
        return replace(
            graph, objects=objects, appearance=found[:, -1, 6:] if self._overview else None
        )


def _forget_digest(feature: PredictedGraph, _: object) -> None:
    feature._digest = None
