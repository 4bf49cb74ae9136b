"""Untuned models, against transformers used directly."""

import json
import shutil

import pytest
import torch

import zoo
import zoo.testing
from hub.loopback import serving
from support import SCENE, small_demo
from zoo.data.graph import parse_graph
from zoo.serve.answers import Models
from zoo_plugins.vlm.chat import Chat
from zoo_plugins.vlm.grounding import graph_in_words

CHATTING = ["idefics3", "llava", "gemma3", "qwen2_vl", "qwen3_vl"]
REAL = "HuggingFaceTB/SmolVLM-256M-Instruct"
ASKED = "What is it?"


@pytest.fixture
def spelled(monkeypatch):
    """Make a caption's text its tokens' numbers."""
    monkeypatch.setattr(Chat, "decode", lambda self, tokens: json.dumps(list(tokens)))


def theirs(folder):
    import transformers as hf

    network = hf.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    return network, hf.AutoProcessor.from_pretrained(folder)


def chat(picture, *answers):
    content = [{"type": "image", "image": picture}, {"type": "text", "text": ASKED}]
    said = [{"role": "assistant", "content": [{"type": "text", "text": a}]} for a in answers]
    return [{"role": "user", "content": content}, *said]


def inputs_of(processor, messages, prompt=True):
    return processor.apply_chat_template(
        messages, add_generation_prompt=prompt, tokenize=True, return_dict=True, return_tensors="pt"
    )


def generated(network, inputs, **options):
    rows = network.generate(**inputs, max_new_tokens=8, do_sample=False, **options)
    rows = rows[:, inputs["input_ids"].shape[1] if "input_ids" in inputs else 1 :].tolist()
    return [json.dumps(row[: row.index(1)] if 1 in row else row) for row in rows]


@pytest.mark.parametrize("name", CHATTING)
def test_tokens_equal_those_of_generate_alone_and_padded(tiny_vlm, pictures, spelled, name):
    network, processor = theirs(tiny_vlm(name))
    model = zoo.load(tiny_vlm(name), prompt=ASKED, tiles=True)
    inputs = [inputs_of(processor, chat(picture)) for picture in pictures]
    wanted = [generated(network, own)[0] for own in inputs]
    assert len(set(wanted)) > 1
    if name in ("idefics3", "qwen2_vl"):
        assert len({own["input_ids"].shape for own in inputs}) > 1
    assert [model.caption(picture, max_length=8).guess for picture in pictures] == wanted
    assert [caption.guess for caption in model.caption(pictures, max_length=8)] == wanted
    beams = [generated(network, own, num_beams=3, length_penalty=0.0)[0] for own in inputs]
    assert [caption.guess for caption in model.caption(pictures, max_length=8, beam=3)] == beams


def test_a_captioner_without_a_chat_template_captions_and_takes_no_prompt(
    tiny_vlm, pictures, spelled
):
    network, processor = theirs(tiny_vlm("blip"))
    wanted = [generated(network, processor(images=[p], return_tensors="pt"))[0] for p in pictures]
    assert [c.guess for c in zoo.load(tiny_vlm("blip")).caption(pictures, max_length=8)] == wanted
    with pytest.raises(zoo.ZooError, match="takes no prompt"):
        zoo.load(tiny_vlm("blip"), prompt=ASKED)


def test_an_option_that_needs_other_weights_is_named(tiny_vlm):
    with pytest.raises(zoo.ZooError, match="not made for this choice of rank"):
        zoo.load(tiny_vlm("llava"), rank=16)


@pytest.mark.parametrize("name", CHATTING)
def test_a_score_is_transformers_loss_on_the_answer_alone(tiny_vlm, pictures, name):
    network, processor = theirs(tiny_vlm(name))
    model, sentences = zoo.load(tiny_vlm(name), prompt=ASKED, tiles=True), ["A Hook, idle.", "No"]

    @torch.no_grad()
    def by_loss(picture, sentence):
        inputs = inputs_of(processor, chat(picture, sentence), prompt=False)
        labels, length = torch.full_like(inputs["input_ids"], -100), len(sentence) + 2
        labels[:, -length - 1 : -1] = inputs["input_ids"][:, -length - 1 : -1]
        assert processor.decode(labels[labels >= 0]) == f" {sentence}<end>"
        return -length * float(network(**inputs, labels=labels).loss)

    batch = model._batch(list(map(model.read, pictures)))
    with torch.no_grad():
        found = model.network.log_probabilities(batch, [sentences] * 3).sum(-1)
    wanted = [[by_loss(picture, sentence) for sentence in sentences] for picture in pictures]
    assert torch.allclose(found, torch.tensor(wanted), atol=1e-3)


@pytest.mark.parametrize(
    "search", [{"beam": 3}, {"diversity": 50}, {"temperature": 2.0, "seed": 1}], ids=str
)
def test_candidates_carry_the_network_s_own_probabilities(tiny_vlm, pictures, spelled, search):
    network, processor = theirs(tiny_vlm("llava"))
    model = zoo.load(tiny_vlm("llava"), prompt=ASKED)
    found = model.candidates(pictures[0], 3, max_length=4, **search)
    assert found == model.candidates(pictures[0], 3, max_length=4, **search)
    assert len(found) == 3
    inputs = inputs_of(processor, chat(pictures[0]))
    for caption in found:
        tokens = torch.tensor(json.loads(caption.text) + [1] * (not caption.truncated))
        ids = torch.cat([inputs["input_ids"], tokens[None]], 1)
        logits = network(ids[:, :-1], inputs["pixel_values"]).logits[0, -len(tokens) :].detach()
        wanted = logits.log_softmax(-1).gather(1, tokens[:, None]).sum()
        assert caption.log_probability == pytest.approx(float(wanted), abs=1e-3)
    if "diversity" in search:
        assert len({json.loads(caption.text)[0] for caption in found}) == 3


def test_reserved_tokens_in_users_text_stay_text(tiny_vlm, pictures):
    model = zoo.load(tiny_vlm("llava"))
    assert model.score(pictures[0], ["an <image> of <end>"])[0] < model.score(pictures[0], [""])[0]
    with pytest.raises(zoo.ZooError, match="holds <image>, which this model reserves"):
        zoo.load(tiny_vlm("llava"), prompt="<image> What?").caption(pictures[0])


def test_bf16_is_a_rounded_copy_and_an_ensemble_with_itself_the_same(tiny_vlm, pictures):
    model = zoo.load(tiny_vlm("qwen2_vl"))
    exact, said = model.score(pictures[0], ["a hook"]), model.caption(pictures, max_length=5)
    rounded = model.to("cpu", "bf16").score(pictures[0], ["a hook"])
    assert (model.precision, rounded) == ("bf16", pytest.approx(exact, rel=0.05))
    assert rounded != exact == model.to("cpu", "auto").score(pictures[0], ["a hook"])
    twice = zoo.load([model, model]).caption(pictures, max_length=5)
    assert [c.guess for c in twice] == [c.guess for c in said]
    assert [c.confidence for c in twice] == pytest.approx([c.confidence for c in said])


def test_every_command_takes_it_and_the_prompt_signs_the_scores(tiny_vlm, cli, tmp_path):
    folder, data = tiny_vlm("llava"), small_demo("image", every=32)
    frame = data.split("test")[0].image
    said = zoo.load(folder, prompt=ASKED).caption(frame)
    assert cli("caption", folder, frame, "--prompt", ASKED).out == said.line + "\n"
    assert said.guess != zoo.load(folder).caption(frame).guess
    assert "takes no prompt" in cli("caption", "sgt-nephrectomy", frame, "--prompt", "Hm").err
    signatures = {
        zoo.evaluate(zoo.load(folder, prompt=p), data=data, metrics="bleu", max_length=2).signature
        for p in ("One", "Other")
    }
    assert len(signatures) == 2
    (tmp_path / "frames").mkdir()
    shutil.copy(frame, tmp_path / "frames/0.png")
    assert (
        cli("report", folder, tmp_path / "frames", "--fps", 1, "--out", tmp_path / "report").status
        == 0
    )
    answer = Models([str(folder)]).describe(str(folder), data.split("test")[0])
    assert answer.caption.guess == zoo.load(folder).caption(frame).guess


def test_a_graph_in_words():
    graph = parse_graph(SCENE | {"relations": [{"subject": 1, "object": 0}]}, "scene")
    objects = "In view: prograsp forceps (left), kidney (centre)."
    assert graph_in_words(graph, links=False) == objects
    acts = "The prograsp forceps (left) acts on the kidney (centre)."
    assert graph_in_words(graph, links=True) == f"{objects} {acts}"


def test_the_checks_skip_without_a_base():
    assert [o.status for o in zoo.testing.outcomes("whole-model", "vlm")] == ["skipped"]


def test_without_the_extra_the_error_gives_the_install_command(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"model_type": "llava", "vision_config": {}}')
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(zoo.ZooError, match=r"pip install 'surgical-zoo\[vlm\]'"):
        zoo.load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "weights", "message"),
    [
        ({}, "pytorch_model.bin", "no .safetensors weights"),
        ({"model_type": "own", "auto_map": {}}, "model.safetensors", "needs code from the Hub"),
        ({"attn_implementation": "lab/kernel"}, "model.safetensors", "needs code from the Hub"),
        ({"model_type": "clip"}, "model.safetensors", "not a model that this release loads"),
    ],
)
def test_pickles_and_remote_code_are_refused_before_any_download(
    tiny_vlm, tmp_path, changes, weights, message
):
    config = json.loads((tiny_vlm("llava") / "config.json").read_text()) | changes
    with serving(tmp_path / "hf") as hub:
        hub.add("lab/odd", {"config.json": json.dumps(config).encode(), weights: b"weights"})
        with pytest.raises(zoo.ZooError, match=message):
            zoo.load("lab/odd")
        assert not [request for request in hub.requests if request.endswith(weights)]


def test_absent_weights_are_never_made_up(tiny_vlm, tmp_path):
    folder = shutil.copytree(tiny_vlm("llava"), tmp_path / "cut")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["num_hidden_layers"] = 2
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(zoo.ZooError, match="lacks the weights"):
        zoo.load(folder)


def test_the_real_model_captions_a_frame():
    pytest.importorskip("transformers")
    pytest.importorskip("peft")
    from PIL import Image, ImageDraw

    from zoo.hub.download import fetch

    try:
        fetch(REAL, lambda folder: True)
    except zoo.ZooError as error:
        pytest.skip(f"{REAL} cannot be fetched: {error}")
    frame = Image.new("RGB", (320, 256), "white")
    ImageDraw.Draw(frame).ellipse((80, 48, 240, 208), "red")
    model = zoo.load(REAL, prompt="What color is the circle? Answer in one word.")
    assert model.caption(frame, max_length=4).guess.rstrip(".") == "Red"


@pytest.mark.parametrize("search", [{}, {"beam": 2}, {"sample": True, "seed": 0}])
def test_a_base_s_own_generation_settings_change_nothing(tiny_vlm, pictures, tmp_path, search):
    folder = shutil.copytree(tiny_vlm("llava"), tmp_path / "opinionated")
    settings = json.loads((file := folder / "generation_config.json").read_text())
    settings |= {"do_sample": True, "min_p": 0.9, "no_repeat_ngram_size": 1}
    file.write_text(json.dumps(settings | {"suppress_tokens": list(range(8, 40))}))
    plain, other = (zoo.load(base) for base in (tiny_vlm("llava"), folder))
    assert other(pictures, max_length=8, **search) == plain(pictures, max_length=8, **search)


@pytest.mark.parametrize("name", ["idefics3", "llava", "qwen2_vl"])
def test_a_chatting_model_without_its_template_is_refused_by_name(tiny_vlm, tmp_path, name):
    folder = shutil.copytree(tiny_vlm(name), tmp_path / "bare")
    (folder / "chat_template.jinja").unlink()
    with pytest.raises(zoo.ZooError, match="no chat template"):
        zoo.load(folder)
