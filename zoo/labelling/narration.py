"""Narration that waits for its review: the transcripts, and a page that plays each sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from zoo import outputs
from zoo._util.progress import track
from zoo.data.cells import Clock
from zoo.data.images import as_jpeg
from zoo.data.manifest import TRANSCRIBED
from zoo.data.table import Row
from zoo.errors import ZooError
from zoo.importers.columns import read_sheet
from zoo.importers.media import Media
from zoo.importers.plan import Options
from zoo.importers.speech.narration import Narration, Speech, transcripts_of, videos_of
from zoo.importers.speech.transcripts import FOLDER, is_passed, names_left
from zoo.labelling.page import PAGE, Card, write_page

PICTURE = (960, 540)
ADVICE = "Take out every name, mend what was misheard, and skip what is not about the operation."


@dataclass(frozen=True)
class Transcripts:
    files: list[Path]
    page: Path | None = None
    """Where to review them. None once that is done."""


def _rows(transcript: Path) -> list[Row]:
    return [row for row in read_sheet(transcript, {}, None) if "caption" in row.cells]


def _cards(media: Media, narration: Narration, video: Path, transcript: Path) -> Iterator[Card]:
    clock, timed, mark = Clock(), [], videos_of(media)[video]
    for row in _rows(transcript):
        try:
            start, end = (clock.seconds(row.cells.get(key, "")) for key in ("start", "end"))
        except ZooError as error:
            raise ZooError(f"{transcript}, row {row.number}: {error}") from None
        timed.append((start, max(start, end), row))
    timed.sort(key=lambda entry: entry[0])
    frames = media.open(video).frames_at(start for start, _, _ in timed)
    clips = narration.clips(video, [(start, end) for start, end, _ in timed])
    for (start, end, row), frame, clip in zip(timed, frames, clips, strict=False):
        if frame.image:  # Where the video is damaged, no frame would be imported either.
            (picture := frame.image.copy()).thumbnail(PICTURE)
            names = ", ".join(names_left(row))
            yield Card(
                mark,
                start,
                f"{media.name(video)} at {start // 60:.0f}:{int(start % 60):02d}",
                as_jpeg(picture),
                row.cells["caption"],
                f"May be a name: {names}" if names else "",
                end,
                clip,
                {"origin": TRANSCRIBED},
            )


def transcripts_for(
    paths: Sequence[Path], out: Path, speech: Speech, options: Options, then: str
) -> Transcripts:
    """Transcribe what has no transcript in `out` yet, unless all is said to be reviewed.

    `then` is the command that imports what the page saves.
    """
    media, folder = Media(paths, options.fps, options.stream), out / FOLDER
    if (out / "manifest.csv").exists() and folder.is_dir():
        raise ZooError(
            f"{out} is imported already. To import its transcripts again, give a new --out, and "
            f"--captions {folder} in place of --speech."
        )
    if options.reviewed:
        if not (found := transcripts_of(media, folder)):
            raise ZooError(
                f"{folder} holds no transcript of these videos, so none was reviewed. Run this "
                "without --reviewed first."
            )
        return Transcripts(list(found.values()))
    narration = Narration(media, speech, options.stream)
    with outputs.new_folder(out, beside=[FOLDER]):
        narration.transcribe(folder)
    found = transcripts_of(media, folder)
    if all(any(map(is_passed, rows)) for rows in map(_rows, found.values()) if rows):
        return Transcripts(list(found.values()))
    cards = (card for pair in found.items() for card in _cards(media, narration, *pair))
    with outputs.folder(folder, "review of narration") as staged:
        shown = track(cards, "Making the page", None)
        write_page(staged, shown, title="Review the narration", advice=ADVICE, then=then)
    return Transcripts(list(found.values()), folder / PAGE)
