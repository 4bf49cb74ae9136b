import io
import json

import pytest
from huggingface_hub import ModelCard, constants
from PIL import Image, PngImagePlugin

import zoo
from hub.loopback import Refusal
from support import SCENE, small_demo
from zoo import registry
from zoo.store import folder, saving

MODEL = {".gitattributes", "README.md", "config.json", "model.safetensors", "vocab.json"}


def test_a_published_model_loads_and_says_the_same(hub, run, cli):
    result = cli("publish", run, "lab/tiny")
    repository = hub.repositories["lab/tiny"]
    assert result.out == f"lab/tiny@{repository.head}\n"
    assert repository.private
    assert len(repository.commits) == 2  # The Hub's own first commit, and ours.
    assert repository.files["model.safetensors"] == (run / "model.safetensors").read_bytes()
    graphs = [sample.graph for sample in small_demo().split("test")]
    assert zoo.load(result.out.strip()).caption(graphs) == zoo.load(run).caption(graphs)


def test_only_the_model_leaves_the_machine(hub, run, cli):
    for name in ("checkpoint.safetensors", "predictions.json", "patients.csv"):
        (run / name).write_text("private")
    (run / "example.json").write_text(json.dumps(SCENE))
    about = {"data": f"{run}/rows.csv", "caveats": (r"Read from C:\Users\someone\rows.csv.",)}
    about["data_about"] = "Terms at https://example.org/data/terms/ apply, and/or ours."
    saving.write_config(run, folder.read_config(run).described(**about))
    assert cli("publish", run, "lab/tiny", "--keep-names", "--yes").status == 0
    files = hub.repositories["lab/tiny"].files
    assert set(files) == MODEL
    for content in files.values():
        assert run.parent.name.encode() not in content
        assert b"someone" not in content
    published = json.loads(files["config.json"])["about"]
    assert (published["data"], published["data_about"]) == ("rows.csv", about["data_about"])


def test_an_option_that_holds_a_local_path_is_refused(hub, run, cli):
    config = json.loads((run / "config.json").read_text())
    config["feature"]["tissues"].append(str(run / "tissues.txt"))
    (run / "config.json").write_text(json.dumps(config))
    assert "feature.tissues holds a local path" in cli("publish", run, "lab/tiny").err
    assert hub.requests == []


def test_a_dry_run_lists_and_sends_nothing(hub, run, cli):
    result = cli("publish", run, "lab/tiny", "--dry-run", "--json")
    assert hub.requests == []
    cli("publish", run, "lab/tiny")
    sent = {name: len(content) for name, content in hub.repositories["lab/tiny"].files.items()}
    del sent[".gitattributes"]
    assert json.loads(result.out)["files"] == sent


def test_the_example_goes_on_request_without_its_metadata(hub, run, cli):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Patient", "number 0042")
    Image.new("RGB", (8, 8), "red").save(run / "example.png", pnginfo=notes)
    (run / "example.json").write_text(json.dumps(SCENE | {"image": "example.png"}))
    cli("publish", run, "lab/tiny", "--example")
    picture = hub.repositories["lab/tiny"].files["example.png"]
    assert b"0042" not in picture
    assert Image.open(io.BytesIO(picture)).getpixel((0, 0)) == (255, 0, 0)
    model = zoo.load("lab/tiny")
    assert model.caption(model.example) == model.caption(SCENE)
    cli("publish", run, "lab/tiny")
    assert set(hub.repositories["lab/tiny"].files) == MODEL


def test_push_to_hub_with_a_licence_and_a_snippet_that_runs(hub, run, capsys):
    (run / "LICENSE").write_text("Our terms.")
    model = zoo.load(run)
    done = model.push_to_hub("lab/tiny", public=True, license="cc-by-nc-4.0")
    repository = hub.repositories["lab/tiny"]
    assert (done.address, repository.private) == (f"lab/tiny@{repository.head}", False)
    assert repository.files["LICENSE"] == b"Our terms."
    card = ModelCard(repository.files["README.md"].decode())
    assert card.data.license == "cc-by-nc-4.0"
    names = {}
    exec(card.text.split("```python")[1].split("```")[0], names)
    assert names["model"].path.name == repository.head
    assert capsys.readouterr().out == f"{model.caption(names['source'])}\n"


def test_a_licence_that_the_model_no_longer_has_leaves_the_hub(hub, run, cli):
    (run / "LICENSE").write_text("Old terms.")
    cli("publish", run, "lab/tiny")
    (run / "LICENSE").unlink()
    assert "no LICENSE" in cli("publish", run, "lab/tiny", "--license", "mit").err
    assert set(hub.repositories["lab/tiny"].files) == MODEL


def test_a_registered_name_can_be_published(hub, run, cli, monkeypatch):
    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("model", "shipped", run)
    assert cli("publish", "shipped", "lab/shipped").status == 0
    assert set(hub.repositories["lab/shipped"].files) == MODEL


def test_a_public_repository_needs_public_each_time(hub, run, cli):
    first = hub.add("lab/open", {})
    assert "is public. Add --public" in cli("publish", run, "lab/open").err
    assert hub.repositories["lab/open"].head == first


def test_a_private_repository_is_never_opened(hub, run, cli):
    hub.add("lab/closed", {}, private=True)
    assert "stays private" in cli("publish", run, "lab/closed", "--public").err


@pytest.mark.parametrize("address", ["tiny", "a/b/c", "lab/tiny@main", "lab/two words", "../up"])
def test_a_bad_address_is_refused_here(hub, run, cli, address):
    result = cli("publish", run, address)
    assert (result.status, hub.requests) == (1, [])
    assert address in result.err


def test_a_damaged_folder_is_not_published(hub, run, cli):
    (run / "model.safetensors").write_bytes(b"")
    assert "model.safetensors" in cli("publish", run, "lab/tiny").err
    assert hub.requests == []


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"repos/create": Refusal(401)}, "hf auth login"),
        ({"preupload": Refusal(403)}, "may not write to"),
        ({"preupload": Refusal(403, None, {"X-Error-Message": "Storage is full"})}, "is full"),
        ({"/commit/": Refusal(429, None, {"RateLimit": '"api";r=0;t=55'})}, "Try again in 55 s"),
        ({"/commit/": Refusal(429, None, {"Retry-After": 30})}, "Try again in 30 s"),
        ({"PUT": Refusal(503)}, "answered 503"),
        ({"PUT": "cut"}, "upload was interrupted"),
        ({"validate-yaml": Refusal(400)}, "answered 400"),
    ],
)
def test_a_failed_upload_commits_nothing_and_can_be_repeated(hub, run, cli, faults, message):
    hub.faults = faults
    result = cli("publish", run, "lab/tiny")
    assert (result.status, result.out) == (1, "")
    assert message in result.err
    assert all(len(repository.commits) == 1 for repository in hub.repositories.values())
    hub.faults = {}
    assert cli("publish", run, "lab/tiny").status == 0


def test_offline_mode_publishes_nothing(hub, run, cli, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in cli("publish", run, "lab/tiny").err
    assert hub.requests == []
