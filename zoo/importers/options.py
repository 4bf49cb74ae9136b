"""What the user chose for an import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zoo import limits
from zoo.errors import ZooError


@dataclass(frozen=True)
class Options:
    captions: Sequence[Path] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    every: float = 1.0
    fps: float | None = None
    crop: bool = False
    boxes: Path | None = None
    labels: Path | None = None
    tissues: Sequence[str] = ()
    held_out: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The groups of `val` and of `test`."""
    by_sample: bool = False
    boxes_on: str | None = None
    """`shown` or `stored`: what boxes were drawn on, where a picture has an EXIF rotation."""
    stream: int | None = None

    def __post_init__(self) -> None:
        for flag, value in (("--every", self.every), ("--fps", self.fps)):
            if value is not None and not limits.FRAME_INTERVAL <= value <= 1e6:
                raise ZooError(f"{flag} must be from {limits.FRAME_INTERVAL} to a million.")
        if (self.labels or self.tissues or self.boxes_on) and not self.boxes:
            raise ZooError("--labels, --tissue and --boxes-on describe boxes. Add --boxes.")
        if self.boxes_on not in (None, "shown", "stored"):
            raise ZooError(f"--boxes-on is shown or stored, not {self.boxes_on!r}.")
