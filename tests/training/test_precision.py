"""`precision = auto` means bf16 on some machines, so every part is trained in it on all of them."""

import json
import math

import pytest
import torch

import zoo
from support import SIZES, small_demo, tiny_recipe
from zoo.interfaces import Model
from zoo.model.network import Network
from zoo.training.optimiser import Stepper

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
BF16 = {"precision": "bf16", "text.max_words": 6, "validation.share": 0}


def without_gradient(recipe, out, monkeypatch, prefix):
    """Train, and name the weights that any step left without a gradient."""
    lacking, step = set(), Stepper.step

    def watched(self, objective, optimiser, *rest):
        weights = [(n, p) for n, p in self._network.named_parameters() if n.startswith(prefix)]
        assert weights
        with optimiser.register_step_pre_hook(
            lambda *_: lacking.update(name for name, p in weights if p.grad is None)
        ):
            return step(self, objective, optimiser, *rest)

    monkeypatch.setattr(Stepper, "step", watched)
    zoo.train(recipe, data=small_demo(every=40), out=out, device="cpu")
    return lacking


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


@pytest.mark.parametrize(
    "changes",
    [{"xe.epochs": 0}, {"scst.epochs": 0, "xe.scheduled_sampling": 0.5}],
    ids=["scst", "scheduled sampling"],
)
def test_every_decoder_weight_gets_a_gradient_in_bf16(changes, tmp_path, monkeypatch):
    assert without_gradient(tiny_recipe(changes | BF16), tmp_path, monkeypatch, "decoder.") == set()


def test_a_whole_model_gets_its_gradients_in_bf16_scst(tmp_path, monkeypatch):
    monkeypatch.setattr(Network, "rollouts", Model.rollouts)
    recipe = tiny_recipe(BF16 | {"xe.epochs": 0})
    assert without_gradient(recipe, tmp_path, monkeypatch, "") == set()
