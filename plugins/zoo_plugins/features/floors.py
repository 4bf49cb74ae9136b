"""What the floors of the image track see. Changing it changes every table's floors."""

from collections.abc import Sequence
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor

from zoo.errors import ZooError
from zoo.interfaces import Feature, Features, Sample
from zoo_plugins.features.image import ImageVector

BACKBONE: dict[str, Any] = {"backbone": "vit_small_patch14_dinov2.lvd142m", "size": 224}


class PictureVector(ImageVector):
    def __init__(self) -> None:
        super().__init__(**BACKBONE)


class ArrayVector(Feature):
    """Each array of a sample's precomputed features, averaged over all but its last axis."""

    def read(self, sample: Sample) -> Tensor:
        assert sample.features is not None
        try:
            with sample.features.open("rb") as file:
                stored = np.load(file, allow_pickle=False)
                arrays = [stored] if isinstance(stored, np.ndarray) else _floats(stored)
                means = [a.reshape(-1, a.shape[-1]).mean(0, dtype=np.float32) for a in arrays]
            return torch.from_numpy(np.asarray_chkfinite(np.concatenate(means)))[None]
        except (OSError, ValueError, TypeError, IndexError, EOFError, BadZipFile) as error:
            raise ZooError(f"{sample.features}: no readable array of numbers ({error}).") from None

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        rows = [row for row in embedded if row is not None]
        if len({row.shape for row in rows}) > 1:
            raise ZooError("The precomputed features differ in their number of channels.")
        return Features(torch.stack(rows), torch.ones(len(rows), 1, dtype=torch.bool))


def _floats(archive: np.lib.npyio.NpzFile) -> list[Any]:
    """Beside its features, an archive may hold an id or a count."""
    arrays = [archive[name] for name in sorted(archive.files)]
    return [a for a in arrays if a.ndim and a.dtype.kind == "f"] or arrays
