import itertools
from collections import Counter

import pytest
import torch

from zoo_plugins.sgt import dpp

ROWS = torch.tensor([[1.0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 1]])
DRAWS = 2000


def frequencies(kernel, k):
    generator = torch.Generator().manual_seed(0)
    counts = Counter(tuple(sorted(dpp.sample(kernel, k, generator))) for _ in range(DRAWS))
    return {subset: count / DRAWS for subset, count in counts.items()}


@pytest.mark.parametrize("exact_up_to", [2048, 0], ids=["exact", "low rank"])
def test_known_probabilities(monkeypatch, exact_up_to):
    monkeypatch.setattr(dpp, "EXACT_UP_TO", exact_up_to)
    known = {(0, 2): 1 / 4, (1, 2): 1 / 4, (0, 3): 1 / 6, (1, 3): 1 / 6, (2, 3): 1 / 6}
    assert frequencies(dpp.Kernel(ROWS, "cosine"), 2) == pytest.approx(known, abs=0.025)


def test_a_set_is_drawn_in_proportion_to_its_determinant():
    kernel = dpp.Kernel(torch.randn(5, 2, generator=torch.Generator().manual_seed(1)), "rbf")
    subsets = list(itertools.combinations(range(5), 3))
    volumes = torch.stack([kernel[:][list(s)][:, list(s)].det() for s in subsets])
    found = frequencies(kernel, 3)
    expected = (volumes / volumes.sum()).tolist()
    assert [found.get(s, 0) for s in subsets] == pytest.approx(expected, abs=0.025)


def test_greedy_adds_the_row_that_most_raises_the_determinant():
    kernel = dpp.Kernel(torch.randn(12, 3, generator=torch.Generator().manual_seed(2)), "rbf")
    chosen, dense = dpp.maximise(kernel, 5), kernel[:]
    for n in range(1, 5):
        gains = [dense[[*chosen[:n], i]][:, [*chosen[:n], i]].det() for i in range(12)]
        assert chosen[n] == torch.stack(gains).argmax()


@pytest.mark.parametrize("choose", [dpp.sample, dpp.maximise])
def test_only_the_cosine_kernel_is_limited_by_the_feature_width(choose):
    rows = torch.randn(40, 3, generator=torch.Generator().manual_seed(3))
    assert len(set(choose(dpp.Kernel(rows, "cosine"), 10))) == 3
    assert len(set(choose(dpp.Kernel(rows, "rbf"), 10))) == 10
    assert len(choose(dpp.Kernel(torch.ones(9, 3), "rbf"), 4)) == 1
