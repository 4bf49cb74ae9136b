import json
from dataclasses import replace

import pytest

import zoo
from support import small_demo, tiny_recipe
from zoo.data.sample import Data
from zoo.store import folder

QUICK = {"xe.epochs": 1, "scst.epochs": 0}


def ward():
    def named(sample):
        group = f"P0412_Doe_{sample.group}"
        return replace(sample, id=f"{group}/{sample.id}", group=group)

    splits = {name: list(map(named, rows)) for name, rows in small_demo().splits.items()}
    return Data("ward7_2025", splits)


def leaking(files):
    return {name for name, text in files.items() if b"ward7" in text or b"Doe" in text}


def files_of(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if file.is_file()}


def test_no_name_of_private_data_is_in_a_model_or_a_signature(hub, cli, tmp_path):
    model = zoo.train(tiny_recipe(QUICK), data=ward(), out=tmp_path / "run")
    with pytest.warns(zoo.ZooWarning, match="P0412_Doe"):
        scores = zoo.evaluate(model, data=ward(), split="train", metrics="bleu", record=True)
    assert scores.signature.startswith("data:private-")
    assert "Not held out" in (model.path / "README.md").read_text()
    assert leaking(files_of(model.path)) == set()
    assert model.config.about.is_of(ward())
    assert not model.config.about.is_of(replace(small_demo(), public=False))
    cli("publish", model.path, "lab/tiny", "--yes")
    assert leaking(hub.repositories["lab/tiny"].files) == set()


def test_names_are_kept_on_request(tmp_path):
    model = zoo.train(tiny_recipe(QUICK), data=ward(), out=tmp_path / "run", keep_names=True)
    model.save(tmp_path / "copy")
    assert "ward7_2025" in folder.read_config(tmp_path / "copy").about.data
    assert b"Doe" in files_of(tmp_path / "copy")["README.md"]
    scores = zoo.evaluate(model, data=ward(), metrics="bleu", keep_names=True)
    assert scores.signature.startswith("data:ward7_2025/test")


def test_a_folder_of_the_first_format_loses_its_names_when_it_leaves(hub, run, cli, tmp_path):
    config = json.loads((run / "config.json").read_text())
    del config["about"]["seen"], config["about"]["public_names"]
    score = {"data": "ward7_b", "split": "test", "count": 1, "scores": {"bleu_1": 0.5}}
    public = "Fine-tuned from a, which was trained on endovis18. For research only."
    config["about"] |= {
        "data": "ward7_2025",
        "lineage": ["Fine-tuned from b, which was trained on Dr. Doe.", public],
        "evaluations": [score | {"signature": "data:ward7_b/test|track:boxes"}],
    }
    (run / "config.json").write_text(json.dumps(config | {"format_version": 1}))
    cli("publish", run, "lab/tiny", "--yes")
    zoo.load(run).save(tmp_path / "copy")
    zoo.train(init=run, data=small_demo(), out=tmp_path / "tuned", overrides={"xe.epochs": 1})
    sent = hub.repositories["lab/tiny"].files
    for files in (sent, files_of(tmp_path / "copy"), files_of(tmp_path / "tuned")):
        assert leaking(files) == set()
        assert public in json.loads(files["config.json"])["about"]["lineage"]
    cli("publish", run, "lab/tiny", "--keep-names", "--yes")
    assert leaking(hub.repositories["lab/tiny"].files) == {"README.md", "config.json"}
