"""What a dataset plugin gives: splits of samples."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from PIL.Image import Image

from zoo._util.progress import track
from zoo.data.graph import SceneGraph
from zoo.errors import ZooError, suggest
from zoo.files import cache_folder, digest

Track = Literal["image", "boxes", "links"]
Labels = Literal["captions", "phases", "any"]
PRIVATE = "private-"
progress = track
"""The progress bar, for a plugin that must prepare files before it can give its samples."""


@dataclass(frozen=True, slots=True)
class Mask:
    """A picture of the frame's shape, in which the value i marks `labels[i]`."""

    file: Path
    labels: tuple[str, ...]
    """The first is the background. Any larger value marks pixels without a label."""


@dataclass(frozen=True, slots=True)
class Sample:
    id: str
    references: tuple[str, ...] = ()
    image: Path | Image | None = None
    graph: SceneGraph | None = None
    group: str | None = None
    """The video or patient. No group lies on both sides of a split."""
    time: float | None = None
    features: Path | None = None
    """An `.npy` or `.npz` file that the user computed."""
    mask: Mask | None = None
    view: int = 0
    """Which altered copy of the picture to read, for a feature with `views`. 0 is the picture."""
    phase: str | None = None
    """The step of the operation, such as `calot_triangle_dissection`."""
    instruments: tuple[str, ...] | None = None
    """Those that are labelled as in view: none in an empty view, and None if nobody looked."""


@dataclass(frozen=True, slots=True)
class PhaseSpan:
    name: str
    start: float
    end: float


@dataclass(frozen=True)
class Data:
    name: str
    splits: Mapping[str, Sequence[Sample]]
    """Any of `train`, `val` and `test`, and `boxes`: uncaptioned samples for a `feature` phase."""
    about: str = ""
    """The credit and the terms, for model cards."""
    caveats: tuple[str, ...] = ()
    """What every table and card must say, such as that the captions are templated."""
    synthetic: bool = False
    lexicon: str | None = None
    """The registered lexicon that reads these captions."""
    public: bool = False
    """Whether anyone can get the data, so that its name and its groups' names may be shared."""
    protocol: str = ""
    """The name of these splits, for a data set that is split in several ways."""
    triplets: tuple[tuple[str, str | None, str | None], ...] = ()
    """Its fixed list of (instrument, verb, target), if any. An idle instrument has no verb."""
    phases: tuple[str, ...] = ()
    """The names of its phases, in their usual order."""
    timelines: Mapping[str, tuple[PhaseSpan, ...]] = field(default_factory=dict)
    """The phases of further operations, of which it has no frames."""
    former: "Data | None" = field(default=None, compare=False, repr=False)
    """As release 0.1 grouped and split it, if that differs. Runs begun then resume on this."""

    def having(self, labels: Labels) -> "Data":
        """Keep the samples that a captioning model, or a phase model, can learn from."""

        def usable(sample: Sample) -> bool:
            if labels == "phases":
                return sample.phase is not None
            return labels == "any" or bool(sample.references) or sample.phase is None

        if all(usable(sample) for split in self.splits.values() for sample in split):
            return self
        kept = {name: list(filter(usable, split)) for name, split in self.splits.items()}
        if not any(kept.values()):
            held = "captions" if labels == "phases" else "phases"
            raise ZooError(
                f"{self.name} has {held} but no {labels}, and this model needs {labels}. Add a "
                f"{labels[:-1]} column, or choose a model of {held} from `zoo list`."
            )
        return replace(self, splits={name: split for name, split in kept.items() if split})

    @cached_property
    def shared_name(self) -> str:
        """What cards and signatures call it: if it is private, a hash of its ids and captions."""
        if self.public:
            return self.name
        samples = (s for split in self.splits.values() for s in split if s.references or s.phase)
        return PRIVATE + digest(sorted((s.id, s.references or (s.phase,)) for s in samples))[:8]

    def with_protocol(self, name: str) -> str:
        """Return `name@protocol`, as `--data` takes it."""
        return f"{name}@{self.protocol}" if self.protocol else name

    def split(self, name: str) -> Sequence[Sample]:
        if not self.splits.get(name):
            filled = [key for key, samples in self.splits.items() if samples]
            raise ZooError(
                f"{self.with_protocol(self.name)} has no {name!r} split. {suggest(name, filled)}"
            )
        return self.splits[name]


@dataclass(frozen=True)
class Download:
    """Files that anyone may fetch, with `zoo data get`."""

    name: str
    terms: str
    files: Mapping[str, tuple[str, str]]
    """Each file's name, with its address and its SHA-256."""

    @property
    def folder(self) -> Path:
        return cache_folder() / "data" / self.name


class Dataset(ABC):
    """Reads one layout of files."""

    layout: ClassVar[str] = ""
    """How to get the data and which files are expected. Shown when they are absent."""
    download: ClassVar[Download | None] = None
    protocols: ClassVar[tuple[str, ...]] = ()
    """The ways of splitting it that `read_protocol` knows. A user writes `PATH@NAME`."""
    cross_validations: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Names for several `protocols` that test different groups, to benchmark as folds."""
    phase_names: ClassVar[Mapping[str, str]] = {}
    """Its makers' spelling of each phase, with ours. An import of their files takes ours too."""

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Say, cheaply, whether `path` is in this layout."""

    @abstractmethod
    def read(self, path: Path, track: Track) -> Data:
        """Read the splits. Graphs carry `relations` on the links track only."""

    def read_protocol(self, path: Path, track: Track, protocol: str) -> Data:
        """Read the splits of one of `protocols`, and put its name in `Data.protocol`."""
        raise NotImplementedError

    def default_path(self) -> Path | None:
        """Return the folder that the data set's bare name stands for, if it is ready."""
        stored = self.download
        if stored and all((stored.folder / name).is_file() for name in stored.files):
            return stored.folder
        return None
