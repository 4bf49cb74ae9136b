"""A scene graph's nodes: class and box geometry, and with a backbone the crops too."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from zoo import list_models
from zoo.data.graph import SceneGraph, canonical_label
from zoo.data.images import open_image
from zoo.data.sample import Track
from zoo.errors import ZooError, some, warn
from zoo.interfaces import Features, Portable, Sample, Traced
from zoo.options import ADDED, Share
from zoo_plugins.features.homogenise import channels, homogenise, made_up_scenes, nodes, union
from zoo_plugins.features.pixels import BackboneFeature, ImageSize, make_backbone
from zoo_plugins.features.readers import WHOLE_FRAME, Scene, SceneReader, SceneRules, packed

TISSUES = ("tissue", "kidney", "gallbladder", "liver")


class _Rules(SceneRules):
    def others(self, track: str) -> str:
        return some(list_models(track))


class BoxesGraph(BackboneFeature):
    """The boxes track: every instrument is linked to every tissue."""

    track: ClassVar[Track] = "boxes"
    siblings: ClassVar[Mapping[Track, str]] = {"links": "scene-graph-links"}
    suffixes = frozenset({".json"})
    provides = frozenset({"adjacency", "kinds", "boxes"})

    def __init__(
        self,
        *,
        labels: tuple[str, ...] = (),
        tissues: tuple[str, ...] = TISSUES,
        tissue_boxes: bool = True,
        jitter: Share = 0.0,
        shift: Share = 0.0,
        flip: Share = 0.0,
        backbone: str | None = None,
        size: ImageSize = 224,
        finetune: bool = False,
        pretrained: bool = True,
        augment: Share = 0.2,
        relation_nodes: Annotated[bool, ADDED] = True,
        geometry: Annotated[bool, ADDED] = True,
    ) -> None:
        super().__init__()
        self.labels = {canonical_label(label): index for index, label in enumerate(labels)}
        kept = list(map(canonical_label, labels)), list(map(canonical_label, tissues))
        self._rules = _Rules(*kept, tissue_boxes, self.track == "links", relation_nodes)
        self._box_augment, self.augment = (jitter, shift, flip), augment
        self.backbone, self._placed = None, geometry
        links = "every instrument linked to the tissue" if self.track == "boxes" else "their links"
        links = links if relation_nodes else "no relations"
        boxes = "boxes" if tissue_boxes else "the instruments' boxes"
        given = f"classes and {boxes}" if geometry else "classes alone"
        self.reads = f"a scene graph: {given}, with {links}. It saw no pixels"
        if backbone:
            self.backbone = make_backbone(
                backbone, size, output="vector", pretrained=pretrained, finetune=finetune
            )
            given = "classes, boxes and crops" if geometry else "classes and crops"
            self.reads = f"a scene graph and its image: {given}, with {links}"
        self.channels = channels(len(labels), self.backbone.channels if self.backbone else 0)

    @classmethod
    def configure(cls, options: Mapping[str, Any], samples: Sequence[Sample]) -> Mapping[str, Any]:
        objects = {(o.label, o.kind) for s in samples if s.graph for o in s.graph.objects}
        seen = sorted({label for label, _ in objects})
        marked = sorted(label for label, kind in objects if kind == "tissue")
        labels = tuple(dict.fromkeys([*map(canonical_label, options["labels"]), *seen]))
        tissues = tuple(dict.fromkeys([*map(canonical_label, options["tissues"]), *marked]))
        links_all = cls.track == "boxes" and options.get("relation_nodes", True)
        if seen and links_all and not set(seen) & set(tissues):
            warn(
                f"None of the labels ({some(seen)}) is a known tissue, so nothing is linked. "
                'Name the tissues in feature.tissues, or give them "kind": "tissue".'
            )
        return super().configure({**options, "labels": labels, "tissues": tissues}, samples)

    @classmethod
    def example_graph(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        labels = options.get("labels") or TISSUES[:1]
        objects = [
            {"label": labels[0], "box": [10, 420, 520, 640]},
            {"label": labels[-1], "box": [300, 340, 900, 940]},
        ]
        links = {"relations": [{"subject": 0, "object": 1}]} if cls.track == "links" else {}
        image = {"image": "frame.png"} if options.get("backbone") else {}
        return {"width": 1280, "height": 1024, "objects": objects, **links, **image}

    def instrument_labels(self) -> list[str]:
        return [label for label in self._rules.labels if label not in self._rules.tissues]

    def check(self, sample: Sample) -> None:
        self._rules.check(sample)
        super().check(sample)

    def _crop_boxes(self, sample: Sample) -> list[list[float]]:
        """Return each object's box, then each relation's union box."""
        scene = self._rules.scene(sample)
        a, b = torch.tensor(scene.boxes)[torch.tensor(scene.ends)].unbind(1)
        return union(a, b).tolist()

    def cache_key(self, sample: Sample) -> str | None:
        key = super().cache_key(sample)
        return key and f"{key}|{self._crop_boxes(sample)}"

    def read(self, sample: Sample) -> Tensor | None:
        if self.backbone is None or sample.image is None:
            return None
        image = open_image(sample.image)
        return torch.stack(
            [self.backbone.pixels(image, tuple(b)) for b in self._crop_boxes(sample)]
        )

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        crops = [tensor for tensor in embedded if tensor is not None]
        return homogenise(
            [self._rules.scene(sample) for sample in samples],
            len(self.labels),
            pad_sequence(crops, batch_first=True) if crops else None,
            self._box_augment if self.training and any(self._box_augment) else None,
            self._placed,
        )

    def portable(self) -> Portable:
        if self.backbone:
            raise ZooError("its feature looks at a crop of each box, which run.py cannot do")
        names = self._rules.labels
        first, second = (packed(made_up_scenes(count, len(names))) for count in (2, 3))
        features = Traced(
            partial(nodes, labels=len(self.labels), placed=self._placed), (first, second)
        )
        alone = Scene([0], [WHOLE_FRAME], [])
        examples = [self._as_graph(scene) for scene in (*made_up_scenes(7, len(names)), alone)]
        return Portable(SceneReader, asdict(self._rules), features, examples=examples)

    def _as_graph(self, scene: Scene) -> SceneGraph:
        objects = [
            {"label": self._rules.labels[label], "box": [1000 * side for side in box]}
            for label, box in zip(scene.labels, scene.boxes, strict=True)
        ]
        links = [{"subject": subject, "object": target} for subject, target in scene.links]
        relations = links if self._rules.given_links else None
        return SceneGraph(width=1000, height=1000, objects=objects, relations=relations)


class LinksGraph(BoxesGraph):
    """The links track: only the graph's own `relations` are linked."""

    track = "links"
