"""What a model stands by, on every way out."""

import itertools
import json
from dataclasses import replace

import pytest
import torch
from PIL import Image

import zoo
from report.scripted import GUESS, frames, scripted
from support import SCENE, small_demo
from zoo.facts.grounding import Grounding
from zoo.facts.lexicon import load_lexicon
from zoo.model import devices
from zoo.store import saving

KIDNEY = SCENE["objects"][0]
BOXES = ([10, 420, 520, 640], [700, 100, 1270, 500])
INSTRUMENTS = list(load_lexicon("nephrectomy").file.instruments)
SETS = [named for count in range(3) for named in itertools.permutations(INSTRUMENTS, count)]


def graph(instruments, *, links=False):
    objects = [{"label": name, "box": box} for name, box in zip(instruments, BOXES, strict=False)]
    relations = [{"subject": place + 1, "object": 0} for place in range(len(objects))]
    scene = SCENE | {"objects": [KIDNEY, *objects]}
    return scene | {"relations": relations} if links else scene


@pytest.mark.parametrize("name", [n for n in zoo.list_models() if "nephrectomy" in n])
def test_no_instrument_is_named_that_the_graph_lacks(name):
    model, read = zoo.load(name), load_lexicon("nephrectomy").read
    captions = model([graph(named, links=name.endswith("links")) for named in SETS])
    assert len(captions) == 65
    for present, caption in zip(SETS, captions, strict=True):
        said = {fact.instrument for fact in read(caption.text) | read(caption.guess)}
        assert said <= set(present), caption
    assert (captions[0].status, captions[0].text, captions[0].guess) == ("uncertain", "", "")
    assert sum(caption.status == "described" for caption in captions) > 32


def test_nor_is_one_named_by_candidates_draws_or_an_ensemble():
    model = zoo.load(["sgt-nephrectomy", "lstm-nephrectomy"])
    found = [*model.candidates(graph(["suction"]), 3), *model([graph(["suction"])] * 8, top_k=20)]
    named = {fact.instrument for caption in found for fact in model.lexicon.read(caption.guess)}
    assert named == {"suction"}
    assert [(c.status, c.text) for c in model.candidates(graph([]))] == [("uncertain", "")]


def test_a_model_without_a_lexicon_goes_by_its_labels(tiny_run):
    model = zoo.load(tiny_run)
    model.config = model.config.model_copy(update={"facts": None}).described(lexicon=None)
    assert model.lexicon is None
    assert model(graph([])).status == "uncertain"
    assert "prograsp" in model(SCENE).guess


@pytest.mark.parametrize(
    ("sentence", "named"),
    [
        ("a bipolar forcep grasping an ultrasound probe", {"bipolar_forceps", "ultrasound_probe"}),
        ("a stapler under the control of an ultrasound probe", {"stapler", "ultrasound_probe"}),
        ("a stapler suction blood", {"stapler"}),
        ("a clip applier is clipping a clip and no scissors", {"clip_applier"}),
        ("two hem o loks are in view", {"hem_o_lok"}),
    ],
)
def test_an_instrument_is_named_in_any_part_of_a_sentence(sentence, named):
    grounding = Grounding([*INSTRUMENTS, "hem_o_lok"], load_lexicon("nephrectomy"))
    assert grounding.named(sentence) == named


def test_a_graph_says_nothing_of_an_instrument_that_graphs_never_hold():
    grounding = Grounding(["stapler", "suction"], load_lexicon("nephrectomy"))
    assert grounding.absent(["kidney", "suction"]) == {"stapler"}


def test_text_is_what_the_model_stands_by_and_guess_its_sentence():
    sure, unsure, strange = scripted("h?U")(frames(3))
    assert (sure.text, str(sure), sure.guess) == ("a hook is dissecting",) * 2 + (GUESS,)
    assert (unsure.status, unsure.text, unsure.guess) == ("uncertain", "", GUESS)
    assert (strange.status, strange.text, strange.guess) == ("unfamiliar", "", "")
    for shown in (sure._repr_html_(), scripted("h?U")(frames(3))._repr_html_()):
        assert "liver" not in shown


@pytest.mark.parametrize("calibrated", [True, False])
def test_nothing_is_said_of_a_refused_frame_in_any_form(calibrated):
    model = scripted("U", calibrated)
    for frame, status in (
        (Image.new("RGB", frames(1)[0].size), "blank"),
        (*frames(1), "unfamiliar"),
    ):
        caption = model(frame)
        assert (caption.status, caption.confidence) == (status, 0)
        assert model.candidates(frame) == [caption]
        assert "hook" not in f"{caption}{caption!r}{caption.to_json()}{caption._repr_html_()}"


def test_candidates_have_the_caption_s_status_and_facts():
    model = scripted("h?")
    for frame in frames(2):
        assert model.candidates(frame) == [replace(model(frame), text=GUESS)]


@pytest.fixture
def doubtful(run):
    """A model without facts that is never sure enough."""
    config = zoo.load(run).config.model_copy(update={"facts": None, "min_confidence": 0.9999})
    saving.write_config(run, config)
    return run


def test_a_model_without_facts_abstains_on_the_command_line(doubtful, tmp_path, cli):
    (scene := tmp_path / "scene.json").write_text(json.dumps(SCENE))
    assert cli("caption", doubtful, scene).out.startswith("(uncertain")
    for more in ((), ("--candidates", 2)):
        line = json.loads(cli("caption", doubtful, scene, "--json", *more).out)
        assert (line["status"], line["text"], "prograsp" in line["guess"]) == (
            "uncertain",
            "",
            True,
        )


def test_metrics_score_the_guess(doubtful, tiny_run):
    own, other = (zoo.evaluate(m, data=small_demo(), metrics="bleu") for m in (doubtful, tiny_run))
    assert own.predictions == other.predictions
    assert all(own.predictions.values())


def test_an_ensemble_keeps_its_members_doubt(doubtful, tiny_run):
    plain = zoo.load(tiny_run)
    plain.config = plain.config.model_copy(update={"facts": None})
    assert zoo.load([plain, doubtful])(SCENE).status == "uncertain"
    both = zoo.load(["sgt-nephrectomy", "xlan-nephrectomy"])
    assert both.speaker().measured is None
    assert min(fact.probability for fact in both(SCENE).facts) >= both.speaker().threshold > 0.6


def test_the_default_gives_the_same_facts_in_any_batch_on_a_processor_with_bf16(monkeypatch):
    monkeypatch.setattr(devices, "CPU_BF16", True)
    model, graphs = zoo.load("sgt-nephrectomy", device="cpu"), list(map(graph, SETS[:24]))
    assert next(model._running.decoder.parameters()).dtype == torch.float32
    alone, together = (model(graphs, batch_size=size) for size in (1, 24))
    assert [(c.text, c.guess) for c in alone] == [(c.text, c.guess) for c in together]


@pytest.mark.parametrize("options", [{}, {"fps": 1}, {"batch_size": 1}])
def test_a_stream_answers_the_frames_that_it_took_before_its_source_s_error(options):
    def camera():
        yield from frames(5)
        raise OSError("unplugged")

    answered = []
    with pytest.raises(OSError, match="unplugged"):
        answered.extend(scripted("h").stream(camera(), **options))
    assert [caption.text for caption in answered] == ["a hook is dissecting"] * 5
