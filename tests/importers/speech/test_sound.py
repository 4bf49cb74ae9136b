import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zoo.importers.speech.sound import RATE, Tape, read_sound
from zoo.importers.speech.voice import find_speech, utterances

BEEP = np.concatenate([0.5 * np.sin(np.arange(RATE // 2) / 4), np.zeros(RATE // 2)])
SENTENCES = [0.0, 2.1, 3.0, 4.5, 6.0, 8.0]


def beeps(starts, length=None, track=0):
    sound = np.concatenate(list(read_sound(starts, length, track)))
    times = np.flatnonzero(np.abs(sound) > 0.2) / RATE
    return pytest.approx(times[np.diff(times, prepend=-1) > 0.2].tolist(), abs=0.15)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.mp4"])
def test_sound_that_starts_late_keeps_its_time(talkie, name):
    assert beeps({talkie(name, 6, {2: np.tile(BEEP, 3)}): 0}) == [2, 3, 4]


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_gap_is_silence_whatever_the_recorders_clock_reads(talkie, name):
    assert beeps({talkie(name, 30, {1: BEEP, 3: BEEP, 25: BEEP}, clock=700): 0}) == [1, 3, 25]


@pytest.mark.parametrize("clock", [0, 5000])
def test_sound_stays_with_its_picture_where_the_clock_jumps(talkie, clock):
    sound = {0: np.concatenate([np.zeros(2 * RATE), BEEP, np.zeros(9 * RATE)])}
    parts = talkie("a.ts", 12, sound, clock=100), talkie("b.ts", 12, sound, clock=clock)
    (whole := Path("whole.ts")).write_bytes(b"".join(part.read_bytes() for part in parts))
    assert beeps({whole: 0}) == [2, 14]


def test_chapters_share_a_clock_though_one_is_mute_and_one_sounds_too_long(talkie):
    first, last = talkie("a.mkv", 2, {1: BEEP, 2.5: BEEP}), talkie("c.mkv", 3, {1: BEEP})
    assert beeps({first: 0, talkie("b.mkv", 3): 2, last: 5}, 8) == [1, 6]


@pytest.mark.parametrize("right", [0, -1])
def test_a_microphone_on_one_side_or_in_opposite_phase_is_heard(talkie, right):
    assert beeps({talkie("a.mkv", 3, {0: BEEP}, {1: BEEP}, right=right): 0}, track=1) == [1]


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 40))), st.integers(1, 25))
def test_a_tape_cuts_what_slicing_would(steps, pieces):
    sound, start = np.arange(200, dtype=np.float32), 0
    tape = Tape(np.array_split(sound, pieces))
    for step, length in steps:
        start += step
        assert tape.cut(start, start + length).tolist() == sound[start : start + length].tolist()


def test_an_hour_of_sound_is_never_held():
    hour = (np.zeros(RATE, np.float32) for _ in range(3600))
    tracemalloc.start()
    found = [each.seconds for each in utterances(hour, [(1, 3), (3590, 3594)])]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == pytest.approx([2.6, 4.6])
    assert peak < 2e6  # The hour takes 230 MB.


@pytest.mark.parametrize("gain", [1, 0.01])
def test_speech_is_found_across_the_detectors_blocks_however_faint(spoken, gain):
    hiss = np.random.default_rng(0).normal(0, 0.003, 30 * RATE).astype(np.float32)
    hiss[15 * RATE :][: len(spoken)] += spoken
    times = np.ravel(find_speech([gain * hiss])) - 15
    assert [min(abs(times - time)) for time in SENTENCES] == pytest.approx([0] * 6, abs=0.2)
    assert (times[0], times[-1]) == pytest.approx((0, 8), abs=0.2)


def test_silence_noise_and_beeps_are_no_speech_and_torch_keeps_its_threads():
    noise = np.random.default_rng(0).normal(0, 0.2, 10 * RATE)
    torch.set_num_threads(2)
    try:
        assert find_speech(map(np.float32, [np.zeros(20 * RATE), noise, np.tile(BEEP, 10)])) == []
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
