import json
import subprocess
import sys

import pytest

import zoo
from zoo import registry

HOOK = "import zoo\n@zoo.hookimpl\ndef zoo_register(registry):\n    "


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution with one module on the path."""
    monkeypatch.setattr(registry, "_scripted", {})

    def write(name, source):
        info = tmp_path / name / f"{name}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[zoo]\n{name} = {name}\n")
        (info.parent / f"{name}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        registry._installed.cache_clear()

    yield write
    registry._installed.cache_clear()
    for folder in tmp_path.iterdir():
        sys.modules.pop(folder.name, None)


@pytest.mark.parametrize(
    "source",
    [
        "import a_library_that_is_absent",
        "def broken(:",
        "raise SystemExit(3)",
        "def zoo_register(registry): pass",
        HOOK + "registry.add('decoder', 'half', 'a:B'); registry.add('decodr', 'x', 'a:B')",
    ],
)
def test_a_broken_plugin_is_reported_once_and_stops_nothing(install, cli, source):
    install("a_broken", source)
    install("b_sound", HOOK + "registry.add('decoder', 'sound', 'a:B', 'Fine')")
    result = cli("list", "--json")
    assert (result.status, result.err.count("Skipped the plugin a_broken")) == (0, 1)
    sources = {row["name"]: row["from"] for row in json.loads(result.out)}
    assert (sources["sound"], sources["meshed"]) == ("b_sound", "surgical-zoo")
    assert "half" not in sources


def test_a_component_that_fails_on_import_names_its_distribution(install):
    install("lazy", HOOK + "registry.add('decoder', 'late', 'absent_module:Decoder')")
    with pytest.raises(zoo.ZooError, match=r"'late' of lazy failed to import: .*absent_module"):
        registry.find("decoder", "late").load()


def test_a_clash_names_both_and_spares_other_names(install):
    install("rival", HOOK + "registry.add('decoder', 'lstm', 'a:B')")
    with pytest.raises(zoo.ZooError, match="by rival and by surgical-zoo"):
        registry.find("decoder", "lstm")
    assert registry.find("decoder", "meshed").source == "surgical-zoo"


def test_near_names_are_offered(cli):
    with pytest.raises(zoo.ZooError, match="Did you mean meshed"):
        registry.find("decoder", "Meshd")
    assert "Did you mean decoder" in cli("list", "decodr").err


def test_a_script_may_replace_its_own_component_but_not_a_plugins(install):
    zoo.register("reward", "mine", int)
    zoo.register("reward", "mine", float)
    assert registry.find("reward", "mine").load() is float
    with pytest.raises(zoo.ZooError, match="surgical-zoo already has the reward 'bleu'"):
        zoo.register("reward", "bleu", float)


def test_import_help_and_list_need_no_torch():
    program = """
import contextlib, sys, zoo, zoo.cli
zoo.list_models()
for arguments in (["--help"], ["list"], ["publish", "--help"], ["plugin", "new", "--help"]):
    with contextlib.suppress(SystemExit):
        zoo.cli.main(arguments)
print(sorted({"torch", "timm", "huggingface_hub"} & set(sys.modules)))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "meshed" in printed
    assert printed.endswith("\n[]\n")
