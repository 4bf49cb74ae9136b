"""Following an operation while its frames pass, for the note and its evidence."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from zoo.errors import ZooError
from zoo.model.loaded import LoadedModel
from zoo.phases import Course
from zoo.report import clips
from zoo.report.draft import Draft
from zoo.report.note import draft_note
from zoo.report.note_template import load_template
from zoo.report.pictures import Album
from zoo.report.smoothing import JUDGED, Frame
from zoo.report.wording import NO_PHASES
from zoo.video.frames import Footage


class Follower:
    """It reads the template at once, so that a mistake in it is named before the work."""

    def __init__(self, model: LoadedModel, template: Path | None) -> None:
        name, procedure = model.config.about.name, model.procedure
        if template and not procedure:
            raise ZooError(f"{name} knows no phases, so it writes no note. Leave --template out.")
        self._procedure, self._tracker = procedure, model.phase_tracker()
        self._template = procedure and load_template(procedure, name, model.note_template, template)
        caveats = model.phases.config.about.caveats if model.phases else ()
        self._caveats = tuple(f"Of the model's training data: {caveat}" for caveat in caveats)
        self._pictures, self._places = Album(), dict[float, int]()

    def watch(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Pass the frames on. Only the pictures that may show an event are kept, on disk."""
        for frame in frames:
            eventful = self._tracker and self._tracker.add(frame.time, frame.caption)
            if eventful and frame.picture and frame.status in JUDGED:
                self._places[frame.time] = len(self._places)
                self._pictures.append(frame.picture)
            yield frame

    def course(self) -> Course:
        return self._tracker.course() if self._tracker else Course(refusal=NO_PHASES)

    def draft(self, course: Course, span: tuple[float, float], truncated: bool) -> Draft | None:
        if course.refusal or not (self._procedure and self._template):
            return None
        return draft_note(course, self._procedure, self._template, span, truncated, self._caveats)

    def picture_at(self, time: float) -> bytes:
        return self._pictures[self._places[time]] if time in self._places else b""


def clip_cutter(
    draft: Draft | None, footage: Footage, stream: int | None
) -> Callable[[Path], Path] | None:
    """The clip is cut only when a report is written, and only from a video."""
    if not (draft and (clip := draft.clip) and footage.starts):
        return None
    files = [file.absolute() for file in footage.files]
    return lambda target: clips.cut(files, clip.start, clip.end, target, stream).file
