"""Reading a model folder, which may be a stranger's: no pickle, and nothing outside it."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.overrides import TorchFunctionMode

from zoo import outputs, registry
from zoo._util.documents import validated
from zoo.data.graph import read_graph
from zoo.errors import ZooError, some
from zoo.files import cache_folder, check_version, digest, read_json, read_text
from zoo.interfaces import Model
from zoo.model import familiarity, phases
from zoo.model.config import FORMAT_VERSION, Config, remedy
from zoo.model.loaded import LoadedModel
from zoo.model.network import build
from zoo.recipe import Component
from zoo.text import SPECIAL_WORDS, Vocabulary

CONFIG, VOCABULARY, WEIGHTS, CARD = "config.json", "vocab.json", "model.safetensors", "README.md"
LICENSE = "LICENSE"
EXAMPLES = ("example.json", "example.png", "example.jpg", "example.jpeg")
PHASES, PHASE_WEIGHTS, NOTE = "phases.json", "phases.safetensors", "note.toml"
"""A phase model lies beside the rest, so a release that knows none still reads the folder."""
PHASE_FILES = (PHASES, PHASE_WEIGHTS, NOTE)
FILES = (CONFIG, VOCABULARY, WEIGHTS, CARD, LICENSE, *EXAMPLES, *PHASE_FILES)
VOCABULARY_VERSION = 1
M = TypeVar("M", bound=LoadedModel)


def member(folder: Path, name: str) -> Path:
    """Return a file of the folder, which may be absent, but may not be a link to elsewhere."""
    file, root = folder / name, folder.resolve()
    # The Hub's cache is CACHE/models--OWNER--NAME/snapshots/COMMIT, with links to its blobs.
    if root.parent.name == "snapshots" and root.parents[1].name.startswith("models--"):
        root = root.parents[2]
    if file.is_symlink() and not (file.exists() and file.resolve().is_relative_to(root)):
        raise ZooError(f"{file}: a link that leads outside the model folder. Copy the file in.")
    if file.exists() and not file.is_file():
        raise ZooError(f"{file}: not a plain file.")
    return file


def examples(folder: Path) -> list[Path]:
    """Return the inputs that came with a model: a scene graph, a picture, or both."""
    found = [file for name in EXAMPLES if (file := member(folder, name)).exists()]
    for file in found:
        if file.suffix == ".json" and read_graph(file).image not in (None, *found):
            raise ZooError(f'{file}: "image" must be example.png or example.jpg, beside it.')
    return found


def generated_root() -> Path:
    """Return where the folders lie that are written again at each load, such as an ensemble's."""
    return cache_folder() / "models"


def is_generated(folder: Path) -> bool:
    return folder.parent == generated_root()


def is_foreign(folder: Path) -> bool:
    """Whether it holds another library's model."""
    file = member(folder, CONFIG)
    document = read_json(file) if file.exists() else None
    return isinstance(document, dict) and not {"format_version", "zoo_version"} & document.keys()


def read_config(folder: Path) -> Config:
    outputs.settle(folder)
    file = member(folder, CONFIG)
    if not file.exists():
        raise ZooError(f"{folder}: not a model folder, since {CONFIG} is missing.")
    document = read_json(file)
    check_version(document, FORMAT_VERSION, file)
    config = validated(Config, document, str(file))
    # Elsewhere a lexicon may be given by its path. A config may only name a registered one.
    if (config.about.lexicon or "").lower().endswith(".toml"):
        return config.described(lexicon=None)
    return config


SPARE_NUMBERS = 2**27
"""Room for tables and frozen parts, which a network builds but does not store."""
_SHAPED = (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn)


class Budget(TorchFunctionMode):
    """Refuses the tensor by which a config would take a network far past its stored weights.

    Building on the meta device would tell as much, but that imports torch's compiler: seconds.
    """

    def __init__(self, stored: int) -> None:
        super().__init__()
        self._stored, self._left = stored, 2 * stored + SPARE_NUMBERS

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _SHAPED and str(kwargs.get("device") or torch.get_default_device()) != "meta":
            shape = args[0] if args and isinstance(args[0], Sequence) else kwargs.get("size", args)
            self._left -= math.prod(shape)
            if self._left < 0:
                raise ZooError(
                    f"its sizes ask for far more than the {self._stored:,} numbers of the "
                    "weights. Restore the config that was saved with them."
                )
        return func(*args, **kwargs)


def detached(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copy to the CPU. Copies share no memory, so tied weights can be saved."""
    return {
        name: value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, value in tensors.items()
    }


def weights_hash(weights: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(safetensors.torch.save(detached(weights))).hexdigest()


def companions(config: Config, weights: Mapping[str, Tensor]) -> dict[str, bytes]:
    """Return the files that a whole model adds for other libraries. None of them is read here."""
    if config.model is None or config.absent_plugins():
        return {}
    return dict(config.front.companions(config.model.options, weights))


def stored_companions(path: Path) -> dict[str, bytes]:
    config = read_config(path)
    return companions(config, _read_weights(member(path, WEIGHTS))[0]) if config.model else {}


def _read_vocabulary(file: Path, config: Config) -> Vocabulary:
    document = read_json(file)
    check_version(document, VOCABULARY_VERSION, file)
    words = document.get("words")
    if not (
        isinstance(words, list)
        and all(isinstance(word, str) for word in words)
        and tuple(words[: len(SPECIAL_WORDS)]) == SPECIAL_WORDS
    ):
        raise ZooError(f"{file}: `words` must be a list that starts with the special words.")
    spellings = document.get("spellings", {})
    if not (isinstance(spellings, dict) and all(isinstance(s, str) for s in spellings.values())):
        raise ZooError(f"{file}: `spellings` must give a string for each of its words.")
    return Vocabulary(words, config.text, spellings)


def _read_weights(file: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    try:
        with safetensors.safe_open(file, "pt") as stored:
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            metadata = stored.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise ZooError(f"{file}: missing, truncated or damaged ({error}). Copy it again.") from None
    return weights, metadata


def _build(path: Path, config: Config, vocabulary: Vocabulary, stored: int) -> Model:
    try:
        with torch.random.fork_rng([]), Budget(stored):
            network = build(config, vocabulary)
            if test := config.familiarity:
                network.add_module(familiarity.KEY, familiarity.Distance(test.channels, test.rank))
            return network
    except ZooError as error:
        raise ZooError(f"{path / CONFIG}: {error}") from None
    except Exception as error:
        raise ZooError(
            f"{path / CONFIG}: no network can be built with these options "
            f"({type(error).__name__}: {error})."
        ) from error


def _with_options(config: Config, options: Mapping[str, Any]) -> Config:
    """What was measured under the stored options no longer holds under others."""
    if not config.model:
        raise ZooError(
            f"{config.about.name or 'This model'} takes no {some(options)}. Leave it out."
        )
    part = Component(**config.model.model_dump() | dict(options)).with_defaults("whole-model")
    if part == config.model.with_defaults("whole-model"):
        return config
    changed = config.model_copy(
        update={"model": part, "facts": config.facts and config.facts.unmeasured()}
    )
    return changed.described(evaluations=(), findings=())


def read(path: Path, options: Mapping[str, Any] | None = None) -> tuple[Config, Vocabulary, Model]:
    """Read a folder. Weights may be stored in half precision; the network is in fp32."""
    config = read_config(path)
    if absent := config.absent_plugins():
        raise ZooError("\n".join([f"{path}: the model cannot be loaded here.", *absent]))
    config = _with_options(config, options) if options else config
    vocabulary = _read_vocabulary(member(path, VOCABULARY), config)
    file = member(path, WEIGHTS)
    weights, metadata = _read_weights(file)
    if metadata.get("vocabulary") != digest(vocabulary.words):
        raise ZooError(
            f"{path / VOCABULARY} is not the vocabulary that {WEIGHTS} was trained with."
        )
    network = _build(path, config, vocabulary, sum(map(Tensor.numel, weights.values())))
    expected = {name: value.shape for name, value in network.state_dict().items()}
    found = {name: value.shape for name, value in weights.items()}
    if wrong := sorted({name for name, _ in expected.items() ^ found.items()}):
        if options:
            raise ZooError(
                f"The weights in {path} were not made for this choice of {some(options)}. "
                "Leave it out, or train a model with it."
            )
        raise ZooError(f"{file} does not match {CONFIG}: {some(wrong, 3)} differ.")
    network.load_state_dict(weights)
    return config, vocabulary, network


def read_phase_config(path: Path) -> phases.PhaseConfig | None:
    if not (file := member(path, PHASES)).exists():
        return None
    document = read_json(file)
    check_version(document, phases.FORMAT_VERSION, file)
    return validated(phases.PhaseConfig, document, str(file))


def _read_phases(path: Path, network: Model) -> phases.TrainedPhases | None:
    if (config := read_phase_config(path)) is None:
        return None
    if config.model.name not in registry.names(phases.KIND):
        absent = f"the {phases.KIND} {config.model.name!r}, {remedy(config.distribution)}"
        raise ZooError(f"{path}: the model cannot be loaded here.\nIt needs {absent}.")
    file, procedure = member(path, PHASE_WEIGHTS), config.procedure
    weights, _ = _read_weights(file)
    known = procedure.orders and procedure == procedure.seen_through(config.cues)
    if config.cues != network.feature.cues or not known:
        raise ZooError(f"{path / PHASES} was not made for this model. Restore it, or delete it.")
    try:
        with torch.random.fork_rng([]), Budget(sum(map(Tensor.numel, weights.values()))):
            model = config.build()
        model.load_state_dict(weights)
    except Exception as error:
        raise ZooError(f"{file} does not match {PHASES}: {error}") from None
    return phases.TrainedPhases(config, model)


def load(kind: type[M], path: Path, options: Mapping[str, Any]) -> M:
    """Read a folder, with its phase model and the wording of its note if it has them."""
    config, vocabulary, network = read(path, options)
    template = read_text(file) if (file := member(path, NOTE)).exists() else None
    return kind(config, vocabulary, network, path, _read_phases(path, network), template)
