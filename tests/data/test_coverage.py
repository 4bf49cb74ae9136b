from dataclasses import replace

import pytest

import zoo
from support import tiny_recipe
from zoo.data.graph import SceneGraph
from zoo.data.problems import without_boxes
from zoo.evaluation.data_check import check
from zoo.importers.datasets import load_data
from zoo.text import TextRules

WHOLE = SceneGraph(width=64, height=48, objects=[{"label": "tissue", "box": [0, 0, 64, 48]}])


def test_videos_with_captions_and_no_boxes_are_named_by_the_check_and_in_training(tmp_path):
    data = load_data("demo", "boxes")
    train = list(data.split("train"))[::8]
    assert without_boxes(train) == without_boxes(replace(s, graph=None) for s in train) == []
    train = [s if s.group == train[0].group else replace(s, graph=WHOLE) for s in train]
    data, doubt = replace(data, splits={"train": train}), "5 of 6 videos have captions but no boxes"
    assert any(doubt in problem.message for problem in check(data, TextRules()).problems)
    with pytest.warns(zoo.ZooWarning, match=doubt):
        zoo.train(tiny_recipe({"xe.epochs": 1, "scst.epochs": 0}), data=data, out=tmp_path / "run")


def test_without_groups_most_frames_must_lack_boxes():
    boxed = replace(load_data("demo", "boxes").split("train")[0], group=None)
    bare = replace(boxed, graph=WHOLE)
    assert without_boxes([boxed, bare]) == []
    assert "2 of 3 frames" in without_boxes([boxed, bare, bare])[0].message
