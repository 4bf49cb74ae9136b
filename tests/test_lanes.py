import pytest
import torch

import zoo
from support import small_demo
from zoo import lanes


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("beam", [1, 3])
def test_two_lanes_write_what_one_does_and_give_the_threads_back(tiny_run, monkeypatch, beam):
    model = zoo.load(tiny_run, device="cpu", precision="fp32")
    samples = small_demo().split("train")[:9]
    alone = model.caption(samples, beam=beam)
    search, seen = lanes.search, []

    def watched(decoder, context, *rest):
        seen.append((len(next(iter(context.values()))), torch.get_num_threads()))
        return search(decoder, context, *rest)

    monkeypatch.setattr(lanes, "search", watched)
    monkeypatch.setattr(lanes, "LEAST_WORK", 0)
    together = model.caption(samples, beam=beam)
    assert sorted(seen) == [(4, 1), (5, 1)]
    assert torch.get_num_threads() == 2
    assert [c.text for c in together] == [c.text for c in alone]
    assert [c.confidence for c in together] == pytest.approx([c.confidence for c in alone], 1e-4)
