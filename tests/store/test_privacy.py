import json
from dataclasses import replace

import pytest

import zoo
from support import small_demo, tiny_recipe
from zoo.catalog import locate
from zoo.data.sample import Data
from zoo.facts.lexicon import LexiconFile
from zoo.facts.records import FactCalibration
from zoo.store import folder, privacy
from zoo.text import TextRules, Vocabulary

QUICK = {"xe.epochs": 1, "scst.epochs": 0}


def ward():
    def named(sample):
        group = f"P0412_Doe_{sample.group}"
        return replace(sample, id=f"{group}/{sample.id}", group=group)

    splits = {name: list(map(named, rows)) for name, rows in small_demo().splits.items()}
    return Data("ward7_2025", splits)


def leaking(files):
    return {name for name, text in files.items() if b"ward7" in text or b"Doe" in text}


def files_of(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if file.is_file()}


def test_no_name_of_private_data_is_in_a_model_or_a_signature(hub, cli, tmp_path):
    model = zoo.train(tiny_recipe(QUICK), data=ward(), out=tmp_path / "run")
    with pytest.warns(zoo.ZooWarning, match="P0412_Doe"):
        scores = zoo.evaluate(model, data=ward(), split="train", metrics="bleu", record=True)
    assert scores.signature.startswith("data:private-")
    assert "Not held out" in (model.path / "README.md").read_text()
    assert leaking(files_of(model.path)) == set()
    assert model.config.about.is_of(ward())
    assert not model.config.about.is_of(replace(small_demo(), public=False))
    cli("publish", model.path, "lab/tiny", "--yes")
    assert leaking(hub.repositories["lab/tiny"].files) == set()


def test_names_are_kept_on_request(tmp_path):
    model = zoo.train(tiny_recipe(QUICK), data=ward(), out=tmp_path / "run", keep_names=True)
    model.save(tmp_path / "copy")
    assert "ward7_2025" in folder.read_config(tmp_path / "copy").about.data
    assert b"Doe" in files_of(tmp_path / "copy")["README.md"]
    scores = zoo.evaluate(model, data=ward(), metrics="bleu", keep_names=True)
    assert scores.signature.startswith("data:ward7_2025/test")


def test_a_folder_of_the_first_format_loses_its_names_when_it_leaves(hub, run, cli, tmp_path):
    config = json.loads((run / "config.json").read_text())
    del config["about"]["seen"], config["about"]["public_names"]
    score = {"data": "ward7_b", "split": "test", "count": 1, "scores": {"bleu_1": 0.5}}
    public = "Fine-tuned from a, which was trained on endovis18. For research only."
    config["about"] |= {
        "data": "ward7_2025",
        "lineage": ["Fine-tuned from b, which was trained on Dr. Doe.", public],
        "evaluations": [score | {"signature": "data:ward7_b/test|track:boxes"}],
    }
    (run / "config.json").write_text(json.dumps(config | {"format_version": 1}))
    cli("publish", run, "lab/tiny", "--yes")
    zoo.load(run).save(tmp_path / "copy")
    zoo.train(init=run, data=small_demo(), out=tmp_path / "tuned", overrides={"xe.epochs": 1})
    sent = hub.repositories["lab/tiny"].files
    for files in (sent, files_of(tmp_path / "copy"), files_of(tmp_path / "tuned")):
        assert leaking(files) == set()
        assert public in json.loads(files["config.json"])["about"]["lineage"]
    cli("publish", run, "lab/tiny", "--keep-names", "--yes")
    assert leaking(hub.repositories["lab/tiny"].files) == {"README.md", "config.json"}


@pytest.fixture(scope="module")
def indiscreet(tmp_path_factory):
    """A run whose captions name one video's patient, and every video's surgeon and theatre."""
    data = ward()
    rows = [
        replace(sample, references=(f"{sample.references[0]} dr okafor 1204",))
        for sample in data.split("train")
    ]
    rows[0] = replace(rows[0], references=("jane smith 4471902",))
    data = replace(data, splits={**data.splits, "train": rows})
    return zoo.train(tiny_recipe(QUICK), data=data, out=tmp_path_factory.mktemp("indiscreet"))


def test_publishing_stops_at_names_and_numbers_until_told_to_go_on(hub, cli, indiscreet):
    stopped = cli("publish", indiscreet.path, "lab/tiny")
    rehearsed = cli("publish", indiscreet.path, "lab/tiny", "--dry-run", "--json")
    with pytest.raises(zoo.ZooError, match="jane"):
        indiscreet.push_to_hub("lab/tiny")
    assert (stopped.status, rehearsed.status, hub.requests) == (1, 0, [])
    listed = json.loads(rehearsed.out)["words"]
    assert listed[privacy.IDENTIFIER] == ["1204", "4471902"]
    assert {"jane", "smith", "okafor"} <= set(listed[privacy.ONE_GROUP])
    assert not {"a", "is", "dr"} & set(listed[privacy.ONE_GROUP])
    assert all(word in stopped.err.split() for found in listed.values() for word in found)
    assert b"jane" not in (indiscreet.path / "config.json").read_bytes()
    indiscreet.push_to_hub("lab/tiny", yes=True)
    assert b"jane" in hub.repositories["lab/tiny"].files["vocab.json"]


def test_the_words_of_any_member_stop_an_ensemble(hub, indiscreet, tiny_run):
    with pytest.raises(zoo.ZooError, match="jane"):
        zoo.load([tiny_run, indiscreet]).push_to_hub("lab/tiny")


def test_a_private_folder_without_a_record_lists_every_word(indiscreet):
    config, vocabulary = indiscreet.config.described(shared_words=None), indiscreet.vocabulary
    listed = privacy.doubtful_words(config, vocabulary)
    assert {*listed[privacy.IDENTIFIER], *listed[privacy.UNRECORDED]} == set(vocabulary.words[4:])


def test_words_that_were_typed_into_the_settings_are_listed(tiny_run):
    config, vocabulary, _ = folder.read(tiny_run)
    assert privacy.doubtful_words(config, vocabulary) == {}
    lexicon = LexiconFile(instruments={"hook": ("okafor hook",)})
    facts = FactCalibration(
        lexicon=lexicon, source="heads", curves=((1, 0),) * 3, min_precision=0.9
    )
    config = config.model_copy(
        update={"text": TextRules(abbreviations={"js": "jane"}), "facts": facts}
    )
    assert {"jane", "js", "okafor"} <= set(
        privacy.doubtful_words(config, vocabulary)[privacy.SETTINGS]
    )


@pytest.mark.parametrize("name", zoo.list_models())
def test_weights_trained_on_public_data_do_not_stop(name):
    path = locate(name)
    config, words = folder.read_config(path), json.loads((path / "vocab.json").read_text())["words"]
    assert privacy.doubtful_words(config, Vocabulary(words, config.text)) == {}
