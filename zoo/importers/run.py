"""`zoo data import`: it writes all of its folder, or none."""

import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from PIL.Image import Image

from zoo import outputs
from zoo._util.progress import track
from zoo._util.words import plain
from zoo.data import graph
from zoo.data.images import Borders, as_jpeg, is_blank, is_dicom, open_image
from zoo.data.inputs import is_video
from zoo.data.manifest import SUFFIXES, write_manifest
from zoo.errors import ZooError, ZooWarning, counted, listed, some, warn
from zoo.importers import subtitles
from zoo.importers.annotations.annotation import Annotation
from zoo.importers.boxes import match_boxes
from zoo.importers.labels import LabelReader
from zoo.importers.media import NOT_PICTURES, Media
from zoo.importers.names import as_text, files_under
from zoo.importers.plan import Options, Plan, Shot
from zoo.importers.speech import transcripts
from zoo.importers.splitting import assign_splits
from zoo.video import reader as video


def import_data(paths: Sequence[Path], out: Path, options: Options) -> list[dict[str, str]]:
    """Make the folder `out`, and return the rows of its manifest."""
    with outputs.new_folder(out, beside=[transcripts.FOLDER]) as folder:
        media = Media(paths, options.fps, options.stream)
        plan = Plan(media, options.every)
        sheets = _sheets(options.captions) or _subtitles_beside(paths)
        reader = LabelReader(media, options.every, reviewed=options.reviewed)
        plan.add(reader.read(sheets, options.columns, options.sheet))
        shots = _named(media, list(plan.shots.values()))
        annotations = match_boxes(media, shots, options) if options.boxes else None
        exported = {name: found.split for name, found in (annotations or {}).items() if found.split}
        assign_splits(shots, media, exported, options)
        rows = write_shots(shots, annotations, options, folder, out.resolve())
        write_manifest(folder / "manifest.csv", rows)
    return rows


def _sheets(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for its subtitles, or if it has none for its tables."""
    tables = {*SUFFIXES, ".txt"}
    return [
        file
        for path in paths
        for file in files_under([path], subtitles.SUFFIXES) or files_under([path], tables) or [path]
    ]


def _subtitles_beside(paths: Sequence[Path]) -> list[Path]:
    found = [path for path in paths if path.is_dir()]
    for path in set(paths) - set(found):
        alike = (
            f for f in path.parent.iterdir() if f.name.lower().startswith(f"{path.stem.lower()}.")
        )
        found += [file for file in alike if file.suffix.lower() in subtitles.SUFFIXES]
    return found


def _named(media: Media, shots: list[Shot]) -> dict[str, Shot]:
    """Give each shot its id: its path, or its video's and the time in milliseconds."""
    named: dict[str, Shot] = {}
    order = {source: n for n, source in enumerate(dict.fromkeys(s.source for s in shots))}
    for shot in sorted(shots, key=lambda shot: (order[shot.source], shot.time or 0)):
        name = media.name(shot.source)
        if is_video(shot.source):
            name = f"{name}/{Path(name).name}_{round(1000 * (shot.time or 0)):08d}"
        named[name + shot.source.suffix if name in named else name] = shot
    return named


BORDER_EXAMPLES = 12


def _cut_short(error: video.Truncated) -> ZooError:
    return ZooError(f"{error} If this is all there is, save the part that plays as a new video.")


def _pictures(
    shots: Mapping[str, Shot], stream: int | None, to_the_end: bool = True
) -> Iterator[tuple[str, Image | ZooError]]:
    """Read the shots of one video or one folder. Those where a video is damaged are left out."""
    source, lost = next(iter(shots.values())).source, 0
    recording = video.Recording(source, stream)
    # A last time past any end shows whether the video is whole.
    frames = recording.frames_at([*(shot.time or 0 for shot in shots.values()), sys.float_info.max])
    for name, shot in shots.items():
        try:
            if not is_video(source):
                yield name, open_image(shot.source)
            elif (frame := next(frames, None)) is None:
                raise ZooError(f"{source} ends before {shot.time:g} s.")
            elif frame.image is None:
                lost += 1
            else:
                yield name, frame.image
        except video.Truncated as error:
            raise _cut_short(error) from None
        except ZooError as error:
            yield name, ZooError(f"{shot.where}: {error}")
            if is_video(source):
                return
    try:
        if to_the_end and is_video(source):
            next(frames, None)
    except video.Truncated as error:
        raise _cut_short(error) from None
    for message in recording.warnings():
        warn(message)
    if lost:
        warn(f"{source}: {lost} frames lie where the video is damaged, and are left out.")


def _cropped(
    shots: Mapping[str, Shot], options: Options
) -> Iterator[tuple[str, Image | ZooError, Borders]]:
    recordings: dict[Path, dict[str, Shot]] = defaultdict(dict)
    for name, shot in shots.items():
        recordings[shot.source if is_video(shot.source) else shot.source.parent][name] = shot
    for part in recordings.values():
        few = dict(list(part.items())[:: -(-len(part) // BORDER_EXAMPLES)])
        with warnings.catch_warnings(action="ignore", category=ZooWarning):  # They come again.
            seen = _pictures(few, options.stream, to_the_end=False) if options.crop else ()
            borders = Borders(image for _, image in seen if isinstance(image, Image))
        yield from ((name, image, borders) for name, image in _pictures(part, options.stream))


def write_shots(
    shots: Mapping[str, Shot],
    annotations: Mapping[str, Annotation] | None,
    options: Options,
    folder: Path,
    final: Path,
) -> list[dict[str, str]]:
    """Fill `folder`, which will be moved to `final`, and return the manifest's rows."""
    rows, problems, blank = [], [], []
    tissues = set(map(graph.canonical_label, options.tissues))
    pictures = {}
    for name, shot in shots.items():
        if column := NOT_PICTURES.get(shot.source.suffix.lower()):
            row = _row(name, shot) | {column: _refer(shot.source, name, folder, final)}
            rows += _captioned(row, shot.captions)
        else:
            pictures[name] = shot
    for name, image, borders in track(_cropped(pictures, options), "Importing", len(pictures)):
        if isinstance(image, ZooError):
            problems.append(image)
            continue
        shot, crop = shots[name], borders.crop(image.size)
        row, captions = _row(name, shot), shot.captions
        boxed = annotations and name in annotations and annotations[name].objects
        if captions and not boxed and is_blank(image):
            blank.append(name)
            if not shot.phase:  # The operation goes on, so a phase holds for any view.
                continue
            captions = {}
        if is_video(shot.source) or is_dicom(shot.source) or crop != (0, 0, *image.size):
            row["image"] = f"frames/{name}.jpg"
            _write(folder / row["image"], as_jpeg(image.crop(crop)))
        else:
            row["image"] = _refer(shot.source, name, folder, final)
        if annotations is not None:
            try:
                scene = annotations.get(name, Annotation((), name, ())).graph(
                    image.size, crop, tissues
                )
            except ZooError as error:
                problems.append(error)
                continue
            row["graph"] = f"graphs/{name}.json"
            picture = _relative(final / row["image"], (final / row["graph"]).parent)
            text = graph.as_json(scene.model_copy(update={"image": Path(picture)}))
            _write(folder / row["graph"], text.encode())
        rows += _captioned(row, captions)
    if problems:
        raise ZooError(listed(problems))
    if not rows:
        raise ZooError(
            "Every frame is blank or damaged. Check the videos, or describe other times."
        )
    if blank:
        warn(f"Left out the captions of {counted(len(blank), 'blank frame')}: {some(blank, 5)}.")
    return rows


def _row(name: str, shot: Shot) -> dict[str, str]:
    row = {"id": name, "group": shot.group, "split": shot.split, "phase": shot.phase}
    if shot.time is not None:
        row["time"] = f"{shot.time + shot.offset:.3f}".rstrip("0").rstrip(".")
    return {column: cell or "" for column, cell in row.items()}


def _captioned(row: dict[str, str], captions: Mapping[str, str]) -> list[dict[str, str]]:
    return [row | {"caption": text, "origin": origin} for text, origin in captions.items()] or [row]


def _refer(source: Path, name: str, folder: Path, final: Path) -> str:
    """Return the path to a user's file, or to a copy if a table cannot hold that path."""
    path = _relative(source, final)
    if plain(as_text(path)) == path and "\\" not in path:
        return path
    path = f"frames/{name.removesuffix(source.suffix)}{source.suffix}"
    if source.suffix.lower() != ".json":
        _write(folder / path, source.read_bytes())
        return path
    scene = graph.read_graph(source)
    if scene.image and scene.image.is_file():
        picture = f"{path}{scene.image.suffix}"
        _write(folder / picture, scene.image.read_bytes())
        scene = scene.model_copy(update={"image": Path(Path(picture).name)})
    else:
        scene = scene.model_copy(update={"image": None})
    _write(folder / path, graph.as_json(scene).encode())
    return path


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _relative(path: Path, start: Path) -> str:
    same_drive = path.anchor == start.anchor
    return (Path(os.path.relpath(path, start)) if same_drive else path).as_posix()
