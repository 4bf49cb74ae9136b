"""Knowing a recording by its content, whatever its files are called."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

SAMPLED_BYTES, SAMPLED_FILES = 2**18, 16


def fingerprint(files: Sequence[Path]) -> str | None:
    """Hash the files' sizes and a few parts of them. None if one cannot be read.

    Stored reports and corrections hold these, and a report's page computes the same of one file.
    """
    found = hashlib.sha256()
    try:
        found.update(repr([file.stat().st_size for file in files]).encode())
        for file in files[:: len(files) // SAMPLED_FILES + 1]:
            with file.open("rb") as content:
                for third in range(3):
                    content.seek(file.stat().st_size * third // 3)
                    found.update(content.read(SAMPLED_BYTES))
    except OSError:
        return None
    return found.hexdigest()[:32]
