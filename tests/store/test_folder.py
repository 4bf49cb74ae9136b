"""The model folder: moved, made compact, damaged, or a stranger's."""

import json
import shutil

import pytest
import safetensors.torch
import torch
from PIL import Image

import zoo
from support import SCENE, small_demo, tiny_recipe
from zoo import outputs
from zoo.nn.backbone import Backbone
from zoo.store import saving
from zoo.store.folder import Budget
from zoo.training import setup


@pytest.fixture
def run(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "moved élsewhere")


def edit(file, change):
    document = json.loads(file.read_text())
    change(document)
    file.write_text(json.dumps(document))


def test_a_moved_or_saved_folder_says_the_same(tiny_run, run, tmp_path):
    (run / "example.json").write_text(json.dumps(SCENE))
    (run / "LICENSE").write_text("Our terms.")
    zoo.load(run).save(tmp_path / "saved")
    saved = zoo.load(tmp_path / "saved")
    assert saved.caption(saved.example) == zoo.load(tiny_run).caption(SCENE)
    assert (saved.path / "LICENSE").read_text() == "Our terms."


def test_loading_leaves_the_random_numbers_alone(tiny_run):
    before = torch.get_rng_state()
    zoo.load(tiny_run)
    assert torch.equal(torch.get_rng_state(), before)


def test_weights_in_half_precision_load(tiny_run, tmp_path):
    zoo.load(tiny_run).save(tmp_path, half=True)
    compact, full = (zoo.load(path, precision="fp32") for path in (tmp_path, tiny_run))
    assert {weight.dtype for weight in compact.network.parameters()} == {torch.float32}
    assert compact.caption(SCENE).confidence == pytest.approx(full.caption(SCENE).confidence, 0.01)


def test_a_fine_tuned_backbone_loads_with_its_statistics(tmp_path, monkeypatch, capsys):
    feature = {"name": "image-vector", "backbone": "resnet18", "size": 32, "finetune": True}
    encoder, data = {"name": "linear", "width": 16}, small_demo("image")
    recipe, samples = tiny_recipe({"feature": feature, "encoder": encoder}), data.split("train")
    config = setup.configure(recipe, data, samples)
    model = setup.build(config, setup.learn_vocabulary(config, samples), len(samples))
    model.network.feature.train().embed(255 * torch.rand(2, 3, 32, 32))
    saving.save(model, tmp_path, half=True)
    half = safetensors.torch.load_file(tmp_path / "model.safetensors")
    assert half["feature.backbone.network.conv1.weight"].dtype == torch.float16
    loaded = zoo.load(tmp_path).network.state_dict()
    assert loaded["feature.backbone.network.bn1.num_batches_tracked"] == 1
    assert all(torch.equal(loaded[name], t.to(loaded[name].dtype)) for name, t in half.items())
    monkeypatch.chdir(tmp_path)
    exec((tmp_path / "README.md").read_text().split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.strip()


def test_a_frozen_backbone_is_only_outlined_and_so_is_no_absurd_size():
    with Budget(stored=0):
        assert Backbone("vgg19", (224, 224), "vector").channels == 4096
        with pytest.raises(zoo.ZooError, match="far more than"):
            torch.empty(2**14, 2**14)


@pytest.mark.parametrize("name", ["config.json", "vocab.json", "model.safetensors"])
def test_a_truncated_or_missing_file_is_named(run, name):
    (run / name).write_bytes((run / name).read_bytes()[:-20])
    with pytest.raises(zoo.ZooError, match=name):
        zoo.load(run)
    (run / name).unlink()
    with pytest.raises(zoo.ZooError, match=name):
        zoo.load(run)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("config.json", lambda d: d.update(format_version=99), "version 99 is newer"),
        ("vocab.json", lambda d: d.update(format_version=99), "version 99 is newer"),
        ("vocab.json", lambda d: d["words"].insert(4, d["words"].pop()), "not the vocabulary"),
        ("config.json", lambda d: d["encoder"].update(layers=2), "does not match"),
        ("config.json", lambda d: d["encoder"].update(colour=2), "no option 'colour'"),
        ("config.json", lambda d: d["encoder"].update(width=10**9), "width: Input should be less"),
        ("config.json", lambda d: d["encoder"].update(width=2**16, hidden=2**16), "far more than"),
        ("config.json", lambda d: d["feature"].update(backbone="hf-hub:a/b"), "no backbone"),
        ("config.json", lambda d: d["feature"].update(backbone="local-dir:."), "no backbone"),
    ],
)
def test_a_mismatched_or_absurd_file_is_refused_by_name(run, name, change, message):
    edit(run / name, change)
    with pytest.raises(zoo.ZooError, match=message) as refusal:
        zoo.load(run)
    assert name in str(refusal.value)


def test_a_config_cannot_name_code(run, monkeypatch):
    (run / "theirs.py").write_text("raise SystemExit('their code ran')")
    monkeypatch.syspath_prepend(run)
    edit(run / "config.json", lambda d: d["decoder"].update(name="theirs:Decoder"))
    with pytest.raises(zoo.ZooError, match="needs the decoder 'theirs:Decoder'"):
        zoo.load(run)


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("zoo-theirs", "`pip install zoo-theirs`"),
        ("a; b", "zoo.register"),
        ("this program", "zoo.register"),
    ],
)
def test_an_absent_plugin_is_named(run, source, remedy):
    edit(run / "config.json", lambda d: d["decoder"].update(name="theirs"))
    edit(run / "config.json", lambda d: d["distributions"].update(decoder=source))
    with pytest.raises(zoo.ZooError, match=remedy):
        zoo.load(run)


@pytest.mark.parametrize("name", ["config.json", "vocab.json", "model.safetensors"])
def test_a_link_out_of_the_folder_is_not_followed(run, tmp_path, name):
    (run / name).symlink_to((run / name).rename(tmp_path / name))
    with pytest.raises(zoo.ZooError, match=f"{name}: a link that leads outside"):
        zoo.load(run)


def test_neither_example_nor_lexicon_leads_outside(run, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "mine.png")
    (run / "example.json").write_text(json.dumps(SCENE | {"image": "../mine.png"}))
    edit(run / "config.json", lambda d: d["about"].update(lexicon=str(tmp_path / "mine.toml")))
    model = zoo.load(run)
    assert model.config.about.lexicon is None
    with pytest.raises(zoo.ZooError, match=r'"image" must be example\.png'):
        model.caption(model.example)


def files_of(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", ["README.md", "LICENSE", "config.json", "model.safetensors"])
def test_saving_never_replaces_a_users_file(run, tmp_path, name):
    (run / "LICENSE").write_text("The model's terms.")
    (project := tmp_path / "project").mkdir()
    (project / name).write_text("{}")
    with pytest.raises(zoo.ZooError, match=f"already holds {name}"):
        zoo.load(run).save(project)
    assert files_of(project) == {project / name: b"{}"}


def test_saving_never_replaces_a_run(run):
    before = files_of(run)
    with pytest.raises(zoo.ZooError, match="holds a training run"):
        zoo.load(run).save(run, half=True)
    assert files_of(run) == before


@pytest.mark.parametrize("recorded", [True, False])
def test_saving_again_replaces_a_model_until_its_card_is_edited(tiny_run, tmp_path, recorded):
    def save(**options):
        if not recorded:  # As release 0.1.0 left it.
            (tmp_path / outputs.RECORD).unlink()
        model.save(tmp_path, **options)

    (model := zoo.load(tiny_run)).save(tmp_path)
    save(half=True)
    stored = safetensors.torch.load_file(tmp_path / "model.safetensors")
    assert torch.float32 not in {weight.dtype for weight in stored.values()}
    with (tmp_path / "README.md").open("a") as card:
        card.write("Mine.\n")
    with pytest.raises(zoo.ZooError, match=r"README\.md"):
        save()
    assert (tmp_path / "README.md").read_text().endswith("Mine.\n")
