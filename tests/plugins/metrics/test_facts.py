import json

import pytest

import zoo
from zoo.data.sample import Sample
from zoo_plugins.rewards.facts import FactsReward

TRUE = "a scissor is cutting kidney tissue and a bipolar forcep is retracting kidney tissue"
SWAPPED = "a scissor is retracting kidney tissue and a bipolar forcep is cutting kidney tissue"


def test_swapped_verbs_fool_bleu_but_not_facts():
    scores = zoo.score({1: SWAPPED}, {1: TRUE}, metrics="bleu,facts")
    assert scores["bleu_1"] == pytest.approx(1)
    assert (scores["instrument_f1"], scores["instrument_verb_f1"]) == (1, 0)


def test_facts_are_micro_averaged_against_the_best_reference():
    said = {1: "a scissor cuts blood", 2: "a stapler staples the kidney"}
    wanted = {1: [TRUE], 2: [TRUE, "a stapler stapling kidney tissue"]}
    scores = zoo.score(said, wanted, metrics="facts")
    assert list(scores.values()) == pytest.approx([1, 2 / 3, 0.8] * 2 + [1 / 2, 1 / 3, 0.4])


def test_unknown_words_need_the_users_lexicon(cli, tmp_path):
    files = tmp_path / "said.json", tmp_path / "wanted.json"
    for file, text in zip(files, ("the burr polishes bone", "a drill drills bone"), strict=True):
        file.write_text(json.dumps({"1": text}))
    assert "unavailable: No lexicon" in cli("score", *files, "--metrics=facts").out
    mine = tmp_path / "mine.toml"
    mine.write_text('[instruments]\ndrill = ["burr"]\n[verbs]\ndrills = []\npolishes = []')
    scores = json.loads(cli("score", *files, "--metrics=facts", "--lexicon", mine, "--json").out)
    assert (scores["scores"]["instrument_f1"], scores["scores"]["instrument_verb_f1"]) == (1, 0)


def test_the_reward_prefers_true_and_finished_sentences():
    sample = Sample("a", (f"{TRUE} <end>",))
    said = [f"{TRUE} <end>", f"{SWAPPED} <end>", f"{TRUE} and a", "<end>"]
    assert FactsReward([sample.references])(said, [sample] * 4) == pytest.approx([1, 1 / 3, 0.5, 0])
