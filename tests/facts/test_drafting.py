import pytest

import zoo
from zoo.data.scene import Fact
from zoo.facts.drafting import as_toml, draft, unread_sentences
from zoo.facts.lexicon import load_lexicon
from zoo.importers.datasets import load_data
from zoo.text import TextRules, Vocabulary

CAPTIONS = {
    "The hook is dissecting the cystic duct.": {("l_hook", "dissect", "cystic_duct")},
    "The hook dissects the ascending colon": {("l_hook", "dissect", "ascending_colon")},
    "Two graspers are retracting the liver and the fundus, while the hook is idle": {
        ("grasper", "retract", "liver"),
        ("grasper", "retract", "fundus"),
        ("l_hook", None, None),
    },
    "A grasper is grasping a clip and the clip applier is clipping the cystic duct": {
        ("grasper", "grasp", "clip"),
        ("clip_applier", "clip", "cystic_duct"),
    },
    "Scissors cut the suture near the liver": {("scissors", "cut", "suture")},
    "Needle driver suturing fascia": {("needle_driver", "suture", "fascia")},
}


def drafted(tmp_path, sentences, labels):
    (file := tmp_path / "draft.toml").write_text(as_toml(draft(sentences, labels)), "utf-8")
    return load_lexicon(file)


def test_a_draft_reads_the_captions_that_it_was_made_from(tmp_path):
    labels = {"l_hook": None, "grasper": None, "clip_applier": None, 'sön"de': "instrument"}
    unreadable = ["Port placement", "Port placement", "The liver is retracted by the grasper"]
    lexicon = drafted(tmp_path, [*CAPTIONS, *unreadable], labels)
    for sentence, facts in CAPTIONS.items():
        assert lexicon.read(sentence) == {Fact(*fact) for fact in facts}
    assert "liver" not in lexicon.file.instruments
    assert 'sön"de' in lexicon.file.instruments
    first, *others = unread_sentences(lexicon, [*CAPTIONS, *unreadable])
    assert (first.sentence, first.count, first.words) == (unreadable[0], 2, ("port", "placement"))
    assert unreadable[2] in [other.sentence for other in others]


def test_a_draft_takes_no_finding_for_an_instrument_or_a_verb(tmp_path):
    seal, hook = Fact("ligasure", "seal", "vessel"), Fact("hook", "dissect", "mesentery")
    captions = {
        "There is bleeding": ([], "bleeding"),
        "The ligasure is sealing the vessel and there is bleeding": ([seal], "bleeding"),
        "Smoke is obscuring the view": ([], "smoke"),
        "The hook is dissecting the mesentery and smoke is visible": ([hook], "smoke"),
        "The ligasure is sealing the vessel, there is a bile leak": ([seal], "bile_leak"),
        "There is charring and the ligasure is sealing the vessel": ([seal], "charring"),
        "There is no charring or ascites": ([], ""),
        "There is ascites": ([], "ascites"),
        "There is a hook": ([Fact("hook")], ""),
        "There is a hook dissecting the mesentery": ([hook], ""),
        "The suction is aspirating smoke": ([Fact("suction", "aspirate", "smoke")], "smoke"),
    }
    lexicon = drafted(tmp_path, list(captions), {})
    assert set(lexicon.instruments) == {"hook", "ligasure", "suction"}
    assert lexicon.findings == {"ascites", "bile_leak", "bleeding", "charring", "smoke"}
    for sentence, (facts, findings) in captions.items():
        assert lexicon.read(sentence) == {*facts, *map(Fact.of_finding, findings.split())}


def test_a_draft_reads_real_captions_as_the_bundled_lexicon_does(tmp_path, real_data):
    splits = load_data(real_data("cholect50")).splits.values()
    sentences = [text for split in splits for sample in split for text in sample.references]
    lexicon, bundled = drafted(tmp_path, sentences, {}), load_lexicon("cholecystectomy")
    assert list(map(lexicon.read, sentences)) == list(map(bundled.read, sentences))


def test_captions_without_a_clause_give_no_draft():
    with pytest.raises(zoo.ZooError, match="No instrument"):
        draft(["Port placement", "钩正在分离胆囊管"], {})


def test_the_commands_draft_once_and_then_check(cli, tmp_path):
    command = ("lexicon", "draft", "--data", "demo", "--out", tmp_path / "mine.toml")
    assert "320 are read whole" in cli(*command).out
    with (tmp_path / "mine.toml").open("a") as file:
        file.write("# corrected\n")
    assert "would be lost" in cli(*command).err
    checked = cli("lexicon", "check", "cholecystectomy", "--data", "demo", "--most", 1)
    assert "Of 320 captions, 0 are read whole" in checked.out
    assert "more. Raise --most" in checked.out


def test_spellings_are_those_of_kept_words_away_from_the_start():
    sentences = ["Hook near CBD", "The hook near CBD", "The hook near cbd of Doe"]
    vocabulary = Vocabulary.learn(sentences, TextRules(cased=True, min_count=2))
    assert vocabulary.decode(vocabulary.ids("near the hook cbd")) == "Near the hook CBD"
    assert "doe" not in vocabulary.spellings
    assert Vocabulary.learn(sentences, TextRules()).spellings == {}
