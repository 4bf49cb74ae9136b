import json
import shutil
import warnings
from dataclasses import replace

import numpy as np
import pytest

import zoo
from support import small_demo, tiny_recipe
from zoo import registry
from zoo.data.sample import Data, Sample
from zoo.evaluation import floors
from zoo.importers.datasets import load_data
from zoo.store import folder


def scene(name, x, linked=False):
    objects = [
        {"label": "kidney", "box": [0, 0, 99, 99]},
        {"label": "hook", "box": [x, 5, x + 9, 20]},
    ]
    links = [{"subject": 1, "object": 0}] * linked
    graph = zoo.SceneGraph(width=100, height=100, objects=objects, relations=links)
    return Sample(f"{name}{x}", (name,), graph=graph)


def test_floors_see_boxes_and_links_only_on_their_tracks():
    train = [scene("left", x) for x in range(10)] + [scene("right", 90 - x) for x in range(11)]
    train += [scene("linked", x, True) for x in range(20, 30)]
    data = Data("toy", {"train": train, "test": [scene("a", 1), scene("b", 88, True)]})
    boxes, _ = floors.floor_predictions(data, "test", "boxes")
    links, _ = floors.floor_predictions(data, "test", "links")
    assert boxes[floors.COMMONEST] == {"a1": "right", "b88": "right"}
    assert boxes[floors.NEAREST] == boxes[floors.STANDARDISED] == {"a1": "left", "b88": "right"}
    assert links[floors.NEAREST] == links[floors.LINEAR] == {"a1": "left", "b88": "linked"}


def test_image_floors_use_precomputed_features_and_skip_open_vocabularies(tmp_path, monkeypatch):
    samples = []
    for index, vector in enumerate(np.eye(3)):
        np.save(tmp_path / f"{index}.npy", vector)
        texts = ("odd one", f"word {index}", f"a word {index}", f"the word {index}")
        samples.append(Sample(str(index), texts, features=tmp_path / f"{index}.npy"))
    monkeypatch.setattr(floors, "MOST_CLASSES", 5)
    data = Data("toy", {"train": samples, "test": [replace(samples[2], id="x")]})
    said, missing = floors.floor_predictions(data, "test", "image")
    assert said[floors.NEAREST] == {"x": "word 2"}
    assert floors.LINEAR not in said
    assert floors.CLASSES not in said | missing
    assert "10 distinct" in missing[floors.LINEAR]


def test_image_floors_see_every_array_of_an_archive(tmp_path):
    samples = []
    for index, vector in enumerate(np.eye(3)):
        np.savez(file := tmp_path / f"{index}.npz", a=np.ones((4, 2)), b=vector, id=index)
        samples.append(Sample(str(index), (f"word {index}",), features=file))
    data = Data("toy", {"train": samples, "test": [replace(samples[1], id="x")]})
    said, missing = floors.floor_predictions(data, "test", "image")
    assert (said[floors.NEAREST], missing) == ({"x": "word 1"}, {})


def test_a_blind_model_does_not_lower_the_floors(tmp_path):
    """Each test picture is also in training, so the nearest one has its very caption."""
    train = small_demo("image", every=16).split("train")
    test = [replace(sample, id=f"again/{sample.id}", group="again") for sample in train]
    data = Data("twice", {"train": train, "test": test})
    feature = {"name": "image-vector", "backbone": "test_resnet", "pretrained": False, "size": 32}
    changes = {"feature": feature, "encoder": {"name": "linear", "width": 32}, "scst.epochs": 0}
    changes |= {"xe.epochs": 1, "validation.share": 0, "calibration.method": "none"}
    model = zoo.train(tiny_recipe(changes), data=data, out=tmp_path)
    for parameter in model.feature.parameters():
        parameter.data.zero_()
    with warnings.catch_warnings(action="ignore", category=zoo.ZooWarning):
        scores = zoo.evaluate(model, data=data, metrics="rouge_l", floors=True, beam=1)
    assert scores.floors[floors.NEAREST]["rouge_l"] == pytest.approx(1)


def test_a_classifier_with_a_class_for_each_sample_warns_of_nothing():
    data = Data("toy", {"train": [scene(f"at {x}", x) for x in range(40)], "test": [scene("a", 1)]})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        said, _ = floors.floor_predictions(data, "test", "boxes")
    assert (floors.LINEAR in said, caught) == (True, [])


def test_shuffling_gives_no_sample_its_own_sentence():
    said = {str(index): str(index) for index in range(9)}
    mixed = floors.shuffled(said)
    assert sorted(mixed.values()) == sorted(said)
    assert all(key != sentence for key, sentence in mixed.items())


def test_endovis_floors(real_data):
    data = load_data(real_data("endovis18"), "boxes")
    wanted = {sample.id: sample.references for sample in data.split("test")}
    said, _ = floors.floor_predictions(data, "test", "boxes")
    cider = {name: zoo.score(p, wanted, metrics="cider_d")["cider_d"] for name, p in said.items()}
    assert cider.pop(floors.COMMONEST) == pytest.approx(1.8620, abs=1e-4)
    assert max(cider.values()) > 3.4


def test_record_replaces_the_entry_on_the_card(cli, tiny_run, tmp_path):
    model = shutil.copytree(tiny_run, tmp_path / "model")
    zoo.evaluate(model, data="demo", metrics="rouge_l", beam=1, record=True)
    done = cli("evaluate", model, "--data=demo", "--metrics=facts", "--record", "--json")
    printed = json.loads(done.out)
    (entry,) = folder.read_config(model).about.evaluations
    assert (entry.scores, entry.floors) == (printed["scores"], printed["floors"])
    assert set(entry.floors) == set(floors.NAMES)
    assert entry.scores["triplet_f1"] > entry.floors[floors.SHUFFLED]["triplet_f1"]
    assert "nephrectomy" in entry.signature


def test_an_installed_model_is_never_written_to(tiny_run, monkeypatch):
    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("model", "installed", tiny_run)
    with pytest.raises(zoo.ZooError, match="installed model"):
        zoo.evaluate(tiny_run, data="demo", record=True)


def test_the_classes_only_classifier_sees_classes_and_links_but_no_boxes():
    train = [scene("left", x) for x in range(10)] + [scene("right", 90 - x) for x in range(13)]
    train += [scene("linked", x, True) for x in range(20, 30)]
    lone = zoo.SceneGraph(width=9, height=9, objects=[{"label": "kidney", "box": [0, 0, 9, 9]}])
    train += [Sample(f"lone{n}", ("lone",), graph=lone) for n in range(10)]
    test = [scene("a", 1), scene("b", 1, True), Sample("c", ("c",), graph=lone)]
    data = Data("toy", {"train": train, "test": test})
    boxes, links = (floors.floor_predictions(data, "test", t)[0] for t in ("boxes", "links"))
    assert boxes[floors.CLASSES] == {"a1": "right", "b1": "right", "c": "lone"}
    assert links[floors.CLASSES] == {"a1": "right", "b1": "linked", "c": "lone"}
