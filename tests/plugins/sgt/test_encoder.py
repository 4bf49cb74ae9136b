import pytest
import torch

import zoo
from support import small_demo
from zoo.data.batches import Item
from zoo.interfaces import RELATION
from zoo_plugins.features.homogenise import homogenise
from zoo_plugins.features.readers import Scene
from zoo_plugins.sgt.encoder import SGTEncoder

BOXES = [(0.2, 0.2, 0.8, 0.8), (0.0, 0.1, 0.4, 0.3), (0.5, 0.5, 1.0, 0.9), (0.1, 0.6, 0.3, 0.7)]
SCENES = [Scene([0, 1, 2, 1], BOXES, [(1, 0), (2, 0)]), Scene([0, 2], BOXES[:2], [(1, 0)])]


def encoder_for(features, **options):
    torch.manual_seed(0)
    sizes = {"width": 8, "layers": 1, "heads": 2, "hidden": 8, "prototypes": 2}
    encoder = SGTEncoder(features.tokens.shape[-1], **sizes | options).eval()
    encoder.prepare([features])
    return encoder


def test_each_link_becomes_a_node_joined_to_both_ends():
    features = homogenise(SCENES, 3)
    edges = {tuple(edge) for edge in features.adjacency[0].nonzero().tolist()}
    assert edges == {(4, 0), (4, 1), (5, 0), (5, 2), (0, 4), (1, 4), (0, 5), (2, 5)}
    assert (features.kinds[0] == RELATION).tolist() == [False] * 4 + [True] * 2
    assert features.mask[1].tolist() == [True] * 3 + [False] * 3
    assert features.boxes[0, 4].tolist() == pytest.approx([0, 0.1, 0.8, 0.8])


def test_attention_equals_a_dense_computation_of_the_paper_s_equation():
    features = homogenise(SCENES, 3)
    encoder, outputs = encoder_for(features), []
    attention = encoder.layers[0].attention
    attention.register_forward_hook(lambda module, inputs, output: outputs.append(output))
    encoder(features)
    memory = encoder.embed(encoder.prototypes)
    for row, count in enumerate(features.mask.sum(1).tolist()):
        x, a = encoder.embed(features.tokens[row, :count]), features.adjacency[row, :count, :count]
        q, k, v = (x @ attention.qkv.weight.T + attention.qkv.bias).split(8, -1)
        d = torch.diag(torch.tensor([n**-0.5 if n else 0.0 for n in a.sum(1).tolist()]))
        heads = []
        for head in (slice(0, 4), slice(4, 8)):
            keys, values = torch.cat([k, memory])[:, head], torch.cat([v, memory])[:, head]
            learned = torch.softmax(q[:, head] @ keys.T / 4**0.5, -1) @ values
            heads.append(0.7 * learned + 0.3 * d @ a @ d @ v[:, head])
        torch.testing.assert_close(outputs[0][row, :count], attention.out(torch.cat(heads, -1)))


def test_the_memory_is_made_of_training_relations_and_survives_save_and_load(tiny_run, tmp_path):
    model = zoo.load(tiny_run)
    model.save(tmp_path)
    network = zoo.load(tmp_path).network
    features = network.features([Item(s) for s in small_demo(every=1).split("train")])
    relations = features.tokens[features.kinds == RELATION]
    assert network.encoder.filled.all()
    assert len(network.encoder.prototypes.unique(dim=0)) == 4
    for prototype in network.encoder.prototypes:
        assert (relations - prototype).abs().amax(1).min() < 1e-6


def test_too_few_relations_fill_part_of_the_memory_and_the_rest_is_not_attended():
    features = homogenise(SCENES, 3)
    with pytest.warns(zoo.ZooWarning, match="3 distinct relations"):
        encoder = encoder_for(features, prototypes=5)
    before = encoder(features).layers
    encoder.prototypes[3:] = 9
    torch.testing.assert_close(encoder(features).layers, before)
    encoder.prototypes[0] = 9
    assert not torch.allclose(encoder(features).layers, before)


@pytest.mark.parametrize(
    ("memory", "slots"), [("dpp", 2), ("random", 2), ("learned", 2), ("none", 0)]
)
@pytest.mark.parametrize("gamma", [0, 0.3])
def test_the_ablations_switch_off_the_memory_and_the_graph(memory, slots, gamma):
    features = homogenise(SCENES, 3)
    encoder = encoder_for(features, memory=memory, gamma=gamma)
    assert encoder.filled.sum() == slots
    linked = encoder(features).layers
    features.adjacency.zero_()
    assert torch.equal(encoder(features).layers, linked) == (gamma == 0)
