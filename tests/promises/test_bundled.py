"""The nephrectomy weights on their real test split, which is captioned once for each."""

from pathlib import Path

import pytest

import zoo
from promises import usage

RELEASED = usage.read_json(Path(__file__).with_name("f9ad90d.json"))["bundled"]
COMMONEST_CAPTION = 1.8620


@pytest.mark.parametrize("name", RELEASED)
def test_it_scores_what_its_card_says_and_no_less_than_in_the_last_release(name, real_data):
    score = usage.cider(name, real_data("endovis18"))
    (recorded,) = zoo.load(name).config.about.evaluations
    assert score == pytest.approx(recorded.scores["cider_d"], abs=0.01)
    assert score >= RELEASED[name] - 0.01 > COMMONEST_CAPTION
