import json
import math
import shutil

import pytest
import torch
from PIL import Image

import zoo
from interfaces import strangers
from support import SCENE, small_demo, tiny_recipe
from zoo import registry
from zoo.store import folder, saving
from zoo.text import Vocabulary

SGT, XLAN = "sgt-nephrectomy", "xlan-nephrectomy"


@pytest.fixture(scope="module")
def sgt():
    return zoo.load(SGT, precision="fp32")


@pytest.fixture(scope="module")
def pair():
    return zoo.load([SGT, XLAN], precision="fp32")


def same(first, second):
    assert [(c.text, c.truncated, c.status, c.supported) for c in first] == [
        (c.text, c.truncated, c.status, c.supported) for c in second
    ]
    assert [c.confidence for c in first] == pytest.approx([c.confidence for c in second], abs=1e-4)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_model_with_itself_is_that_model(tiny_run, precision):
    alone = zoo.load(tiny_run, precision=precision)
    twice = zoo.load([tiny_run, alone], precision=precision)
    samples = small_demo().split("test")
    for search in ({}, {"beam": 1}, {"sample": True, "seed": 1}, {"diversity": 2, "max_length": 4}):
        same(twice.caption(samples, **search), alone.caption(samples, **search))
    same(twice.candidates(samples[0]), alone.candidates(samples[0]))
    assert twice.precision == precision


def test_a_model_of_pixels_with_itself_refuses_and_sees_the_same(tmp_path):
    frames = small_demo("image")
    feature = {"name": "image-grid", "backbone": "test_resnet", "pretrained": False, "size": 32}
    changes = {"feature": feature, "encoder": {"name": "linear", "width": 32}, "scst.epochs": 0}
    changes |= {"xe.epochs": 1, "text.max_words": 5}
    alone = zoo.train(tiny_recipe(changes), data=frames, out=tmp_path / "run")
    twice = zoo.load([alone, alone])
    inputs = [*frames.split("test"), Image.effect_noise((64, 64), 400).convert("RGB")]
    same(twice.caption(inputs), alone.caption(inputs))
    assert twice.config.familiarity == alone.config.familiarity is not None


def test_each_word_gets_the_mean_of_the_members_probabilities(pair, sgt):
    sentence = sgt.caption(SCENE).guess

    @torch.no_grad()
    def steps(model):
        batch = model._batch([model.read(SCENE)])
        return model.network.log_probabilities(batch, [[sentence]]).exp()

    members = steps(sgt), steps(zoo.load(XLAN, precision="fp32"))
    assert not torch.allclose(*members, atol=1e-3)
    assert torch.allclose(steps(pair), sum(members) / 2, atol=1e-4)
    best = pair.caption(SCENE)
    assert pair.score(SCENE, [best.guess]) == pytest.approx([best.log_probability], abs=1e-4)


def test_the_order_of_a_member_s_words_does_not_matter(tiny_run, tmp_path):
    config, vocabulary, network = folder.read(tiny_run)
    order = [0, 1, 2, 3, *reversed(range(4, len(vocabulary)))]
    weights = {
        name: value[order] if name.startswith("decoder") and len(value) == len(order) else value
        for name, value in network.state_dict().items()
    }
    words = Vocabulary([vocabulary.words[place] for place in order], config.text)
    saving.write(tmp_path, config, words, weights)
    both = zoo.load([tiny_run, tmp_path], precision="fp32")
    assert both.network.signature == "mean(2)"
    same(both.candidates(SCENE), zoo.load(tiny_run, precision="fp32").candidates(SCENE))


def test_members_with_other_words_rescore_each_other(sgt, tiny_run, monkeypatch):
    monkeypatch.setattr(type(sgt.feature), "instrument_labels", lambda _: ())  # Drop no sentence.
    tiny = zoo.load(tiny_run, precision="fp32")
    both = zoo.load([sgt, tiny], precision="fp32")
    proposed = list(
        {c.text for model in (sgt, tiny) for c in model.candidates(SCENE, 3, length_penalty=0)}
    )
    scores = zip(proposed, sgt.score(SCENE, proposed), tiny.score(SCENE, proposed), strict=True)
    mean = {text: math.log((math.exp(a) + math.exp(b)) / 2) for text, a, b in scores}
    found = both.candidates(SCENE, 3, length_penalty=0)
    assert both.network.signature == "rescored(2)"
    assert [c.text for c in found] == sorted(mean, key=mean.get, reverse=True)[:3]
    assert [c.log_probability for c in found] == pytest.approx(
        [mean[c.text] for c in found], abs=1e-3
    )
    assert both.score(SCENE, proposed) == pytest.approx(list(mean.values()), abs=1e-3)
    drawn = {both.caption(SCENE, top_k=1, seed=seed).guess for seed in range(6)}
    assert drawn == {model.caption(SCENE, beam=1).guess for model in (sgt, tiny)}


def test_members_get_their_neighbours_and_embed_each_frame_once(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("whole-model", "direction", strangers.Direction)
    zoo.register("whole-model", "stubborn", strangers.Stubborn)
    monkeypatch.setattr(strangers.Direction, "ready", True)
    data = strangers.clips(tmp_path)
    frames = [s.image for s in data.split("test") if s.group == data.split("test")[0].group]
    alone = list(zoo.load("direction").stream(frames, fps=1))
    monkeypatch.setattr(strangers.Motion, "embeddings", 0)
    same(list(zoo.load("direction,direction").stream(frames, fps=1, batch_size=2)), alone)
    assert strangers.Motion.embeddings == 2 * len(frames)
    with pytest.raises(zoo.ZooError, match="Stubborn gives no probabilities"):
        zoo.load("direction,stubborn")


def test_a_saved_ensemble_needs_its_members_no_more(tiny_run, tmp_path):
    member = shutil.copytree(tiny_run, tmp_path / "member")
    both = zoo.load([member, SGT])
    both.save(tmp_path / "both")
    shutil.rmtree(member)
    again = zoo.load(tmp_path / "both")
    assert again.candidates(SCENE) == both.candidates(SCENE)
    assert set(again.config.about.seen) >= set(zoo.load(tiny_run).config.about.seen) != set()
    assert (again.path / "LICENSE").read_text() == (zoo.load(SGT).path / "LICENSE").read_text()
    assert "Holds sgt-nephrectomy, which was trained on" in (again.path / "README.md").read_text()
    assert "model.safetensors" in again.push_to_hub("lab/both", dry_run=True).files


def test_the_command_line_joins_names_by_commas(cli, pair, tiny_run, tmp_path):
    result = cli("caption", f"{SGT},{XLAN}", "--example", "--precision", "fp32")
    assert result.out == pair.caption(pair.example).line + "\n"
    odd = shutil.copytree(tiny_run, tmp_path / "a,b")
    assert zoo.load(str(odd)).path == odd
    scores = zoo.evaluate(f"{tiny_run},{tiny_run}", data=small_demo(), metrics="bleu")
    assert ",mean(2)," in scores.signature


def test_candidates_on_the_command_line(cli, sgt, tmp_path):
    arguments = ("caption", SGT, "--example", "--precision", "fp32", "--candidates", 3)
    wanted = sgt.candidates(sgt.example, 3, diversity=9)
    lines = cli(*arguments, "--diversity", 9).out.splitlines()
    assert lines == [f"{c.log_probability:.2f}\t{c.text}" for c in wanted] != lines[:1]
    result = cli(*arguments, tmp_path / "absent.json", "--json")
    line = json.loads(result.out)
    assert (result.status, len(line["candidates"])) == (1, 3)
    assert line["guess"] == line["candidates"][0]["text"] == sgt.caption(sgt.example).guess


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([], "from 2 to 64 members, not 0"),
        (f"{SGT},", "members, not 1"),
        ([SGT, "sgt-nephrectomy-links"], r"different tracks \(boxes and links\)"),
        ([SGT, "sgt-nefrectomy"], "sgt-nefrectomy is not a registered model"),
        ([SGT, 3], "Cannot load a int"),
    ],
)
def test_what_cannot_be_joined(members, message):
    with pytest.raises(zoo.ZooError, match=message):
        zoo.load(members)


def test_an_ensemble_is_neither_fine_tuned_nor_recorded_in_the_cache(pair, tmp_path):
    with pytest.raises(zoo.ZooError, match="Save it"):
        zoo.evaluate(pair, data="demo", record=True)
    with pytest.raises(zoo.ZooError, match="Fine-tune each member"):
        zoo.train(init=pair, data="demo", out=tmp_path)
