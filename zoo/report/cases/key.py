"""The key of a folder of cases: which recording each neutral name stands for. It is private."""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from zoo._util.documents import validated
from zoo.files import check_version, read_json, write_text

FORMAT_VERSION = 1
KEY = "private/key.json"


class Entry(BaseModel):
    model_config = ConfigDict(extra="allow")  # What a user adds is kept.

    files: list[str]
    """Where its videos were last seen, in order."""
    made_with: str = ""
    """A hash of the model and the options that made its report."""
    problem: str = ""
    """Why the last attempt at it failed."""


class Key(BaseModel):
    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    cases: dict[str, Entry] = {}
    """By name, in the order in which they came."""


def read_key(out: Path) -> Key:
    if not (out / KEY).exists():
        return Key()
    check_version(document := read_json(out / KEY), FORMAT_VERSION, out / KEY)
    return validated(Key, document, out / KEY)


def write_key(key: Key, out: Path) -> None:
    # In ASCII, since a file's name need not be valid UTF-8.
    write_text(out / KEY, json.dumps(key.model_dump(), indent=1) + "\n")
