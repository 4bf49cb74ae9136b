import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import zoo
from support import small_demo, tiny_recipe
from zoo.data.sample import Data, Sample
from zoo.model import provenance
from zoo.store import folder

QUICK = {"xe.epochs": 1, "scst.epochs": 0}


def picture(seed, size=(160, 120)):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def video(name, seeds):
    return [Sample(f"{name}/{n}", image=picture(n), group=name) for n in seeds]


@pytest.fixture
def knowing(tiny_run):
    def config(samples):
        record = provenance.record(Data("ward7", {}), samples, "trained")
        return folder.read_config(tiny_run).described(seen=(record,))

    return config


def test_a_renamed_and_recompressed_video_is_known_and_a_namesake_is_not(knowing, tmp_path):
    config = knowing(video("video01", range(6)))
    for n in range(3):
        picture(n, (96, 72)).save(tmp_path / f"{n}.jpg", quality=70)
    copy = [Sample(str(n), image=tmp_path / f"{n}.jpg", group="renamed") for n in range(3)]
    asked = copy + video("video01", range(10, 40))
    assert provenance.seen_groups(config, asked, Data("ward7", {})) == {"renamed": "trained"}


def test_blank_frames_and_a_title_card_are_no_sign_of_one_video(knowing):
    black = [Sample(f"b{n}", image=Image.new("RGB", (64, 48)), group="a") for n in range(20)]
    config = knowing(black + video("a", range(5)))
    assert provenance.seen_groups(config, black + video("a", [0, *range(10, 20)])) == {}
    assert provenance.seen_groups(config, video("b", [0])) == {"b": "trained"}


def test_a_large_set_is_sampled_so_that_every_video_is_known(knowing):
    def frame(group, n):
        box = {"label": "kidney", "box": [group, n, 900, 900]}
        graph = zoo.SceneGraph(width=1000, height=1000, objects=[box])
        return Sample(f"{group}/{n}", graph=graph, group=str(group))

    samples = [frame(group, n) for group in range(50) for n in range(3 if group else 750)]
    samples += [frame(group, n) for group in range(50, 54) for n in range(700)]
    config = knowing(samples)
    assert len(config.about.seen[0].exact) == provenance.MOST_TRAINED * 8
    assert len(provenance.seen_groups(config, [*samples, frame(99, 0)])) == 54


def test_a_public_video_is_known_by_name_and_the_card_lists_it(tiny_run):
    data, config = small_demo(), folder.read_config(tiny_run)
    bare = [replace(s, image=None, graph=None) for rows in data.splits.values() for s in rows]
    found = provenance.seen_groups(config, bare, data)
    assert found.keys() == {s.group for s in bare} - {s.group for s in data.split("test")}
    assert provenance.seen_groups(config, bare, replace(data, name="other")) == {}
    card = (tiny_run / "README.md").read_text().replace("\\", "")
    assert all(group in card for group in found)


def test_refitting_and_init_are_remembered(tmp_path):
    data = replace(small_demo(), public=False)
    first = zoo.train(
        tiny_recipe(QUICK | {"validation.refit": True}), data=data, out=tmp_path / "a"
    )
    known = [s for name, rows in data.splits.items() if name != "test" for s in rows]
    other = Data("other", {"train": data.split("test")})
    tuned = zoo.train(init=first, data=other, out=tmp_path / "b", overrides={"xe.epochs": 1})
    assert provenance.seen_groups(tuned.config, known) == {s.group: "trained" for s in known}
    roles = provenance.seen_groups(tuned.config, data.split("test")).values()
    assert set(roles) == {"trained", "validated"}


def test_evaluate_says_everywhere_that_a_video_was_seen(cli, tiny_run, tmp_path):
    model = shutil.copytree(tiny_run, tmp_path / "model")
    common = ("evaluate", model, "--data", "demo", "--metrics", "bleu", "--json")
    honest = cli(*common)
    assert "seen" not in honest.out + honest.err
    result, group = (
        cli(*common, "--split", "train", "--record"),
        small_demo().split("train")[0].group,
    )
    assert result.status == 0
    assert group in result.err
    assert group in json.loads(result.out)["seen"]
    assert "|seen:trained(" in json.loads(result.out)["signature"]
    card = (model / "README.md").read_text()
    assert "**Not held out:** the weights were trained on" in card
    assert "model-index" not in card


def test_damaged_marks_are_refused_by_name(tiny_run, tmp_path):
    file = shutil.copytree(tiny_run, tmp_path / "model") / "config.json"
    config = json.loads(file.read_text())
    config["about"]["seen"][0]["pictures"] = "AAAA"
    file.write_text(json.dumps(config))
    with pytest.raises(zoo.ZooError, match=r"about.seen\[0\].pictures: the marks are cut short"):
        zoo.load(file.parent)
