"""`zoo data propose`: from recordings and a model to a page of the frames to label."""

import base64
import io
import operator
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from zoo import limits, outputs
from zoo._util.progress import note, track
from zoo.data.batches import Item, Reader, chunks
from zoo.data.duplicates import mark_of, picture_mark, twins
from zoo.data.inputs import is_video
from zoo.data.sample import Sample
from zoo.errors import ZooError, counted, warn
from zoo.facts.lexicon import LexiconSource, load_lexicon
from zoo.importers.datasets import load_data
from zoo.importers.media import Media
from zoo.labelling.choice import SURE, Impression, choose, impressions
from zoo.labelling.frames import BLURRED, Moment, Unreadable, moments, pictures, sharpness
from zoo.labelling.page import PAGE, Card, write_blank_sheet, write_page
from zoo.model.loaded import LoadedModel
from zoo.report.pictures import Album
from zoo.report.wording import clock
from zoo.video.fingerprints import fingerprint

MOST = 1000
LOOKS_EACH, FEWEST_LOOKS, MOST_LOOKS = 30, 1000, 5000
"""How many frames the model is shown: for each that is wanted, and in all. This bounds memory."""
MOST_LABELLED = 2000
"""The labelled frames whose likes are passed over. Their twins are, however many there are."""
RED = 1.1
"""Tissue's mean red is more than this many times its green and its blue."""
BATCH_SIZE, SIDE = 8, 1280
ADVICE = "Name every instrument in view, and what it does. Skip a frame that you cannot judge."


@dataclass(frozen=True)
class ProposedFrame:
    file: Path
    """The video, or the frame's own file."""
    time: float | None
    line: str
    """What the model stands by. It is no label."""
    reason: str


@dataclass(frozen=True)
class Proposal:
    page: Path
    frames: tuple[ProposedFrame, ...]
    """The most instructive first."""
    then: str
    """The command that imports what the page saves."""


def propose(
    model: LoadedModel,
    sources: Sequence[Path],
    out: Path,
    *,
    count: int = 100,
    lexicon: LexiconSource | None = None,
    labelled: str | Path | Sequence[str | Path] = (),
    fps: float | None = None,
    stream: int | None = None,
) -> Proposal:
    """Make the folder `out`. `labelled` is imported data, whose frames need no second label."""
    if not 1 <= operator.index(count) <= MOST:
        raise ZooError(f"--count must be from 1 to {MOST}, not {count}. For more, label in rounds.")
    if fps is not None and not limits.FRAME_INTERVAL <= fps <= 1e6:
        raise ZooError(f"--fps must be from {limits.FRAME_INTERVAL} to a million.")
    if model.feature.track != "image" or ".png" not in model.feature.suffixes:
        raise ZooError(
            f"{model.config.about.name} reads {model.feature.reads}, and proposing frames needs a "
            "model that reads pixels. Choose another from `zoo list models`."
        )
    words = load_lexicon(lexicon) if lexicon else model.lexicon
    if not sources:
        raise ZooError("Give a video, or a folder of videos or of frames.")
    labelled = [labelled] if isinstance(labelled, str | Path) else labelled
    media, earlier = Media(sources, fps, stream), _samples_in(labelled)
    options = ["--captions", "EARLIER.csv"] * bool(labelled) + ["--captions", "corrections.csv"]
    options += ["--stream", str(stream)] * (stream is not None) + ["--fps", str(fps)] * bool(fps)
    then = shlex.join(
        ["zoo", "data", "import", *map(str, sources), *options, "--out", f"{out}-data"]
    )
    with outputs.new_folder(out) as folder:
        # A model keeps marks of the pictures that it was taught with.
        taught = (base64.b64decode(s.pictures) for s in model.config.about.seen if not s.data)
        known = b"".join([*taught, *filter(None, map(picture_mark, earlier))])
        looks = min(max(LOOKS_EACH * count, FEWEST_LOOKS), MOST_LOOKS)
        seen = _look(model, media, moments(media, looks), known)
        places, found = list(seen), list(seen.values())
        chosen = [places[n] for n in choose(found, count, _impressions_of(model, earlier))]
        if not chosen:
            raise ZooError("No frame is left to propose. Give other videos.")
        if len(chosen) < count:
            note(f"Found only {counted(len(chosen), 'frame')} unlike each other.")
        frames = tuple(ProposedFrame(m.file, m.time, seen[m].line, seen[m].reason) for m in chosen)
        cards = _cards(media, chosen, seen)
        write_page(folder, cards, title="Frames to label", advice=ADVICE, then=then, lexicon=words)
        write_blank_sheet(folder, ((_fingerprint(m.file), m.time) for m in chosen))
    return Proposal(out / PAGE, frames, then)


def _samples_in(labelled: Sequence[str | Path]) -> list[Sample]:
    found: list[Sample] = []
    for source in labelled:
        try:
            splits = load_data(source).splits.values()
        except ZooError as error:
            raise ZooError(
                f"--labelled takes the folder that `zoo data import` made, so import your "
                f"corrections first. {error}"
            ) from None
        found += (s for split in splits for s in split if s.references and s.image)
    return found


def _impressions_of(model: LoadedModel, samples: Sequence[Sample]) -> list[Impression]:
    few = samples[:: len(samples) // MOST_LABELLED + 1]
    batches = Reader(model.feature, cached=True).batches(chunks(few, BATCH_SIZE))
    return [found for items in batches for found in impressions(model, items)]


def _look(
    model: LoadedModel, media: Media, recordings: Sequence[Sequence[Moment]], known: bytes
) -> dict[Moment, Impression]:
    """Show the model the frames that are worth a label. Only a batch of pictures is ever held."""
    passed_over, seen = Counter[str](), dict[Moment, Impression]()

    def usable(wanted: Sequence[Moment]) -> Iterator[tuple[Moment, bytes, Item]]:
        for moment, image in track(pictures(media, wanted), wanted[0].group, len(wanted)):
            if (mark := mark_of(image)) is None:
                passed_over["blank"] += 1
            elif sharpness(image) < BLURRED:
                passed_over["blurred"] += 1
            elif twins([mark], known)[0] is not None:
                passed_over["already labelled"] += 1
            else:
                yield moment, mark, model.read(image)

    for wanted in recordings:
        own = {}
        try:
            for batch in chunks(usable(wanted), BATCH_SIZE):
                found = impressions(model, [item for *_, item in batch])
                for (moment, mark, _), impression in zip(batch, found, strict=True):
                    time = None if moment.time is None else moment.offset + moment.time
                    own[moment] = replace(impression, group=moment.group, time=time, mark=mark)
        except Unreadable as error:
            warn(f"{error} It is left out, since it could not be imported.")
        else:
            seen |= _inside_first(own)
    said = ", ".join(f"{number} {why}" for why, number in passed_over.items())
    note(f"Weighed {counted(len(seen), 'frame')}{f', and passed over {said}' * bool(said)}.")
    return seen


def _inside_first(seen: dict[Moment, Impression]) -> dict[Moment, Impression]:
    """Put off the frames that are not red, in a recording that mostly is: the room, or a menu.

    No model knows those, so they would come first.
    """
    colours = {moment: found.mark[:3] for moment, found in seen.items()}
    others = [moment for moment, (red, *rest) in colours.items() if red <= RED * max(rest)]
    if 2 * len(others) >= len(seen):
        return seen
    return seen | {moment: replace(seen[moment], doubt=SURE) for moment in others}


def _cards(
    media: Media, chosen: Sequence[Moment], seen: dict[Moment, Impression]
) -> Iterator[Card]:
    """Each video is read once more, in order of time. The pictures wait on disk for their turn."""
    by_file, album, places = defaultdict(list), Album(), dict[Moment, int]()
    for moment in sorted(chosen, key=lambda moment: moment.time or 0):
        by_file[moment.file].append(moment)
    for wanted in by_file.values():
        for moment, image in pictures(media, wanted):
            places[moment] = len(places)
            album.append(_as_jpeg(image))
    for moment in chosen:
        if moment not in places:
            raise ZooError(f"{moment.file} changed while it was read. Run the command again.")
        timed = is_video(moment.file) and moment.time is not None
        yield Card(
            _fingerprint(moment.file),
            moment.time,
            media.name(moment.file) + (f" at {clock(int(moment.time or 0))}" if timed else ""),
            album[places[moment]],
            seen[moment].line,
            seen[moment].reason,
            if_unchanged={"origin": "model-labelled"},
        )


def _fingerprint(file: Path) -> str:
    if not (found := fingerprint([file])):
        raise ZooError(f"{file} can no longer be read. Run the command again.")
    return found


def _as_jpeg(image: Image.Image) -> bytes:
    # A new picture, since a comment in the frame's file would be written again.
    copy = Image.frombytes(image.mode, image.size, image.tobytes())
    copy.thumbnail((SIDE, SIDE))
    copy.save(content := io.BytesIO(), "JPEG", quality=88)
    return content.getvalue()
