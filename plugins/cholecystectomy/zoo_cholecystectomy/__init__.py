"""Registers the weights `sgt-cholecystectomy`."""

from pathlib import Path

import zoo


@zoo.hookimpl
def zoo_register(registry: zoo.Registrar) -> None:
    registry.add_folder(Path(__file__).parent)
