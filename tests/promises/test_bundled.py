"""The nephrectomy weights on their real test split, which is captioned once for each."""

from pathlib import Path

import pytest

import zoo
from promises import usage

RELEASED = usage.read_json(Path(__file__).with_name("release.json"))["bundled"]
COMMONEST_CAPTION = 1.8620
TRAINED_ANEW = ("sgt-nephrectomy", "sgt-nephrectomy-links")


@pytest.fixture(scope="module", params=RELEASED)
def model(request):
    return zoo.load(request.param, device="cpu", precision="fp32")


@pytest.fixture(scope="module")
def scores(model, real_data):
    return zoo.evaluate(model, data=real_data("endovis18"), metrics="cider_d", batch_size=128)


def test_it_says_what_it_said_in_the_release_unless_it_was_trained_anew(model, scores):
    same = usage.digest(scores.predictions) == RELEASED[model.path.name]
    assert same == (model.path.name not in TRAINED_ANEW)


def test_the_card_s_score_is_the_model_s_and_beats_the_commonest_caption(model, scores):
    (recorded,) = model.config.about.evaluations
    assert scores["cider_d"] == pytest.approx(recorded.scores["cider_d"], abs=0.03)
    assert scores["cider_d"] > COMMONEST_CAPTION
