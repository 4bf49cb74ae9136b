"""The names that people and tools give to splits, in cells and in paths."""

import re
from collections.abc import Iterable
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
