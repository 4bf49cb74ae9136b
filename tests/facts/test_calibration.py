"""Curves and thresholds, on synthetic beliefs whose true chances are known."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo.data.sample import Sample
from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.evaluation.calibrate import trial_of
from zoo.facts import table
from zoo.facts.beliefs import (
    NEVER,
    Rule,
    Speaker,
    beliefs_from,
    calibrated,
    pooled,
    speaks,
)
from zoo.facts.calibration import AIMS, fit_facts
from zoo.facts.lexicon import Lexicon, load_lexicon
from zoo.facts.parsing import implied
from zoo.facts.records import FactCalibration
from zoo.facts.trials import Trial, calibration_error, measure, reliability
from zoo.interfaces.answers import Answer, Candidate

FINDINGS = {"smoke": (), "bile_leak": ("a bile leak",), "adhesions": ()}
LEXICON = Lexicon(
    "own", load_lexicon("cholecystectomy").file.model_copy(update={"findings": FINDINGS}), "a test"
)
TABLES = ("instruments", "verbs", "targets")
HOOK = Fact("hook", "dissect", "cystic_duct")
SCISSORS, CLIPPER, SOME = Fact("scissors"), Fact("clipper"), Fact(ANY_INSTRUMENT)
SMOKE = Fact.of_finding("smoke")
BELIEFS = {HOOK.cut(1): 0.95, HOOK.cut(2): 0.8, HOOK: 0.6, SCISSORS: 0.7}


def distorted(chance, slope=1.0, shift=0.0):
    """Return the belief that the curve (slope, shift) would mend."""
    return 1 / (1 + math.exp(-(math.log(chance / (1 - chance)) - shift) / slope))


def fitted(trials, aim=0.8, **more):
    return fit_facts(trials, LEXICON, "heads", aim, len(trials), 1, **more)


def records(speaker):
    return {row.name or row.kind: row for row in speaker.table}


@pytest.fixture(scope="module")
def mixed():
    """An overconfident hook, rare scissors that are more so, and a clipper that is a coin."""
    draw, trials = random.Random(0), []
    for number in range(3000):
        beliefs, truth = {}, set()
        classes = {HOOK.cut(1): (0.5, 0), SCISSORS: (0.5, -1.5), SMOKE: (0.5, 0)}
        for (fact, curve), every in zip(classes.items(), (1, 6, 6), strict=True):
            if number % every == 0:
                beliefs[fact] = distorted(chance := draw.uniform(0.2, 0.98), *curve)
                truth |= {fact} if draw.random() < chance else set()
        if number % 10 == 0:
            beliefs[CLIPPER] = draw.uniform(0.9, 0.99)
            truth |= {CLIPPER} if number % 100 < 60 else set()
        trials.append(Trial(beliefs, truth))
    return fitted(trials)


def test_each_class_gets_the_curve_that_undoes_its_own_distortion(mixed):
    assert mixed.class_curves["hook"] == pytest.approx((0.5, 0), abs=0.08)
    assert mixed.class_curves["scissors"] == pytest.approx((0.5, -1.5), abs=0.35)
    assert calibration_error(mixed.reliability) < 0.03


@pytest.mark.parametrize("aim", [0.8, 0.9])
def test_each_class_comes_within_a_tenth_of_the_aim_by_itself_or_is_never_named(mixed, aim):
    speaker = Speaker(mixed, aim)
    found = records(speaker)
    for name in ("hook", "scissors", "smoke"):
        # True chances are uniform up to .98, so those from t have the mean (t + .98) / 2.
        assert found[name].threshold == pytest.approx(2 * aim - 0.98, abs=0.08)
        assert found[name].precision >= aim - 0.1
    assert (found["clipper"].threshold, found["clipper"].present) == (NEVER, 180)
    assert table.unstated(speaker.table).endswith(": clipper.")
    assert found["irrigator"].threshold == aim


def test_past_what_was_measured_nothing_is_claimed_and_no_class_comes_back(mixed):
    speaker = Speaker(mixed, 0.99)
    said = speaker.facts({CLIPPER: 0.995, Fact("irrigator"): 0.995, Fact("grasper"): 0.98})
    assert (speaker.measured, [fact.instrument for fact in said]) == (None, ["irrigator"])


def test_a_part_that_was_never_seen_to_be_right_is_never_stated(mixed):
    speaker = Speaker(mixed, 0.5)
    assert [fact.claim for fact in speaker.facts(speaker.calibrated(BELIEFS))] == [HOOK.cut(1)]


def test_a_few_examples_hardly_move_a_class_from_the_pool_or_from_its_parent(mixed):
    hooks = [Trial({HOOK.cut(1): 0.9}, {HOOK.cut(1)} if n % 10 else ()) for n in range(100)]
    found = Speaker(fitted([*hooks, Trial({CLIPPER: 0.9}, {CLIPPER})], parent=mixed))
    assert found.calibrated({CLIPPER: 0.9})[CLIPPER] == pytest.approx(0.9, abs=0.02)
    assert found.calibration.class_curves["scissors"] == mixed.class_curves["scissors"]


def hooks(group, count, share, fact=None):
    """Frames of one video that all get the belief .8, and of which this share is true."""
    fact = fact or HOOK.cut(1)
    beliefs, given = {HOOK.cut(1): 0.999, fact: 0.8}, implied([fact]) - {fact}
    return [
        Trial(beliefs, given | ({fact} if n < share * count else set()), group=group)
        for n in range(count)
    ]


def test_a_long_video_has_hardly_more_say_in_a_curve_than_a_short_one():
    speaker = Speaker(fitted([*hooks("long", 1000, 0.5), *hooks("short", 100, 0.9)]))
    # By Kish, they are worth 9.9 and 9.2 frames. Frame by frame, the share would be .54.
    assert speaker.calibrated({HOOK.cut(1): 0.8})[HOOK.cut(1)] == pytest.approx(0.69, abs=0.02)


@pytest.mark.parametrize(("second", "verb"), [(0, None), (1, "dissect")])
def test_an_action_that_one_of_three_videos_shows_is_not_stated(second, verb):
    action = HOOK.cut(2)
    trials = [*hooks("a", 90, 1, action), *hooks("b", 2, second, action), *hooks("c", 9, 1)]
    speaker = Speaker(fitted(trials))
    (said,) = speaker.facts(speaker.calibrated({HOOK.cut(1): 0.999, action: 0.8}))
    assert said.verb == verb


def test_a_verb_that_is_often_wrong_does_not_pass_on_the_strength_of_the_others():
    sound, shaky = HOOK.cut(2), Fact("hook", "coagulate")
    speaker = Speaker(fitted([*hooks(None, 900, 1, sound), *hooks(None, 100, 0.6, shaky)]))
    said = (speaker.facts({HOOK.cut(1): 0.99, fact: 0.95}) for fact in (sound, shaky))
    assert [facts[0].verb for facts in said] == ["dissect", None]


@pytest.mark.parametrize(("shares", "threshold"), [((0.82,) * 3, 0.5), ((0.7, 0.82, 0.94), 0.8)])
def test_videos_that_differ_must_pass_the_aim_by_a_standard_error(shares, threshold):
    trials = [trial for n, share in enumerate(shares) for trial in hooks(f"{n}", 100, share)]
    assert records(Speaker(fitted(trials)))["hook"].threshold == threshold


def random_trials(seed):
    draw, trials = random.Random(seed), []
    skill = {fact: draw.uniform(0.3, 1.3) for fact in implied([HOOK, SCISSORS, SMOKE])}
    for _ in range(draw.choice([5, 150])):
        beliefs, truth = {}, set()
        for fact in sorted(skill, key=lambda fact: (fact.depth, fact.subject)):
            chance, above = draw.uniform(0.3, 1), fact.cut(max(fact.depth - 1, 1))
            beliefs[fact] = chance * beliefs.get(above, 1)
            if (above == fact or above in truth) and draw.random() < chance * skill[fact]:
                truth.add(fact)
        trials.append(Trial(beliefs, truth))
    return trials


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_what_is_claimed_is_what_the_speaker_does_and_more_precision_says_less(seed):
    facts, before = fitted(trials := random_trials(seed)), None
    for speaker in (Speaker(facts, aim) for aim in AIMS):
        honest = [speaker.calibrated(trial.beliefs) for trial in trials]
        sure = list(map(speaker.rule.sure, honest))
        assert before is None or all(map(frozenset.issubset, sure, before))
        before, said = sure, zip(map(speaker.facts, honest), trials, strict=True)
        true = [fact.claim in trial.truth for each, trial in said for fact in each]
        if speaker.measured:
            assert speaker.measured == pytest.approx(sum(true) / len(true), abs=1e-4)
            assert speaker.measured >= speaker.min_precision
        for row in (row for row in table.summary(speaker.table) if row.name and row.stated):
            assert row.precision >= max(speaker.min_precision - 0.1, 0.5) - 1e-4


def test_a_target_that_is_a_coin_costs_no_verb():
    beliefs = {HOOK.cut(1): 0.99, HOOK.cut(2): 0.9, HOOK: 0.6}
    truths = [implied([HOOK.cut(1 + (n >= 10) + (n >= 40))]) for n in range(100)]
    speaker = Speaker(fitted([Trial(beliefs, truth) for truth in truths], 0.85))
    assert [fact.claim for fact in speaker.facts(speaker.calibrated(beliefs))] == [HOOK.cut(2)]
    assert (speaker.measured, speaker.point.verbs, speaker.point.targets) == (0.9, 1, 0)


def test_an_instrument_is_stated_only_where_none_is_named_and_is_counted_apart():
    hooks = [Trial({HOOK.cut(1): 0.9, SOME: 0.99}, {HOOK.cut(1)})] * 90
    hooks += [Trial({HOOK.cut(1): 0.9, SOME: 0.99}, {CLIPPER})] * 10
    strange = [Trial({SOME: 0.99}, {CLIPPER} if n < 85 else ()) for n in range(100)]
    speaker = Speaker(fitted(hooks + strange))
    assert (speaker.measured, speaker.point.stated) == (0.9, 100)
    assert speaker.point.instruments == pytest.approx(90 / 185, abs=1e-4)
    own = records(speaker)["unnamed"]
    assert (own.stated, own.precision, own.present) == (100, 0.85, 85)
    (alone,) = speaker.facts(speaker.calibrated({SOME: 0.99}))
    assert speaker.words([alone]) == "an instrument is in view"
    assert alone.probability == pytest.approx(0.85, abs=0.02)
    assert speaker.words(speaker.facts(speaker.calibrated(hooks[0].beliefs))) == "a hook is in view"
    assert not Speaker(fitted([trial._replace(beliefs={}) for trial in hooks])).facts({SOME: 0.99})


@pytest.mark.parametrize(
    ("labels", "judged", "truth"),
    [
        ({"instruments": ()}, {HOOK.cut(1), SOME}, set()),
        ({"instruments": ("clip_applier", "specimen_bag")}, {HOOK.cut(1), SOME}, {CLIPPER}),
        ({"instruments": ("specimen_bag",)}, {HOOK.cut(1)}, set()),
        ({"references": ("there is smoke",)}, {*implied([HOOK]), SOME, SMOKE}, {SMOKE}),
        ({"references": ("a stapler is cutting",)}, {*implied([HOOK]), SMOKE}, set()),
    ],
)
def test_a_frame_judges_only_what_its_labels_tell(labels, judged, truth):
    beliefs = dict.fromkeys([*implied([HOOK]), SOME, SMOKE], 0.9)
    trial = trial_of(beliefs, Sample("a", **labels), LEXICON)
    assert (set(trial.beliefs), trial.truth) == (judged, truth)


def test_a_fact_is_true_only_if_every_part_is_and_bare_instrument_labels_do_not_flatter():
    said = dict.fromkeys(implied([Fact("hook", "dissect", "liver")]), 0.9) | {Fact("grasper"): 0.7}
    truth = implied([HOOK, Fact("grasper", "retract", "gut"), CLIPPER])
    trials = [Trial(said, truth), Trial({CLIPPER: 0.9}, {CLIPPER}, captioned=False)]
    point = measure(trials, Rule(0.5), LEXICON.file, 0.8)
    assert (point.precision, point.instruments, point.verbs) == (0.5, 0.75, 0.5)
    assert ("clipper", "50%", "2", "1", "100%") in table.rows(point.classes)
    assert calibration_error(reliability(trials, Rule(0.5))) == pytest.approx((0.9 + 0.3) / 2)


@pytest.mark.parametrize(
    ("beliefs", "threshold", "words"),
    [
        (BELIEFS, 0.5, "a hook is dissecting the cystic duct and scissors are in view"),
        (BELIEFS, 0.75, "a hook is dissecting"),
        (BELIEFS, 0.9, "a hook is in view"),
        (BELIEFS, 0.99, ""),
        (BELIEFS | {SMOKE: 0.8}, 0.75, "a hook is dissecting and there is smoke"),
        (
            {Fact.of_finding("bile_leak"): 0.9, Fact.of_finding("adhesions"): 0.9},
            0.5,
            "there are adhesions and there is a bile leak",
        ),
    ],
)
def test_a_doubtful_part_is_left_out_and_the_words_read_back(mixed, beliefs, threshold, words):
    facts = Rule(threshold).facts(beliefs)
    assert Speaker(mixed).words(facts) == words
    assert LEXICON.read(words) == {fact.claim for fact in facts}


@given(
    st.sets(
        st.builds(Fact.of_finding, st.sampled_from(list(FINDINGS)))
        | st.builds(
            lambda parts, depth: Fact(*parts[:depth]),
            st.tuples(*(st.sampled_from(list(getattr(LEXICON.file, name))) for name in TABLES)),
            st.integers(1, 3),
        ),
        max_size=4,
    )
)
def test_whatever_a_model_states_is_read_back_as_it_was_meant(mixed, believed):
    facts = Rule(0.5).facts(dict.fromkeys(implied(believed), 0.9))
    assert LEXICON.read(words := Speaker(mixed).words(facts)) == {fact.claim for fact in facts}
    assert LEXICON.unread(words) == []


def test_heads_speak_of_findings_and_of_an_instrument_but_not_of_strangers():
    assert speaks(Answer([], beliefs={SOME: 1, SMOKE: 1, HOOK: 1}), LEXICON)
    assert not speaks(Answer([], beliefs={Fact("smoke"): 1}), LEXICON)
    assert not speaks(Answer([], beliefs={SMOKE: 1}), load_lexicon("cholecystectomy"))


def test_an_ensemble_has_the_mean_of_each_classes_curves():
    def member(own):
        shared = {"lexicon": LEXICON.file, "source": "heads", "min_precision": 0.8}
        return Speaker(FactCalibration(curves=[(1, 0), (1, 1), (1, 0)], class_curves=own, **shared))

    both = pooled([member({"hook": (2, -2)}), member({"hook/cut": (3, 3)})])
    assert both.class_curves == {"hook": (1.5, -1), "hook/cut": (2, 2)}


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3), st.floats(0.02, 5), st.floats(-10, 10))
def test_a_fuller_fact_is_never_more_probable(chances, slope, intercept):
    beliefs = {HOOK.cut(depth): chance for depth, chance in enumerate(chances, 1)}
    found = calibrated(beliefs, [(slope, intercept)] * 3, {"hook/dissect": (5, 10)})
    assert 1 >= found[HOOK.cut(1)] >= found[HOOK.cut(2)] >= found[HOOK] >= 0


def test_candidates_vote_with_their_probability():
    texts = {"the hook is dissecting the cystic duct": 0.3, "the hook is idle": 0.1}
    found = beliefs_from([Candidate(text, math.log(p)) for text, p in texts.items()], LEXICON)
    assert found == pytest.approx({HOOK.cut(1): 1, HOOK.cut(2): 0.75, HOOK: 0.75})
