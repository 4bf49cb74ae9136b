"""The worst sentences of a row, with what is needed to draw their scenes."""

import base64
import contextlib
import io
from collections.abc import Mapping, Sequence
from typing import Any

from zoo.data.images import open_image
from zoo.data.sample import Sample, Track
from zoo.errors import ZooError
from zoo.leaderboard.boards import Board
from zoo.leaderboard.results import Case

SHOWN = 8
SIDE = 360


def _scene(sample: Sample, track: Track) -> dict[str, Any]:
    scene: dict[str, Any] = {}
    if sample.image is not None:
        with contextlib.suppress(ZooError):  # A model of boxes never needed the picture.
            image, content = open_image(sample.image).copy(), io.BytesIO()
            image.thumbnail((SIDE, SIDE))
            image.save(content, "JPEG", quality=75)
            scene["picture"] = base64.b64encode(content.getvalue()).decode()
            scene["aspect"] = image.width / image.height
    if (graph := sample.graph) and track != "image":
        labels = (found.label for found in graph.objects)
        scene["aspect"] = graph.width / graph.height
        scene["objects"] = tuple(zip(labels, graph.unit_boxes(), strict=True))
        if track == "links":
            scene["links"] = tuple((link.subject, link.object) for link in graph.relations or ())
    return scene


class Cases:
    """Finds each row's worst cases on one board. A picture is read once, and kept once."""

    def __init__(self, board: Board) -> None:
        self._samples, self._track = board.samples, board.track
        self._scenes: dict[str, dict[str, Any]] = {}
        self.pictures: dict[str, str] = {}

    def _case(self, sample: Sample, score: float, said: str) -> Case:
        if sample.id not in self._scenes:
            scene = self._scenes[sample.id] = _scene(sample, self._track)
            if "picture" in scene:
                self.pictures[sample.id] = scene.pop("picture")
        scene = self._scenes[sample.id]
        return Case(
            id=sample.id, score=score, prediction=said, references=sample.references, **scene
        )

    def worst(self, said: Mapping[str, str], scores: Sequence[float]) -> tuple[Case, ...]:
        """Take the lowest scores, each mistake once: neighbouring frames repeat theirs."""
        worst: dict[object, tuple[Sample, float]] = {}
        for sample, score in sorted(zip(self._samples, scores, strict=True), key=lambda p: p[1]):
            worst.setdefault((said[sample.id], sample.references), (sample, score))
        chosen = list(worst.values())[:SHOWN]
        return tuple(self._case(sample, score, said[sample.id]) for sample, score in chosen)

    def with_pictures(self, cases: Sequence[Case]) -> tuple[Case, ...]:
        return tuple(
            case.model_copy(update={"picture": self.pictures.get(case.id, "")}) for case in cases
        )
