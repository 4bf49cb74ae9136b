import math

import pytest

import zoo
from support import SCENE


@pytest.fixture(scope="module")
def model():
    return zoo.load("sgt-nephrectomy", device="cpu", precision="fp32")


def test_candidates_are_distinct_and_ranked_and_score_gives_their_probabilities(model):
    found = model.candidates(SCENE, n=5, length_penalty=0)
    texts = [caption.text for caption in found]
    assert len(set(texts)) == 5
    assert texts[0] == model(SCENE, beam=5, length_penalty=0).guess
    scores = model.score(SCENE, texts)
    assert scores == sorted(scores, reverse=True)
    assert scores == pytest.approx([caption.log_probability for caption in found], abs=1e-4)
    assert math.exp(scores[0] / (len(texts[0].split()) + 1)) == pytest.approx(found[0].confidence)
    assert sum(map(math.exp, scores)) <= 1


def test_a_sentence_that_the_model_cannot_write_has_no_chance(model):
    assert model.score(SCENE, ["a giraffe is cutting"]) == [-math.inf]
    assert model.score(SCENE, []) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.score(SCENE, "one sentence"), "a list of sentences"),
        (lambda model: model.candidates(SCENE, n=0), "from 1 to 256"),
        (lambda model: list(model.stream([SCENE], fps=0)), "above 0"),
    ],
)
def test_a_mistake_is_explained(model, call, message):
    with pytest.raises(zoo.ZooError, match=message):
        call(model)
