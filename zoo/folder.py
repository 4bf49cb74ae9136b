"""The model folder: all that inference needs, and no pickle."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from torch import Tensor

from zoo.config import FORMAT_VERSION, Config
from zoo.errors import ZooError, explain, some
from zoo.files import check_version, digest, read_json, write_bytes, write_json, write_text
from zoo.hub.card import render_card
from zoo.network import Network
from zoo.text import SPECIAL_WORDS, Vocabulary

CONFIG, VOCABULARY, WEIGHTS, CARD = "config.json", "vocab.json", "model.safetensors", "README.md"


def detached(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copy to the CPU. Copies share no memory, so tied weights can be saved."""
    return {
        name: value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, value in tensors.items()
    }


def write_config(path: Path, config: Config) -> None:
    """Write the config, and the card that is made from it."""
    write_text(path / CARD, render_card(config))
    write_json(path / CONFIG, config.model_dump(mode="json"))


def write(
    path: Path, config: Config, vocabulary: Vocabulary, weights: Mapping[str, Tensor]
) -> None:
    # One key only: safetensors writes several in no fixed order.
    metadata = {"vocabulary": digest(vocabulary.words)}
    write_bytes(path / WEIGHTS, safetensors.torch.save(detached(weights), metadata))
    write_json(path / VOCABULARY, {"format_version": FORMAT_VERSION, "words": vocabulary.words})
    write_config(path, config)


def read_config(path: Path) -> Config:
    if not (path / CONFIG).is_file():
        raise ZooError(f"{path}: not a model folder, since {CONFIG} is missing.")
    document = read_json(path / CONFIG)
    check_version(document, FORMAT_VERSION, path / CONFIG)
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        raise explain(error, str(path / CONFIG)) from None


def _read_vocabulary(file: Path, config: Config) -> Vocabulary:
    document = read_json(file)
    check_version(document, FORMAT_VERSION, file)
    words = document.get("words")
    if not (
        isinstance(words, list)
        and all(isinstance(word, str) for word in words)
        and tuple(words[: len(SPECIAL_WORDS)]) == SPECIAL_WORDS
    ):
        raise ZooError(f"{file}: `words` must be a list that starts with the special words.")
    return Vocabulary(words, config.text)


def read(path: Path) -> tuple[Config, Vocabulary, Network]:
    config = read_config(path)
    vocabulary = _read_vocabulary(path / VOCABULARY, config)
    file = path / WEIGHTS
    try:
        with safetensors.safe_open(file, "pt") as stored:
            weights = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            metadata = stored.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise ZooError(f"{file}: missing, truncated or damaged ({error}). Copy it again.") from None
    if metadata.get("vocabulary") != digest(vocabulary.words):
        raise ZooError(
            f"{path / VOCABULARY} is not the vocabulary that {WEIGHTS} was trained with."
        )
    with torch.random.fork_rng([]):
        network = Network.build(config, len(vocabulary))
    expected = {name: value.shape for name, value in network.state_dict().items()}
    found = {name: value.shape for name, value in weights.items()}
    if wrong := sorted({name for name, _ in expected.items() ^ found.items()}):
        raise ZooError(f"{file} does not match {CONFIG}: {some(wrong, 3)} differ.")
    network.load_state_dict(weights)
    return config, vocabulary, network
