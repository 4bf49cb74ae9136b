"""A third party's distribution, installed apart from the project, gets all that bundled ones do."""

import json
from pathlib import Path

import pytest

import zoo
from hub.installing import on_path, pip_install
from hub.loopback import serving
from support import small_demo
from zoo import registry
from zoo.interfaces import Sample

SOURCE = Path(__file__).parents[1] / "plugins/example"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    pip_install(SOURCE, target)
    return target


def test_it_is_listed_and_checked(site, cli):
    assert len((SOURCE / "zoo_example/gru.py").read_text().splitlines()) < 60
    with on_path(site):
        rows = json.loads(cli("list", "--json").out)
        own = {(row["kind"], row["name"]) for row in rows if row["from"] == "zoo-example"}
        assert own == {("decoder", "gru"), ("reward", "word-f1"), ("recipe", "gru-example")}
        checks = json.loads(cli("plugin", "check", "zoo-example", "--json").out)
        assert {(row["name"], row["status"]) for row in checks} == {
            ("gru", "passed"),
            ("word-f1", "passed"),
        }
        reward = registry.find("reward", "word-f1").load()([])
        assert reward(["a b <end>", "a"], [Sample("1", ("x", "a c <end>"))] * 2) == [2 / 3, 1 / 2]


def test_it_is_trained_published_and_loaded_again(site, cli, tmp_path):
    run, graphs = tmp_path / "run", [sample.graph for sample in small_demo().split("test")]
    with serving(tmp_path / "hf"):
        with on_path(site):
            short = {"xe.epochs": 4, "scst.epochs": 1}
            model = zoo.train("gru-example", data=small_demo(every=2), out=run, overrides=short)
            log = [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]
            assert [record["objective"] for record in log] == ["xe"] * 4 + ["scst"]
            assert log[3]["loss"] < 0.75 * log[0]["loss"]
            assert log[4]["reward"] > 0.3
            address = cli("publish", run, "lab/gru").out.strip()
            assert zoo.load(address).caption(graphs) == model.caption(graphs)
        assert "pip install zoo-example" in cli("pull", address).err
        with pytest.raises(zoo.ZooError, match="pip install zoo-example"):
            zoo.load(address)


def test_it_is_ranked_with_the_bundled_models(site, cli, tmp_path):
    brief = ["xe.epochs=1", "scst.epochs=0", "validation.share=0", "validation.refit=false"]
    brief += ["search.beam=1", "search.max_length=6"]
    # A few frames of the synthetic demo data, as a manifest.
    with (tmp_path / "few.jsonl").open("w") as manifest:
        for split, samples in small_demo(every=16).splits.items():
            for number, sample in enumerate(samples):
                graph = f"{split}{number}.json"
                (tmp_path / graph).write_text(sample.graph.model_dump_json())
                row = {"id": sample.id, "caption": sample.references[0], "graph": graph}
                print(json.dumps(row | {"group": sample.group, "split": split}), file=manifest)
    options = ["--data", manifest.name, "--track", "boxes", "--seeds", 1, "--jobs", 1, "--json"]
    options += ["--metrics", "cider_d", *(word for change in brief for word in ("--set", change))]
    with on_path(site):
        results = json.loads(cli("benchmark", "--all", "--out", tmp_path / "out", *options).out)
    assert results["failed"] == []
    models = [row for row in results["tables"][0]["rows"] if row["kind"] == "model"]
    assert {"GRU", "SGT", "LSTM"} <= {row["name"] for row in models}
    scores = [row["scores"]["cider_d"][0] for row in models]
    assert scores == sorted(scores, reverse=True)
