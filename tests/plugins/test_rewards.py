import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from zoo.interfaces import Sample
from zoo_plugins.rewards.cider import CiderReward
from zoo_plugins.rewards.overlap import BleuReward, RougeReward

sentences = st.lists(st.sampled_from("abcde"), min_size=1, max_size=12).map(" ".join)
corpora = st.lists(
    st.tuples(sentences | st.just(""), st.lists(sentences, min_size=1, max_size=4)),
    min_size=2,
    max_size=8,
)
REFERENCES = [
    ["a scissor is cutting kidney tissue"],
    ["a forcep is retracting kidney tissue"],
    ["a needle driver is looping the suture"],
]
SAID = [REFERENCES[0][0], "a forcep is cutting kidney tissue", "a needle driver"]


def rewarded(kind, said, references):
    return kind(references)(said, [Sample("", tuple(group)) for group in references])


@given(corpora)
def test_the_reward_s_cider_d_equals_pycocoevalcap_s(corpus):
    said, references = zip(*corpus, strict=True)
    _, expected = Cider().compute_score(
        dict(enumerate(references)), {i: [s] for i, s in enumerate(said)}
    )
    assert rewarded(CiderReward, said, references) == pytest.approx(list(expected), abs=1e-9)


def test_known_values():
    assert rewarded(CiderReward, SAID, REFERENCES) == pytest.approx([10, 3.3160, 3.3171], abs=1e-4)
    assert sum(rewarded(RougeReward, SAID, REFERENCES)) / 3 == pytest.approx(0.7977, abs=1e-4)
    smoothed = (5 / 6 * 4 / 6 * 2 / 5 * 1 / 4) ** 0.25
    assert rewarded(BleuReward, SAID, REFERENCES) == pytest.approx(
        [1, smoothed, math.exp(1 - 7 / 3)]
    )
