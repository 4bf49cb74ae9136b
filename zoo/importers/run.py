"""`zoo data import`: it writes all of its folder, or none."""

from collections.abc import Sequence
from pathlib import Path

from zoo.data.manifest import write_manifest
from zoo.errors import ZooError
from zoo.files import new_folder
from zoo.importers import subtitles
from zoo.importers.matching import match_boxes
from zoo.importers.media import Media, is_video
from zoo.importers.options import Options
from zoo.importers.plan import Plan, Shot
from zoo.importers.splitting import assign_splits
from zoo.importers.writing import write_shots


def import_data(paths: Sequence[Path], out: Path, options: Options) -> list[dict[str, str]]:
    """Make the folder `out`, and return the rows of its manifest."""
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise ZooError(f"{out} already exists, and is not overwritten. Choose another --out.")
    if out.resolve() == Path.cwd():
        raise ZooError("--out is the working folder. Choose a new one, such as --out data.")
    media = Media(paths, options.fps, options.stream)
    plan = Plan(media, options.every)
    plan.read(options.captions or _subtitles_beside(paths), options.columns, options.sheet)
    shots = _named(media, list(plan.shots.values()))
    annotations = match_boxes(media, shots, options) if options.boxes else None
    exported = {name: found.split for name, found in (annotations or {}).items() if found.split}
    assign_splits(shots, media, exported, options)
    with new_folder(out) as folder:
        rows = write_shots(shots, annotations, options, folder, out.resolve())
        write_manifest(folder / "manifest.csv", rows)
    return rows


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
