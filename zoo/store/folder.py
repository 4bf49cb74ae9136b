"""The model folder: all that inference needs, and no pickle."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from zoo.errors import ZooError, some
from zoo.files import check_version, digest, read_json, write_bytes, write_json
from zoo.interfaces import Model
from zoo.model import familiarity
from zoo.model.config import FORMAT_VERSION, Config
from zoo.model.network import build
from zoo.recipe import Component
from zoo.store.budget import Budget
from zoo.store.contents import CONFIG, VOCABULARY, WEIGHTS, member, read_config
from zoo.text import SPECIAL_WORDS, Vocabulary

__all__ = [
    "companions",
    "detached",
    "read",
    "read_config",
    "stored_companions",
    "weights_hash",
    "write",
    "write_config",
]

VOCABULARY_VERSION = 1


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


def write_config(path: Path, config: Config) -> None:
    document = config.model_dump(mode="json", exclude={"format_version"})
    write_json(path / CONFIG, {"format_version": FORMAT_VERSION} | document)


def write(
    path: Path, config: Config, vocabulary: Vocabulary, weights: Mapping[str, Tensor]
) -> None:
    # One key only: safetensors writes several in no fixed order.
    metadata = {"vocabulary": digest(vocabulary.words)}
    write_bytes(path / WEIGHTS, safetensors.torch.save(detached(weights), metadata))
    document = {"format_version": VOCABULARY_VERSION, "words": vocabulary.words}
    spellings = {"spellings": vocabulary.spellings} if vocabulary.spellings else {}
    write_json(path / VOCABULARY, document | spellings)
    for name, content in companions(config, weights).items():
        write_bytes(path / name, content)
    write_config(path, config)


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
