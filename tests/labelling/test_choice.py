"""The choice, on synthetic impressions whose best answer is plain."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.interfaces import Answer, Candidate
from zoo.labelling.choice import APART, SURE, UNEVEN, Impression, choose, doubt_of
from zoo.model.captions import Caption


def scene(kind, count, doubt=0.5, group="a", seed=0):
    """Frames that lie close together, and far from those of any other kind."""
    noise = np.random.default_rng([kind, seed]).normal(0, 0.03, (count, 16))
    looks = (np.eye(16)[kind] + noise).astype(np.float32)
    return [Impression(group, None, look, doubt, str(kind), "") for look in looks]


def kinds(frames, count, labelled=()):
    return [int(frames[place].line) for place in choose(frames, count, labelled)]


def test_a_brief_scene_is_chosen_before_a_second_frame_of_a_long_one():
    assert kinds(scene(0, 8) + scene(1, 60) + scene(2, 20), 3) == [1, 2, 0]


def test_a_brief_doubtful_scene_comes_before_a_long_sure_one_and_a_blank_one_never():
    frames = scene(0, 60, SURE) + scene(1, 5, 0.9) + scene(2, 60, 0.0)
    assert kinds(frames, 1) == [1]
    assert set(kinds(frames, 200)) == {0, 1}


def test_a_scene_that_is_labelled_waits_for_the_others():
    frames = scene(0, 8) + scene(1, 60) + scene(2, 20)
    assert kinds(frames, 2, labelled=scene(1, 1, group="b", seed=1)) == [2, 0]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(1, 12), st.integers(0, 99))
def test_the_choice_is_spread_over_videos_and_time_and_a_shorter_one_is_its_start(
    lengths, count, seed
):
    draw = np.random.default_rng(seed)
    frames = [
        Impression(str(video), time, draw.normal(size=32).astype(np.float32), 0.1**video, "", "")
        for video, length in enumerate(lengths)
        for time in range(length)
    ]
    places = choose(frames, count)
    chosen = [frames[place] for place in places]
    assert places == choose(frames, count + 5)[:count]
    taken = Counter(frame.group for frame in chosen)
    assert len(taken) == min(count, len(lengths))
    if min(lengths) > 2 * APART * count:
        assert max(taken.values()) < UNEVEN * count / len(lengths) + 1
    for place, a in enumerate(chosen):
        assert all(a.group != b.group or abs(a.time - b.time) >= APART for b in chosen[:place])


def test_the_most_doubtful_video_does_not_take_the_whole_choice():
    doubtful = [frame for kind in range(12) for frame in scene(kind, 2, 1.0)]
    frames = doubtful + scene(12, 20, SURE, "b") + scene(13, 20, SURE, "c")
    assert Counter(frames[place].group for place in choose(frames, 12))["a"] == 6


@pytest.mark.parametrize(
    ("beliefs", "doubt", "reason"),
    [
        ({"hook": 1, ANY_INSTRUMENT: 1}, SURE, "unlike the others"),
        ({"hook": 0.5, ANY_INSTRUMENT: 0.5}, 1, "unsure of the hook"),
        ({"hook": 0, ANY_INSTRUMENT: 0.9}, 0.9, "cannot name"),
        ({"hook": 0.25, "clip_applier": 0.7}, 1 - 0.5 * 0.4, "unsure of the clip applier"),
    ],
)
def test_doubt_is_the_chance_that_some_question_is_open(beliefs, doubt, reason):
    caption = Caption("", 1, False, "uncertain", beliefs={Fact(k): v for k, v in beliefs.items()})
    found, said = doubt_of(caption, Answer([Candidate("")]))
    assert found == pytest.approx(doubt)
    assert reason in said
