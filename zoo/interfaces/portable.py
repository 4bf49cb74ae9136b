"""What a feature gives `zoo export`, so that it runs without torch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from zoo.data.scene import Fact

if TYPE_CHECKING:  # Exports run this file too, and have no pydantic.
    from zoo.data.graph import SceneGraph
    from zoo.data.sample import Sample

Arrays = dict[str, NDArray[Any]]
Run = Callable[[str, Arrays], Arrays]
"""Runs one of the feature's `graphs`, by its name."""


class PortableReader(Protocol):
    """Built as `Reader(run, **options)`. It uses NumPy, Pillow and the standard library alone."""

    def read(self, sample: Sample) -> Any:
        """Check and decode one input, or raise `ZooError`."""

    def join(self, inputs: Sequence[Any]) -> tuple[Arrays, list[dict[Fact, float]] | None]:
        """Return the arguments of `features` for a batch, and each sample's beliefs, if any."""


@dataclass(frozen=True)
class Traced:
    """A torch function that becomes an ONNX graph."""

    function: Callable[..., Any]
    trials: tuple[Arrays, Arrays]
    """Two sets of its keyword arguments. An axis whose lengths differ between them may have any
    length later; in the first, it must be at least 2."""


@dataclass(frozen=True)
class Portable:
    reader: Callable[..., PortableReader]
    """A class at the top of its module. That file is copied, with its package's that it imports."""
    options: Mapping[str, Any]
    """The reader's keywords, as JSON can hold them."""
    features: Traced
    """From the reader's arrays to `Features`."""
    graphs: Mapping[str, Traced] = field(default_factory=dict)
    """Networks that the reader runs itself. Each returns tensors by name."""
    examples: Sequence[SceneGraph] = ()
    """Made-up inputs for the export's check. Without any, pictures are made up."""
    stand_ins: Mapping[str, str] = field(default_factory=dict)
    """For an import that an export lacks, the dotted name of the plugin's own version."""
