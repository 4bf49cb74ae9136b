"""Tuning of the C allocator, for the `zoo` command. As a library we leave the process alone."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, not give each tensor fresh pages that must fault in."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 256 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 512 * 2**20)
        libc.mallopt(_ARENA_MAX, 1)  # Other threads' arenas give their pages back regardless.
