from itertools import count, islice, pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from report.scripted import scripted
from zoo.data.scene import Fact
from zoo.facts.parsing import implied
from zoo.model.captions import Caption
from zoo.report.segments import merge
from zoo.report.smoothing import Frame, similarity, smooth
from zoo.report.totals import time_by

MARKS = {"?": "uncertain", "#": "blank", "!": "unreadable"}
SCRIPTS = st.text("aabbc?#! ", max_size=40)
WINDOWS = st.sampled_from([0, 3, 5, 9])


def frame_at(time, status, guess, confidence, picture=None, beliefs=None):
    text = guess if status == "described" else ""
    caption = Caption(text, confidence, False, status, guess=guess, beliefs=beliefs)
    return Frame(time, None if status == "unreadable" else caption, picture)


def frames(script, confidences=None):
    """A character a second: a letter is a sentence, a space is a missing frame."""
    return [
        frame_at(time, MARKS.get(mark, "described"), mark, (confidences or {}).get(time, 0.9))
        for time, mark in enumerate(script)
        if mark != " "
    ]


def smoothed(script, window, confidences=None):
    marks, result = {status: mark for mark, status in MARKS.items()}, [" "] * len(script)
    for frame, claim in smooth(frames(script, confidences), window, 1):
        result[frame.time] = claim or marks.get(frame.status, "?")
    return "".join(result)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("aaabaaa", "aaaaaaa"),
        ("aaabbb", "aaabbb"),
        ("aa?aa", "aaaaa"),
        ("??a??", "?????"),
        ("aaa???bbb", "aaa???bbb"),
        ("aaa b aaa", "aaa b aaa"),
        ("aaa#b!aaa", "aaa#b!aaa"),
        ("ab", "ab"),
    ],
)
def test_known_sequences(before, after):
    assert smoothed(before, 5) == after


def test_a_sure_frame_outvotes_two_unsure_ones():
    assert smoothed("aba", 3, {0: 0.3, 2: 0.3}) == "bbb"


def test_sentences_that_share_clauses_support_each_other():
    texts = ["hook cuts", "hook cuts and grasper holds", "clipper clips", "grasper holds"]
    seen = [frame_at(t, "described", text, 0.9) for t, text in enumerate(texts)]
    assert {claim for _, claim in smooth(seen, 9, 1)} == {texts[1]}
    assert similarity("a b", "a c") == 1 / 5


@given(SCRIPTS)
def test_no_window_changes_nothing(script):
    assert smoothed(script, 0) == script


@given(SCRIPTS, SCRIPTS, st.sampled_from(" #!"), WINDOWS)
def test_nothing_crosses_a_break(left, right, mark, window):
    apart = smoothed(left, window) + mark + smoothed(right, window)
    assert smoothed(left + mark + right, window) == apart


def test_only_half_a_window_is_read_ahead():
    clock = count()
    endless = (frame_at(time, "described", "a", 1.0) for time in clock)
    assert len(list(islice(smooth(endless, 5, 1), 100))) == 100
    assert next(clock) <= 103


@given(SCRIPTS, WINDOWS)
def test_segments_tile_the_time_and_cover_only_the_frames_there_are(script, window):
    segments = [segment for segment, _ in merge(smooth(frames(script), window, 1), 1)]
    for a, b in pairwise(segments):
        assert a.start < a.end == b.start
        assert (a.status, a.text) != (b.status, b.text)
    seconds = {total.name: total.seconds for total in time_by(segments, lambda s: [s.status])}
    assert seconds.pop("gap", 0) == script.strip().count(" ")
    assert sum(seconds.values()) == sum(s.frames for s in segments) == len(frames(script))


def test_the_key_frame_is_the_surest_that_gave_the_sentence():
    rows = [("a", 0.7), ("a", 0.8), ("b", 0.9), ("a", 0.6), ("a", 0.5)]
    seen = [frame_at(t, "described", *row, picture=f"#{t}") for t, row in enumerate(rows)]
    [(segment, picture)] = merge(smooth(seen, 5, 1), 1)
    assert (picture, segment.key_frame.time, segment.agreement) == ("#1", 1, 0.8)
    assert segment.confidence == pytest.approx(0.7)


@given(st.lists(st.sampled_from(["a b", "a b c", "b c", "c d", "?"]), max_size=20), WINDOWS)
@example(["a b c", "a b", "?", "b c", "a b c", "c d", "c d", "c d"], 5)
def test_a_segments_sentence_is_one_that_its_key_frame_gave(texts, window):
    seen = [
        frame_at(time, MARKS.get(text, "described"), text, 0.9 - time / 100)
        for time, text in enumerate(texts)
    ]
    for segment, _ in merge(smooth(seen, window, 1), 1):
        key = seen[int(segment.key_frame.time)]
        assert not segment.text or key.caption.text == segment.text


SPEAKER = scripted("").speaker()
HOOK, DISSECTS, GRASPER = Fact("hook"), Fact("hook", "dissect"), Fact("grasper")
CHANCES = st.sampled_from([0.05, 0.45, 0.55, 0.7, 0.95])


def stated(rows, window=7):
    """A row a second: the chances of a hook, of its dissecting if it is there, and of a grasper."""
    seen = [
        frame_at(t, "described", "", 0.9, beliefs={HOOK: h, DISSECTS: h * d, GRASPER: g})
        for t, (h, d, g) in enumerate(rows)
    ]
    claims = smooth(seen, window, 1, SPEAKER)
    return seen, [segment for segment, _ in merge(claims, 1, speaker=SPEAKER)]


@given(st.lists(st.tuples(CHANCES, CHANCES, CHANCES), min_size=1, max_size=60), WINDOWS)
@example([(0.95, 0, 0.05), (0.05, 0, 0.95), (0.95, 0, 0.05), (0.05, 0, 0.95)], 9)
def test_stated_facts_hold_in_the_key_frame_and_on_average_and_do_not_flicker(rows, window):
    seen, segments = stated(rows, window)
    assert sum(segment.frames for segment in segments) == len(rows)
    assert all(a.supported != b.supported for a, b in pairwise(segments))
    for segment in segments:
        own = seen[int(segment.start) : int(segment.end)]
        assert segment.seconds >= min(window / 2, len(rows))
        assert (segment.status == "described") == bool(segment.facts)
        for fact in implied(Fact(f.instrument, f.verb, f.target) for f in segment.facts):
            assert seen[int(segment.key_frame.time)].beliefs[fact] >= SPEAKER.threshold
            assert sum(f.beliefs[fact] for f in own) / len(own) >= SPEAKER.threshold - 1e-9


def test_one_fact_wavering_leaves_the_others_and_their_ends_in_place():
    grasper = [0.9, 0.9, 0.4, 0.9] * 5
    rows = [(0.9 if 6 <= t < 14 else 0.1, 0.9, g) for t, g in enumerate(grasper)]
    assert [(s.start, s.supported) for s in stated(rows)[1]] == [
        (0, "a grasper is in view"),
        (6, "a grasper is in view and a hook is dissecting"),
        (14, "a grasper is in view"),
    ]
    assert len(stated(rows, window=0)[1]) > 10
