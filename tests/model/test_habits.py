"""A model as a notebook's user handles it."""

import html
import json
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import zoo
from support import SCENE, small_demo, tiny_recipe
from zoo.captioner import Captioner
from zoo.facts.beliefs import StatedFact
from zoo.model.captions import Caption, Captions
from zoo.model.config import Config
from zoo.model.network import build
from zoo.text import TextRules, Vocabulary

FRAMES = np.random.default_rng(0).integers(0, 256, (3, 6, 8, 3), np.uint8).repeat(8, 1).repeat(8, 2)
HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def model():
    """Untrained, so that each picture's numbers are its own."""
    torch.manual_seed(0)
    config = Config(
        feature={"name": "image-grid", "backbone": "test_resnet", "size": 32, "pretrained": False},
        encoder={"name": "linear", "width": 8},
        decoder={"name": "lstm", "width": 8},
        text=TextRules(max_words=3),
    )
    vocabulary = Vocabulary.learn(["a hook is cutting"], config.text)
    return Captioner(config, vocabulary, build(config, vocabulary)).to("cpu", "fp32")


def test_what_is_in_memory_gives_the_result_of_the_file_in_every_call(model, tmp_path):
    def results(frames):
        return (
            model(frames),
            list(model.stream(frames, batch_size=1)),
            model(frames[0]),
            model.candidates(frames[1], 2),
            model.score(frames[2], ["a hook"]),
            [(s.end, s.confidence) for s in model.report(frames, fps=2, window=0).segments],
        )

    files = [tmp_path / f"{n}.png" for n in range(3)]
    for file, frame in zip(files, FRAMES, strict=True):
        Image.fromarray(frame).save(file)
    wanted = results(files)
    assert len({caption.confidence for caption in wanted[0]}) == 3
    with files[0].open("rb") as a, files[1].open("rb") as b, files[2].open("rb") as c:
        tensor = torch.from_numpy(FRAMES).permute(0, 3, 1, 2) / 255
        for frames in (FRAMES, tensor, [file.read_bytes() for file in files], [a, b, c]):
            assert results(frames) == wanted
    assert model(np.array(list(map(str, files)))) == wanted[0]


def test_a_camera_may_fill_one_buffer_again_and_again(model):
    def camera():
        buffer = np.empty_like(FRAMES[0])
        for frame in FRAMES:
            buffer[:] = frame
            yield buffer

    assert list(model.stream(camera())) == model(FRAMES)


def test_a_live_stream_answers_each_frame_before_it_takes_the_next(model):
    taken = []
    answers = model.stream((taken.append(frame) or frame for frame in FRAMES), batch_size=1, fps=25)
    assert [len(taken) for _ in answers] == [1, 2, 3]


def test_a_batch_of_frames_is_freed_before_the_next_is_read(model):
    alive, counts = weakref.WeakSet(), []

    def frames():
        for second in range(12):
            alive.add(item := model.read(FRAMES[0]))
            counts.append(len(alive))
            yield second, item, None

    assert len(list(model.follow(frames(), model.search(), 4, timed=False))) == 12
    assert max(counts) <= 5


@pytest.mark.parametrize(
    "call",
    [
        lambda m: m(None),
        lambda m: m(FRAMES, batch_size="8"),
        lambda m: m(FRAMES, batch_size=2.5),
        lambda m: m(FRAMES, seed="x"),
        lambda m: m(FRAMES, beam="wide"),
        lambda m: m.stream(FRAMES, fps="25"),
        lambda m: m.candidates(FRAMES[0], n="3"),
        lambda m: m.candidates(FRAMES),
        lambda m: m.score(FRAMES[0], None),
        lambda m: m.report(FRAMES, fps="25"),
        lambda m: m.report(FRAMES, out=3, fps=1),
        lambda m: m.report(3),
        lambda m: m.save(None),
        lambda m: m.to(precision=16),
        lambda m: zoo.load(None),
        lambda m: zoo.load("sgt-nephrectomy", precision=torch.float16),
        lambda m: zoo.train(3, data="demo", out="never"),
        lambda m: zoo.train("sgt-nephrectomy", data=None, out=None),
        lambda m: zoo.train("sgt-nephrectomy", data="demo", out="never", overrides=[1]),
        lambda m: zoo.evaluate(m, data=[SCENE]),
        lambda m: zoo.evaluate(3, data="demo"),
        lambda m: zoo.score({1: "a"}, {1: "a"}, metrics=[4]),
        lambda m: zoo.score({1: "a"}, {1: "a"}, lexicon=4),
        lambda m: zoo.benchmark(out=None),
        lambda m: zoo.benchmark("sgt-nephrectomy", out="never", data="demo", seeds="3"),
        lambda m: zoo.register(3, "name", "target"),
    ],
)
def test_a_wrong_type_is_explained(model, call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(zoo.ZooError):
        call(model)


def test_the_wrong_argument_is_named_and_numpy_numbers_will_do(model):
    with pytest.raises(zoo.ZooError, match="`fps`: input should be a valid number, not str"):
        model.stream(FRAMES, fps="25")
    assert model(FRAMES, batch_size=np.int64(32), seed=np.int64(1)) == model(FRAMES)


def test_views_keep_text_as_text_and_records_are_plain(model):
    fact = StatedFact(HOSTILE, "cut", None, 0.9)
    caption = Caption(HOSTILE, 0.5, False, facts=(fact,), supported=f"a {HOSTILE}")
    scores = replace(zoo.score({1: "a"}, {1: "a"}, metrics="bleu"), signature=HOSTILE)
    report = replace(model.report(FRAMES, fps=1), source=HOSTILE, warnings=[HOSTILE])
    for result in (caption, Captions([caption]), scores, report):
        assert "<img" not in result._repr_html_()
        assert html.escape(HOSTILE) in result._repr_html_()
    for result in (Captions([caption]), scores, report):
        assert json.loads(json.dumps(result.to_records())) == result.to_records() != []
    assert scores.to_records()[0]["bleu_1"] == scores["bleu_1"]
    assert report.to_records()[-1]["end"] == 3


def test_a_metric_that_is_unavailable_is_reported_once(cli, tmp_path):
    (file := tmp_path / "said.json").write_text('{"1": "a dog runs"}')
    scores = zoo.score({1: "a dog runs"}, {1: "a dog runs"}, metrics="facts")
    assert len(scores.unavailable) == 9
    for shown in (scores._repr_html_(), cli("score", file, file, "--metrics", "facts").out):
        assert shown.count("unavailable:") == 1


def test_a_model_gives_back_the_case_that_it_was_trained_on(tmp_path):
    data = small_demo()
    rows = [replace(s, references=("The CBD gets 3-0 Vicryl",)) for s in data.splits["train"]]
    recipe = tiny_recipe(
        {"text.cased": True, "xe.epochs": 15, "scst.epochs": 0, "validation.share": 0}
    )
    model = zoo.train(recipe, data=replace(data, splits={"train": rows}), out=tmp_path)
    assert model(SCENE).guess == "The CBD gets 3-0 Vicryl"
    assert model.score(SCENE, ["the cbd gets 3-0 vicryl"]) == model.score(
        SCENE, [model(SCENE).guess]
    )
