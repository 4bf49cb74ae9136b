"""Training, storing, scoring and ranking a phase model, for an operation that no plugin knows."""

import json
import shutil

import numpy as np
import pytest
import torch

import zoo
import zoo.testing
from zoo.hub.upload import publish
from zoo.interfaces import PhaseModel
from zoo.testing.phases import operation

NAMES = ("incision", "repair", "closure")
LENGTHS = {"a": (80, 40, 40), "b": (60, 60, 48), "c": (24, 40, 96)}
RECIPE = """
feature = { name = "precomputed" }
encoder = { name = "linear", width = 8 }
decoder = { name = "lstm", width = 8 }
validation = { share = 0 }
calibration = { method = "none" }
phase = [{ objective = "xe", epochs = 1 }]
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Holds `both.csv` and `phases.csv`, the model `base`, and `phased` on top of it."""
    home, rows = tmp_path_factory.mktemp("phases"), []
    for seed, (group, lengths) in enumerate(LENGTHS.items()):
        seen = operation(lengths, seed=seed)
        for time, looks, phase in zip(seen.times, seen.appearance, seen.phases, strict=True):
            np.save(home / (name := f"{group}{time:03.0f}.npy"), looks)
            split = "test" if group == "c" else "train"
            rows.append(f"{name},{name},{group},{time},{split},{NAMES[phase]}")
    header = "id,features,group,time,split,phase"
    (home / "phases.csv").write_text("\n".join([header, *rows]))
    (home / "both.csv").write_text("\n".join([f"{header},caption", *(f"{r},a tool" for r in rows)]))
    (home / "base.toml").write_text(RECIPE)
    zoo.train(home / "base.toml", data=home / "both.csv", out=home / "base")
    zoo.train("phases-linear", init=home / "base", data=home / "phases.csv", out=home / "phased")
    return home


def course_of(model, home, group="c"):
    tracker = model.phase_tracker()
    for place, caption in enumerate(model.caption(sorted(home.glob(f"{group}*.npy")))):
        tracker.add(4.0 * place, None if place == 20 else caption)
    return tracker.course()


def test_a_trained_folder_finds_the_phases_of_a_new_recording(home):
    course = course_of(zoo.load(home / "phased"), home)
    assert [(phase.name, phase.start) for phase in course.phases] == [
        (name, pytest.approx(start, abs=4)) for name, start in zip(NAMES, (0, 24, 64), strict=True)
    ]
    assert zoo.load(home / "base").phase_tracker() is None
    for name in ("model.safetensors", "config.json"):
        assert (home / "phased" / name).read_bytes() == (home / "base" / name).read_bytes()


def test_phases_and_wording_survive_saving_and_are_read_before_publishing(home, tmp_path):
    model = zoo.load(home / "phased")
    model.note_template = 'title = "Ward Seven"\n'
    model.save(tmp_path / "copy")
    copy = zoo.load(tmp_path / "copy")
    assert (course_of(copy, home), copy.note_template) == (
        course_of(model, home),
        model.note_template,
    )
    sent = publish(tmp_path / "copy", "owner/name", dry_run=True)
    assert {"phases.json", "phases.safetensors", "note.toml"} <= sent.files.keys()
    assert {"incision", "seven"} <= {word for words in sent.words.values() for word in words}
    zoo.load(home / "base").save(tmp_path / "copy")
    assert zoo.load(tmp_path / "copy").procedure is None


def test_a_published_model_finds_the_same_course(home, hub):
    model = zoo.load(home / "phased")
    pulled = zoo.load(model.push_to_hub("lab/phased", yes=True).address)
    assert course_of(pulled, home) == course_of(model, home)
    assert "incision, repair, closure" in (pulled.path / "README.md").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"channels": 7}, "does not match"),
        ({"cues": ["x"]}, "not made for"),
        ({"format_version": 2}, "version"),
    ],
)
def test_a_phase_model_that_does_not_fit_is_refused(home, tmp_path, change, message):
    file = shutil.copytree(home / "phased", tmp_path / "copy") / "phases.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(file.parent)


def test_evaluation_scores_each_video_beside_the_clock_and_says_what_was_seen(home, tmp_path, cli):
    folder = shutil.copytree(home / "phased", tmp_path / "copy")
    found = json.loads(
        cli("evaluate", folder, "--data", home / "phases.csv", "--json", "--record").out
    )
    assert found["by_group"]["c"]["accuracy"] == found["scores"]["accuracy"] >= 0.95
    # The clock ends the first two phases at 70 / 164 and 120 / 164 of 40 frames: 6 + 10 are right.
    assert found["floors"]["clock only"]["accuracy"] == pytest.approx(16 / 40)
    assert "| accuracy |" in (folder / "README.md").read_text()
    with pytest.warns(zoo.ZooWarning, match="trained on a, b"):
        zoo.evaluate(folder, data=home / "both.csv", split="train", phases=True)


def test_a_fine_tune_keeps_the_phases_only_while_its_feature_is_the_same(home, tmp_path):
    parent, changes = zoo.load(home / "phased"), ["xe.epochs=1", "calibration.method=none"]
    options = {"data": home / "both.csv", "init": parent}
    with pytest.warns(zoo.ZooWarning):
        zoo.train(out=tmp_path / "same", overrides=changes, **options)
    assert course_of(zoo.load(tmp_path / "same"), home) == course_of(parent, home)
    with pytest.warns(zoo.ZooWarning, match="does not keep its parent's phase model"):
        other = zoo.train(out=tmp_path / "other", overrides=[*changes, "feature.key=x"], **options)
    assert other.procedure is None
    with pytest.warns(zoo.ZooWarning, match="keeps no member's phase model"):
        assert zoo.load([parent, home / "base"]).procedure is None


def test_a_benchmark_leaves_each_recording_out(home, tmp_path):
    zoo.register("phase-model", "recaller", Recaller)
    (tmp_path / "recall.toml").write_text('phase_model = { name = "recaller" }')
    (table,) = zoo.benchmark(
        ["phases-linear", tmp_path / "recall.toml"],
        data=home / "phases.csv",
        out=tmp_path / "out",
        seeds=1,
        overrides={"base": str(home / "base")},
        export=tmp_path / "shared",
    ).tables
    assert [row.name for row in table.rows] == ["Linear phases", "recall", "clock only"]
    assert min(table.best.by_group.values()) >= 0.9
    assert max(table.row("recall").by_group.values()) <= 0.6
    assert str(home) not in (tmp_path / "shared/results.json").read_text()


class Recaller(PhaseModel):
    """Knows the recordings that it was trained on by heart, and nothing else."""

    def fit(self, recordings):
        self.known = {r.appearance.tobytes(): r.tick_phases() for r in recordings}

    def probabilities(self, recording):
        unknown = np.zeros(len(recording.ticks), int)
        return np.eye(3)[getattr(self, "known", {}).get(recording.appearance.tobytes(), unknown)]


class Forgetful(PhaseModel):
    """Learns, but outside its weights."""

    def __init__(self, procedure, cues, channels):
        super().__init__(procedure, cues, channels)
        self.gain = torch.zeros(())

    def fit(self, recordings):
        self.gain = torch.tensor(5.0)

    def probabilities(self, recording):
        return (self.gain * torch.from_numpy(recording.on_ticks(recording.cues))).softmax(1).numpy()


class ByFrame(Recaller):
    def probabilities(self, recording):
        return np.full((len(recording.times), 3), 1 / 3)


@pytest.mark.parametrize(
    ("kind", "failure"),
    [(Recaller, "learns phases"), (Forgetful, "stored weights"), (ByFrame, "each tick")],
)
def test_each_check_can_fail(kind, failure):
    zoo.register("phase-model", "faulty", kind)
    (failed,) = (o for o in zoo.testing.outcomes("phase-model", "faulty") if o.status == "failed")
    assert failure in failed.check


@pytest.mark.parametrize(("name", "options"), [("linear", {}), ("tcn", {"steps": 60, "layers": 2})])
def test_the_bundled_models_pass(name, options):
    zoo.testing.check("phase-model", name, options)


@pytest.mark.parametrize(
    ("data", "changes", "message"),
    [
        ("phases.csv", ["procedure=cholecystectomy"], "which the model's procedure lacks"),
        ("phases.csv", ['without=["z"]'], "lack z"),
        ("phases.csv", ["phase_model.penalti=1"], "Did you mean penalty"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(home, tmp_path, data, changes, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.train(
            "phases-linear",
            init=home / "base",
            data=home / data,
            out=tmp_path / "o",
            overrides=changes,
        )
    assert not (tmp_path / "o").exists()
