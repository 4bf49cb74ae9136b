"""Draw explain.png from the synthetic demo data, with the tests' tiny SGT.

PYTHONPATH=tests python docs/images/draw_attention.py
"""

import tempfile
from pathlib import Path

import zoo
from support import tiny_recipe
from zoo.importers.datasets import load_data
from zoo.report.attention import attend
from zoo.report.drawing import draw

with tempfile.TemporaryDirectory() as work:
    recipe = tiny_recipe({"xe.epochs": 8, "scst.epochs": 0})
    model = zoo.train(recipe, data="demo", out=Path(work, "model"))
    sample, about = load_data("demo", "boxes").split("test")[0], model.config.about
    sheet = draw(attend(model, sample, model.search()), about.name, about.caveats)
    sheet.quantize(256).save(Path(__file__).with_name("explain.png"), optimize=True)
