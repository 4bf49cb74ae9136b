import random
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zoo
from support import small_demo
from zoo.data.scene import Fact
from zoo.facts.beliefs import Speaker, StatedFact, beliefs_from, calibrated, stated
from zoo.facts.calibration import Trial, calibration_error, fit_facts, measure, reliability
from zoo.facts.lexicon import load_lexicon
from zoo.facts.parsing import implied
from zoo.interfaces import Candidate
from zoo.model import familiarity

HOOK = Fact("hook", "dissect", "cystic_duct")
BELIEFS = {HOOK.cut(1): 0.95, HOOK.cut(2): 0.8, HOOK: 0.6, Fact("scissors"): 0.7}


@pytest.fixture(scope="module")
def lexicon():
    return load_lexicon("cholecystectomy")


@pytest.fixture(scope="module")
def overconfident(lexicon):
    """A model whose log-odds are twice the truth's."""
    draw, trials = random.Random(0), []
    for _ in range(8000):
        chance = draw.uniform(0.2, 0.98)
        claimed = chance**2 / (chance**2 + (1 - chance) ** 2)
        trials.append(
            Trial({HOOK.cut(1): claimed}, {HOOK.cut(1)} if draw.random() < chance else ())
        )
    return fit_facts(trials, lexicon, "heads", 0.8, len(trials), 1)


@pytest.mark.parametrize(
    ("threshold", "words"),
    [
        (0.5, "a hook is dissecting the cystic duct and scissors are in view"),
        (0.75, "a hook is dissecting"),
        (0.9, "a hook is in view"),
        (0.99, ""),
    ],
)
def test_a_doubtful_part_is_left_out(overconfident, lexicon, threshold, words):
    facts = stated(BELIEFS, threshold)
    assert Speaker(overconfident).words(facts) == words
    assert lexicon.read(words) == {Fact(f.instrument, f.verb, f.target) for f in facts}


def test_calibration_finds_a_known_distortion(overconfident):
    assert overconfident.curves[0] == pytest.approx((0.5, 0), abs=0.08)
    assert calibration_error(overconfident.reliability) < 0.03
    # True chances are uniform up to .98, so those from t have the mean (t + .98) / 2.
    assert Speaker(overconfident).threshold == pytest.approx(0.62, abs=0.04)
    assert Speaker(overconfident, 0.9).threshold == pytest.approx(0.82, abs=0.06)
    assert Speaker(overconfident, 0.995).measured is None


def test_a_part_that_was_never_seen_to_be_right_is_never_stated(overconfident):
    assert [f.verb for f in stated(calibrated(BELIEFS, overconfident.curves), 0.5)] == [None, None]


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3), st.floats(0.02, 5), st.floats(-10, 10))
def test_a_fuller_fact_is_never_more_probable(chances, slope, intercept):
    beliefs = {HOOK.cut(depth): chance for depth, chance in enumerate(chances, 1)}
    found = calibrated(beliefs, [(slope, intercept)] * 3)
    assert 1 >= found[HOOK.cut(1)] >= found[HOOK.cut(2)] >= found[HOOK] >= 0


def test_candidates_vote_with_their_probability(lexicon):
    texts = {"the hook is dissecting the cystic duct": 0.3, "the hook is idle": 0.1}
    candidates = [Candidate(text, float(torch.tensor(p).log())) for text, p in texts.items()]
    found = beliefs_from(candidates, lexicon)
    assert found == pytest.approx({HOOK.cut(1): 1, HOOK.cut(2): 0.75, HOOK: 0.75})


def test_a_fact_is_true_only_if_every_part_that_it_states_is():
    said = [StatedFact("hook", "dissect", "liver", 0.9), StatedFact("grasper", None, None, 0.7)]
    statements = [(said, implied([HOOK, Fact("grasper", "retract", "gut"), Fact("clipper")]))]
    point = measure(statements, 0.5)
    assert (point.precision, point.instruments, point.verbs) == (0.5, 0.6667, 0.5)
    assert calibration_error(reliability(statements)) == pytest.approx((0.9 + 0.3) / 2)


def test_the_distance_is_mahalanobis_and_other_videos_pass():
    torch.manual_seed(0)
    spreads = torch.linspace(1, 3, 8)
    test, distance = familiarity.fit(torch.randn(4000, 8) * spreads + 5, list("abcd") * 1000)
    fresh = torch.randn(2000, 8) * spreads
    exact = (fresh / spreads).square().sum(-1)
    assert torch.allclose(distance(fresh + 5), exact, rtol=0.3)
    assert (distance(fresh + 5) > test.limit).float().mean() < 0.01
    assert (distance(fresh - 5) > test.limit).all()


def test_a_model_trained_on_pixels_refuses_noise(tmp_path, cli):
    from PIL import Image

    from support import tiny_recipe

    feature = {"name": "image-vector", "backbone": "resnet18.a1_in1k", "size": 64}
    changes = {"feature": feature, "encoder": {"name": "linear", "width": 16}, "scst.epochs": 0}
    data = small_demo("image", every=2)
    model = zoo.train(tiny_recipe(changes), data=data, out=tmp_path / "run")
    assert {caption.status for caption in model.caption(data.split("test"))} == {"described"}
    noise = tmp_path / "noise.png"
    Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 50).save(noise)
    assert (model(noise).status, model(noise).supported) == ("unfamiliar", "")
    assert cli("caption", tmp_path / "run", noise).out.startswith("(unfamiliar")
    assert model(Image.new("RGB", (64, 64))).status == "blank"
    without = cli("caption", tmp_path / "run/phases/1-xe", noise)
    assert "cannot tell unfamiliar pictures" in without.err
    few = {"xe.epochs": 1, "validation.share": 0}
    little = replace(data, splits={"train": data.split("train")[:4]})
    tuned = zoo.train(init=model, data=little, out=tmp_path / "tuned", overrides=few)
    assert tuned(noise).status == "unfamiliar"


@pytest.mark.parametrize(
    ("count", "shift", "parents"),
    [(3, 0, True), (40, 0, True), (3, 9, True), (40, 9, False), (200, 0, False)],
)
def test_a_parents_test_stays_until_a_better_one_can_be_made(count, shift, parents):
    torch.manual_seed(0)
    parent = familiarity.fit(torch.randn(400, 8), list("abcd") * 100)
    test, distance = familiarity.best_test(torch.randn(count, 8) + shift, ["a"] * count, parent)
    assert (distance is parent[1]) == parents
    assert (distance(torch.randn(200, 8) + shift) <= test.limit).float().mean() > 0.95
    assert (distance(torch.randn(200, 8) - 30) > test.limit).all()
