"""Each model's particular block against a plain computation of its paper's equation."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from zoo.interfaces import Memory, MemoryShape
from zoo.nn import LSTMCell
from zoo.nn.attention import key_bias
from zoo_plugins.birnn.decoder import BiRNNDecoder
from zoo_plugins.cida.encoder import SmoothedEncoder, smooth
from zoo_plugins.m2t.decoder import MeshedLayer
from zoo_plugins.m2t.encoder import MemoryAttention
from zoo_plugins.soft_attention.decoder import SoftAttentionDecoder
from zoo_plugins.xlan.block import XLinear


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_lstm_cell_equals_torch_s():
    ours, theirs, x = LSTMCell(3), nn.LSTMCell(12, 3), torch.randn(2, 12)
    order = torch.arange(12).view(4, 3)[[1, 0, 3, 2]].flatten()  # f, i, o, g -> i, f, g, o
    theirs.weight_ih.data, theirs.bias_ih.data = torch.eye(12)[order], torch.zeros(12)
    theirs.weight_hh.data = ours.recurrent.weight[order]
    theirs.bias_hh.data = ours.recurrent.bias[order]
    h, c = torch.randn(2, 2, 3)
    torch.testing.assert_close(ours(x, h, c), theirs(x, (h, c)))


def test_m2t_appends_its_slots_after_the_projection():
    attention, x = MemoryAttention(4, 1, slots=3), torch.randn(1, 5, 4)
    q, k, v = attention.qkv(x[0, :4]).chunk(3, -1)
    weights = (q @ torch.cat([k, attention.keys]).T / 2).softmax(-1)
    expected = attention.out(weights @ torch.cat([v, attention.values]))
    bias = key_bias(torch.tensor([[True] * 4 + [False]]), x.dtype)
    torch.testing.assert_close(attention(x, bias)[0, :4], expected)


def test_the_meshed_layer_gates_one_cross_attention_over_every_encoder_layer():
    layer = MeshedLayer(4, 1, 8, 0.0, MemoryShape(3, 4))
    y, encoded = torch.randn(1, 1, 2, 4), torch.randn(1, 3, 5, 4)
    found, _, s = layer(
        y, y.new_empty(1, 1, 0, 8), *layer.cross.project(encoded), torch.zeros(1, 1, 1, 5)
    )
    s, total = s[0, 0], 0
    for gate, e in zip(layer.gates, encoded[0], strict=True):
        k, v = layer.cross.kv(e).chunk(2, -1)
        c = layer.cross_join.norm(s + layer.cross.out((layer.cross.q(s) @ k.T / 2).softmax(-1) @ v))
        total = total + gate(torch.cat([s, c], -1)).sigmoid() * c
    torch.testing.assert_close(found[0, 0], layer.feed_forward(total / 3**0.5))


def test_the_x_linear_block():
    block, query, regions = XLinear(8, 2, 6, 0.0), torch.randn(1, 1, 8), torch.randn(1, 5, 6)

    def mapped(embedding, x):
        nn.init.normal_(embedding.norm.weight)
        return embedding.norm(F.celu(embedding.linear(x), 1.3)).view(len(x), 2, 4)

    q, u = mapped(block.q, query[0]), mapped(block.u, query[0])
    k, w = mapped(block.k, regions[0, :4]), mapped(block.w, regions[0, :4])
    joint = block.w1(q * k).relu()
    spatial, channel = block.w2(joint).softmax(0), block.w3(joint.mean(0)).sigmoid()
    found, _ = block(query, *block.project(regions), torch.tensor([[True] * 4 + [False]]))
    torch.testing.assert_close(found.flatten(), (channel * u * (spatial * w).sum(0)).flatten())


def test_cida_smooths_with_a_gaussian_that_narrows_every_two_epochs():
    taps = smooth(torch.tensor([0.0, 1, 0, 0]), torch.tensor(1.0))
    assert taps.tolist() == pytest.approx([0.27407, 0.45186, 0.27407, 0], abs=1e-5)
    encoder, sigmas = SmoothedEncoder(4, width=8, layers=1), []
    for epoch in range(5):
        encoder.start_epoch(epoch)
        sigmas.append(encoder.state_dict()["embed.sigma"].item())
    assert sigmas == pytest.approx([1, 1, 0.9, 0.9, 0.81])


def memory_of(regions):
    mask = torch.ones(1, len(regions), dtype=torch.bool)
    return Memory(regions[None, None], mask, regions.mean(0, keepdim=True))


def test_soft_attention():
    decoder = SoftAttentionDecoder(9, MemoryShape(1, 6), width=4, attention=3).eval()
    regions = torch.randn(5, 6)
    context, state = decoder.start(memory_of(regions))
    h = state["h"][0, 0]
    weights = decoder.score((decoder.key(regions) + decoder.query(h)).tanh())[:, 0].softmax(0)
    output, after = decoder.step(torch.zeros(1, 1, 16), context, state)
    torch.testing.assert_close(after["attention"][0, 0], weights)
    torch.testing.assert_close(output[0, 0, 4:], decoder.gate(h).sigmoid() * (weights @ regions))


def test_the_bi_rnn_reads_each_prefix_backwards():
    decoder, prefix = BiRNNDecoder(9, MemoryShape(1, 6), width=3), torch.randn(1, 1, 4, 12)
    first = torch.randn(1, 1, 1, 3)
    found = decoder._read_backwards(prefix, 4, first)
    for end in range(4):
        h, c = first[0, 0, 0].tanh(), first[0, 0, 0]
        for place in range(end, -1, -1):
            h, c = decoder.backwards(prefix[0, 0, place], h, c)
        torch.testing.assert_close(found[0, 0, end], h)
