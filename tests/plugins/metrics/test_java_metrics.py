"""METEOR's and SPICE's processes, played by stand-ins."""

import sys

import pytest

import zoo
from zoo_plugins.metrics import meteor, spice

SAID, WANTED = {"x": "a b", "y": "c d"}, {"x": ["a b"], "y": ["e f", "g"]}
STAND_IN = """
import json, sys
at = sys.argv.index("edu.anu.spice.SpiceScorer")
assert "stanford-corenlp-3.6.0-models.jar" in sys.argv[at - 1]
rows = [
    {"image_id": row["image_id"], "scores": {"All": {"f": 0.8 * (row["test"] in row["refs"])}}}
    for row in json.load(open(sys.argv[at + 1]))
]
with open(sys.argv[sys.argv.index("-out") + 1], "w") as file:
    json.dump(rows[::-1], file)
"""


@pytest.fixture
def java(tmp_path, monkeypatch):
    def install(program):
        (tmp_path / "java").write_text(f"#!{sys.executable} -S\n{program}")
        (tmp_path / "java").chmod(0o755)

    for name in spice.CORENLP:
        (tmp_path / name).touch()
    monkeypatch.setenv("ZOO_SPICE_JARS", str(tmp_path))
    for variable in ("ZOO_JAVA", "ZOO_SPICE_JAVA"):
        monkeypatch.setenv(variable, str(tmp_path / "java"))
    return install


@pytest.mark.parametrize("module", [meteor, spice])
@pytest.mark.parametrize("stalls", [False, True])
def test_a_process_that_dies_or_stalls_loses_nothing_else(java, monkeypatch, module, stalls):
    name = module.__name__.rpartition(".")[2]
    java("import time; time.sleep(60)" if stalls else "raise SystemExit('out of heap')")
    monkeypatch.setattr(module, "TIMEOUT", 0.2 if stalls else 60)
    scores = zoo.score(SAID, WANTED, metrics=[name, "rouge_l"])
    assert ("no answer" if stalls else "out of heap") in scores.unavailable[name]
    assert (dict(scores), scores.predictions) == ({"rouge_l": 0.5}, SAID)


def test_spice_matches_answers_to_samples_by_id(java):
    java(STAND_IN)
    scores = zoo.score(SAID, WANTED, metrics="spice")
    assert scores.statistics["spice"].tolist() == [[0.8], [0]]
    assert scores["spice"] == 0.4


def test_spice_without_its_jars_says_where_to_put_them(monkeypatch):
    monkeypatch.delenv("ZOO_SPICE_JARS", raising=False)
    assert "ZOO_SPICE_JARS" in zoo.score(SAID, WANTED, metrics="spice").unavailable["spice"]
