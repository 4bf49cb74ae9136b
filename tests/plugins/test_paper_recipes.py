"""The paper recipes hold what their papers state, and none of our own aids."""

import json

import pytest
import torch

import zoo
from support import SCENE, small_demo, tiny_recipe
from zoo import registry
from zoo.data.batches import Item
from zoo.interfaces import RELATION, Memory, MemoryShape, Sample
from zoo.model.network import build
from zoo.recipe import Component, load_recipe
from zoo.text import TextRules, Vocabulary
from zoo.training.objectives import CrossEntropy
from zoo_plugins.lstm.decoder import LSTMDecoder
from zoo_plugins.soft_attention.decoder import SoftAttentionDecoder

PAPERS = [name for name in registry.names("recipe") if name.endswith("-paper")]
ATTENDING = {"name": "soft-attention", "width": 8, "attention": 8, "doubly_stochastic": True}
LABELS = ("kidney", "prograsp_forceps")


def memory(regions, mask):
    return Memory(regions[:, None], mask, regions.mean(1))


@pytest.mark.parametrize("name", PAPERS)
def test_only_x_lan_clips_its_gradients(name):
    assert {p.clip for p in load_recipe(name).phase} == {0.5 if name == "xlan-paper" else 0}


@pytest.mark.parametrize(("name", "relations"), [("m2t", 0), ("xlan", 0), ("cida", 0), ("sgt", 1)])
def test_only_sgt_gets_relation_nodes(name, relations):
    part = load_recipe(f"{name}-paper").feature
    options = part.options | {"backbone": None, "labels": LABELS}
    graph = zoo.SceneGraph(**SCENE, relations=[{"subject": 1, "object": 0}])
    found = Component(name=part.name, **options).create("feature")(
        [Sample("", graph=graph)], [None]
    )
    assert (found.mask.sum(), (found.kinds == RELATION).sum()) == (2 + relations, relations)


def test_the_papers_lstm_reads_the_projected_image_as_it_is():
    part = load_recipe("lstm-paper", {"decoder.width": 4}).decoder
    plain, regions = part.create("decoder", 9, MemoryShape(1, 6)), 5 * torch.randn(1, 1, 6)
    zeros = torch.zeros(1, 1, 4)
    expected, _ = plain.cell(plain.input(plain.image(regions)), zeros, zeros)
    torch.testing.assert_close(plain.start(memory(regions, torch.ones(1, 1) > 0))[1]["h"], expected)
    # torch draws a bias within 1 / sqrt(4) of 0.
    for decoder, means in (
        (plain, [1, 0, 0, 0]),
        (LSTMDecoder(9, MemoryShape(1, 6), width=4), [5, -3, 0, 0]),
    ):
        assert (decoder.cell.recurrent.bias.view(4, 4).T - torch.tensor(means)).abs().max() <= 0.5


def test_the_doubly_stochastic_penalty_counts_real_words_and_regions():
    part = load_recipe("soft-attention-paper", {"decoder.width": 4}).decoder
    decoder, shape = part.create("decoder", 9, MemoryShape(1, 6)).eval(), MemoryShape(1, 6)
    torch.nn.init.zeros_(decoder.score.weight)  # So each of 4 real regions gets 1/4 of each word.
    start = decoder.start(memory(torch.randn(1, 6, 6), torch.arange(6)[None] < 4))
    tokens, real = torch.randint(9, (1, 1, 5)), torch.arange(5)[None, None] < 3
    logits, losses = decoder.with_losses(tokens, real, *start)
    torch.testing.assert_close(logits, decoder(tokens, *start)[0])
    assert losses["attention"].item() == pytest.approx(4 * (1 - 3 / 4) ** 2 / 3)
    default = SoftAttentionDecoder(9, shape, width=4)
    assert default.with_losses(tokens, real, *start)[1] == {}


def test_a_decoders_loss_is_each_samples_mean_over_its_references():
    recipe = tiny_recipe({"decoder": ATTENDING, "feature.labels": LABELS})
    texts = ("a b c d e f g h i j k l", "a", "b c")
    vocabulary = Vocabulary.learn(texts, TextRules())
    network = build(recipe, vocabulary).eval()
    objective = CrossEntropy(recipe.phase[0], network)

    def penalty(*references):
        items = [Item(Sample("", each, graph=zoo.SceneGraph(**SCENE))) for each in references]
        return objective(network, items, 0).named["attention"].item()

    alone = [penalty((text,)) for text in texts]
    assert penalty(texts, texts[1:2]) == pytest.approx(sum(alone) / 3 + alone[1], rel=1e-5)


def test_training_lowers_a_decoders_loss_by_its_weight(tmp_path):
    found = []
    for weight in (0, 20):
        changes = {"decoder": ATTENDING, "xe.epochs": 4, "scst.epochs": 0, "validation.share": 0}
        recipe = tiny_recipe(changes | {"xe.losses.attention": weight, "xe.lr": 3e-2})
        zoo.train(recipe, data=small_demo(), out=tmp_path / str(weight))
        last = (tmp_path / f"{weight}/log.jsonl").read_text().splitlines()[-1]
        found.append(json.loads(last)["loss_attention"])
    assert found[1] < 0.95 * found[0]
