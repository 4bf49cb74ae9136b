"""Teaching a pixel model another lexicon. The frames are synthetic: coloured bars on noise."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import zoo
from bars import QUICK, first_model, frames
from zoo.data.sample import Data, Mask, Sample
from zoo.data.scene import Fact
from zoo.facts.beliefs import Speaker
from zoo.facts.lexicon import load_lexicon
from zoo.facts.trials import Trial
from zoo.model import familiarity
from zoo.training.examination import Examination, folds_of
from zoo.training.syllabus import heirs, syllabus_for
from zoo_plugins.features.surgical_scene.teaching import light_for
from zoo_plugins.features.surgical_scene.views import LIGHT

NEW = """format_version = 2
instruments = { hook = [], forceps = [], stapler = "gun" }
verbs = { pull = "pulling", fire = "firing" }
targets = { liver = [], colon = [] }
findings = { smoke = [] }
"""
SMOKE = Fact.of_finding("smoke")


def unmasked(samples):
    return Data("own", {"train": [replace(sample, mask=None) for sample in samples]})


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("teaching")
    (home / "private-name.toml").write_text(NEW)
    return home


@pytest.fixture(scope="module")
def parent(home):
    return first_model(home)


@pytest.fixture(scope="module")
def lessons(home):
    return frames(home / "new", ["forceps", "stapler"], 36, smoky=True)


@pytest.fixture(scope="module")
def taught(home, parent, lessons):
    options = {"lexicon": home / "private-name.toml", "overrides": QUICK}
    return zoo.train(init=parent, data=unmasked(lessons), out=home / "taught", **options)


def raw(model, samples):
    items = [model.read(sample.image) for sample in samples]
    return [answer.beliefs for answer in model.answers(items, model.search(max_length=1))]


def test_captions_alone_teach_an_instrument_its_action_and_a_finding(home, taught):
    unseen = frames(home / "unseen", ["forceps", "stapler"], 6, smoky=True)
    for sample, caption in zip(unseen, taught.caption([s.image for s in unseen]), strict=True):
        said, true = {f.claim for f in caption.facts}, taught.lexicon.read(sample.references[0])
        assert true - {SMOKE} <= said <= true
    smoky = [beliefs.get(SMOKE, 0) for beliefs in raw(taught, unseen)]
    assert np.mean(smoky[::3]) > 1.5 * np.mean(smoky[1::3] + smoky[2::3])
    rows = {row[0]: row[1:5] for row in taught.config.about.findings[0].rows}
    assert rows["stapler"] == ("instrument", "new", "18", "2")
    assert rows["forceps"] == ("instrument", "kept", "18", "2")
    assert rows["hook"] == ("instrument", "kept", "0", "0")
    assert rows["smoke"] == ("finding", "new", "12", "2")


def test_an_instrument_that_no_new_frame_shows_is_not_forgotten(home, parent, taught):
    hooks = frames(home / "hooks", ["hook"], 5)
    hook, acting = Fact("hook"), Fact("hook", "pull", "liver")
    for before, after in zip(raw(parent, hooks), raw(taught, hooks), strict=True):
        assert after[hook] > 0.8
        assert after[hook] > max(after.get(Fact(name), 0) for name in ("stapler", "forceps"))
        assert after[acting] / after[hook] == pytest.approx(before[acting] / before[hook], abs=0.1)
    assert "hook" in taught.vocabulary.words


def test_nothing_is_left_of_a_dropped_class_or_of_a_path(home, parent, taught):
    stored = " ".join((taught.path / name).read_text() for name in ("config.json", "vocab.json"))
    for word in ("clipp", "duct", "grasper", "private-name", home.name):
        assert word not in stored
    assert home.name not in (parent.path / "config.json").read_text()
    assert taught.config.about.name.startswith("taught-")
    assert taught.lexicon.file == load_lexicon(home / "private-name.toml").file


def test_a_taught_model_is_taught_again_from_boxes_masks_and_phases(home, taught, lessons):
    def labelled(n, sample):
        left, top, right, bottom = Image.open(sample.mask.file).getbbox()
        objects = [{"label": ["forceps", "gun"][n % 2], "box": [left, top, right, bottom]}]
        graph = zoo.SceneGraph(width=80, height=64, objects=objects)
        Image.open(sample.mask.file).point(lambda value: 1 - value).save(file := home / f"{n}.png")
        mask, phase = Mask(file, ("other", "colon")), ["open", "close"][n % 18 > 8]
        return replace(sample, graph=graph, mask=mask, phase=phase)

    data = Data("own", {"train": [labelled(*pair) for pair in enumerate(lessons)]})
    overrides = QUICK | {"calibration.method": "none", "name": "again"}
    options = {"lexicon": home / "private-name.toml", "overrides": overrides}
    again = zoo.train(init=taught, data=data, out=home / "again", **options)
    log = [json.loads(line) for line in (again.path / "log.jsonl").read_text().splitlines()]
    assert all(0 < log[-1][key] < log[1][key] for key in ("loss_boxes", "loss_anatomy"))
    assert {label for label, _ in again(lessons[1].image).objects} == {"stapler", "colon"}
    assert (again.procedure.names, again.note_template) == (["open", "close"], None)


def test_fine_tuning_on_other_classes_is_refused_with_the_remedy(home, parent, lessons):
    data = unmasked(lessons[1::2])
    with pytest.raises(zoo.ZooError, match=r"18 of these 18 .* stapler \(18\).* --lexicon FILE"):
        zoo.train(init=parent, data=data, out=home / "refused")
    with pytest.raises(zoo.ZooError, match=r"finds no instrument .* stapler \(18\)"):
        zoo.train(init=parent, data=data, out=home / "refused", lexicon=home / "old.toml")
    assert not (home / "refused").exists()


@pytest.mark.parametrize(("videos", "rounds"), [(1, 1), (2, 2), (5, 1)])
def test_frames_are_left_out_equally_often_and_only_few_videos_are_split(videos, rounds):
    samples = [Sample(f"{n:02}", ("a",), group=f"{n % videos}", time=n) for n in range(40)]
    folds = folds_of(samples, 3)
    assert Counter(s.id for fold in folds for s in fold) == {s.id: rounds for s in samples}
    assert (sum(len({s.group for s in fold}) for fold in folds) == videos) == (videos == 5)


@pytest.mark.parametrize("videos", [1, 2, 3])
def test_mistakes_silence_no_kept_class_and_few_videos_promise_nothing(home, parent, videos):
    old, new = (load_lexicon(home / f"{name}.toml") for name in ("old", "private-name"))
    hook, stapler = Fact("hook"), Fact("stapler")
    seen = [Trial({hook: 0.7}, {hook})] * 90 + [Trial({hook: 0.1}, set())] * 90
    before = Examination(old, None, {}, 0.8, 4).calibration(seen, 180)
    examination = Examination(new, before, heirs(old, syllabus_for(old, new)), 0.8, videos)

    def speaker(mistakes):
        trials = [Trial({stapler: 0.9}, {stapler})] * 39 + [Trial({hook: 0.9}, set())] * mistakes
        return Speaker(examination.calibration(trials, len(trials)))

    def named(own):
        return [p for p in (0.7, 0.9, 0.97) if own.facts(own.calibrated({hook: p}))]

    assert (named(speaker(1)), named(speaker(12))) == ([0.7, 0.9, 0.97], [0.97])
    assert (speaker(0).measured is not None) == (videos == 3)


@pytest.mark.parametrize(("colour", "follows"), [((100, 72, 75), False), ((150, 160, 170), True)])
def test_the_balance_follows_a_colour_that_no_camera_explains(colour, follows):
    light = np.array(light_for([Sample("", image=Image.new("RGB", (80, 64), colour))], LIGHT))
    wanted = np.array(colour if follows else LIGHT)
    assert light / light.sum() == pytest.approx(wanted / wanted.sum(), abs=0.005)


@pytest.mark.parametrize("shift", [1.0, 6.0])
def test_the_next_video_is_familiar_after_teaching_from_one(shift):
    draw = torch.Generator().manual_seed(0)

    def video(centre):
        own = centre + torch.randn(16, generator=draw)
        return own + (0.1 if centre < 2 else 1) * torch.randn(150, 16, generator=draw)

    old = torch.cat([video(0)[:20] for _ in range(40)])
    parent = familiarity.fit(old, [f"{n // 20}" for n in range(800)])
    test, distance = familiarity.moved_test(video(shift), ["one"] * 150, parent)
    assert distance(video(shift)).median() < test.limit < distance(video(-9)).min()
