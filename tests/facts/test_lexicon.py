import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo import ZooError
from zoo.data.scene import Fact
from zoo.facts.lexicon import Lexicon, LexiconFile, load_lexicon
from zoo.importers.datasets import load_data
from zoo_plugins.datasets.cholect50 import VERBS, sentence

KIDNEY, GALLBLADDER = load_lexicon("nephrectomy"), load_lexicon("cholecystectomy")


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("A stapler and a suction are cutting blood.", "stapler cut blood; suction cut blood"),
        ("the suction suctions blood", "suction suction blood"),
        ("one clip applier clips a clip", "clip_applier clip clip"),
        ("a stapler grasps an ultrasound probe", "stapler grasp ultrasound_probe"),
        ("a stapler cuts and an ultrasound probe senses", "stapler cut; ultrasound_probe sense"),
        ("a stapler loops the kidney with a suture", "stapler loop kidney"),
        ("a stapler grasps a clip and cuts the kidney", "stapler grasp clip; stapler cut kidney"),
        ("a stapler is not cutting the kidney", "stapler"),
        ("a suction is in view and a stapler is cutting", "suction; stapler cut"),
        ("a suction holds the kidney and a stapler is cutting", "suction; stapler cut"),
        ("the suction, the stapler are cutting", "suction cut; stapler cut"),
        ("no stapler is cutting the kidney", ""),
    ],
)
def test_clauses(text, facts):
    assert KIDNEY.read(text) == {Fact(*fact.split()) for fact in facts.split(";") if fact}


COLON = Lexicon(
    "colon",
    LexiconFile(
        instruments={"ligasure": (), "suction": ()},
        verbs={"seal": "sealing", "aspirate": "aspirating", "char": "charring", "hide": "hides"},
        targets={"vessel": (), "smoke": (), "colon": ()},
        findings={"bleeding": (), "smoke": (), "bile_leak": "a bile leak", "charring": ()},
    ),
    "a test",
)


@pytest.mark.parametrize(
    ("text", "facts", "findings"),
    [
        ("There is bleeding", "", "bleeding"),
        ("ligasure is sealing a vessel and there is bleeding", "ligasure seal vessel", "bleeding"),
        ("There is a bile leak and the ligasure is sealing", "ligasure seal", "bile_leak"),
        ("the ligasure is sealing the bleeding vessel", "ligasure seal vessel", "bleeding"),
        ("ligasure sealing vessel and smoke hides the colon", "ligasure seal vessel", "smoke"),
        ("There is no bleeding. The ligasure is sealing", "ligasure seal", ""),
        ("the ligasure is sealing the vessel without charring", "ligasure seal vessel", ""),
        ("no smoke, bleeding or bile leak is seen", "", ""),
        ("no smoke or bleeding, but charring", "", "charring"),
        ("no ligasure is visible, there is smoke", "", "smoke"),
        ("bleeding is not seen and there is smoke", "", "smoke"),
        ("the bleeding has stopped", "", ""),
        ("the ligasure is charring the vessel", "ligasure char vessel", ""),
        ("the ligasure is not charring the vessel", "ligasure", ""),
        ("ligasure sealing and charring a colon", "ligasure seal colon;ligasure char colon", ""),
        ("the ligasure is sealing and there is charring", "ligasure seal", "charring"),
        ("the ligasure is sealing and charring is seen", "ligasure seal", "charring"),
        ("the suction is aspirating smoke", "suction aspirate smoke", "smoke"),
        ("the suction is aspirating and there is smoke", "suction aspirate", "smoke"),
    ],
)
def test_findings_have_no_instrument(text, facts, findings):
    acts = {Fact(*fact.split()) for fact in facts.split(";") if fact}
    assert COLON.read(text) == acts | {Fact(None, None, name) for name in findings.split()}


def test_a_lexicon_without_findings_keeps_the_signature_that_scores_were_stored_with():
    assert KIDNEY.signature == "nephrectomy-c5550139"


@given(
    st.sets(
        st.tuples(
            st.sampled_from(["grasper", "bipolar", "hook", "scissors", "clipper", "irrigator"]),
            st.sampled_from([*VERBS, "null_verb"]),
            st.sampled_from(["liver", "cystic_duct", "abdominal_wall_cavity", "specimen_bag"]),
        ),
        max_size=4,
    )
)
def test_templated_sentences_read_back_as_their_triplets(triplets):
    expected = {Fact(*triplet) if triplet[1] in VERBS else Fact(triplet[0]) for triplet in triplets}
    assert GALLBLADDER.read(sentence(triplets)) == expected
    assert not GALLBLADDER.unread(sentence(triplets))


def test_every_endovis_caption_is_read_bar_the_typo(real_data):
    splits = load_data(real_data("endovis18"), "boxes").splits.values()
    captions = [sample.references[0] for split in splits for sample in split]
    assert len(captions) == 1516
    assert [word for caption in captions for word in KIDNEY.unread(caption)] == ["retractng"]
    assert sum(any(map(all, KIDNEY.read(caption))) for caption in captions) == 1515


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[instruments]\na = ["hook"]\nb = ["Hook"]', "names two instruments, a and b"),
        ("[instruments]\na = []\n[verb]\nb = []", "verb: no such key"),
        ("format_version = 3", "newer"),
    ],
)
def test_mistakes_in_a_lexicon_are_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(ZooError, match=rf"mine\.toml.*{message}"):
        load_lexicon(tmp_path / "mine.toml")


def test_one_phrase_needs_no_list(tmp_path):
    (file := tmp_path / "mine.toml").write_text('[instruments]\nhook = "l hook"\n')
    assert load_lexicon(file).file.instruments == {"hook": ("l hook",)}
