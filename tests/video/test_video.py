import bisect
import itertools
import random
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zoo import ZooError
from zoo.video.decoding import Decoding
from zoo.video.reader import Recording, Truncated

STEADY = [n / 25 for n in range(250)]
UNEVEN = [0, *itertools.accumulate(random.Random(0).choices([0.01, 0.04, 0.3], k=199))]
X265 = "log-level=none:keyint=30:pools=none"
KINDS = {
    "b-frames.mp4": (STEADY, "libx264", {"x264-params": "keyint=30:b-adapt=0"}),
    "open-groups.mp4": (STEADY, "libx264", {"x264-params": "keyint=30:b-adapt=0:open-gop=1"}),
    "refresh.mp4": (STEADY, "libx264", {"x264-params": "keyint=30:intra-refresh=1"}),
    "uneven.mp4": (UNEVEN, "libx264", {"g": "20"}),
    "uneven-late.mkv": ([t + 7 for t in UNEVEN], "libx264", {"g": "20"}),
    "late.mp4": ([t + 3 for t in STEADY], "libx264", {}),
    "open-hevc.mp4": (STEADY, "libx265", {"x265-params": X265}),
    "closed-hevc.mp4": (STEADY, "libx265", {"x265-params": X265 + ":open-gop=0"}),
    "vp9.webm": (UNEVEN, "libvpx-vp9", {"g": "20", "deadline": "realtime"}),
    "late.ts": ([t + 10 for t in STEADY], "libx264", {}),
    "b-frames.avi": (STEADY, "libx264", {"x264-params": "b-adapt=0"}),
    "mpeg2.ts": (STEADY, "mpeg2video", {"bf": "2"}),
    "long-pause.mp4": ([*STEADY[:19], 30, 31], "libx264", {"x264-params": "b-adapt=0"}),
    "stills.mov": (STEADY, "mjpeg", {}),
}


def frames_at(path, times):
    return Recording(path).frames_at(times)


def frames_every(path, seconds):
    return Recording(path).frames_every(seconds)


@pytest.fixture(scope="module", params=KINDS)
def film(request, films, tmp_path_factory):
    times, *encoding = KINDS[request.param]
    path = films.write(tmp_path_factory.mktemp("film") / request.param, times, *encoding)
    return path, [round(time - times[0], 3) for time in times]


@settings(max_examples=8)
@given(shares=st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_each_frame_is_the_one_on_screen_at_its_time(film, films, shares):
    path, starts = film
    times = sorted(round(share * starts[-1], 3) for share in shares)
    found = [(frame.time, films.number(frame.image)) for frame in frames_at(path, times)]
    assert found == [(time, bisect.bisect_right(starts, time) - 1) for time in times]


def test_reading_switches_off_the_log_through_which_decoders_deadlock(films, tmp_path):
    path = films.write(tmp_path / "a.mp4", [0, 1])
    av.logging.set_level(av.logging.ERROR)
    assert list(frames_at(path, [0]))
    assert av.logging.get_level() is None


def test_frames_every_second_run_to_the_end(film, films):
    path, starts = film
    recording = Recording(path)
    found = [films.number(frame.image) for frame in recording.frames_every(1)]
    assert found == [bisect.bisect_right(starts, s) - 1 for s in range(int(starts[-1]) + 1)]
    assert recording.duration == pytest.approx(starts[-1], abs=0.35)
    assert recording.warnings() == []


def test_most_frames_are_not_decoded(films, tmp_path):
    path = films.write(tmp_path / "a.mp4", STEADY, options={"g": "25", "sc_threshold": "0"})
    with av.open(str(path)) as container:
        assert (
            len(list(Decoding(path, container, *container.streams.video).frames(iter([2.0, 7.2]))))
            < 30
        )


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_video_is_upright(films, tmp_path, quarters, mirrored):
    def turn(stream):
        stream.set_display_rotation(90 * quarters, hflip=mirrored)

    (frame,) = frames_at(films.write(tmp_path / "a.mp4", STEADY[:9], prepare=turn), [0.2])
    expected = np.rot90(films.picture(5), quarters)[:, :: -1 if mirrored else 1]
    assert np.abs(np.asarray(frame.image, float) - expected).mean() < 8


def test_wide_pixels_are_made_square(films, tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    (frame,) = frames_at(films.write(tmp_path / "a.mp4", STEADY[:3], prepare=widen), [0])
    assert frame.image.size == (128, 48)


def test_the_stated_colour_matrix_is_used(films, tmp_path):
    path = tmp_path / "a.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, width=16, height=16)
        stream.codec_context.colorspace = 1
        red = np.array([63] * 256 + [102] * 64 + [240] * 64, np.uint8)  # In BT.709.
        container.mux(stream.encode(av.VideoFrame.from_ndarray(red.reshape(24, 16), "yuv420p")))
        container.mux(stream.encode())
    (frame,) = frames_at(path, [0])
    assert frame.image.getpixel((8, 8)) == pytest.approx((255, 0, 0), abs=5)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.wmv"])
def test_a_cut_video_gives_what_there_is_and_says_so(films, tmp_path, name):
    path = films.write(tmp_path / name, STEADY, "wmv2" if name == "a.wmv" else "libx264")
    assert len(list(frames_every(path, 1))) == 10
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    found = []
    with pytest.raises(Truncated, match=name):
        found.extend(films.number(frame.image) for frame in frames_every(path, 1) if frame.image)
    assert 1 < len(found) < 10
    assert found == list(range(0, 25 * len(found), 25))


@pytest.mark.parametrize("content", [b"", b"not a video" * 99, None])
def test_an_unreadable_video_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(ZooError, match=r"a\.mp4: not a readable video"):
        list(frames_every(tmp_path / "a.mp4", 1))


def test_times_out_of_order_are_refused(films, tmp_path):
    with pytest.raises(ZooError, match="ascend"):
        list(frames_at(films.write(tmp_path / "a.mp4", STEADY[:50]), [1, 0.5]))
