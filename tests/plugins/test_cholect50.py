"""CholecT50's protocols, on a synthetic look-alike of the full release."""

import json
from collections import Counter
from dataclasses import replace

import pytest

import zoo
from boards import QUICK
from cholect50 import BOXED, VIDEOS, write_release
from support import tiny_recipe
from zoo.data.problems import without_boxes
from zoo.importers.datasets import load_data, load_folds
from zoo.leaderboard.request import Experiment, published_for
from zoo.leaderboard.tasks import Unserved, make_task
from zoo_plugins.features.detection.feature import PredictedGraph

pytestmark = pytest.mark.filterwarnings("ignore:The boxes track leaves out")


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    write_release(root := tmp_path_factory.mktemp("release") / "ward@2")
    return root


def videos(data):
    return {name: {int(s.group[3:]) for s in rows} for name, rows in data.splits.items() if rows}


@pytest.mark.parametrize(
    ("suffix", "protocol", "test", "val", "trained"),
    [
        ("", "official", {6, 51, 10, 73, 14, 74, 32, 80, 42, 111}, {8, 12, 29, 50, 78}, 35),
        ("@Challenge", "challenge", {92, 96, 103, 110, 111}, {5, 18, 36, 65, 74}, 40),
        ("@fold2", "fold2", {80, 32, 5, 15, 40, 47, 26, 48, 70, 96}, None, 40),
        ("/@cholect45-fold5", "cholect45-fold5", {78, 43, 62, 35, 74, 1, 56, 4, 13}, None, 36),
        ("@small", "small", {70}, {75}, 48),
    ],
)
def test_each_protocol_has_its_published_videos(full, suffix, protocol, test, val, trained):
    data = load_data(f"{full}{suffix}")
    found = videos(data)
    assert (found["test"], found.get("val"), len(found["train"])) == (test, val, trained)
    assert data.protocol == protocol
    assert protocol in data.caveats[-1]


@pytest.mark.parametrize(("name", "count"), [("folds", 50), ("cholect45-folds", 45)])
def test_the_folds_test_each_video_once(full, name, count):
    folds = list(map(videos, load_folds(f"{full}@{name}", "image")))
    assert Counter(v for fold in folds for v in fold["test"]) == Counter(VIDEOS[:count])
    assert all(fold["train"] == set(VIDEOS[:count]) - fold["test"] for fold in folds)


def test_the_small_release_keeps_its_split_and_a_part_of_the_full_one_warns(tmp_path, recwarn):
    write_release(tmp_path / "small", videos=sorted(BOXED))
    small = load_data(tmp_path / "small", "boxes")
    assert videos(small) == {"train": {68, 73, 74}, "val": {75}, "test": {70}}
    assert (small.protocol, len(small.caveats), len(recwarn)) == ("", 1, 0)
    write_release(tmp_path / "part", videos=VIDEOS[:45])
    with pytest.warns(zoo.ZooWarning, match="lacks 5 .* as in no paper"):
        assert videos(load_data(tmp_path / "part"))["test"] == {70}
    assert len(videos(load_data(tmp_path / "part@cholect45-fold1"))["test"]) == 9
    with pytest.raises(zoo.ZooError, match="needs 50 videos, and labels/ lacks 5: VID103"):
        load_data(tmp_path / "part@official")


def test_a_wrong_protocol_is_explained(full, tmp_path, cli):
    (tmp_path / "manifest.csv").write_text("id,caption\n")
    for source, message in {
        f"{full}@oficial": "no protocol 'oficial'. Choose one of: official, challenge",
        f"{full}@folds": "Choose one fold: @fold1",
        "demo@official": "It has none, so leave out @official",
        f"{tmp_path}@official": "a manifest has its own splits",
        "cholect50@official": "Register for CholecT50",
        tmp_path / "absent@official": "no such file or folder",
    }.items():
        done = cli("data", "check", source)
        assert done.status
        assert message in " ".join(done.err.split())


def test_a_track_that_needs_boxes_says_how_many_videos_it_leaves_out(full):
    with pytest.warns(zoo.ZooWarning, match="links track leaves out 45 of 50 videos"):
        data = load_data(full, "links")
    assert videos(data) == {"train": {68, 70, 75}, "test": {73, 74}}
    assert "45 of 50" in data.caveats[-1]
    with pytest.raises(Unserved, match="cholect50@challenge, boxes track: the test split has no"):
        make_task(f"{full}@challenge", "boxes", "test", Experiment())


def test_videos_without_boxes_teach_a_detector_no_absence(full):
    train = load_data(full).split("train")
    (problem,) = without_boxes(train)
    assert "32 of 35 videos" in problem.message
    assert "learns no boxes from them" in problem.message
    options = {"backbone": "test_resnet", "pretrained": False, "size": 64, "width": 8}
    feature = PredictedGraph(labels=("grasper", "hook"), **options).eval()
    feature.prepare(train)
    boxed = next(sample for sample in train if sample.graph)
    assert feature.loss([boxed], [feature.read(boxed)]) > 0
    assert feature.loss([replace(boxed, graph=None)], [feature.read(boxed)]) == 0


def test_the_protocol_is_in_signatures_cards_and_tables(full, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(full.parent)
    results = zoo.benchmark(
        tiny_recipe(QUICK | {"scst.epochs": 0}),
        data=f"{full.name}@folds",
        seeds=1,
        metrics="rouge_l",
        out=tmp_path / "out",
        export=tmp_path / "export",
    )
    (table,) = results.tables
    assert table.title == "cholect50, boxes track, 4 folds, folds protocol"
    assert (table.groups, len(table.best.by_fold)) == (5, 4)
    assert table.best.signature.startswith("data:cholect50@folds/4 folds|")
    assert "Only 4 of the 5 folds" in " ".join(table.notes)
    exported = (tmp_path / "export/results.json").read_text()
    assert "@folds" in exported
    assert "ward" not in exported

    run = next((tmp_path / "out/runs").glob("*/*/config.json")).parent
    assert "split by the protocol fold" in (run / "README.md").read_text()
    for protocol in ("official", "fold2"):
        options = ("--data", f"{full}@{protocol}", "--metrics", "rouge_l", "--record", "--json")
        signature = json.loads(cli("evaluate", run, *options).out)["signature"]
        assert signature.startswith(f"data:cholect50@{protocol}/test|")
    recorded = zoo.load(run).config.about.evaluations
    assert [entry.split for entry in recorded] == ["official test", "fold2 test"]


def test_published_figures_stand_beside_their_own_protocol_only():
    assert not published_for({"cholect50", "cholect50@challenge"})
    assert "Rendezvous" in published_for({"cholect50", "cholect50@official"})[0].rows
