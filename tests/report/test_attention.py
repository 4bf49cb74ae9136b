from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import zoo
from report.scripted import frames, scripted
from zoo.report import drawing
from zoo.report.attention import Attention, NoAttention, attend
from zoo.text import START


def test_each_word_has_the_attention_of_the_step_that_chose_it(tiny_run, samples):
    model, read = zoo.load(tiny_run, precision="fp32"), []
    decoder, attention = model.network.decoder, model.network.decoder.attention
    decoder.attention = lambda *given: read.append(given) or attention(*given)
    found = attend(model, samples[0], model.search(beam=1))
    [(tokens, context, state)] = read
    chosen = decoder(tokens, context, state)[0].argmax(-1)[0, 0]
    assert tokens[0, 0, 0] == START
    assert [model.vocabulary.words[token] for token in chosen] == found.words
    assert " ".join(found.words) == model.caption(samples[0], beam=1).text
    assert found.weights.sum(1) == pytest.approx(1, abs=1e-4)
    joined = {frozenset(drawing._label(found, n) for n in ends) for ends in found.links.values()}
    tools = [tool.label.replace("_", " ") for tool in samples[0].graph.objects[1:]]
    assert joined == {frozenset({"kidney", tool}) for tool in tools}


@pytest.mark.parametrize(("paint", "links"), [(drawing._on_regions, None), (drawing._on_graph, {})])
def test_the_attended_place_is_the_brightest(paint, links):
    picture = Image.new("RGB", (400, 200), "grey")
    boxes = np.float32([[0, 0, 0.5, 0.5], [0.5, 0, 1, 0.5], [0, 0.5, 0.5, 1], [0.5, 0.5, 1, 1]])
    found = Attention(zoo.Caption("a", 1, False), ["a"], None, boxes, links, (), picture)
    for place, weights in enumerate(np.eye(4, dtype=np.float32)):
        quarters = np.asarray(paint(picture, found, weights).convert("L").reduce((200, 100)))
        assert quarters.argmax() == place


def test_a_node_that_is_no_detected_object_takes_no_objects_name():
    boxes = np.float32([[0, 0, 1, 1], [0, 0, 0.9, 0.9], [0, 0, 0.5, 0.5]])
    found = Attention(None, [], None, boxes, {}, [("hook", (0, 0, 0.9, 0.9))], None)
    assert [drawing._label(found, node) for node in range(3)] == ["whole frame", "hook", ""]


def test_a_model_without_attention_or_places_says_so(image_run, samples):
    model = zoo.load(image_run, precision="fp32")
    model.network.feature.register_forward_hook(lambda _, x, found: replace(found, boxes=None))
    with pytest.raises(NoAttention, match="where its tokens lie"):
        attend(model, samples[0].image, model.search())
    model.network.decoder.attention = lambda *_: None
    with pytest.raises(NoAttention, match="decoder"):
        attend(model, samples[0].image, model.search())


def test_an_unfamiliar_picture_is_not_explained():
    model = scripted("U")
    with pytest.raises(NoAttention, match="no sentence to explain"):
        attend(model, frames(1)[0], model.search())


@pytest.mark.parametrize("y", [0, 150, 300])
def test_labels_for_one_place_do_not_cover_each_other(y):
    panel, taken = Image.new("RGB", (600, 300)), []
    for text in ("link 52%", "clipper 30%", "grasper 18%"):
        taken.append(drawing._tag(panel, taken, (300, y), text, drawing.LIT, "mm"))
    edges = [edge for frame in sorted(taken, key=lambda f: f[1]) for edge in frame[1::2]]
    assert [0, *edges, 300] == sorted([0, *edges, 300])
