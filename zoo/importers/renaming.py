"""The names that pictures had before an annotation tool added its hashes."""

import re
from urllib.parse import unquote

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ROBOFLOW = re.compile(r"(?:[_-](?:jpe?g|png|bmp|webp|tiff?|heic|avif))?[.-]rf[.-][0-9a-z]{16,}$")
_HASHES = (
    _ROBOFLOW,
    re.compile(rf"^(?:{_UUID}|[0-9a-f]{{8,}}+)(?:__|[-_.])"),  # Label Studio's, and the like.
    # A number at the end is a frame's, so a hash there needs a letter.
    re.compile(
        rf"(?:__|[-_.])(?:{_UUID}|(?=[0-9]*[a-f])(?=[a-f]*[0-9])(?:[0-9a-f]{{6,}}|[0-9a-f]{{4}}))$"
    ),
)
_SUFFIX = re.compile(r"\.[a-z]{3,4}$")


def without_address(name: str) -> str:
    """Label Studio names a picture by its address, as in /data/local-files/?d=case%201/a.png."""
    return re.sub(r"/data/upload/\d+|\?[^/]*=.*$", "", unquote(name).replace("?d=", "/"))


def earlier_names(name: str) -> list[str]:
    """Return the file's name without its suffix and with one hash after another taken off."""
    stem, found = _SUFFIX.sub("", name.lower()), list[str]()
    for pattern in _HASHES * 2:
        if (shorter := pattern.sub("", stem)) not in ("", stem):
            found.append(stem := shorter)
    return found


def by_roboflow(name: str) -> bool:
    return bool(_ROBOFLOW.search(_SUFFIX.sub("", name.lower())))


def loosely(stem: str) -> str:
    """Tools replace or drop the spaces, dots and brackets in a name."""
    return "_".join(re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<!\d)0+(?=\d)", "", stem)))
