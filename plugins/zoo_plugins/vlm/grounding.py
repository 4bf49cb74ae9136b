"""What is known of a frame, as text for the prompt."""

import hashlib
from collections.abc import Sequence

import torch

import zoo
from zoo.data.graph import SceneGraph
from zoo.data.images import content_hash, open_image
from zoo.errors import ZooError
from zoo.files import digest
from zoo.interfaces import Sample

NOTHING = "nothing certain"
_ROWS, _COLUMNS = ("top", "", "bottom"), ("left", "", "right")


def _third(names: Sequence[str], start: float, end: float) -> str:
    return names[min(max(int(1.5 * (start + end)), 0), 2)]


def graph_in_words(graph: SceneGraph, *, links: bool) -> str:
    """Name each object with its place, from left to right, whatever their order in the file."""
    boxes, names = graph.unit_boxes(), []
    for found, (x0, y0, x1, y1) in zip(graph.objects, boxes, strict=True):
        place = f"{_third(_ROWS, y0, y1)} {_third(_COLUMNS, x0, x1)}".strip() or "centre"
        names.append(f"{found.label.replace('_', ' ')} ({place})")
    listed = ", ".join(name for _, name in sorted(zip(boxes, names, strict=True)))
    pairs = (graph.relations or ()) if links else ()
    acts = sorted(f"The {names[pair.subject]} acts on the {names[pair.object]}." for pair in pairs)
    return " ".join([f"In view: {listed or 'nothing'}.", *acts])


class Witness:
    """Another model, whose facts about each picture go into the prompt."""

    def __init__(self, name: str) -> None:
        self.model = zoo.load(name, device="cpu", precision="fp32")
        if self.model.feature.track != "image":
            raise ZooError(f"facts_from: {name} reads {self.model.feature.reads}, not pictures.")
        weights = hashlib.sha256()
        for tensor in self.model.network.state_dict().values():
            weights.update(tensor.flatten().contiguous().view(torch.uint8).numpy().tobytes())
        config = self.model.config.model_dump(mode="json", exclude={"about", "zoo_version"})
        self.key = digest([config, weights.hexdigest()])
        self._said: dict[str, str] = {}

    def facts(self, samples: Sequence[Sample], device: torch.device) -> list[str]:
        """Each picture is judged once, however many epochs show it."""
        pictures = [sample.image for sample in samples if sample.image is not None]
        keys = list(map(content_hash, pictures))
        new = {key: seen for key, seen in zip(keys, pictures, strict=True) if key not in self._said}
        if self.model.network.device != device:
            self.model.to(device, "fp32")
        with torch.autocast(device.type, enabled=False):
            captions = self.model.caption(list(map(open_image, new.values()))) if new else []
        for key, caption in zip(new, captions, strict=True):
            self._said[key] = (caption.supported or NOTHING).rstrip(".")
        return [f"Another model reports: {self._said[key]}." for key in keys]
