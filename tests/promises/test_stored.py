"""The second promise: what users stored with any release opens whole."""

import shutil
from pathlib import Path
from statistics import fmean

import pytest
import timm

import zoo
from promises import surface, usage
from zoo.report.report import read_report

pytestmark = pytest.mark.usefixtures("stored")
second = pytest.mark.parametrize("commit", ["f9ad90d"])


def assert_same_captions(folder, inputs, wanted, tolerance=1e-5):
    found = usage.captions(folder, inputs)
    assert [text for text, _ in found] == [text for text, _ in wanted]
    assert [p for _, p in found] == pytest.approx([p for _, p in wanted], abs=tolerance)


def snapshot(folder):
    """Any file that is written again, even with the same bytes, changes this."""
    return {file: file.stat().st_mtime_ns for file in Path(folder).rglob("[!.]*") if file.is_file()}


def assert_keeps_keys(old, file):
    assert surface.json_keys(old) - surface.json_keys(usage.read_json(file)) == set()


@pytest.mark.parametrize(("folder", "inputs"), usage.MODELS.items())
def test_a_model_folder_gives_the_same_captions_and_is_left_unchanged(folder, inputs, stored):
    before = snapshot(folder)
    assert_same_captions(folder, inputs, stored["captions"][folder])
    assert snapshot(folder) == before


@second
@pytest.mark.parametrize(("folder", "inputs"), usage.LATER_MODELS.items())
def test_so_do_an_ensemble_and_a_model_with_facts(folder, inputs, stored):
    assert_same_captions(folder, inputs, stored["captions"][folder])


@second
def test_a_model_states_the_same_facts(stored):
    assert usage.facts("with-facts") == stored["facts"]


@second
def test_an_export_still_runs(stored):
    pytest.importorskip("onnxruntime")
    assert usage.exported() == stored["exported"]


def test_a_detector_finds_the_same_boxes(stored):
    assert len(stored["detections"]) > 1
    for old, new in zip(stored["detections"], usage.detections(), strict=True):
        assert (new["label"], new["box"]) == (old["label"], pytest.approx(old["box"], abs=2e-4))


def test_a_model_that_is_saved_again_keeps_its_threshold_and_its_scores(stored):
    zoo.load("model").save("copy")
    assert_same_captions("copy", "data/graphs", stored["captions"]["model"])
    old, new = usage.read_json("model/config.json"), usage.read_json("copy/config.json")
    assert new["min_confidence"] == old["min_confidence"] > 0
    assert new["about"]["evaluations"][0]["scores"] == old["about"]["evaluations"][0]["scores"]
    assert_keeps_keys(old, "copy/config.json")


def test_a_model_can_be_fine_tuned():
    zoo.train(init="model", data=usage.DATA, out="tuned", overrides={"xe.epochs": 1})
    assert usage.read_log("tuned")[0]["loss"] < usage.read_log("finished")[0]["loss"] / 2


def test_a_finished_run_is_known_as_the_same_recipe_on_the_same_data():
    before = snapshot("finished")
    zoo.train("recipe.toml", data=usage.DATA, out="finished", resume=True, device="cpu")
    assert snapshot("finished") == before


def test_a_killed_run_resumes_to_the_result_of_the_unbroken_one(stored):
    """Processors round differently, so the epochs that are left agree closely, not exactly."""
    done, whole = usage.read_log("killed"), usage.read_log("finished")
    assert [record["objective"] for record in whole[len(done) :]] == ["xe", "xe", "xe", "scst"]
    zoo.train("recipe.toml", data=usage.DATA, out="killed", resume=True, device="cpu")
    resumed = usage.read_log("killed")
    assert [r["seconds"] for r in resumed[: len(done)]] == [r["seconds"] for r in done]
    for old, new in zip(whole, resumed, strict=True):
        same = old.keys() - {"seconds", "format_version"}
        assert {k: new[k] for k in same} == pytest.approx({k: old[k] for k in same}, abs=1e-4)
    assert_same_captions("killed", "data/graphs", stored["captions"]["finished"], 1e-4)


def test_a_recipe_and_a_manifest_start_the_same_training():
    zoo.train("brief.toml", data=usage.DATA, out="run", device="cpu")
    (old,) = Path("board/runs").glob("*/brief-seed0-*")
    assert usage.read_log("run")[0]["loss"] == pytest.approx(usage.read_log(old)[0]["loss"], 1e-3)


def test_an_imported_manifest_gives_the_same_samples_and_scores(cli):
    assert cli("data", "check", "data", "--metrics", "bleu").status == 0
    options = {"metrics": "bleu,rouge_l,cider_d,facts", "lexicon": "nephrectomy"}
    scores = zoo.evaluate("model", data="data", precision="fp32", **options)
    assert scores.predictions == usage.read_json("predictions.json")
    (old,) = usage.read_json("model/config.json")["about"]["evaluations"]
    assert {key: scores[key] for key in old["scores"]} == pytest.approx(old["scores"])


@pytest.mark.parametrize("model", usage.CACHED)
def test_the_feature_cache_is_hit(model, stored, monkeypatch):
    create = timm.create_model

    def without_weights(name, pretrained=False, **options):
        assert not pretrained, "The backbone was needed, so the cache was missed."
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", without_weights)
    before = snapshot("cache")
    assert usage.predictions(model) == stored["cached"][model]
    assert snapshot("cache") == before


def test_a_report_opens_and_is_made_again_with_the_same_segments(cli):
    old, before = usage.read_json("report/report.json"), snapshot("report")
    opened = read_report("report")
    assert (opened.source, opened.to_json()["seconds_by"]) == (old["source"], old["seconds_by"])
    if "checksums" not in old:  # Nothing tells whose it is, or whether it was edited.
        assert (cli(*usage.REPORT).status, snapshot("report")) == (1, before)
        shutil.rmtree("report")
    done = cli(*usage.REPORT)
    assert done.status == 0, done.err
    gone = ("checksums", "assumed_times")
    assert_keeps_keys({key: old[key] for key in old if key not in gone}, "report/report.json")
    for report in (opened.to_json(), usage.read_json("report/report.json")):
        for key in ("start", "end", "text", "status"):
            assert [s[key] for s in report["segments"]] == [s[key] for s in old["segments"]]


def test_a_benchmark_s_results_open_and_its_runs_stay_beside_this_version_s(cli):
    old, before = usage.read_json("board/results.json"), snapshot("board/runs")
    shutil.copytree("board", "rendered")
    assert cli("benchmark", "--render", "rendered").status == 0
    table = Path("rendered/results.md").read_text("utf-8")
    for row in old["tables"][0]["rows"]:
        assert f"{fmean(row['scores']['cider_d']):.3f}" in table, row["name"]
    done = cli(*usage.BENCHMARK)
    assert done.status == 0, done.err
    private = ("local_paths", "private_names")  # Keyed by the data's names, and in no user doc.
    assert_keeps_keys({k: v for k, v in old.items() if k not in private}, "board/results.json")
    assert before.items() < snapshot("board/runs").items()
