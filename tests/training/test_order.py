import random

import pytest

from support import small_demo, tiny_recipe
from zoo.data.sample import Sample
from zoo.training.sampling import shuffled_batches


def test_bucketed_batches_hold_each_sample_once_with_less_padding():
    samples = small_demo(every=1).split("train")

    def padded(bucket):
        phase = tiny_recipe({"xe.bucket": bucket}).phase[0]
        batches = shuffled_batches(samples, phase, random.Random(0))
        assert sorted(s.id for batch in batches for s in batch) == [s.id for s in samples]
        return sum(max(len(s.references[0].split()) for s in batch) for batch in batches)

    assert padded(12) < 0.8 * padded(1)


@pytest.mark.parametrize(("balance", "share"), [(0, 0.1), (0.5, 0.25), (1, 0.5)])
def test_balance_evens_out_the_captions(balance, share):
    samples = [Sample(str(i), ("common" if i % 10 else "rare",)) for i in range(5000)]
    phase = tiny_recipe({"xe.balance": balance}).phase[0]
    drawn = [s.references[0] for b in shuffled_batches(samples, phase, random.Random(0)) for s in b]
    assert len(drawn) == 5000
    assert drawn.count("rare") / 5000 == pytest.approx(share, abs=0.02)
