"""From a recording to its report: frames, captions, segments, the note, and files."""

import math
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from PIL.Image import Image

from zoo import limits
from zoo._util.arguments import typed
from zoo._util.progress import track
from zoo.data.batches import UntilError
from zoo.data.images import Borders, open_image
from zoo.data.inputs import Input, as_sample
from zoo.data.sample import Sample
from zoo.errors import ZooError, counted, warn
from zoo.facts import table
from zoo.facts.lexicon import OWN, Lexicon, load_lexicon
from zoo.interfaces import Feature
from zoo.model.loaded import LoadedModel
from zoo.report import folder, formats, resume, totals
from zoo.report.captioning import Read, Timed, beside_network, caption_frames, read_frames
from zoo.report.contents import Contents, Settings
from zoo.report.following import Follower, clip_cutter
from zoo.report.pictures import Album
from zoo.report.segments import merge
from zoo.report.smoothing import WINDOW, Frame, borne_out, smooth, usable_window
from zoo.report.stored import DETAILS
from zoo.report.wording import clock
from zoo.video.feeds import feed_fingerprint, open_feed
from zoo.video.fingerprints import fingerprint
from zoo.video.frames import Chapters, Footage, open_footage
from zoo.video.reader import Truncated

BATCH_SIZE = 16
"""Small, since a batch holds whole frames."""
BORDER_EXAMPLES = 12
NAMED_ERRORS = 10
UNGUARDED = "This model cannot tell a picture that is not surgery, and may describe or show one."
FLATTERED = (
    "This model was calibrated on videos that it had been trained on, so it is right less often "
    "than its figures say."
)


@dataclass(frozen=True)
class Report(Contents):
    """What `model.report` and `read_report` return."""

    def save(self, out: str | os.PathLike[str], *, embed_frames: bool = False) -> None:
        """Write the files. Only an unedited report of the same recording gives way to them."""
        with folder.staging(Path(out), self.fingerprint) as staged:
            folder.write(self, staged, embed_frames)

    def to_json(self) -> dict[str, Any]:
        """Return what report.json holds."""
        return formats.document(self)

    def to_records(self) -> list[dict[str, Any]]:
        """Return the segments of report.json, without their key frames."""
        return [{k: s[k] for k in s if k != "key_frame"} for s in self.to_json()["segments"]]

    def _repr_html_(self) -> str:
        return formats.notebook_view(self)


def read_report(path: str | os.PathLike[str]) -> Report:
    """Open a report's folder or its report.json, whichever release wrote it."""
    return Report(**vars(folder.read(Path(path))))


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
    template: str | os.PathLike[str] | None = None,
    frames: bool = True,
    embed_frames: bool = False,
    crop: bool = False,
    batch_size: int = BATCH_SIZE,
    stream: int | None = None,
    chapters: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
    **search: Any,
) -> Report:
    """Report on a video, a folder or any iterable of inputs, and write the files to `out`.

    The options are those of `zoo report`. `progress` is told the frames read and their number.
    Other keywords are the search's, such as `beam`. If the source raises, the frames that it gave
    are reported and written first, and its error holds that report as `.report`. A report of files
    that was stopped carries on when it is asked for again, with the same `out`.
    """
    check_range("every", every, limits.FRAME_INTERVAL)
    check_range("fps", fps, 0.001, 1000)
    check_range("window", window, 0, 120)
    check_range("min-confidence", min_confidence, 0, 1)
    check_range("batch-size", batch_size, 1)
    about, options = model.config.about, model.search(**search)
    if crop and model.feature.track != "image":
        raise ZooError(f"{about.name} reads boxes, which --crop would misplace. Leave it out.")
    if embed_frames and not frames:
        raise ZooError("--no-frames leaves nothing for --embed-frames to embed. Choose one.")
    thresholds = model.thresholds(min_precision, min_confidence)
    speaker = thresholds.speaker
    reader = load_lexicon(lexicon) if lexicon and not speaker else model.lexicon
    follower = Follower(model, None if template is None else Path(template).expanduser())

    # 1. Frames. Nothing is read yet: each passes through all the steps, and is then let go.
    if isinstance(source, str | os.PathLike | Chapters):
        path = source if isinstance(source, Chapters) else Path(source).expanduser()
        suffixes = model.feature.suffixes
        footage = open_footage(path, suffixes, every, fps, numbered, stream, chapters)
        identity = fingerprint(footage.files)
        examples: Timed = ()
        if crop:
            apart = footage.step * ((footage.count or 0) // BORDER_EXAMPLES + 1)
            examples = open_footage(path, suffixes, apart, fps, numbered, stream, chapters).frames
    elif numbered:
        raise ZooError("numbered=True is for a folder. Frames are taken in order, fps to a second.")
    else:
        footage, identity = open_feed(source, every, fps), feed_fingerprint(source)
    identity, window = identity or uuid.uuid4().hex, usable_window(window, footage.step)
    settings = Settings(
        every=footage.step,
        window=window,
        min_confidence=thresholds.min_confidence,
        decoding=options.describe(),
        lexicon=(reader.registered or OWN) if reader else None,
        min_precision=speaker.min_precision if speaker else None,
        min_probability=speaker.threshold if speaker else None,
        frames=frames,
        crop=crop,
        fps=fps,
        numbered=numbered,
        stream=stream,
    )

    with (
        nullcontext() if out is None else folder.staging(Path(out), identity) as staged,
        resume.journal(out, model, footage, (identity, settings), batch_size) as journal,
        ExitStack() as threads,
    ):
        # 2. Captions. Those that a killed run had made come from its journal.
        taken = UntilError(_readable(journal.remaining, footage.files, model.feature))
        timed: Timed = iter(taken)
        if not footage.files:
            timed = chain(examples := list(islice(timed, BORDER_EXAMPLES * crop)), timed)
        borders, unreadable = Borders(_pictures(examples)) if crop else None, _Unreadable()
        read = read_frames(model, timed, thresholds, borders, frames)
        if footage.files:  # A program's own frames are taken on its own thread.
            read = threads.enter_context(beside_network(model, read, batch_size))
        read = _with_progress(read, journal.skipped, footage.count, progress)
        captioned = journal.completed(caption_frames(model, read, options, thresholds, batch_size))

        # 3. Segments.
        claims = smooth(follower.watch(unreadable.among(captioned)), window, footage.step, speaker)
        claims, segments, album = borne_out(claims, model), [], Album()
        for segment, picture in merge(claims, footage.step, footage.duration, speaker):
            segments.append(segment)
            album.append(picture or b"")
        if not segments:
            empty = ZooError(f"{source}: no frame could be decoded. Copy or export it again.")
            raise taken.error or (empty if footage.files else ZooError("No frames were given."))

        # 4. Phases and events, from what the follower kept of each frame, and their note.
        course, span = follower.course(), (segments[0].start, segments[-1].end)
        draft = follower.draft(course, span, truncated=taken.error is not None)
        for event in course.events:
            album.append(follower.picture_at(event.key_time))

        # 5. What the report holds.
        instruments, actions, findings = totals.of_facts(segments, reader)
        warnings, details = _warnings(footage, unreadable, taken.error, segments[-1].end)
        names = [file.name for file in footage.files] or ["frames"]
        report = Report(
            fingerprint=identity,
            model=about.name,
            settings=settings,
            segments=segments,
            instruments=instruments,
            actions=actions,
            findings=findings,
            caveats=caveats_of(model),
            warnings=warnings,
            truncated=taken.error is not None,
            videos=[
                (fingerprint([file]) or "", start)
                for file, start in zip(footage.files, footage.starts, strict=False)
            ],
            measured_precision=speaker.measured if speaker else None,
            classes=table.summary(speaker.table) if speaker else (),
            known_instruments=instruments_of(reader),
            phases=course.phases,
            events=course.events,
            draft=draft,
            no_note=course.refusal,
            source=names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}",
            lexicon=reader.file if reader and not reader.registered else None,
            details=details,
            pictures=album,
            clip=clip_cutter(draft, footage, stream) if frames else None,
        )

        # 6. Files.
        if staged:
            folder.write(report, staged, embed_frames)

    if taken.error and not isinstance(taken.error, Truncated):
        vars(taken.error)["report"] = report
        taken.error.add_note(
            f"Its `.report` holds the {counted(report.frames, 'frame')} before it."
        )
        raise taken.error
    return report


def check_range(name: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not (math.isfinite(value) and low <= value <= high):
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ZooError(f"--{name} must be {allowed}, not {value:g}.")


def caveats_of(model: LoadedModel) -> tuple[str, ...]:
    about = model.config.about
    doubts = {
        UNGUARDED: model.lacks_familiarity,
        FLATTERED: model.config.facts and about.calibration_seen,
    }
    return (*about.caveats, *filter(doubts.get, doubts))


def instruments_of(lexicon: Lexicon | None) -> tuple[str, ...]:
    return tuple(map(totals.spoken, lexicon.file.instruments if lexicon else ()))


def _readable(frames: Timed, files: Sequence[Path], feature: Feature) -> Timed:
    """A model that refuses one frame of a video refuses all, so stop at the first."""
    for time, frame in frames:
        if files and isinstance(frame, Image):
            feature.check(Sample(str(files[0]), image=frame))
        yield time, frame


def _pictures(frames: Timed) -> Iterator[Image]:
    """Faults are passed over here, and named by the report's own pass."""
    with suppress(Truncated):
        for _, frame in frames:
            with suppress(ZooError):
                if frame is not None and (image := as_sample(frame).image) is not None:
                    yield open_image(image)


def _with_progress(
    frames: Iterable[Read],
    skipped: int,
    count: int | None,
    progress: Callable[[int, int | None], None] | None,
) -> Iterator[Read]:
    left = count and count - skipped
    for done, frame in enumerate(
        frames if progress else track(frames, "Captioning", left), skipped
    ):
        if progress:
            progress(done, count)
        yield frame


class _Unreadable:
    """Counts the frames that could not be read, and keeps the first few reasons."""

    def __init__(self) -> None:
        self.count = 0
        self.errors: list[str] = []

    def among(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        seen = 0
        for frame in frames:
            seen += 1
            if frame.error:
                self.count += 1
                self.errors += [frame.error] * (self.count <= NAMED_ERRORS)
            yield frame
        if seen and self.count == seen:
            raise ZooError(f"None of the {seen} frames could be read. The first:\n{self.errors[0]}")


def _warnings(
    footage: Footage, unreadable: _Unreadable, error: Exception | None, end: float
) -> tuple[Sequence[str], Sequence[str]]:
    """Warn of what went wrong. Return it in words that name no file, and then in full."""
    details, warnings = footage.warnings(), []
    for message in details:
        sentence = message.rpartition(": ")[2]
        if any(file.name in sentence for file in footage.files):
            sentence = f"there is a doubt about the recording's files. See {DETAILS}."
        warnings.append(sentence[0].upper() + sentence[1:])
    if unreadable.count:
        warnings.append(f"{unreadable.count} of the frames could not be read.")
        details = [*details, *unreadable.errors, *warnings[-1:] * (unreadable.count > NAMED_ERRORS)]
    if error:
        warnings.insert(0, f"The recording is cut short. This report stops at {clock(end)}.")
        details = [*details, f"{error} The report covers only what came before."]
    for message in details:
        warn(message)
    return warnings, details
