"""A third party's plugin. Every `zoo` command imports this file, so it imports no torch."""

from pathlib import Path

import zoo


@zoo.hookimpl
def zoo_register(registry: zoo.Registrar) -> None:
    registry.add("decoder", "gru", "zoo_example.gru:GRUDecoder", "A GRU that sees the mean region")
    registry.add("reward", "word-f1", "zoo_example.reward:WordF1", "F1 of words, in any order")
    registry.add_folder(Path(__file__).parent)
