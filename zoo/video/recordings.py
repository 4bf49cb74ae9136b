"""The recording that a report is asked for: one video, or a folder of a recorder's chapters."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL.Image import Image

from zoo._util.progress import note
from zoo.data.chapters import chapters, is_whole
from zoo.data.inputs import natural_order
from zoo.errors import ZooError, some
from zoo.video import reader as video


def files_in(folder: Path, suffixes: frozenset[str]) -> list[Path]:
    shown = (file for file in folder.glob("*") if not file.name.startswith("."))
    chosen = (file for file in shown if file.suffix.lower() in suffixes and file.is_file())
    return sorted(chosen, key=natural_order)


def in_order(videos: Sequence[Path], as_chapters: bool) -> tuple[list[Path], list[str]]:
    """Return a folder's videos as the chapters of one operation, with any doubts about that."""
    named, doubts = {file.stem: file for file in videos}, []
    parts = max(chapters(named).values(), key=len, default={})
    if len(parts) == len(videos) > 1:
        videos = [named[name] for name in parts]
        if not is_whole(parts.values()):
            doubts.append("a chapter seems to be missing, so times after it are too early")
        elif not (as_chapters or all(chapter.clear for chapter in parts.values())):
            doubts.append("these are taken for the chapters of one operation")
    elif len(videos) > 1 and not as_chapters:
        raise ZooError(
            f"{videos[0].parent}: its videos are not named as the chapters of one operation "
            f"({some(file.name for file in videos)}). Give one of them, or add --chapters to join "
            "them in this order."
        )
    names = some(file.name for file in videos)
    if len(videos) > 1 and not doubts:
        note(f"Joining the chapters {names}.")
    return list(videos), [f"{names}: {doubt}." for doubt in doubts]


def other_chapters(file: Path) -> list[str]:
    """Warn of the chapters that lie beside the one video that was given."""
    beside = {
        other.stem: other for other in files_in(file.parent, frozenset({file.suffix.lower()}))
    }
    for parts in chapters(beside).values():
        if file.stem in parts and len(parts) > 1 and parts[file.stem].clear:
            return [
                f"{file.name}: this seems to be one of {len(parts)} chapters. For a report of "
                "the whole operation, give a folder that holds just those."
            ]
    return []


def pictures(recording: video.Recording, step: float) -> Iterator[tuple[float, Image | None]]:
    """Yield a picture each step, or None where the second that it stands for is damaged."""

    def judged(frame: video.Frame) -> tuple[float, Image | None]:
        lost = recording.is_damaged(frame.time + 0.001, frame.time + min(step, 1.0) - 0.001)
        return frame.time, None if lost else frame.image

    held = None  # Its second has been read only once the next frame is there.
    try:
        for frame in recording.frames_every(step):
            if held:
                yield judged(held)
            held = frame
    except video.Truncated:
        if held:
            yield judged(held)
        raise
    if held:
        yield judged(held)
