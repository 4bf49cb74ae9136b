import errno
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch

import zoo
from support import SCENE, small_demo, tiny_recipe
from zoo.importers.datasets import load_data
from zoo.training.optimiser import Stepper
from zoo.training.run_folder import RunFolder

REFIT = {"validation.refit": True, "encoder.name": "cida", "encoder.width": 16, "encoder.layers": 1}


def weights(run):
    return safetensors.torch.load_file(run / "model.safetensors")


def log(run):
    return [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]


def assert_same_weights(a, b):
    torch.testing.assert_close(weights(a), weights(b), rtol=0, atol=0)


def train(out, overrides=(), **options):
    return zoo.train(tiny_recipe(overrides), data=small_demo(), out=out, device="cpu", **options)


def test_training_learns_the_synthetic_demo(tiny_run):
    assert zoo.evaluate(tiny_run, data="demo", metrics="bleu")["bleu_4"] > 0.8


def test_the_seed_decides_the_weights(tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train(tmp_path / name, {"seed": seed})
    assert_same_weights(tmp_path / "a", tmp_path / "b")
    with pytest.raises(AssertionError):
        assert_same_weights(tmp_path / "a", tmp_path / "c")


@pytest.mark.parametrize("baseline", ["greedy", "beam-mean", "sample-mean"])
def test_scst_raises_the_reward(tmp_path, baseline):
    changes = {"xe.epochs": 12, "scst.epochs": 8, "scst.lr": 2e-3, "scst.candidates": 5}
    train(tmp_path, changes | {"scst.baseline": baseline, "validation.share": 0})
    records = [record for record in log(tmp_path) if record["objective"] == "scst"]
    assert records[-1]["reward"] > records[0]["reward"]
    assert all(0 <= record["zero_advantage"] <= 1 for record in records)


@pytest.mark.parametrize("overrides", [REFIT, {}], ids=["cida with a refit", "sgt"])
def test_a_run_killed_at_any_write_resumes_to_the_same_weights(tmp_path, monkeypatch, overrides):
    """Copy the folder as it stands before each file is put in place: that is what a kill leaves."""
    whole, snapshots, put = tmp_path / "whole", [], Path.replace

    def copy_first(partial, target):
        if whole in target.parents and target.name in (
            "model.safetensors",
            "log.jsonl",
            "run.json",
        ):
            snapshots.append(shutil.copytree(whole, tmp_path / f"killed{len(snapshots)}"))
        return put(partial, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_first)
        train(whole, overrides)
    assert len(snapshots) > 10
    for snapshot in snapshots:
        if (snapshot / "checkpoint.safetensors").exists():
            assert zoo.load(snapshot).score(SCENE, ["a kidney"])[0] < 0
        train(snapshot, overrides, resume=True)
        assert_same_weights(snapshot, whole)
        assert [r["loss"] for r in log(snapshot)] == [r["loss"] for r in log(whole)]
        assert not list(snapshot.rglob("*.partial*"))


def test_the_first_scst_step_uses_its_own_rate_after_a_resume_too(tmp_path, monkeypatch):
    changes, rates, step = {"xe.lr": 5e-4, "scst.lr": 5e-6}, [], Stepper.step

    def interrupt_once(self, objective, optimiser, phase, *rest):
        if phase.objective == "scst":
            rates.append({group["lr"] for group in optimiser.param_groups})
            if len(rates) == 1:
                raise KeyboardInterrupt
        return step(self, objective, optimiser, phase, *rest)

    monkeypatch.setattr(Stepper, "step", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, changes)
    train(tmp_path, changes, resume=True)
    assert rates[:2] == [{5e-6}, {5e-6}]


def test_a_full_disk_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, content):
        if (tmp_path / "a/checkpoint.safetensors").exists():
            write(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        with pytest.raises(zoo.ZooError, match="No space left"):
            train(tmp_path / "a")
    assert zoo.load(tmp_path / "a").score(SCENE, ["a kidney"])[0] < 0
    train(tmp_path / "a", resume=True)
    train(tmp_path / "b")
    assert_same_weights(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize(("rate", "told"), [(3.0, "No epoch"), (1e30, "stopped being finite")])
def test_an_absurd_scst_rate_leaves_the_best_earlier_weights(tmp_path, rate, told):
    with pytest.warns(zoo.ZooWarning, match=told):
        train(
            tmp_path, {"xe.epochs": 12, "scst.lr": rate, "scst.keep": "best", "scst.batch_size": 8}
        )
    assert_same_weights(tmp_path, tmp_path / "phases/1-xe")


def test_a_loss_of_nan_from_the_start_is_an_error(tmp_path):
    with pytest.raises(zoo.ZooError, match=r"xe\.lr"):
        train(tmp_path, {"xe.lr": 1e30, "xe.batch_size": 4})


def test_early_stopping_keeps_the_best_epoch_and_a_refit_repeats_it(tmp_path, monkeypatch):
    scores = iter([1.0, 3.0, 2.0, 2.5, 9.0])
    monkeypatch.setattr("zoo.training.validation.Validator.__call__", lambda *_: (next(scores), {}))
    changes = {"xe.epochs": 9, "xe.keep": "best", "xe.patience": 2, "scst.epochs": 0}
    model = train(tmp_path, changes | {"validation.refit": True})
    assert [r["stage"] for r in log(tmp_path)] == ["fit"] * 4 + ["refit"] * 2
    assert model.config.about.samples == 28
    assert model.config.about.phases[0]["epochs"] == 2


def test_another_run_or_other_files_in_out_are_left_alone(tmp_path):
    train(tmp_path / "run")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/README.md").write_text("mine")
    before = {file: file.read_bytes() for file in tmp_path.rglob("[!.]*") if file.is_file()}
    with pytest.raises(zoo.ZooError, match="already holds a run"):
        train(tmp_path / "run")
    with pytest.raises(zoo.ZooError, match="differs in the recipe's seed"):
        train(tmp_path / "run", {"seed": 1}, resume=True)
    with pytest.raises(zoo.ZooError, match="differs in the data"):
        zoo.train(tiny_recipe(), data=small_demo(every=7), out=tmp_path / "run", resume=True)
    with pytest.raises(zoo.ZooError, match="not empty"):
        train(tmp_path / "notes", resume=True)
    train(tmp_path / "run", resume=True)
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("[!.]*") if file.is_file()}


def test_two_runs_cannot_share_a_folder(tmp_path):
    first = RunFolder(tmp_path, tiny_recipe())
    first.claim(resume=False)
    with pytest.raises(zoo.ZooError, match="another command"):
        train(tmp_path, resume=True)
    first.close()


def test_a_ten_row_csv_trains_both_phases_from_the_command_line(tmp_path, cli):
    folder = tmp_path / "mes données"
    folder.mkdir()
    rows = ["id,caption,graph,group"]
    for i, sample in enumerate(small_demo().split("train")[:20:2]):
        (folder / f"scène {i}.json").write_text(sample.graph.model_dump_json(exclude_none=True))
        rows.append(f"{i},{sample.references[0]},scène {i}.json,{sample.group}")
    (folder / "ten.csv").write_text("\n".join(rows), encoding="utf-8")
    quick = ["--set", "xe.epochs=2", "--set", "scst.epochs=1", "--tensorboard"]
    done = cli(
        "train", "sgt-nephrectomy", "--data", folder / "ten.csv", "--out", folder / "run", *quick
    )
    assert done.status == 0, done.err
    assert {record["objective"] for record in log(folder / "run")} == {"xe", "scst"}
    assert list((folder / "run/tensorboard").glob("events*"))
    scored = cli(
        "evaluate", folder / "run", "--data", folder / "ten.csv", "--metrics", "bleu", "--json"
    )
    assert json.loads(scored.out)["count"] == 2


def test_without_validation_rows_whole_videos_are_held_out():
    from zoo.training.sampling import training_and_validation

    data = replace(small_demo(), splits={"train": small_demo().split("train")})
    training, held_out = training_and_validation(data, tiny_recipe().validation)
    assert held_out
    assert len(training) + len(held_out) == 24
    assert not {s.group for s in training} & {s.group for s in held_out}


def test_one_video_only_gets_a_message_that_says_what_to_add(tmp_path):
    data = replace(small_demo(), splits={"train": small_demo().split("val")})
    with pytest.raises(zoo.ZooError, match="Add another video"):
        zoo.train(tiny_recipe(), data=data, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_nothing_is_learned_from_the_test_split(tmp_path):
    data = small_demo()
    leaky = [replace(sample, references=("secret",)) for sample in data.split("test")]
    changed = replace(data, splits={**data.splits, "test": leaky})
    zoo.train(tiny_recipe(), data=changed, out=tmp_path / "a", device="cpu")
    train(tmp_path / "b")
    assert_same_weights(tmp_path / "a", tmp_path / "b")


def test_an_encoder_that_needs_a_graph_refuses_a_feature_without_one(tmp_path):
    feature = {"name": "image-grid", "backbone": "test_resnet", "pretrained": False}
    with pytest.raises(zoo.ZooError, match="needs adjacency"):
        train(tmp_path, {"feature": feature})


def test_patience_stops_a_phase_that_keeps_its_last_epoch(tmp_path):
    still = {"xe.lr": 1e-30, "xe.epochs": 6, "xe.patience": 2, "scst.epochs": 0}
    assert train(tmp_path / "a", still).config.about.phases[0]["epochs"] == 3
    with pytest.warns(zoo.ZooWarning, match="no effect without validation"):
        train(tmp_path / "b", still | {"xe.epochs": 1, "validation.share": 0})


BACKBONE = {"backbone": "resnet10t", "size": 32, "pretrained": False}
DETECTOR = {"name": "predicted-graph", "width": 8, **BACKBONE}


def with_phases(feature, *objectives):
    phases = [{"objective": name, "epochs": 2, "lr": 1e-3} for name in objectives]
    encoder = {"name": "linear", "width": 32}
    return {"feature": feature, "encoder": encoder, "phase": phases, "validation.monitor": "loss"}


@pytest.mark.parametrize(
    "changes",
    [
        with_phases({"name": "image-grid", "finetune": True, **BACKBONE}, "xe"),
        with_phases(DETECTOR, "feature", "xe"),
    ],
    ids=["a channels-last backbone", "a feature phase"],
)
def test_a_resume_while_a_backbone_learns_gives_the_same_weights(tmp_path, monkeypatch, changes):
    recipe, data, save = tiny_recipe(changes), small_demo(every=40), RunFolder.save_epoch

    def copy_after_the_first(self, *arguments):
        save(self, *arguments)
        if not (tmp_path / "killed").exists():
            shutil.copytree(self.path, tmp_path / "killed")

    monkeypatch.setattr(RunFolder, "save_epoch", copy_after_the_first)
    for name in ("whole", "killed"):
        zoo.train(recipe, data=data, out=tmp_path / name, device="cpu", resume=True)
    for name in ("loss", "val_loss"):
        assert [r[name] for r in log(tmp_path / "killed")] == [
            r[name] for r in log(tmp_path / "whole")
        ]
    assert_same_weights(tmp_path / "killed", tmp_path / "whole")


def test_a_run_begun_before_its_recipe_changed_goes_on_with_its_own(tmp_path):
    quick = ["xe.epochs=1", "scst.epochs=0", "validation.share=0"]
    released = ["xe.balance=0.5", "scst.balance=0.5", "search.length_penalty=1"]
    options = {"data": small_demo(every=32), "out": tmp_path, "device": "cpu"}
    zoo.train("lstm-nephrectomy", overrides=quick + released, **options)
    model = zoo.train("lstm-nephrectomy", overrides=quick, resume=True, **options)
    assert model.search().length_penalty == 1
    with pytest.raises(zoo.ZooError, match="holds another run"):
        zoo.train("lstm-nephrectomy", overrides=[*quick, "xe.lr=0.1"], resume=True, **options)
    with pytest.raises(zoo.ZooError, match="holds another run"):
        zoo.train("m2t-nephrectomy", overrides=quick, resume=True, **options)


def test_an_edited_recipe_file_is_another_run_and_a_killed_export_is_no_obstacle(tmp_path):
    file, out = tmp_path / "mine.toml", tmp_path / "run"
    file.write_text('extends = "lstm-nephrectomy"\nxe = { epochs = 1 }\nscst = { epochs = 0 }')
    options = {"data": small_demo(), "out": out, "device": "cpu", "resume": True}
    zoo.train(file, **options)
    theirs = out / ".0123456789ab.partial/.0123456789ab.partial.onnx"
    theirs.parent.mkdir()
    theirs.touch()
    zoo.train(file, **options)
    assert theirs.exists()
    file.write_text(file.read_text().replace("epochs = 1", "epochs = 2"))
    with pytest.raises(zoo.ZooError, match="differs in the recipe's phase"):
        zoo.train(file, **options)


def test_a_run_that_split_its_folders_by_frame_resumes_with_that_split(tmp_path):
    rows, out = ["id,caption,graph"], tmp_path / "run"
    for i, sample in enumerate(small_demo().split("train")):
        file = tmp_path / f"case{i % 4}/{i}.json"
        file.parent.mkdir(exist_ok=True)
        file.write_text(sample.graph.model_dump_json(exclude={"image"}))
        rows.append(f"{i},{sample.references[0]},case{i % 4}/{i}.json")
    (manifest := tmp_path / "frames.csv").write_text("\n".join(rows))
    recipe = tiny_recipe({"xe.epochs": 1, "scst.epochs": 0})
    zoo.train(recipe, data=load_data(manifest, "boxes").former, out=out)
    with pytest.raises(zoo.ZooError, match="differs in the data"):
        zoo.train(recipe, data=manifest, out=out, resume=True)
    run = json.loads((out / "run.json").read_text())
    (out / "run.json").write_text(json.dumps(run | {"format_version": 1}))
    zoo.train(recipe, data=manifest, out=out, resume=True)


def test_a_users_own_accelerator_is_left_alone(tiny_run):
    from accelerate import Accelerator
    from accelerate.state import AcceleratorState

    try:
        theirs = Accelerator(mixed_precision="bf16", cpu=True)
        assert zoo.evaluate(tiny_run, data=small_demo(), metrics="bleu")["bleu_4"] > 0.5
        assert theirs.mixed_precision == "bf16"
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)
