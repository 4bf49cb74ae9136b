"""Rows that start from weights, and rows that join seeds."""

import json
from dataclasses import replace

import pytest

import zoo
from boards import QUICK
from support import small_demo, tiny_recipe
from zoo import registry
from zoo.leaderboard import entrants


def test_untuned_tuned_new_and_joined_rows_stand_in_one_table(tiny_run, tmp_path):
    data, both = small_demo(every=16), f"{tiny_run},sgt-nephrectomy"
    results = zoo.benchmark(
        tiny_recipe({"scst.epochs": 0}),
        init=tiny_run,
        models=both,
        ensemble=True,
        seeds=2,
        data=data,
        overrides=QUICK | {"decoder.dropout": 0.25},
        metrics="cider_d",
        out=tmp_path / "out",
        export=tmp_path / "export",
    )
    (table,) = results.tables
    rows = {row.name: row for row in table.rows if row.kind == "model"}
    tuned, joined = "run, fine-tuned", "tiny, ensemble"
    assert set(rows) == {"run", tuned, f"{tuned}, ensemble", "tiny", joined, "run,sgt-nephrectomy"}
    compared = {frozenset((pair.first, pair.second)) for pair in table.comparisons}
    assert {frozenset((tuned, "run")), frozenset((joined, "tiny"))} <= compared
    assert rows[tuned].mean("cider_d") > rows["tiny"].mean("cider_d")

    runs = tmp_path / "out/runs"
    config = zoo.load(next(runs.glob("*/tiny-tuned-seed1-*"))).config
    assert (config.decoder.options["dropout"], len(config.about.lineage)) == (0.25, 1)
    seeds = zoo.load(sorted(runs.glob("*/tiny-seed*")))
    said = zoo.evaluate(seeds, data=data, metrics="bleu").predictions
    assert rows[joined].predictions == (said,)
    assert rows[joined].parameters == 2 * rows["tiny"].parameters

    assert rows[tuned].command[2:4] == ("--init", str(tiny_run))
    assert "--ensemble" in rows[joined].command
    exported = (tmp_path / "export/results.json").read_text()
    assert str(tiny_run.parent) not in exported
    shared = {row["name"]: row for row in json.loads(exported)["tables"][0]["rows"]}
    assert shared[tuned]["command"][2:4] == ["--init", "MODEL"]
    assert shared[tuned]["blanks"] == ["DATA", "MODEL"]
    assert shared["run,sgt-nephrectomy"]["command"][3] == "MODEL_1,sgt-nephrectomy"


def test_a_tuned_row_is_marked_if_its_start_had_seen_the_scored_videos(tiny_run, tmp_path):
    data = small_demo(every=16)
    swapped = replace(data, splits={"train": data.split("test"), "test": data.split("train")})
    (tmp_path / "how.toml").write_text('extends = "sgt-nephrectomy"\nscst = { epochs = 0 }')
    with pytest.warns(zoo.ZooWarning, match="overstate"):
        zoo.benchmark(
            init=f"{tmp_path / 'how.toml'}={tiny_run}",
            data=swapped,
            seeds=1,
            overrides=QUICK | {"validation.refit": False},
            metrics="cider_d",
            out=tmp_path / "out",
            export=tmp_path / "export",
        )
    exported = (tmp_path / "export/results.json").read_text()
    rows = json.loads(exported)["tables"][0]["rows"]
    assert {row["name"] for row in rows if row["seen"]} == {"run", "run, fine-tuned [how]"}
    assert str(tmp_path) not in exported


def test_all_takes_large_downloads_only_when_asked(tmp_path, monkeypatch):
    (tmp_path / "big.toml").write_text('extends = "sgt-nephrectomy"\nbenchmark = "large"')
    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("recipe", "big", tmp_path / "big.toml")
    assert "big" not in [recipe.name for recipe in entrants.registered_recipes([])]
    assert "big" in [recipe.name for recipe in entrants.registered_recipes([], large=True)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sgt-nephrectomy", "--ensemble", "--seeds", 1], "--seeds from 2"),
        (["--pretrained", "--init", "sgt-nephrectomy"], "no --init"),
        (["sgt-nephrectomy", "--large"], "Add --all"),
        (["--init", "nothing=sgt-nephrectomy"], "There is no recipe 'nothing'"),
        (["--model", "nothing"], "nothing is not a registered model"),
    ],
)
def test_mistakes(cli, tmp_path, arguments, message):
    result = cli("benchmark", *arguments, "--data", "demo", "--out", tmp_path)
    assert result.status == 1
    assert message in result.err
