"""`precision = auto` means bf16 on some machines, so every part is trained in it on all of them."""

import json
import math

import pytest
import torch

import zoo
from support import SIZES, small_demo, tiny_recipe

RESNET = {"backbone": "resnet18.a1_in1k", "size": 32}
GRID, NARROW = {"name": "image-grid", **RESNET, "grid": 2}, {"width": 16}
LINEAR = {"name": "linear", **NARROW, "centre": True}
PARTS = {
    "crops": {"feature": {"name": "scene-graph", **RESNET}},
    "m2t": {"feature": GRID, "encoder": {"name": "m2t", **SIZES}},
    "cida": {"feature": GRID | {"finetune": True}, "encoder": {"name": "cida", **SIZES}},
    "lstm": {
        "feature": {"name": "image-vector", **RESNET},
        "encoder": LINEAR,
        "decoder": {"name": "lstm", **NARROW},
    },
    "birnn": {"encoder": LINEAR, "decoder": {"name": "birnn", **NARROW}},
    "soft-attention": {"encoder": LINEAR, "decoder": {"name": "soft-attention", **NARROW}},
    "xlan": {side: {"name": "xlan", **NARROW, "heads": 2} for side in ("encoder", "decoder")},
}


@pytest.mark.parametrize("name", PARTS)
def test_both_phases_run_in_bf16_and_keep_fp32_weights(name, tmp_path):
    short = {"text.max_words": 6, "validation.monitor": "loss"}
    recipe = tiny_recipe(PARTS[name] | short | {"precision": "bf16"})
    model = zoo.train(recipe, data=small_demo(every=40), out=tmp_path, device="cpu")
    log = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    losses = [row["loss"] for row in log if "loss" in row]
    assert len(losses) == 3
    assert all(map(math.isfinite, losses))
    assert {p.dtype for p in model.network.parameters()} == {torch.float32}
