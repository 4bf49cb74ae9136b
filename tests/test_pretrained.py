"""The weights in the package."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import timm
from PIL import Image, ImageOps

import zoo
from support import SCENE
from zoo import registry
from zoo.importers.datasets import load_data

FAMILIES = ["birnn", "lstm", "soft-attention", "transformer", "m2t", "xlan", "cida", "sgt"]
BUNDLED = [*(f"{family}-nephrectomy" for family in FAMILIES), "sgt-nephrectomy-links"]
LINKED = SCENE | {"relations": [{"subject": 1, "object": 0}]}


@pytest.mark.parametrize("name", BUNDLED)
def test_it_captions_its_example_and_its_card_says_what_it_must(name, cli):
    done = cli("caption", name, "--example", "--json")
    assert (done.status, done.err) == (0, "")
    caption = json.loads(done.out)
    assert caption["status"] == "described"
    assert "kidney tissue" in caption["guess"]
    assert 0 < caption["confidence"] <= 1
    assert not caption["truncated"]
    folder = Path(registry.find("model", name).target)
    assert sum(file.stat().st_size for file in folder.iterdir()) < 4e6
    card = (folder / "README.md").read_text(encoding="utf-8").lower()
    for phrase in ("no pixels", "no licence", "commonest", "not for clinical use"):
        assert phrase in card
    assert ("read off the reference captions" in card) == name.endswith("links")


def test_the_sentence_ignores_order_resolution_and_spelling():
    model = zoo.load("sgt-nephrectomy")
    scene = json.loads(model.example.read_text())
    objects = [
        {"label": o["label"].replace("_", " ").title(), "box": [v / 2 for v in o["box"]]}
        for o in reversed(scene["objects"])
    ]
    assert model.caption(zoo.SceneGraph(width=640, height=512, objects=objects)) == model.caption(
        scene
    )


def test_the_boxes_model_warns_that_it_ignores_relations():
    model = zoo.load("sgt-nephrectomy")
    with warnings.catch_warnings(action="error", category=zoo.ZooWarning):
        plain = model.caption(SCENE)
    with pytest.warns(zoo.ZooWarning, match="ignores.*sgt-nephrectomy-links"):
        assert model.caption(LINKED) == plain


def test_the_links_model_asks_for_relations_and_follows_them():
    model = zoo.load("sgt-nephrectomy-links")
    with pytest.raises(zoo.ZooError, match='no "relations"'):
        model.caption(SCENE)
    scene = json.loads(model.example.read_text())
    for subject, named, other in ((1, "bipolar", "scissor"), (2, "scissor", "bipolar")):
        text = model.caption(scene | {"relations": [{"subject": subject, "object": 0}]}).text
        assert named in text
        assert other not in text


@pytest.fixture(scope="module")
def pixels():
    if "sgt-cholecystectomy" not in zoo.list_models():
        pytest.skip("needs: pip install ./plugins/cholecystectomy")
    with pytest.MonkeyPatch.context() as patch:
        create = timm.create_model

        def offline(name, pretrained=False, **options):
            assert not pretrained
            return create(name, pretrained, **options)

        patch.setattr(timm, "create_model", offline)
        yield zoo.load("sgt-cholecystectomy")


def test_the_pixel_model_is_small_and_its_card_says_what_it_must(pixels):
    assert sum(file.stat().st_size for file in pixels.path.iterdir()) < 50e6
    card = (pixels.path / "README.md").read_text(encoding="utf-8")
    for phrase in ("templated", "VID68, VID70, VID74, VID75", "## Reliability", "Endoscapes"):
        assert phrase in card
    measured = Path(__file__).parents[1] / "benchmarks/pixels/results.md"
    for row in (row for table in pixels.config.about.findings for row in table.rows):
        assert f"| {' | '.join(row)} |" in measured.read_text(encoding="utf-8")


def test_the_pixel_model_describes_neither_its_drawn_example_nor_static(pixels, cli):
    done = cli("caption", "sgt-cholecystectomy", "--example")
    assert (done.status, done.out[:11], "CholecT50" in done.err) == (0, "(unfamiliar", True)
    static = pixels(Image.effect_noise((320, 240), 60))
    assert (static.status, static.facts, static.supported) == ("unfamiliar", (), "")


def test_the_pixel_model_names_the_instruments_of_real_frames_behind_any_bars(pixels, real_data):
    """These frames were trained on, so this guards the weights, and measures nothing."""
    samples = load_data(real_data("cholect50")).split("val")[::30]
    unnamed = 0
    for sample in samples:
        caption = pixels(ImageOps.expand(Image.open(sample.image), (200, 40)))
        named = {fact.instrument for fact in caption.facts}
        assert named in ({o.label for o in sample.graph.objects} - {"tissue"}, {"instrument"})
        unnamed += named == {"instrument"}
    assert unnamed <= 1


def test_an_array_in_bgr_order_gets_a_warning_and_no_facts(pixels, real_data):
    frame = np.asarray(Image.open(real_data("cholec80") / "frames/video04/010000.jpg"))
    assert pixels(frame).facts
    with pytest.warns(zoo.ZooWarning, match="BGR"):
        caption = pixels(frame[..., ::-1])
    assert (caption.status, caption.facts) == ("unfamiliar", ())
