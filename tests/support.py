"""Small recipes and data that tests share."""

import functools
import os
from dataclasses import replace

from zoo.importers.datasets import load_data
from zoo.recipe import Recipe, load_recipe

SIZES = {"width": 32, "layers": 1, "heads": 2, "hidden": 32}
SCENE = {
    "width": 1280,
    "height": 1024,
    "objects": [
        {"label": "kidney", "box": [300, 340, 900, 940]},
        {"label": "prograsp_forceps", "box": [10, 420, 520, 640]},
    ],
}


def tiny_recipe(overrides=()):
    """An SGT that trains on the demo data in about a second."""
    recipe = Recipe.model_validate(
        {
            "name": "tiny",
            "precision": "fp32",
            "calibration": {"method": "none"},
            "feature": {"name": "scene-graph", "jitter": 0.01},
            "encoder": {"name": "sgt", "prototypes": 4, **SIZES},
            "decoder": {"name": "meshed", **SIZES},
            "text": {"max_words": 20},
            "validation": {"beam": 1},
            "phase": [
                {"objective": "xe", "epochs": 2, "lr": 1e-2, "batch_size": 16, "keep": "last"},
                {"objective": "scst", "epochs": 1, "lr": 1e-4, "candidates": 2, "keep": "last"},
            ],
        }
    )
    return load_recipe(recipe, overrides)


@functools.cache
def _demo(track, cache):
    """The frames lie in the cache, so another cache needs another reading."""
    return load_data("demo", track)


def small_demo(track="boxes", every=8):
    """Every few frames of the synthetic demo data."""
    data = _demo(track, os.environ.get("ZOO_CACHE"))
    return replace(data, splits={name: rows[::every] for name, rows in data.splits.items()})
