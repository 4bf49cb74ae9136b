"""The recordings among many files: which are videos, and which are the chapters of one."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from zoo._util.progress import note
from zoo.data.chapters import chapters, kin
from zoo.data.inputs import is_video, natural_order
from zoo.errors import some, warn


def files_under(folder: Path, without: str = "") -> Iterator[Path]:
    """Yield the files at any depth, but for hidden ones and those in a folder called `without`."""

    def unreadable(error: OSError) -> None:
        warn(f"{error.filename}: {error.strerror}. What lies there is left out.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if name != without and name[0] != "."]
        folders.sort(key=lambda name: natural_order(Path(name)))
        files = (Path(parent, name) for name in names if name[0] != ".")
        yield from sorted(files, key=natural_order)


def videos_under(folder: Path, without: str = "") -> list[Path]:
    return list(filter(is_video, files_under(folder, without)))


def recordings(videos: Iterable[Path], joined: bool | None = None) -> list[tuple[Path, ...]]:
    """Group videos as operations. A folder's are all `joined`, or none, or those so named."""
    places = {file: place for place, file in enumerate(dict.fromkeys(videos))}
    beside: dict[object, list[Path]] = defaultdict(list)
    for file in places:
        beside[file.parent, joined or file.suffix.lower()].append(file)
    found: list[tuple[Path, ...]] = []
    for files in beside.values():
        named = {file.stem: file for file in files}
        series = [tuple(map(named.__getitem__, parts)) for parts in chapters(named).values()]
        if joined:
            whole = [parts for parts in series if len(parts) == len(files)]
            found += whole or [tuple(sorted(files, key=natural_order))]
            continue
        families = [{named[name] for name in family} for family in kin(named)]
        for parts in series if joined is None else ():
            if any(family.issuperset(parts) for family in families):
                found.append(parts)
            elif len(parts) > 1:
                names = some((file.name for file in parts), 3)
                note(f"{names} are separate cases. To join them, give just those and --chapters.")
    grouped = {file for parts in found for file in parts}
    found += [(file,) for file in places if file not in grouped]
    return sorted(found, key=lambda parts: min(map(places.__getitem__, parts)))
