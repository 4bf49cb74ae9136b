"""`owner/name[@revision]`: a model's place on the Hub."""

import re
from dataclasses import dataclass

from zoo.errors import ZooError

_PART = r"\w(?:[\w.-]{0,94}\w)?"
_ADDRESS = re.compile(rf"({_PART}/{_PART})(?:@(\w[\w./+-]*))?", re.ASCII)


@dataclass(frozen=True)
class Address:
    repository: str
    revision: str | None = None

    def __str__(self) -> str:
        return f"{self.repository}@{self.revision}" if self.revision else self.repository

    @classmethod
    def match(cls, text: str) -> "Address | None":
        found = _ADDRESS.fullmatch(text)
        if not found or ".." in text or "--" in found[1] or found[1].endswith(".git"):
            return None
        return cls(found[1], found[2])

    @classmethod
    def parse(cls, text: str) -> "Address":
        if address := cls.match(text):
            return address
        raise ZooError(
            f"{text!r} is not a Hub address. Write OWNER/NAME, in letters, digits and - _ ."
        )
