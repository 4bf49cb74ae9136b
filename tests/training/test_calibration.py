"""A model's doubt comes from groups that its weights did not train on. The data is synthetic."""

import json
import shutil
from dataclasses import replace

import pytest

import zoo
from support import small_demo, tiny_recipe
from zoo.data.sample import Sample
from zoo.data.scene import Fact
from zoo.evaluation import calibrate
from zoo.facts.beliefs import Speaker
from zoo.facts.lexicon import load_lexicon
from zoo.facts.trials import Trial
from zoo.model.network import Network
from zoo.training.run_folder import RunFolder
from zoo.training.sampling import fold_groups
from zoo.training.stages import Stages

QUICK = {"xe.epochs": 3, "scst.epochs": 0, "validation.monitor": "loss"}
HOOK = Fact("hook")


def videos(train, val=0, every=1):
    """The first few demo videos, and some more as `val`."""
    data = small_demo(every=1)
    rows = [sample for split in data.splits.values() for sample in split]
    names = list(dict.fromkeys(sample.group for sample in rows))
    chosen = {"train": names[:train], "val": names[train : train + val]}
    splits = {k: [s for s in rows if s.group in groups][::every] for k, groups in chosen.items()}
    return replace(data, splits={name: split for name, split in splits.items() if split})


def train(out, data, method="auto", **changes):
    recipe = tiny_recipe(QUICK | {"calibration.method": method} | changes)
    return zoo.train(recipe, data=data, out=out, device="cpu", resume=True)


def doubt(model):
    return model.config.min_confidence, model.config.facts


@pytest.fixture(scope="module")
def calibrated(tiny_run, tmp_path_factory):
    run = shutil.copytree(tiny_run, tmp_path_factory.mktemp("calibrated") / "run")
    calibrate.calibrate(zoo.load(run), "demo")
    return run


def test_a_refitted_model_has_the_calibration_of_the_weights_before_the_refit(
    tmp_path, monkeypatch
):
    data, save = videos(2, 2, every=2), RunFolder._save_log

    def copy(self, position):
        save(self, position)
        if self.path.name == "whole" and position.stage == "refit" and position.epoch != 2:
            shutil.copytree(self.path, tmp_path / f"killed{len(list(tmp_path.iterdir()))}")

    monkeypatch.setattr(RunFolder, "_save_log", copy)
    refitted = train(tmp_path / "whole", data, **{"validation.refit": True})
    before = zoo.load(shutil.copytree(tmp_path / "killed1", tmp_path / "before"))
    assert doubt(before) == (0, None)
    calibrate.calibrate(before, data)
    assert doubt(refitted) == doubt(before)
    assert (before.config.facts.samples, before.config.facts.groups) == (len(data.split("val")), 2)
    # Inside the refit, and after the refitted weights have replaced the earlier ones.
    for run in (tmp_path / "killed1", tmp_path / "killed3"):
        assert train(run, data, **{"validation.refit": True}).config == refitted.config
    with pytest.raises(zoo.ZooError, match=r"were trained on .* --folds"):
        calibrate.calibrate(refitted, data)
    first_format = refitted.config.described(seen=())
    assert len(calibrate.trained_groups(first_format, data.split("val"), data)) == 2


def test_three_videos_are_each_judged_by_weights_that_never_saw_them(tmp_path, monkeypatch, cli):
    data, trained, judged = videos(3, every=2), {}, []
    fit, observe = Stages.train, calibrate.observe

    def watched_fit(self, model, reader, samples, *rest):
        trained[model] = {sample.group for sample in samples}
        if len(trained) == 3 and not (tmp_path / "killed").exists():
            shutil.copytree(tmp_path / "whole", tmp_path / "killed")
        fit(self, model, reader, samples, *rest)

    def watched(model, samples, *rest):
        assert not trained[model] & {sample.group for sample in samples}
        judged.extend(sample.id for sample in samples)
        return observe(model, samples, *rest)

    monkeypatch.setattr(Stages, "train", watched_fit)
    monkeypatch.setattr(calibrate, "observe", watched)
    model = train(tmp_path / "whole", data)
    assert sorted(judged) == sorted(sample.id for sample in data.split("train"))
    assert (model.config.facts.groups, model.config.about.calibration_folds) == (3, 3)
    assert not (tmp_path / "whole/folds").exists()
    assert train(tmp_path / "killed", data).config == model.config

    plain = train(tmp_path / "plain", data, "none")
    weights = {(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "plain")}
    assert len(weights) == 1
    monkeypatch.setattr("zoo.training.cross_fitting.load_data", lambda *_: data)
    assert cli("calibrate", plain.path, "--data=demo", "--folds=3").status == 0
    assert zoo.load(plain.path).config.facts.curves == model.config.facts.curves


def test_no_fold_takes_every_video_with_captions():
    listed = [Sample(f"{n}", group="listed", instruments=()) for n in range(90)]
    captioned = [Sample(name, ("a hook",), group=name) for name in ("a", "b")]
    folds = fold_groups(listed + captioned, 2)
    assert set().union(*folds) == {"listed", "a", "b"}
    assert all({"a", "b"} - fold for fold in folds)


def test_a_small_fine_tune_keeps_its_parents_doubt_and_claims_no_precision(calibrated, tmp_path):
    parent, once = zoo.load(calibrated), {"xe.epochs": 1}
    assert parent.speaker().measured
    tuned = zoo.train(init=parent, data=small_demo(), out=tmp_path / "a", overrides=once)
    assert tuned.config.min_confidence == parent.config.min_confidence > 0
    assert tuned.config.facts.curves == parent.config.facts.curves
    assert tuned.speaker().measured is None

    rows = [replace(s, references=("smoke fills the view",)) for s in small_demo().split("train")]
    other = replace(small_demo(), splits={"train": rows}, lexicon=None)
    tuned = zoo.train(init=parent, data=other, out=tmp_path / "b", overrides=once)
    assert doubt(tuned) == (parent.config.min_confidence, None)


def test_a_small_fine_tune_of_a_weak_model_says_as_much_as_its_parent(tmp_path):
    parent, still = zoo.load("sgt-nephrectomy"), {"xe.epochs": 1, "xe.lr": 1e-30}
    tuned = zoo.train(init=parent, data=small_demo(), out=tmp_path, overrides=still)
    assert tuned.speaker().measured is None
    assert tuned(parent.example).text == parent(parent.example).text != ""


def test_a_fine_tune_holds_out_a_video_that_its_parent_was_not_trained_on(tiny_run, tmp_path):
    data = small_demo()
    rows = [sample for split in data.splits.values() for sample in split]
    mixed, once = replace(data, splits={"train": rows}), {"xe.epochs": 1}
    tuned = zoo.train(init=tiny_run, data=mixed, out=tmp_path, overrides=once)
    held_out = tuned.config.about.seen[-1]
    assert held_out.role == "validated"
    assert not set(held_out.groups) & {sample.group for sample in data.split("train")}


def test_a_calibrated_model_states_facts_and_keeps_its_guess(tiny_run, calibrated):
    samples, model = small_demo().split("test"), zoo.load(calibrated)
    before, after = zoo.load(tiny_run).caption(samples), model.caption(samples)
    assert [c.guess for c in after] == [c.guess for c in before]
    assert all(bool(c.facts) == bool(c.text) == (c.status == "described") for c in after)
    assert min(f.probability for c in after for f in c.facts) >= model.speaker().threshold
    assert not any(c.facts for c in model.caption(samples, min_precision=0.999))


def test_calibrating_searches_no_more_than_captioning_does(run, monkeypatch):
    searched, answer = [], Network.answer

    def counted(self, batch, search, count, generator):
        searched.extend(batch.samples * (count == 1 and search.max_length > 1))
        return answer(self, batch, search, count, generator)

    monkeypatch.setattr(Network, "answer", counted)
    assert calibrate.calibrate(zoo.load(run), "demo").count == len(searched)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--split=train"], "would flatter them"),
        (["--folds=1"], "at least 2"),
        (["--folds=3", "--split=test"], "Leave out --split"),
        (["--set=xe.lr=1"], "Add --folds"),
        (["--folds=3", "--init=sgt-nephrectomy"], "was not fine-tuned"),
        (["--folds=3", "--recipe=sgt-cholecystectomy"], "not trained through the phases"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(run, cli, options, message):
    before = (run / "config.json").read_bytes()
    assert message in cli("calibrate", run, "--data=demo", *options).err
    assert (run / "config.json").read_bytes() == before


def test_a_precision_that_was_stored_for_trained_groups_is_not_claimed(calibrated, tmp_path):
    file = shutil.copytree(calibrated, tmp_path / "old") / "config.json"
    config = json.loads(file.read_text())
    config["about"]["calibration_seen"] = "trained on 1 group"
    file.write_text(json.dumps(config))
    speaker = zoo.load(file.parent).speaker()
    assert (speaker.measured, speaker.threshold) == (None, speaker.min_precision)


def fitted(count, true, min_precision=0.8):
    """A model that always believes in a hook, which is there in `true` of `count` frames."""
    truths = [{HOOK} if n < true else {Fact("grasper")} for n in range(count)]
    outcomes = [calibrate.Outcome("a", 0.5, [Trial({HOOK: 0.9}, t)], "heads") for t in truths]
    return calibrate.fit(
        outcomes, calibrate.Aim(0.2, load_lexicon("cholecystectomy"), min_precision)
    )


def test_a_handful_of_samples_neither_flatters_nor_silences():
    assert fitted(12, 12) is None
    assert fitted(40, 8, None).facts is None
    assert fitted(400, 240).facts.samples == 400


def test_a_precision_that_is_asked_for_and_not_reached_states_nothing():
    speaker = Speaker(fitted(40, 24, 0.95).facts)
    assert (speaker.min_precision, speaker.threshold, speaker.measured) == (0.95, 0.95, None)


@pytest.mark.parametrize(("true", "aim"), [(380, 0.8), (290, 0.7), (100, 0.8)])
def test_by_default_a_model_aims_at_what_it_can_reach_and_claims_no_more(true, aim):
    speaker = Speaker(fitted(400, true, None).facts)
    assert speaker.min_precision == aim
    assert speaker.measured == (true / 400 if true > 200 else None)


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        ((400, 360), "90% of those were true"),
        ((400, 240), "at best 60% of 400 facts were true, so the model will say little"),
        ((40, 8, None), "Facts were not calibrated, and any earlier ones stay as they were: none"),
        ((400, 40), "hardly any was even as likely as not"),
        ((200, 200, 0.999), "100% of 200 facts were true, which is too few"),
    ],
)
def test_the_message_names_the_cause(found, cause):
    assert cause in fitted(*found).in_words()
