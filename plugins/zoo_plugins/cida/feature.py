"""`cida-graph`: a scene graph whose crops are embedded by CIDA's class-incremental extractor."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from zoo.data.graph import canonical_label
from zoo.data.images import content_hash, open_image
from zoo.data.sample import Track
from zoo.errors import ZooError, some
from zoo.interfaces import Sample
from zoo.options import Count, Size
from zoo_plugins.cida.extractor import Crops, Extractor, Schedule
from zoo_plugins.features.pixels import ImageSize, boxes_of
from zoo_plugins.features.scene_graph import TISSUES, BoxesGraph


class IncrementalGraph(BoxesGraph):
    """The extractor learns before the captioner does, and is frozen and cached afterwards."""

    siblings: ClassVar[Mapping[Track, str]] = {}

    def __init__(
        self,
        *,
        labels: tuple[str, ...] = (),
        tissues: tuple[str, ...] = TISSUES,
        later: tuple[tuple[str, ...], ...] = (),
        backbone: str = "resnet18.a1_in1k",
        size: ImageSize = 224,
        pretrained: bool = True,
        sigma: Annotated[float, Field(ge=0)] = 1.0,
        epochs: Count = Schedule.epochs,
        balanced_epochs: Count = Schedule.balanced_epochs,
        kept: Size = Schedule.kept,
        lr: Annotated[float, Field(gt=0)] = Schedule.lr,
        batch_size: Size = Schedule.batch_size,
    ) -> None:
        super().__init__(
            labels=labels,
            tissues=tissues,
            backbone=backbone,
            size=size,
            pretrained=pretrained,
            finetune=True,
            relation_nodes=False,
        )
        assert self.backbone is not None
        self.extractor = Extractor(self.backbone, sigma)
        vars(self)["backbone"] = self._modules.pop("backbone")  # The extractor stores it.
        self._later = [list(map(canonical_label, period)) for period in later]
        self._schedule = Schedule(epochs, balanced_epochs, kept, lr, batch_size)
        self._sigma, self._digest = sigma, ""
        self.register_load_state_dict_post_hook(_name_weights)  # type: ignore[no-untyped-call]

    def crops(self, samples: Sequence[Sample]) -> Crops:
        pixels, classes = [], []
        for sample in samples:
            if sample.image is not None and (objects := boxes_of(sample)):
                image = open_image(sample.image)
                pixels += [self.extractor.backbone.pixels(image, box) for _, box in objects]
                classes += [self.labels[label] for label, _ in objects]
        if not pixels:
            raise ZooError("CIDA's extractor learns from the boxes in images, and there are none.")
        return Crops(torch.stack(pixels), torch.tensor(classes))

    def periods(self, crops: Crops) -> list[Crops]:
        """Divide the crops by period. The first has every class that `later` does not name."""
        names = list(self.labels)
        seen = [names[each] for each in crops.classes.unique().tolist()]
        later = [label for period in self._later for label in period]
        first = [label for label in seen if label not in later]
        if not (first and all(self._later)) or sorted(first + later) != sorted(seen):
            raise ZooError(
                "feature.later lists the classes of each period after the first, as in "
                '[["clipper", "scissors"]]. Name each once, and leave some for the first period. '
                f"The training samples have crops of {some(seen, 30)}."
            )
        classes = (torch.tensor([self.labels[n] for n in each]) for each in (first, *self._later))
        return [crops[torch.isin(crops.classes, each)] for each in classes]

    def prepare(self, samples: Sequence[Sample]) -> None:
        super().prepare(samples)
        kept = None
        for new in self.periods(self.crops(samples)):
            kept = self.extractor.learn(new, kept, self._schedule)
        _name_weights(self, None)

    def cache_key(self, sample: Sample) -> str | None:
        if not self._digest or sample.image is None:
            return None
        return f"{content_hash(sample.image)}|cida|{self._digest}|{self._crop_boxes(sample)}"

    @torch.no_grad()
    def embed(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            vectors: Tensor = self.extractor.eval()(inputs)
        return vectors.half()  # As the cache stores them.


def _name_weights(feature: IncrementalGraph, _: object) -> None:
    digest = hashlib.sha256(f"{feature.extractor.backbone.identity}|{feature._sigma}".encode())
    for tensor in feature.extractor.state_dict().values():
        digest.update(tensor.cpu().contiguous().numpy().tobytes())
    feature._digest = digest.hexdigest()
