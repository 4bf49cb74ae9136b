"""What the names of folders and files tell: the split, and the video."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from zoo.errors import ZooError

SPLITS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "holdout"), "test"),
}
_FILLER = re.compile(
    r"(?:jpeg)?images?|imgs?|frames?|videos?|labels?|labeltxt|annotations?|instances|coco|yolo|voc"
    r"|data|dataset|set|split|obj|seg|default|(?:19|20)[0-9]{2}"
)
FRAMES_OF_A_VIDEO = 3
_FRAME_NAME = re.compile(r"(.*[0-9].*?)[ ._-]+(?:(?:frame|img|f)[ _-]?)?[0-9]+\.\w+", re.IGNORECASE)


@lru_cache(4096)
def _telling(name: str) -> list[str]:
    return [
        word for word in re.findall(r"[^\W\d_]+|\d+", name.lower()) if not _FILLER.fullmatch(word)
    ]


def split_of(name: str) -> str | None:
    """Read `Valid`, `train2017`, `obj_train_data` or `test set`. `test3` names no split."""
    words = _telling(name)
    return SPLITS.get(words[0]) if len(words) == 1 else None


def split_named(name: str) -> str:
    if not (split := split_of(name)):
        raise ZooError(f"the split {name!r} is not train, val or test.")
    return split


def split_along(folders: Iterable[str]) -> str | None:
    """Return the split that the innermost of these folders to name one names."""
    return next(filter(None, map(split_of, reversed(list(folders)))), None)


def own_folders(folders: Iterable[str]) -> list[str]:
    """Leave out those that name a split or a kind of file, and so say nothing of the video."""
    return [f for f in folders if f.isdigit() or (_telling(f) and not split_of(f))]


def groups_by_path(paths: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Return each file's video, as its folders tell or else its name. Empty if neither does.

    A path is given in parts. `train/case1/images/7.png` and `case1_0007.png` are of `case1`.
    """
    folders = {key: own_folders(path[:-1]) for key, path in paths.items()}
    shared = 0
    while len(firsts := {tuple(own[shared : shared + 1]) for own in folders.values()}) == 1:
        if firsts == {()}:
            return groups_by_name({key: path[-1] for key, path in paths.items()})
        shared += 1
    groups = {}
    for key, own in folders.items():
        own = own[shared:]
        while any(map(_has_digit, own[:-1])) and not _has_digit(own[-1]):  # As in case1/left.
            own.pop()
        if len(own) == 1 and own[0].isdigit() and (split := split_along(paths[key][:-1])):
            own.insert(0, split)  # Each split may count its videos from 1.
        groups[key] = "/".join(own) or "."
    return groups if len(set(groups.values())) > 1 else {}


def _has_digit(name: str) -> bool:
    return any(map(str.isdigit, name))


def groups_by_name(names: Mapping[str, str]) -> dict[str, str]:
    groups = {
        key: found[1] for key, name in names.items() if (found := _FRAME_NAME.fullmatch(name))
    }
    told = 1 < len(set(groups.values())) <= len(names) / FRAMES_OF_A_VIDEO
    return groups if told and len(groups) == len(names) else {}
