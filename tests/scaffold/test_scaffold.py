import runpy
import zipfile

import pytest
from hatchling.build import build_wheel

from hub.installing import on_path
from zoo import registry
from zoo.phases.recipe import load_phase_recipe


@pytest.mark.parametrize("kind", registry.COMPONENTS)
def test_a_new_plugin_builds_and_passes_its_own_tests(kind, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("plugin", "new", f"my-{kind}", "--kind", kind).out == f"my-{kind}\n"
    monkeypatch.chdir(f"my-{kind}")
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(tmp_path / "site")
    with on_path(tmp_path / "site"):
        checked = cli("plugin", "check", f"zoo-my-{kind}")
        assert checked.out.startswith(f"{kind} my-{kind}, from zoo-my-{kind}\n  passed")
        assert (checked.status, "skipped" in checked.out) == (0, False)
        tests = runpy.run_path(f"tests/test_my_{kind.replace('-', '_')}.py")
        tests["test_it_keeps_the_contract_of_its_kind"]()
        if kind == "phase-model":
            assert load_phase_recipe(f"my-{kind}").phase_model.name == f"my-{kind}"
        else:
            tests["test_its_recipe_lowers_the_loss"](tmp_path / "run")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["new", "My Decoder"], "lower-case letters"),
        (["new", "../up"], "Choose the folder with --out"),
        (["new", "lstm"], "surgical-zoo already has the decoder 'lstm'"),
        (["new", "plugins"], "holds the bundled plugins"),
        (["new", "mine", "--kind", "encodr"], "Did you mean encoder"),
        (["new", "taken"], "is not empty"),
        (["check", "taken"], "pip install -e"),
        (["check", "lstm", "--set", "width"], "KEY=VALUE"),
        (["check", "lstm", "--kind", "recipe"], "no checks for it"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes.txt").write_text("mine")
    result = cli("plugin", *arguments)
    assert result.status == 1
    assert message in result.err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["notes.txt", "taken"]
