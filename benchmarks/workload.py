"""The Transformer of Zhang et al. 2021, with random weights and random regions."""

import torch

from zoo.model.config import Config
from zoo.model.devices import fast_at_bf16
from zoo.model.network import Network, build
from zoo.recipe import Component, load_recipe
from zoo.text import SPECIAL_WORDS, Vocabulary

LAYERS, WIDTH, HEADS, HIDDEN = 6, 512, 8, 2048
REGIONS, CHANNELS, WORDS, BEAM, TOKENS = 196, 2048, 2212, 5, 16


def network(device: torch.device) -> Network:
    recipe = load_recipe("transformer-paper")
    feature = Component.model_validate({"name": "precomputed", "channels": CHANNELS})
    config = Config(feature=feature, encoder=recipe.encoder, decoder=recipe.decoder)
    words = [*SPECIAL_WORDS, *map(str, range(WORDS - len(SPECIAL_WORDS)))]
    built = build(config, Vocabulary(words, config.text))
    assert isinstance(built, Network)
    return built.to(device)


def precisions(device: torch.device) -> list[str]:
    """Return those worth timing. Emulated bf16 is many times slower than fp32, for everyone."""
    return ["fp32", *["bf16"] * fast_at_bf16(device), *["int8"] * (device.type == "cpu")]


def search_flops() -> int:
    """Count the multiplications and additions that one image's search needs."""
    square, feed_forward = WIDTH * WIDTH, 2 * WIDTH * HIDDEN
    region = CHANNELS * WIDTH + LAYERS * (6 * square + feed_forward + 2 * REGIONS * WIDTH)
    attention = 2 * WIDTH * (REGIONS + TOKENS // 2)
    token = LAYERS * (6 * square + feed_forward + attention) + WIDTH * WORDS
    return 2 * (REGIONS * region + (1 + BEAM * (TOKENS - 1)) * token)
