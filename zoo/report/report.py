"""`model.report`: stream the frames, caption them, smooth, and merge into timed segments."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from zoo import limits
from zoo._util.arguments import typed
from zoo._util.progress import track
from zoo.data.inputs import Input
from zoo.data.sample import Fact
from zoo.errors import ZooError
from zoo.facts.beliefs import StatedFact
from zoo.facts.lexicon import Lexicon, load_lexicon
from zoo.model.loaded import LoadedModel
from zoo.report import sources, totals
from zoo.report.destination import check_destination
from zoo.report.document import Report, Settings
from zoo.report.observing import observe
from zoo.report.pictures import Album
from zoo.report.problems import Problems
from zoo.report.segments import Segment, merge
from zoo.report.smoothing import WINDOW, smooth

__all__ = ["Report", "make_report"]

BATCH_SIZE = 16
"""Small, since a batch holds whole frames."""
UNGUARDED = "This model cannot tell a picture that is not surgery, and may describe or show one."
FLATTERED = (
    "This model was calibrated on videos that it had been trained on, so it is right less often "
    "than its figures say."
)


def _check(name: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ZooError(f"--{name} must be {allowed}, not {value:g}.")


def _counted(
    source: sources.Source, progress: Callable[[int, int | None], None] | None
) -> sources.Timed:
    if progress is None:
        yield from track(source.frames, "Captioning", source.count)
        return
    for done, frame in enumerate(source.frames):
        progress(done, source.count)
        yield frame


def caveats_of(model: LoadedModel) -> tuple[str, ...]:
    about = model.config.about
    doubts = {
        UNGUARDED: model.lacks_familiarity,
        FLATTERED: model.config.facts and about.calibration_seen,
    }
    return (*about.caveats, *filter(doubts.get, doubts))


def instruments_of(lexicon: Lexicon | None) -> tuple[str, ...]:
    return tuple(map(totals.spoken, lexicon.file.instruments if lexicon else ()))


@typed
def make_report(
    model: LoadedModel,
    source: str | os.PathLike[str] | Iterable[Input],
    out: str | os.PathLike[str] | None = None,
    *,
    every: float | None = None,
    fps: float | None = None,
    numbered: bool = False,
    window: float = WINDOW,
    min_confidence: float | None = None,
    min_precision: float | None = None,
    lexicon: str | Path | None = None,
    frames: bool = True,
    crop: bool = False,
    batch_size: int = BATCH_SIZE,
    stream: int | None = None,
    chapters: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
    **search: Any,
) -> Report:
    """Report on a video, a folder or any iterable of inputs, and write the files to `out`.

    The options are those of `zoo report`. `progress` is told the frames read and their number.
    Other keywords are the search's, such as `beam`.
    """
    _check("every", every, limits.FRAME_INTERVAL)
    _check("fps", fps, 0.001, 1000)
    _check("window", window, 0, 120)
    _check("min-confidence", min_confidence, 0, 1)
    _check("batch-size", batch_size, 1)
    about, options = model.config.about, model.search(**search)
    thresholds = model.thresholds(min_precision, min_confidence)
    speaker = thresholds.speaker
    if crop and model.feature.track != "image":
        raise ZooError(f"{about.name} reads boxes, which --crop would misplace. Leave it out.")
    if out is not None:
        check_destination(Path(out))
    lexicon = lexicon or about.lexicon
    reader = speaker.lexicon if speaker else load_lexicon(lexicon) if lexicon else None

    problems, album, segments = Problems(), Album(), []
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        chosen = {"fps": fps, "numbered": numbered, "stream": stream, "chapters": chapters}
        found = sources.stored(path, model.feature, problems, every, crop, **chosen)
        empty = f"{path}: no frame could be decoded. Copy or export the video again."
    else:
        found, empty = sources.given(source, every, fps, numbered, crop), "No frames were given."
    timed = _counted(found, progress)
    seen = observe(model, timed, options, thresholds, batch_size, found.borders, frames)
    threshold = speaker.threshold if speaker else None
    verdicts = smooth(problems.of_frames(seen), window, found.step, threshold)
    for segment, picture in merge(verdicts, found.step, found.duration, speaker):
        segments.append(segment)
        album.append(picture)
    if not segments:
        raise ZooError(empty)

    read = cache(reader.read) if reader else lambda _: frozenset[Fact]()

    def facts(segment: Segment) -> Iterator[Fact | StatedFact]:
        return iter(segment.facts or read(segment.text))

    report = Report(
        source=found.name,
        model=about.name,
        settings=Settings(
            found.step,
            window,
            thresholds.min_confidence,
            options.describe(),
            Path(lexicon).stem if lexicon else None,
            speaker.min_precision if speaker else None,
            threshold,
            frames,
            crop,
        ),
        segments=segments,
        instruments=totals.time_by(segments, lambda s: totals.instruments(facts(s))),
        actions=totals.time_by(segments, lambda s: totals.actions(facts(s))),
        caveats=caveats_of(model),
        warnings=problems.warnings,
        truncated=problems.truncated,
        pictures=album,
        videos=found.videos,
        fingerprint=found.fingerprint,
        assumed_times=found.assumed_times,
        measured_precision=speaker.measured if speaker else None,
        known_instruments=instruments_of(reader),
    )
    if out is not None:
        report.save(out)
    return report
