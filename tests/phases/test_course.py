"""From probabilities to a course, on synthetic recordings of a made-up operation."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from zoo.phases import Chain, Procedure, metrics
from zoo.phases.course import follow
from zoo.phases.procedure import EventKind
from zoo.phases.viterbi import evidence_of
from zoo.testing.phases import operation

PROCEDURE = Procedure(
    name="repair",
    phases={
        "open": {"instruments": ["knife"], "required": True},
        "sew": {"instruments": ["needle"], "required": True},
        "dress": {},
    },
    events={"stitch": {"cue": "needle", "phase": "sew", "required": True}},
).counted([[("open", 200), ("sew", 100), ("dress", 100)]])
WHOLE = operation((200, 100, 100))


def course_of(recording):
    """Follow a model that knows each frame's phase."""
    return follow(
        PROCEDURE, recording, recording.on_ticks(0.01 + 0.97 * np.eye(3)[recording.phases])
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_decoded_path_is_the_best_of_all_that_the_orders_allow(seed):
    orders = [[("open", 14), ("sew", 20)], [("open", 16), ("dress", 15)]]
    chain = Chain.of(PROCEDURE.counted(orders))
    probabilities = np.random.default_rng(seed).dirichlet([0.1] * 3, 5)
    count, evidence = len(chain.phases), evidence_of(probabilities)[:, chain.phases]
    moves = np.full((count, count), -np.inf)
    moves[chain.parents, range(count)], moves[range(count), range(count)] = chain.enter, chain.stay
    paths = np.array(list(itertools.product(range(count), repeat=5)))
    totals = evidence[range(5), paths].sum(1) + moves[paths[:, :-1], paths[:, 1:]].sum(1)
    totals += chain.begin[paths[:, 0]] + chain.end[paths[:, -1]]
    assert chain.decode(probabilities).tolist() == chain.phases[paths[totals.argmax()]].tolist()


@pytest.mark.parametrize("every", [1, 1.001, 2.5, 3, 4, 7, 8])
def test_phases_do_not_depend_on_the_sampling(every):
    course = course_of(operation((200, 100, 100), every))
    assert course.whole
    assert [phase.start for phase in course.phases] == pytest.approx([0, 200, 300], abs=8)
    named = [[seen.instrument for seen in phase.instruments] for phase in course.phases]
    assert named == [["knife"], ["needle"], []]


def test_a_stray_detection_is_no_event_and_a_single_frame_in_place_is():
    cues = WHOLE.cues.copy()
    cues[:, 1] *= 0.45
    cues[[10, 60], 1] = 0.9
    assert [event.key_time for event in course_of(replace(WHOLE, cues=cues)).events] == [240]


@pytest.mark.parametrize("rows", [slice(1), slice(2), slice(33), slice(50, 65)])
def test_an_excerpt_without_the_main_steps_has_none(rows):
    course = course_of(WHOLE[rows])
    assert "an excerpt" in course.refusal
    assert course.phases == course.events == ()


def test_a_truncated_recording_is_not_whole():
    course = course_of(WHOLE[:72])
    assert ([phase.name for phase in course.phases], course.whole) == (["open", "sew"], False)


@pytest.mark.parametrize(("first", "stated"), [(0, ["sew", "dress"]), (45, [])])
def test_events_excuse_a_doubtful_main_step_if_there_was_time_for_it(first, stated):
    events = PROCEDURE.events | {"cover": EventKind(cue="gauze", phase="dress")}
    procedure, recording = PROCEDURE.model_copy(update={"events": events}), WHOLE[first:]
    said = np.array([[0.39, 0.24, 0.37], [0.01, 0.98, 0.01], [0.01, 0.01, 0.98]])[recording.phases]
    course = follow(procedure, recording, said)
    assert ([phase.name for phase in course.phases], course.whole) == (stated, False)


@pytest.mark.parametrize(("cue", "refused"), [("gauze", False), ("knife", True)])
def test_one_event_of_three_does_not_prove_the_operation(cue, refused):
    others = {
        "cover": EventKind(cue=cue, phase="dress"),
        "snip": EventKind(cue="knife", phase="dress"),
    }
    procedure = PROCEDURE.model_copy(update={"events": PROCEDURE.events | others})
    course = follow(procedure, WHOLE, WHOLE.on_ticks(0.01 + 0.97 * np.eye(3)[WHOLE.phases]))
    assert bool(course.refusal) == refused


def test_shuffled_reversed_and_blank_recordings_are_refused():
    shuffled = replace(WHOLE[np.random.default_rng(0).permutation(100)], times=WHOLE.times)
    assert "do not follow" in course_of(shuffled).refusal
    assert course_of(replace(WHOLE[::-1], times=WHOLE.times)).refusal
    assert "0%" in course_of(replace(WHOLE, recognised=~WHOLE.recognised)).refusal


def test_scores_worked_by_hand():
    recording = replace(WHOLE[:4], phases=np.array([0, 0, 1, 1]))
    found = metrics.score(recording, np.array([0, 1, 1, 2]))
    assert found == metrics.PhaseScores(0.5, {0: 1 / 2, 1: 1 / 3, 2: 0}, {1: 4})
    missed = metrics.score(recording, np.zeros(4, int))
    assert metrics.summarise([found, missed], "abc") == pytest.approx(
        {"accuracy": 0.5, "jaccard": (1 / 2 + 1 / 6) / 3}
        | {"boundary_error": 10, "boundaries_found": 1}
        | {"jaccard_a": 1 / 2, "jaccard_b": 1 / 6, "jaccard_c": 0}
    )


def test_the_clock_guesses_the_usual_shares():
    guess = metrics.by_the_clock(PROCEDURE, operation((40, 40, 720)))
    assert np.bincount(guess).tolist() == pytest.approx([100, 50, 50], abs=1)


def test_a_procedure_may_name_only_its_own_phases():
    with pytest.raises(ValidationError, match="sow: not among the phases"):
        Procedure(name="x", phases=PROCEDURE.phases, events={"e": {"cue": "c", "phase": "sow"}})
