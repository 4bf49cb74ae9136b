"""What a report says of each labelled frame of a video."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import zoo
from zoo.data.batches import Item
from zoo.data.sample import Sample
from zoo.facts.beliefs import Speaker
from zoo.model.captions import Caption
from zoo.report.observing import observed
from zoo.report.report import BATCH_SIZE
from zoo.report.segments import merge
from zoo.report.smoothing import Observation, smooth

Video = Sequence[tuple[Sample, Caption]]


def by_video(samples: Iterable[Sample]) -> list[list[Sample]]:
    videos = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: sample.time or 0):
        videos[sample.group].append(sample)
    return list(videos.values())


def followed(model: zoo.Captioner, items: Iterable[Item]) -> Video:
    """Follow a video as a report does, so that a model gets its neighbouring frames."""
    frames = ((item.sample.time or 0, item, item.sample) for item in items)
    return [(s, r) for s, r in model.follow(frames, model.search(), BATCH_SIZE) if r]


def stated(
    video: Video, threshold: float, window: float, step: float, speaker: Speaker | None
) -> list[str]:
    """Return what a report says at each frame's time."""
    doubt = {"status": "uncertain", "beliefs": {}}
    judged = ((s, replace(r, **doubt) if 0 < r.confidence < threshold else r) for s, r in video)  # type: ignore[arg-type]
    frames = (observed(Observation(s.time or 0, "blank"), r) for s, r in judged)
    verdicts = smooth(frames, window, step, speaker.threshold if speaker else None)
    return [s.supported for s, _ in merge(verdicts, step, speaker=speaker) for _ in range(s.frames)]
