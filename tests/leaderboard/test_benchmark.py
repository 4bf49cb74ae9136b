import csv
import importlib
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import scipy.stats

import zoo
from boards import AWKWARD, QUICK
from support import small_demo, tiny_recipe
from zoo import registry
from zoo.evaluation import floors
from zoo.leaderboard import entrants, jobs, rows
from zoo.leaderboard.formats import recipe_text
from zoo.leaderboard.jobs import Job, data_identity, run_name
from zoo.leaderboard.request import Experiment, load_experiment, published_for
from zoo.leaderboard.tasks import cross_validation, make_task
from zoo.recipe import load_recipe


def test_rows_floors_and_marks(results, arguments):
    (table,) = results.tables
    assert table.title.startswith("SYNTHETIC")
    trained = {f"tiny (gamma={g}){stage}" for g in (0.5, 0) for stage in ("", " + SCST")}
    assert {row.name for row in table.rows} == {*trained, AWKWARD, *floors.NAMES}
    assert [row.name for row in table.rows if row.beats_floors] == [AWKWARD]
    row = table.row("tiny (gamma=0) + SCST")
    wanted = {sample.id: sample.references for sample in arguments["data"].split("test")}
    again = [zoo.score(said, wanted, metrics="cider_d")["cider_d"] for said in row.predictions]
    assert row.scores["cider_d"] == again
    assert sum(row.by_group.values()) / 3 == pytest.approx(row.mean("cider_d"))
    student = scipy.stats.ttest_1samp(list(row.by_group.values()), 0).confidence_interval()
    assert row.intervals["cider_d"] == pytest.approx(tuple(student))


def test_comparisons_are_paired(results):
    (table,) = results.tables
    pairs = {(pair.first, pair.second): pair for pair in table.comparisons}
    first, second = "tiny (gamma=0) + SCST", "tiny (gamma=0)"
    expected = table.row(first).mean("cider_d") - table.row(second).mean("cider_d")
    assert sum(pairs[first, second].over_seeds) / 2 == pytest.approx(expected)
    assert (second, "tiny (gamma=0.5)") in pairs


def test_a_failing_model_stops_no_other(results):
    assert len(results.failed) == 4
    assert all("broken" in reason and "heads" in reason for reason in results.failed)


def test_finished_runs_are_reused(results, arguments, monkeypatch, tmp_path):
    monkeypatch.setattr(Job, "run", lambda job: pytest.fail("trained again"))
    fewer = {"recipes": tiny_recipe(), "sweep": "encoder.gamma=0", "export": None}
    out = shutil.copytree(arguments["out"], tmp_path / "moved")
    again = zoo.benchmark(**arguments | fewer | {"out": out}).tables[0].row("tiny (gamma=0)")
    assert again.predictions == results.tables[0].row("tiny (gamma=0)").predictions


@pytest.mark.parametrize("change", ["recipe", "data", "version", "code"])
def test_a_run_is_reused_only_while_all_that_it_depends_on_stays(change, tmp_path, monkeypatch):
    code = tmp_path / f"mine_{change}.py"
    code.write_text("from zoo_plugins.plain_encoders import LinearEncoder\n")
    code.write_text(code.read_text() + "class Mine(LinearEncoder): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("encoder", "mine", importlib.import_module(code.stem).Mine)

    def name(lr=0.1, track="boxes"):
        recipe = tiny_recipe({"encoder": {"name": "mine"}, "xe.lr": lr})
        return run_name(recipe, data_identity(small_demo(track)))

    first = name()
    assert name() == first
    if change == "version":
        monkeypatch.setattr(jobs, "__version__", "99")
    if change == "code":
        code.write_text(code.read_text() + "Mine.dropout = 0.5\n")
    assert name(**{"recipe": {"lr": 0.5}, "data": {"track": "links"}}.get(change, {})) != first


def test_a_run_does_not_pay_for_calibration_unless_asked():
    def method(*changes):
        (entrant,) = entrants.entrants_of(tiny_recipe(), [], Experiment().rows(), changes)
        return entrant.recipe.calibration.method

    assert (method(), method("calibration.method=folds")) == ("none", "folds")


def test_the_export_holds_no_sentence_and_no_path(results, arguments):
    files = list(arguments["export"].iterdir())
    assert {file.suffix for file in files} == {".json", ".md", ".csv", ".tex", ".html"}
    assert "kidney tissue" in (arguments["out"] / "results.json").read_text()
    for text in map(Path.read_text, files):
        assert "kidney tissue" not in text
        assert str(arguments["out"].parent) not in text


def test_text_stays_text(results, arguments):
    out = arguments["out"]
    rows = list(csv.DictReader((out / "results.csv").read_text().splitlines()))
    assert rows[0]["name"] == f"'{AWKWARD}"
    assert float(rows[0]["cider_d"]) == results.tables[0].best.mean("cider_d")
    assert r"\textgreater{} 50\%\_a\&b\textbar{}c" in (out / "results.tex").read_text()
    assert r"&lt;/script&gt; 50%\_a&amp;b\|c" in (out / "results.md").read_text()


@pytest.mark.parametrize("by", ["group", "sample"])
def test_folds_test_each_sample_once(by):
    folds = cross_validation(small_demo(), 5, by)
    tested = [sample.id for fold in folds for sample in fold.split("test")]
    assert len(tested) == len(set(tested)) == 40
    sides = [[{s.group for s in part} for part in fold.splits.values()] for fold in folds]
    assert any(train & test for train, test in sides) == (by == "sample")


@pytest.mark.parametrize(("folds", "split"), [(3, "test"), (2, "val"), (None, "val")])
def test_uncaptioned_boxes_train_each_fold_that_does_not_test_their_video(folds, split):
    data = small_demo(every=32)
    boxes = [
        replace(sample, id=f"box/{sample.id}", references=())
        for part in data.splits.values()
        for sample in part
    ]
    boxes.append(replace(boxes[0], id="box/other", group="only boxes"))
    data = replace(data, splits={**data.splits, "boxes": boxes})
    unseen = {sample.group for sample in data.split("test") if split == "val"}
    for fold in make_task(data, "boxes", split, Experiment(folds=folds)).folds:
        assert all(sample.references for sample in fold.split("train") + fold.split("test"))
        barred = unseen | {sample.group for sample in fold.split("test")}
        assert fold.split("boxes") == [sample for sample in boxes if sample.group not in barred]


def test_a_rows_recipe_and_command_give_the_row_again(
    results, arguments, cli, tmp_path, monkeypatch
):
    row = results.tables[0].row("tiny (gamma=0) + SCST")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Job, "run", lambda job: pytest.fail("it is another recipe"))
    monkeypatch.setattr("zoo.leaderboard.tasks.load_folds", lambda *_: [arguments["data"]])
    shutil.copytree(arguments["out"], "runs/benchmark")
    Path("recipe.toml").write_text(recipe_text(row.settings))
    rows = json.loads(cli(*row.command[1:], "--jobs=1", "--json").out)["tables"][0]["rows"]
    assert {each["name"]: each["scores"] for each in rows}["tiny + SCST"] == row.scores


def test_a_registered_recipe_is_repeated_by_its_name(tmp_path):
    changes = {"xe.epochs": 1, "scst.epochs": 0, "validation.share": 0, "search.beam": 1}
    options = {"seeds": 1, "metrics": "rouge_l", "tracks": "links", "sweep": "xe.lr=0.01"}
    data = small_demo("links", every=16)
    results = zoo.benchmark(
        "lstm-nephrectomy", data=data, out=tmp_path, overrides=changes, **options
    )
    assert " ".join(results.tables[0].best.command) == (
        "zoo benchmark lstm-nephrectomy --set xe.epochs=1 --set scst.epochs=0 "
        "--set validation.share=0 --set search.beam=1 --set xe.lr=0.01 --seeds 1 --data DATA "
        "--track links --metrics rouge_l"
    )


def test_cross_validation_on_validation_never_sees_the_test_split(tmp_path):
    data, recipe = small_demo(every=16), tiny_recipe(QUICK | {"scst.epochs": 0})
    options = {"folds": 2, "split": "val", "seeds": 1, "metrics": "rouge_l"}
    (table,) = zoo.benchmark(recipe, data=data, out=tmp_path, **options).tables
    assert set(table.best.predictions[0]) == {s.id for s in data.split("train") + data.split("val")}
    assert (table.rank_by, len(table.best.by_fold)) == ("rouge_l", 2)


def test_a_model_joins_another_track_with_its_options():
    task, skipped = make_task("demo", "links", "test", Experiment()), []
    pictures = tiny_recipe({"name": "pictures", "feature.name": "image-vector"})
    (recipe,) = entrants.recipes_on(task, [tiny_recipe(), pictures], skipped)
    assert recipe.feature.model_dump() == {"name": "scene-graph-links", "jitter": 0.01}
    assert skipped == ["demo, links track: no recipe on this track for pictures."]


@pytest.mark.parametrize("name", registry.names("experiment"))
def test_each_experiment_gives_distinct_valid_recipes(name):
    experiment = load_experiment(name)
    recipes, rows = [load_recipe(each) for each in experiment.recipes], experiment.rows()
    made = [
        e.recipe.model_dump_json() for r in recipes for e in entrants.entrants_of(r, [r], rows, ())
    ]
    assert len(set(made)) == len(recipes) * len(rows) > 0


def test_published_tables_belong_to_their_data():
    (table,) = published_for({"endovis18", "demo"})
    assert table.rows["SGT"][table.columns.index("CIDEr")] == "5.8044"


def test_pretrained_falls_back_to_synthetic_data(cli, tiny_run, tmp_path):
    done = cli("benchmark", "--pretrained", tiny_run, "--metrics=cider_d", "--out", tmp_path)
    assert "zoo data get" in done.err
    assert done.out.startswith("SYNTHETIC DATA: demo, boxes track")
    expected = zoo.evaluate(tiny_run, data="demo", metrics="cider_d", precision="auto")
    assert f"{expected['cider_d']:.3f}" in done.out
    assert not (tmp_path / "runs").exists()


def test_weights_that_saw_a_scored_video_say_so(tiny_run, tmp_path):
    data = small_demo(every=16)
    again = [replace(s, id=f"copy/{s.id}", group="P0412_Doe") for s in data.split("train")[:2]]
    splits = {"train": data.split("train")[2:], "test": [*data.split("test"), *again]}
    private = replace(data, name="ward7", splits=splits, public=False)
    options = {"metrics": "rouge_l", "out": tmp_path, "export": tmp_path / "export"}
    with pytest.warns(zoo.ZooWarning, match="trained on P0412_Doe"):
        (table,) = zoo.benchmark(tiny_run, pretrained=True, data=private, **options).tables
    assert table.best.seen == {"P0412_Doe": "trained"}
    assert "|seen:trained(1)|" in table.best.signature
    assert {pair.reason for pair in table.comparisons} == {
        "weights were scored on data that they had already seen"
    }
    for suffix in ("md", "html"):
        exported = (tmp_path / f"export/results.{suffix}").read_text()
        assert "‡" in exported
        assert "the weights were trained on group 1." in exported
        assert "Doe" not in exported


def test_floors_are_given_the_chosen_device():
    _, missing = rows.floor_rows(make_task("demo", "image", "test", Experiment()), "absent")
    assert "There is no device 'absent'" in missing[floors.NEAREST]


def test_a_table_says_which_floors_are_missing(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo_plugins.features.floors.BACKBONE", {"backbone": "absent"})
    data = small_demo("image", every=16)
    said = {sample.id: sample.references[0] for sample in data.split("test")}
    (tmp_path / "said.json").write_text(json.dumps(said))
    files = {"predictions": {"A": tmp_path / "said.json"}, "export": tmp_path / "export"}
    zoo.benchmark(data=data, tracks="image", metrics="rouge_l", out=tmp_path / "out", **files)
    for folder in ("out", "export"):
        for suffix in ("md", "html", "csv", "tex"):
            text = (tmp_path / folder / f"results.{suffix}").read_text()
            assert f"Missing floors, which may be higher: {floors.NEAREST}, {floors.LINEAR}" in text
            assert ("timm has no backbone" in text) == (folder == "out")


def test_only_a_plugin_makes_its_data_the_default(cli, tmp_path, monkeypatch):
    kept = [entry for entry in registry._installed() if entry.name != "dataset"]
    monkeypatch.setattr(registry, "_installed", lambda: kept)
    done = cli("benchmark", "--all", "--out", tmp_path)
    assert (done.status, "No data set is stored. For real" in done.err) == (1, True)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("--track=box", "Did you mean boxes"),
        ("--sweep=gamma", "KEY=A,B,C"),
        ("--sweep=encoder.gama=0,1", "Did you mean gamma"),
        ("--compare=SGT vs SGX", "no row 'SGX'"),
        ("--folds=11", "10 groups"),
        ("--rank-by=cider", "Did you mean cider_d"),
    ],
)
def test_mistakes_are_found_before_training(cli, tmp_path, extra, message):
    done = cli("benchmark", "sgt-nephrectomy", "--data=demo", "--out", tmp_path, extra)
    assert done.status == 1
    assert message in done.err
    assert not list(tmp_path.iterdir())


class Fatal:
    """A job that ends its worker as it arrives there."""

    label = "fatal"
    path = Path("fatal")
    finished = False

    class Exit:
        def __reduce__(self):
            return os._exit, (9,)

    run = Exit()


def test_a_worker_that_dies_loses_only_its_job(tmp_path):
    recipe = tiny_recipe(QUICK | {"scst.epochs": 0})
    job = Job("sound", recipe, small_demo(every=16), tmp_path, (0,), "cpu", "fp32")
    (failure,) = jobs.run_jobs([Fatal(), job], 2)
    assert failure.startswith("fatal failed: its process died")
    assert len(job.outcome(0)["predictions"]) == 6


def test_all_takes_registered_recipes_and_names_the_unreadable(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_scripted", {})
    texts = {"theirs": 'extends = "lstm-nephrectomy"', "unreadable": "phase = ["}
    for name, text in texts.items():
        (tmp_path / f"{name}.toml").write_text(text)
        zoo.register("recipe", name, tmp_path / f"{name}.toml")
    failed = []
    names = {recipe.name for recipe in entrants.registered_recipes(failed)}
    assert {"theirs", "sgt-nephrectomy"} <= names
    assert "sgt-paper" not in names
    assert [reason.partition(":")[0] for reason in failed] == ["unreadable failed"]


def test_a_row_says_when_validation_kept_no_scst_epoch(tmp_path):
    idle = {"validation.share": 0.2, "scst.keep": "best", "scst.lr": 1e-12}
    options = {"data": small_demo(every=16), "seeds": 1, "metrics": "cider_d"}
    with pytest.warns(zoo.ZooWarning, match="No epoch of the scst phase"):
        (table,) = zoo.benchmark(tiny_recipe(QUICK | idle), out=tmp_path, **options).tables
    assert "kept 0 SCST epochs in 1 of 1" in table.row("tiny + SCST").note
    assert table.row("tiny + SCST").predictions == table.row("tiny").predictions


@pytest.mark.parametrize("folds", [None, 2])
def test_a_class_that_only_a_tested_video_holds_fails_no_run(folds, tmp_path):
    data = small_demo(every=32)
    odd, *others = data.split("test")
    probe = odd.graph.objects[-1].model_copy(update={"label": "probe"})
    odd = replace(odd, graph=odd.graph.model_copy(update={"objects": (*odd.graph.objects, probe)}))
    data = replace(data, splits={**data.splits, "test": [odd, *others]})
    changes = {"xe.epochs": 1, "scst.epochs": 0, "validation.share": 0}
    found = zoo.benchmark(
        tiny_recipe(changes), data=data, out=tmp_path, folds=folds, seeds=1, metrics="rouge_l"
    )
    assert not found.failed
    assert odd.id in found.tables[0].row("tiny").predictions[0]
