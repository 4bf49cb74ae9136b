import errno
import html
import json
import re

import pytest
from huggingface_hub import ModelCard
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import zoo
from support import SCENE
from zoo.model.config import Evaluation
from zoo.store import folder, saving
from zoo.store.card import render_card

SCORED = Evaluation(
    data="demo",
    split="test",
    count=32,
    signature="data:demo(synthetic)/test|tokeniser:zoo-1",
    scores={"bleu_4": 0.5, "cider_d": 3.25},
    floors={"commonest": {"cider_d": 1.125}},
)


@pytest.fixture(scope="module")
def config(tiny_run):
    return folder.read_config(tiny_run)


def test_the_card_holds_metadata_scores_floors_and_limits(config):
    card = ModelCard(render_card(config.described(evaluations=(SCORED,), license="Apache-2.0")))
    data = card.data
    assert (data.library_name, data.pipeline_tag) == ("surgical-zoo", "image-to-text")
    assert (data.license, data.license_name, data.datasets) == ("apache-2.0", None, ["demo"])
    assert {r.metric_type: r.metric_value for r in data.eval_results} == SCORED.scores
    assert data.eval_results[0].metric_args == {"signature": SCORED.signature}
    for words in (
        "| Score | This model | Floor: commonest |",
        "| bleu_4 | 0.5000 | n/a |\n| cider_d | 3.2500 | 1.1250 |",
        SCORED.signature,
        "It saw no pixels",
        "synthetic",
        "Not for clinical use",
    ):
        assert words in card.text


@pytest.mark.parametrize(
    ("licence", "files", "name", "link"),
    [
        ("other", [], "unspecified", None),
        ("other", ["LICENSE"], "see-license-file", "LICENSE"),
        ("Our Research Terms 1.0", ["LICENSE"], "our-research-terms-1.0", "LICENSE"),
    ],
)
def test_a_licence_unknown_to_the_hub_is_other_with_a_name(config, licence, files, name, link):
    data = ModelCard(render_card(config.described(license=licence), files=files)).data
    assert (data.license, data.license_name, data.license_link) == ("other", name, link)


@given(st.text(st.sampled_from("ab1 \n<>&*_`[]()!|#~-+=\\$:."), min_size=1).filter(str.strip))
@example("<script>alert(1)</script> 50%_a&b")
@example("a\n---\nlicense: mit\n---\n")
@example("![a](b)")
@example("1. a")
def test_a_users_words_stay_text(config, words):
    card = ModelCard(render_card(config.described(name=words, description=words)))
    assert card.data.license == "other"
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(card.text)
    shown = re.match(r"<h1>([^<]*)</h1>\n<p>([^<]*)</p>", page)
    assert [html.unescape(part) for part in shown.groups()] == [" ".join(words.split())] * 2


@pytest.mark.parametrize("with_example", [False, True])
def test_the_snippet_runs_in_the_folder(run, monkeypatch, capsys, with_example):
    if with_example:
        (run / "example.json").write_text(json.dumps(SCENE))
        saving.write_config(run, folder.read_config(run))
    monkeypatch.chdir(run)
    snippet = (run / "README.md").read_text().split("```python")[1].split("```")[0]
    assert ("model.example" in snippet) == with_example
    exec(snippet, {})
    assert capsys.readouterr().out.startswith("a ")


NOTE = "Ask the ward before use.\n\n| Site | Cases |\n| --- | --- |\n| A | 3 |"
CITATION = "## Citation\n\n```python\nimport zoo\n\nmodel = zoo.load('mine')\n```"


def annotated(card):
    card = card.replace("library_name:", "language: en\nlibrary_name:")
    card = card.replace("\n\n## Intended use", f"\n\n{NOTE}\n\n{CITATION}\n\n## Intended use")
    return card.replace("clinical accuracy.", "clinical accuracy.\n- Adults only.") + "\nThe end.\n"


def without_marks(card):
    return " ".join(re.sub("<!--.*-->", "", card).split())


@pytest.mark.parametrize(
    "saved_as", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_users_lines_stay_where_they_were_through_any_updates(run, saved_as):
    card = run / "README.md"
    card.write_bytes(saved_as(annotated(card.read_text()).replace("# tiny", "# Ours")))
    for evaluations in ((SCORED,), (SCORED, SCORED.model_copy(update={"split": "val"})), ()):
        config = folder.read_config(run).described(evaluations=evaluations)
        saving.update_config(run, config)
        wanted = ModelCard(annotated(render_card(config)).replace("# tiny", "# Ours"))
        found = ModelCard(card.read_text())
        assert found.data.to_dict() == wanted.data.to_dict()
        assert sorted(without_marks(found.text).split()) == sorted(
            without_marks(wanted.text).split()
        )
        assert f"\n\n{NOTE}\n\n" in found.text
        assert f"\n\n{CITATION}\n\n## " in found.text
        assert "accuracy.\n- Adults only.\n" in found.text


def test_a_card_of_release_0_1_gets_todays_wording_and_keeps_the_users(run):
    config = folder.read_config(run)
    earlier = re.sub(r"\n\n(<!--|A caption's `text`).*", "", render_card(config))
    earlier = re.sub(r"caption = .*\n.*", "print(model.caption(source).supported)", earlier)
    (run / "README.md").write_text(annotated(earlier))
    saving.update_config(run, config)
    found, wanted = ModelCard.load(run / "README.md"), ModelCard(annotated(render_card(config)))
    assert without_marks(found.text) == without_marks(wanted.text)
    assert found.data.language == "en"


def test_a_card_is_not_written_when_its_config_cannot_be(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {file.name: file.read_bytes() for file in run.iterdir() if file.is_file()}
    monkeypatch.setattr(saving, "write_bytes", full)
    with pytest.raises(zoo.ZooError, match="No space"):
        saving.update_config(run, lambda stored: stored.described(evaluations=(SCORED,)))
    assert {file.name: file.read_bytes() for file in run.iterdir() if file.is_file()} == before


@pytest.mark.parametrize("base", ["/home/doe/ward 7/base", r"C:\Users\doe\base"])
def test_a_local_base_stays_off_the_card(config, base, monkeypatch):
    monkeypatch.setattr(type(config), "builds_on", base)
    card = render_card(config)
    assert "builds on a model in a local folder" in card
    assert "doe" not in re.findall(r"\w+", card)
