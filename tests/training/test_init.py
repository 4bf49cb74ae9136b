"""Fine-tuning with --init."""

import json
from dataclasses import replace

import pytest
import torch

import zoo
from support import SCENE, small_demo, tiny_recipe
from zoo.data.batches import Item
from zoo.recipe import load_recipe

STAPLER = SCENE | {"objects": [SCENE["objects"][0], {"label": "a_stapler", "box": [9, 9, 99, 99]}]}
ONCE = {"xe.epochs": 1, "scst.epochs": 0, "validation.share": 0}


@pytest.fixture(scope="module")
def wider():
    """The synthetic demo data, with a label that sorts first and words that are new."""
    data = small_demo()
    train = list(data.split("train"))
    changes = {"graph": zoo.SceneGraph(**STAPLER), "references": ("the stapler fires",)}
    train += [replace(sample, id=f"new {sample.id}", **changes) for sample in train[:12]]
    return replace(data, name="wider", splits={"train": train})


def test_growing_disturbs_no_old_row(tiny_run, wider, tmp_path):
    old = zoo.load(tiny_run, precision="fp32")
    still = tiny_recipe(ONCE | {"xe.lr": 1e-30})
    new = zoo.train(still, data=wider, out=tmp_path, init=tiny_run).to("cpu", "fp32")
    assert new.vocabulary.words[: len(old.vocabulary)] == old.vocabulary.words
    assert {"stapler", "fires"} <= set(new.vocabulary.words[len(old.vocabulary) :])
    assert new.config.feature.options["labels"] == [
        *old.config.feature.options["labels"],
        "a_stapler",
    ]

    def logits(model):
        items = [Item(sample) for sample in small_demo().split("test")]
        context, state = model.network.start(model.network.features(items))
        tokens = torch.arange(1, 9).expand(len(items), 1, -1)
        return model.network.decoder(tokens, context, state)[0][..., : len(old.vocabulary)]

    torch.testing.assert_close(logits(new), logits(old))


def test_it_learns_the_new_label_and_credits_the_old_data(tiny_run, wider, tmp_path):
    recipe = tiny_recipe(ONCE | {"xe.epochs": 12, "validation.refit": True})
    zoo.load(tiny_run).save(tmp_path / "old")
    (tmp_path / "old/LICENSE").write_text("Their terms.")
    model = zoo.train(recipe, data=wider, out=tmp_path / "new", init=zoo.load(tmp_path / "old"))
    assert (model.path / "LICENSE").read_text() == "Their terms."
    assert model.caption(STAPLER).text == "the stapler fires"
    card = (model.path / "README.md").read_text()
    assert "samples of wider" in card
    assert "Fine-tuned from tiny, which was trained on demo" in card


def test_the_network_is_the_models_whatever_the_recipe(tiny_run, tmp_path):
    recipe = load_recipe("lstm-frames", ONCE)
    overrides = ["encoder.dropout=0.25"]
    model = zoo.train(recipe, data=small_demo(), out=tmp_path, init=tiny_run, overrides=overrides)
    old = zoo.load(tiny_run).config
    assert (model.config.feature, model.config.decoder) == (old.feature, old.decoder)
    assert model.config.encoder.options == old.encoder.options | {"dropout": 0.25}


def test_the_command_needs_no_recipe_and_resumes_only_from_the_same_model(tiny_run, cli, tmp_path):
    command = ["train", "--data", "demo", "--out", tmp_path / "a", "--set", "xe.epochs=1"]
    assert "Give a recipe" in cli(*command).err
    assert cli(*command, "--init", tiny_run).status == 0
    tuned, fresh = (
        json.loads((path / "log.jsonl").read_text().splitlines()[0])["loss"]
        for path in (tmp_path / "a", tiny_run)
    )
    assert tuned < fresh / 2
    assert "already finished" in cli(*command, "--init", tiny_run, "--resume").err
    other = zoo.load(tiny_run)
    other.network.decoder.output.bias.data += 1
    other.save(tmp_path / "other")
    assert "differs in the init" in cli(*command, "--init", tmp_path / "other", "--resume").err


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("encoder.hidden=64", "change the shapes"),
        ("decoder.layers=2", "change the shapes"),
        ("decoder.name=lstm", "Cannot change the decoder"),
        ('feature.labels=["kidney"]', "must begin with the model's own"),
    ],
)
def test_options_that_would_scramble_the_weights_are_refused(tiny_run, tmp_path, override, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.train(data="demo", out=tmp_path / "a", init=tiny_run, overrides=[override])
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("override", ["decoder.heads=4", "encoder.heads=1", "encoder.gamma=0.9"])
def test_an_option_that_changes_the_function_and_no_shape_is_refused(tiny_run, tmp_path, override):
    overrides = ["decoder.dropout=0.3", override]
    with pytest.raises(zoo.ZooError, match=f"^{override.partition('=')[0]} changes what"):
        zoo.train(data=small_demo(), out=tmp_path / "a", init=tiny_run, overrides=overrides)
    assert not (tmp_path / "a").exists()


def test_an_option_that_changes_the_input_is_a_warning(tiny_run, tmp_path):
    overrides = {"feature.tissue_boxes": False, "xe.epochs": 1}
    with pytest.warns(zoo.ZooWarning, match="feature.tissue_boxes changes"):
        zoo.train(data=small_demo(), out=tmp_path, init=tiny_run, overrides=overrides)


@pytest.mark.parametrize("lr", [1.0, 1e30])
@pytest.mark.parametrize("refit", [False, True])
def test_a_phase_that_only_harms_leaves_the_starting_weights(tiny_run, tmp_path, lr, refit):
    overrides = {"xe.lr": lr, "xe.epochs": 2, "xe.batch_size": 8, "validation.refit": refit}
    with pytest.warns(zoo.ZooWarning, match="are kept"):
        model = zoo.train(data=small_demo(), out=tmp_path, init=tiny_run, overrides=overrides)
    old = zoo.load(tiny_run).network.state_dict()
    torch.testing.assert_close(model.network.state_dict(), old, rtol=0, atol=0)


def test_so_does_a_bundled_recipe_that_keeps_a_new_model_s_last_epoch(tiny_run, tmp_path):
    overrides = {"xe.lr": 1.0, "xe.epochs": 1, "scst.epochs": 0, "calibration.method": "none"}
    with pytest.warns(zoo.ZooWarning, match="are kept"):
        model = zoo.train(
            "sgt-nephrectomy", data=small_demo(), out=tmp_path, init=tiny_run, overrides=overrides
        )
    old = zoo.load(tiny_run).network.state_dict()
    torch.testing.assert_close(model.network.state_dict(), old, rtol=0, atol=0)


def test_keeping_the_last_epoch_warns_of_harm_and_of_a_seen_validation_video(tiny_run, tmp_path):
    overrides = {"xe.lr": 1.0, "xe.epochs": 1, "xe.keep": "last"}
    overrides["validation.groups"] = [small_demo().split("train")[0].group]
    with pytest.warns(zoo.ZooWarning) as caught:
        zoo.train(data=small_demo(), out=tmp_path, init=tiny_run, overrides=overrides)
    said = " ".join(str(warning.message) for warning in caught)
    assert "worse than the model that it started from" in said
    assert "which this run validates on" in said


@pytest.mark.parametrize("name", ["image-grid", "scene-graph"])
def test_a_frozen_backbone_can_be_fine_tuned(name, tmp_path, recwarn):
    parts = {"feature": {"name": name, "backbone": "resnet18.a1_in1k", "size": 32}}
    recipe = tiny_recipe(ONCE | parts | {"encoder": {"name": "linear", "width": 32}})
    data = small_demo(every=40)
    old = zoo.train(recipe, data=data, out=tmp_path / "old")
    overrides = {"feature.finetune": True, "xe.lr": 1e-4}
    new = zoo.train(recipe, data=data, out=tmp_path / "new", init=old, overrides=overrides)
    pretrained = old.feature.backbone._create(pretrained=True).conv1.weight
    assert 0 < (new.feature.backbone.network.conv1.weight - pretrained).abs().max() < 1e-3
    assert not [warning for warning in recwarn if "feature." in str(warning.message)]
