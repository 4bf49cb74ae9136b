"""`zoo data import`: it writes all of its folder, or none."""

from collections.abc import Sequence
from pathlib import Path

from zoo import outputs
from zoo.data.manifest import SUFFIXES, write_manifest
from zoo.importers import subtitles
from zoo.importers.matching import match_boxes
from zoo.importers.media import Media, is_video
from zoo.importers.names import files_under
from zoo.importers.options import Options
from zoo.importers.plan import Plan, Shot
from zoo.importers.splitting import assign_splits
from zoo.importers.writing import write_shots


def import_data(paths: Sequence[Path], out: Path, options: Options) -> list[dict[str, str]]:
    """Make the folder `out`, and return the rows of its manifest."""
    with outputs.new_folder(out) as folder:
        media = Media(paths, options.fps, options.stream)
        plan = Plan(media, options.every)
        sheets = _sheets(options.captions) or _subtitles_beside(paths)
        plan.read(sheets, options.columns, options.sheet)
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
