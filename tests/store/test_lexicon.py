"""A model carries its lexicon, which needs no file. The data is synthetic."""

import json
from dataclasses import replace

import pytest

import zoo
from support import small_demo
from zoo.evaluation import calibrate
from zoo.facts.lexicon import Lexicon, load_lexicon
from zoo.store import privacy, saving

KIDNEY = load_lexicon("nephrectomy")
OWN = Lexicon("jane-doe", KIDNEY.file.model_copy(update={"findings": {"smoke": ("plume",)}}), "")
SIGNATURE = OWN.signature.replace("jane-doe", "own")


@pytest.fixture
def taught(run):
    saving.update_config(run, lambda config: config.with_lexicon(OWN))
    return zoo.load(run)


def test_every_command_reads_with_it_and_none_stores_its_name(taught, tmp_path):
    data = replace(small_demo(), lexicon=None)
    assert f"finding_facts:1,{SIGNATURE}" in zoo.evaluate(taught, data=data).signature
    assert zoo.load([taught, taught]).lexicon.signature == SIGNATURE
    board = zoo.benchmark(
        [taught.path],
        pretrained=True,
        data=data,
        metrics="facts",
        rank_by="triplet_f1",
        out=tmp_path / "board",
    )
    assert all(SIGNATURE in row.signature for row in board.tables[0].rows)
    assert "plume" in privacy.doubtful_words(taught.config, taught.vocabulary)[privacy.SETTINGS]

    calibrate.calibrate(taught, "demo")
    zoo.evaluate(taught, data=data, metrics="facts", lexicon=OWN, record=True)
    assert zoo.load(taught.path).config.facts.lexicon == OWN.file
    assert not any(
        "jane" in (taught.path / name).read_text() for name in ("config.json", "README.md")
    )


def test_findings_are_scored_apart_with_the_lexicon_of_a_models_folder(taught):
    said = {"a": "a stapler is cutting and there is smoke", "b": "there is a plume"}
    wanted = {"a": ["a stapler is cutting"], "b": ["there is smoke"]}
    scores = zoo.score(said, wanted, metrics="facts,finding_facts", lexicon=taught.path)
    assert (scores["finding_precision"], scores["finding_recall"]) == (0.5, 1)
    assert (scores["instrument_f1"], scores["instrument_verb_f1"]) == (1, 1)


def test_another_operations_captions_are_read_with_their_own_lexicon(taught):
    rows = [replace(s, references=("a hook is cutting",)) for s in small_demo().split("test")]
    other = replace(small_demo(), name="other", splits={"test": rows}, lexicon="cholecystectomy")
    assert calibrate.lexicon_of(taught, other, rows, None).name == "cholecystectomy"


def test_a_folder_of_an_earlier_format_states_from_its_one_threshold():
    model = zoo.load("sgt-nephrectomy")
    stored = json.loads((model.path / "config.json").read_text())
    assert stored["format_version"] < 4
    assert model.lexicon.signature == load_lexicon(model.path).signature == KIDNEY.signature
    assert (model.speaker().threshold, model.speaker().measured) == (0.675, 0.762)
