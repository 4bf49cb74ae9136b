"""Synthetic frames in which each instrument is a coloured square, and a tiny model of them."""

import random

import numpy as np
from PIL import Image, ImageDraw

import zoo
from support import tiny_recipe
from zoo.data.sample import Data, Mask, Sample
from zoo_plugins.features.surgical_scene.views import LIGHT

OLD = """format_version = 1
instruments = { hook = [], grasper = ["forceps"], clipper = [] }
verbs = { pull = "pulling", clip = "clipping" }
targets = { liver = [], duct = [] }
"""
COLOURS = {"hook": "blue", "grasper": "lime", "clipper": "white", "stapler": "yellow"}
ACTS = {"clipper": "clipping the duct", "stapler": "firing the colon"}
FEATURE = {"name": "predicted-scene", "backbone": "test_vit", "pretrained": False, "blocks": [1]}
FEATURE |= {"size": [64, 80], "width": 16, "views": 0, "seconds": 0}
QUICK = {"phase.0.epochs": 2, "phase.0.lr": 0.05, "xe.epochs": 1, "search.max_length": 8}


def frames(folder, tools, count, videos=2, smoky=False):
    """Each frame has one square, with its caption and its mask. Every third is smoky if asked."""
    folder.mkdir()
    draw, noise, found = random.Random(0), np.random.default_rng(count), []
    for n in range(count):
        tool, (x, y) = tools[n % len(tools)], (draw.randrange(48), draw.randrange(32))
        picture = Image.fromarray((noise.integers(-25, 25, (64, 80, 3)) + LIGHT).astype("u1"))
        mask, caption = Image.new("L", (80, 64)), f"the {tool} is "
        caption += ACTS.get(tool, "pulling the liver")
        if smoky and n % 3 == 0:
            ImageDraw.Draw(picture).rectangle((0, 0, 79, 63), outline="gray", width=10)
            caption += " and smoke"
        ImageDraw.Draw(picture).rectangle((x, y, x + 31, y + 31), COLOURS.get(tool, "lime"))
        ImageDraw.Draw(mask).rectangle((x, y, x + 31, y + 31), 1)
        picture.save(image := folder / f"{n}.png")
        mask.save(folder / f"{n}-mask.png")
        mask = Mask(folder / f"{n}-mask.png", ("background", "tool"))
        group = f"{folder.name}{n * videos // count}"
        found.append(Sample(f"{n}", (caption,), image, group=group, time=9 * n, mask=mask))
    return found


def first_model(home):
    (home / "old.toml").write_text(OLD)
    heads = {"objective": "feature", "epochs": 14, "lr": 1e-2, "batch_size": 12}
    phases = [heads | {"losses": {"anatomy": 5}}, {"objective": "xe", "epochs": 1}]
    recipe = tiny_recipe({"feature": FEATURE, "phase": phases, "validation.share": 0})
    data = Data("old", {"train": frames(home / "old", ["hook", "grasper", "clipper"], 48)})
    return zoo.train(recipe, data=data, out=home / "parent", lexicon=home / "old.toml")
