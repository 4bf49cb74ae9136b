import pytest

import zoo
from zoo import registry


@pytest.fixture
def shipped(tiny_run, monkeypatch):
    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("model", "tiny-shipped", tiny_run)


def test_a_registered_name_loads_and_a_near_one_is_offered(shipped, tiny_run):
    assert zoo.load("tiny-shipped").path == tiny_run
    with pytest.raises(zoo.ZooError, match="Did you mean tiny-shipped"):
        zoo.load("tiny-shiped")


def test_a_file_is_not_a_model(tiny_run):
    with pytest.raises(zoo.ZooError, match="Give the model's folder"):
        zoo.load(tiny_run / "model.safetensors")


def test_a_model_of_another_distribution_names_it_and_is_not_listed(monkeypatch):
    bundled = [entry for entry in registry._installed() if entry.source == "surgical-zoo"]
    monkeypatch.setattr(registry, "_installed", lambda: bundled)
    assert "sgt-cholecystectomy" not in zoo.list_models()
    remedy = r"surgical-zoo-cholecystectomy.*pip install \./plugins/cholecystectomy"
    with pytest.raises(zoo.ZooError, match=remedy):
        zoo.load("sgt-cholecystectomy")
