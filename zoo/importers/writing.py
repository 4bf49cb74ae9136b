"""Writing the frames and the scene graphs of an import."""

import io
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from PIL.Image import Image

from zoo._util.progress import track
from zoo.data import graph
from zoo.data.images import Borders, open_image
from zoo.errors import ZooError, ZooWarning, listed, warn
from zoo.importers.annotations.annotation import Annotation
from zoo.importers.media import is_video
from zoo.importers.options import Options
from zoo.importers.plan import Shot
from zoo.video import reader as video

BORDER_EXAMPLES = 12


def _pictures(
    shots: Mapping[str, Shot], stream: int | None
) -> Iterator[tuple[str, Image | ZooError]]:
    """Read the shots of one video or one folder. Those where a video is damaged are left out."""
    source, lost = next(iter(shots.values())).source, 0
    recording = video.Recording(source, stream)
    frames = recording.frames_at(shot.time or 0 for shot in shots.values())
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
        except ZooError as error:
            yield name, ZooError(f"{shot.where}: {error}")
            if is_video(source):
                return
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
            seen = _pictures(few, options.stream) if options.crop else ()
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
    rows, problems = [], []
    tissues = set(map(graph.canonical_label, options.tissues))
    for name, image, borders in track(_cropped(shots, options), "Importing", len(shots)):
        if isinstance(image, ZooError):
            problems.append(image)
            continue
        shot, crop = shots[name], borders.crop(image.size)
        row = {"id": name, "group": shot.group or "", "split": shot.split or ""}
        if shot.time is not None:
            row["time"] = f"{shot.time + shot.offset:.3f}".rstrip("0").rstrip(".")
        if is_video(shot.source) or crop != (0, 0, *image.size):
            row["image"], encoded = f"frames/{name}.jpg", io.BytesIO()
            # Saving straight to a file, Pillow does not notice a write that was cut short.
            image.crop(crop).save(encoded, "JPEG", quality=95, subsampling=0)
            _write(folder / row["image"], encoded.getvalue())
        else:
            row["image"] = _relative(shot.source, final)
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
        rows += [row | {"caption": caption} for caption in shot.captions]
    if problems:
        raise ZooError(listed(problems))
    if not rows:
        raise ZooError("No frame could be read. Copy the videos again, or describe other times.")
    return rows


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def _relative(path: Path, start: Path) -> str:
    same_drive = path.anchor == start.anchor
    return (Path(os.path.relpath(path, start)) if same_drive else path).as_posix()
