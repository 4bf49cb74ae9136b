import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import constants

import zoo
from hub.loopback import Refusal
from support import SCENE
from zoo import registry


@pytest.fixture
def files(tiny_run):
    names = ("config.json", "vocab.json", "model.safetensors", "README.md")
    return {name: (tiny_run / name).read_bytes() for name in names}


@pytest.fixture
def first(hub, files):
    return hub.add("lab/tiny", files | {"model.py": b"raise SystemExit", "weights.bin": b"pickle"})


def test_a_pin_outlives_a_new_revision(hub, files, first, monkeypatch):
    config = json.loads(files["config.json"])
    config["search"]["max_length"] = 2
    hub.repositories["lab/tiny"].commit(files | {"config.json": json.dumps(config).encode()})
    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("model", "short-name", f"lab/tiny@{first}")
    assert zoo.load("lab/tiny").caption(SCENE).truncated
    assert not zoo.load(f"lab/tiny@{first}").caption(SCENE).truncated
    assert zoo.load("short-name").path.name == first


def test_pull_fetches_the_model_and_nothing_else(hub, files, first, cli, tmp_path):
    result = cli("pull", "lab/tiny", "--out", tmp_path / "copy")
    assert result.err == f"Pin this revision as lab/tiny@{first}\n"
    assert {file.name: file.read_bytes() for file in (tmp_path / "copy").glob("[!.]*")} == files
    assert not [request for request in hub.requests if request.endswith((".py", ".bin"))]
    assert cli("pull", "lab/tiny", "--out", tmp_path / "copy").status == 0
    (tmp_path / "copy/README.md").write_text("Mine.")
    hub.requests.clear()
    assert "README.md was edited" in cli("pull", "lab/tiny", "--out", tmp_path / "copy").err
    assert ((tmp_path / "copy/README.md").read_text(), hub.requests) == ("Mine.", [])


def test_a_new_process_obeys_the_standard_variables(hub, files, tmp_path):
    sha = hub.add("lab/tiny", files, private=True)
    command = [sys.executable, "-m", "zoo", "pull", "lab/tiny"]
    online = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert Path(online.strip()) == tmp_path / "hf/hub/models--lab--tiny/snapshots" / sha
    hub.requests.clear()
    offline = subprocess.check_output(command, text=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert (offline, hub.requests) == (online, [])


def test_without_a_connection_a_warm_cache_works_and_a_cold_one_says_so(hub, first, monkeypatch):
    caption = zoo.load("lab/tiny").caption(SCENE)
    hub.stop()
    assert zoo.load("lab/tiny").caption(SCENE) == caption
    with pytest.raises(zoo.ZooError, match=r"lab/other: could not reach .* not in the cache"):
        zoo.load("lab/other")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert zoo.load(f"lab/tiny@{first}").caption(SCENE) == caption
    with pytest.raises(zoo.ZooError, match=r"not in the cache .* `zoo pull lab/other`"):
        zoo.load("lab/other")


@pytest.mark.parametrize(
    ("address", "faults", "message"),
    [
        ("lab/absent", {}, "nor a repository on the Hub"),
        ("lab/tiny@v9", {}, "no revision 'v9'"),
        ("lab/tiny", {"": Refusal(429, None, {"Retry-After": 60})}, "rate limit .* in 60 s"),
        ("lab/tiny", {"resolve.*safetensors": Refusal(429)}, "rate limit"),
        ("lab/tiny", {"": Refusal(500)}, "answered 500"),
        ("lab/tiny", {"GET .*safetensors": "cut"}, "download was interrupted"),
    ],
)
def test_each_fault_has_its_message_and_harms_no_later_pull(hub, first, address, faults, message):
    hub.faults = faults
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(address)
    hub.faults = {}
    assert zoo.load("lab/tiny").path.name == first


def test_gated_private_and_wrong_token(hub, files, first, monkeypatch):
    hub.repositories["lab/tiny"].gated = True
    with pytest.raises(zoo.ZooError, match=f"gated. Ask for access at {hub.url}/lab/tiny"):
        zoo.load("lab/tiny")
    hub.add("lab/closed", files, private=True)
    monkeypatch.setenv("HF_TOKEN", "expired")
    with pytest.raises(zoo.ZooError, match="not authorised"):
        zoo.load("lab/closed")
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(zoo.ZooError, match=r"Is it private\? Log in"):
        zoo.load("lab/closed")


@pytest.mark.parametrize("config", [{"config.json": b'{"model_type": "bert"}'}, {}])
def test_weights_of_another_library_are_not_downloaded(hub, config):
    hub.add("lab/other", {"model.safetensors": b"large"} | config)
    with pytest.raises(zoo.ZooError, match="lab/other is not a model that this release loads"):
        zoo.load("lab/other")
    assert not [request for request in hub.requests if "safetensors" in request]


def test_a_repository_without_weights(hub, files):
    del files["model.safetensors"]
    hub.add("lab/tiny", files)
    with pytest.raises(zoo.ZooError, match=r"lab/tiny lacks model\.safetensors"):
        zoo.load("lab/tiny")


def test_a_mistyped_local_path_is_not_sent(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    for source in ("runs/a", "./absent/a", Path("absent/a"), "absent/a/", "a/b/c", "absent"):
        with pytest.raises(zoo.ZooError):
            zoo.load(source)
    assert hub.requests == []
