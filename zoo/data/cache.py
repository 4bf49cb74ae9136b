"""Frozen embeddings on disk, a file a sample, so that RAM does not grow with the data."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from zoo.files import atomic, cache_folder, digest

FORMAT_VERSION = 1


def entry(key: str) -> Path:
    name = digest(key)
    return cache_folder() / "features" / f"v{FORMAT_VERSION}" / name[:2] / f"{name[2:40]}.npy"


def fetch(path: Path) -> Tensor | None:
    """Return the stored embedding, or None if there is none or it is damaged."""
    try:
        return torch.from_numpy(np.load(path))  # A memory map would keep its file open.
    except (OSError, ValueError, EOFError):
        return None


def store(path: Path, embedding: Tensor) -> None:
    with atomic(path, durable=False) as partial:
        np.save(partial, embedding.contiguous().cpu().numpy())
