from dataclasses import replace

import pytest
import torch

import zoo
from support import small_demo
from zoo.model import familiarity


def test_the_distance_is_mahalanobis_and_other_videos_pass():
    torch.manual_seed(0)
    spreads = torch.linspace(1, 3, 8)
    test, distance = familiarity.fit(torch.randn(4000, 8) * spreads + 5, list("abcd") * 1000)
    fresh = torch.randn(2000, 8) * spreads
    exact = (fresh / spreads).square().sum(-1)
    assert torch.allclose(distance(fresh + 5), exact, rtol=0.3)
    assert (distance(fresh + 5) > test.limit).float().mean() < 0.01
    assert (distance(fresh - 5) > test.limit).all()


def test_a_model_trained_on_pixels_refuses_noise(tmp_path, cli):
    from PIL import Image

    from support import tiny_recipe

    feature = {"name": "image-vector", "backbone": "resnet18.a1_in1k", "size": 64}
    changes = {"feature": feature, "encoder": {"name": "linear", "width": 16}, "scst.epochs": 0}
    data = small_demo("image", every=2)
    model = zoo.train(tiny_recipe(changes), data=data, out=tmp_path / "run")
    assert {caption.status for caption in model.caption(data.split("test"))} == {"described"}
    noise = tmp_path / "noise.png"
    Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 50).save(noise)
    assert (model(noise).status, model(noise).supported) == ("unfamiliar", "")
    assert cli("caption", tmp_path / "run", noise).out.startswith("(unfamiliar")
    assert model(Image.new("RGB", (64, 64))).status == "blank"
    without = cli("caption", tmp_path / "run/phases/1-xe", noise)
    assert "cannot tell unfamiliar pictures" in without.err
    few = {"xe.epochs": 1, "validation.share": 0}
    little = replace(data, splits={"train": data.split("train")[:4]})
    tuned = zoo.train(init=model, data=little, out=tmp_path / "tuned", overrides=few)
    assert tuned(noise).status == "unfamiliar"


@pytest.mark.parametrize(
    ("count", "shift", "parents"),
    [(3, 0, True), (40, 0, True), (3, 9, True), (40, 9, False), (200, 0, False)],
)
def test_a_parents_test_stays_until_a_better_one_can_be_made(count, shift, parents):
    torch.manual_seed(0)
    parent = familiarity.fit(torch.randn(400, 8), list("abcd") * 100)
    test, distance = familiarity.best_test(torch.randn(count, 8) + shift, ["a"] * count, parent)
    assert (distance is parent[1]) == parents
    assert (distance(torch.randn(200, 8) + shift) <= test.limit).float().mean() > 0.95
    assert (distance(torch.randn(200, 8) - 30) > test.limit).all()
