"""Downloading one file."""

import http.client
import urllib.request

from zoo.errors import ZooError


def fetch(address: str, most: int, timeout: float, remedy: str) -> bytes:
    """Return up to `most` bytes. The `remedy` is what else the user can do if that fails."""
    # pooch 1.9 would add five packages (3.8 MB), and sets no limit on a download's size.
    try:
        with urllib.request.urlopen(address, timeout=timeout) as response:
            content: bytes = response.read(most)
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise ZooError(f"Could not download {address}: {cause}. Try again, or {remedy}.") from None
    return content
