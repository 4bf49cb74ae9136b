"""Recordings that are damaged, joined or hold several pictures."""

import av
import numpy as np
import pytest
from av.stream import Disposition

from zoo import ZooError
from zoo.video.reader import Recording, Truncated

FOUR_SECONDS = [n / 25 for n in range(100)]


@pytest.fixture
def shown(films):
    def read(recording, step=0.5):
        return [frame.image and films.number(frame.image) for frame in recording.frames_every(step)]

    return read


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_lost_packet_costs_the_picture_until_the_next_keyframe(tmp_path, films, shown, codec):
    options = films.SECONDS if codec == "libx264" else {"g": "25", "sc_threshold": "1000000000"}
    film = films.write(tmp_path / "a.ts", FOUR_SECONDS, codec, options)
    recording = Recording(films.without_packet(film, frame=32))
    assert shown(recording) == [0, 12, 25, None, 50, 62, 75, 87]
    (warning,) = recording.warnings()
    assert warning.startswith("damaged.ts: the picture is lost or damaged at 1.")
    assert warning.endswith("-2.0 s.")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_zeroed_bytes_cost_some_frames_and_shift_none(tmp_path, films, shown, name):
    film = films.write(tmp_path / name, [n / 25 for n in range(200)], options=films.SECONDS)
    with av.open(str(film)) as container:
        places = [packet.pos for packet in container.demux()]
    data, start, end = film.read_bytes(), places[30], places[70]
    film.write_bytes(data[:start] + bytes(end - start) + data[end:])
    recording = Recording(film)
    found = shown(recording, 1)
    assert (found[0], found[2], found[6:]) == (0, None, [150, 175])
    assert all(number in (None, 25 * second) for second, number in enumerate(found))
    assert "lost or damaged" in recording.warnings()[0]


@pytest.mark.parametrize(("second_starts", "leap"), [(0, False), (4, False), (500, True)])
def test_chapters_joined_end_to_end_are_on_a_running_clock(
    tmp_path, films, shown, second_starts, leap
):
    first = films.write(tmp_path / "1.ts", [t + 1 for t in FOUR_SECONDS[:99]] + [4.96])
    later = [t + 1 + second_starts for t in FOUR_SECONDS]
    second = films.write(tmp_path / "2.ts", later, picture=lambda n: films.picture(100 + n))
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    recording = Recording(tmp_path / "a.ts")
    assert shown(recording, 1) == list(range(0, 200, 25))
    assert recording.duration == pytest.approx(8)
    assert ["leaps ahead by 496 s at 4.0 s" in w for w in recording.warnings()] == [True] * leap


@pytest.mark.parametrize("before", [2, 70])
def test_a_clock_that_wraps_runs_on(tmp_path, films, shown, before):
    times = [2**33 // 90_000 - before + n for n in range(80)]
    recording = Recording(films.write(tmp_path / "a.ts", times))
    assert (shown(recording, 1), recording.warnings()) == (list(range(80)), [])


def test_a_chapter_that_is_cut_or_unreadable_keeps_the_others_in_place(tmp_path, films, shown):
    files = [films.write(tmp_path / f"{n}.mp4", FOUR_SECONDS, options=films.SECONDS) for n in "abc"]
    with av.open(str(files[0])) as container:
        cut = [packet.pos for packet in container.demux()][55]
    files[0].write_bytes(files[0].read_bytes()[:cut])
    assert shown(Recording(files[:2]), 1) == [0, 25, 50, None, 0, 25, 50, 75]
    files[2].write_bytes(b"")
    with pytest.raises(Truncated, match=r"^c\.mp4: .* after 8\.0 s"):
        shown(Recording(files))


@pytest.mark.parametrize(
    ("widths", "default", "main"),
    [((16, 96), 1, 1), ((16, 96), 0, 1), ((96, 64), 1, 1), ((64, 64), 0, 0)],
)
def test_the_main_picture_is_read_and_the_others_named(tmp_path, widths, default, main):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        streams = [container.add_stream("libx264", 5, width=w, height=48) for w in widths]
        streams[default].disposition = Disposition.default
        for stream in streams:
            for number in range(3):
                frame = av.VideoFrame(stream.width, 48, "yuv420p")
                frame.pts = number
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    recording, other = Recording(tmp_path / "a.mkv"), 1 - main
    assert next(recording.frames_at([0])).image.width == widths[main]
    assert f"not {other} ({widths[other]}x48)" in recording.warnings()[0]
    chosen = Recording(tmp_path / "a.mkv", other)
    assert (next(chosen.frames_at([0])).image.width, chosen.warnings()) == (widths[other], [])
    with pytest.raises(ZooError, match="--stream can be 0"):
        next(Recording(tmp_path / "a.mkv", 2).frames_at([0]))


@pytest.mark.parametrize(
    ("name", "codec", "packet"),
    [
        ("a.ts", "libx264", 188),
        ("a.ts", "mpeg2video", 188),
        ("a.m2ts", "libx264", 192),
        ("a.mpg", "mpeg2video", 2048),
        ("a.mpg", "libx264", 2048),
    ],
)
def test_half_of_an_mpeg_stream_is_truncated(tmp_path, films, name, codec, packet):
    def noisy(number):
        return np.random.default_rng(number).integers(0, 256, (96, 128, 3), np.uint8)

    film = films.write(tmp_path / name, FOUR_SECONDS[:30], codec, picture=noisy)
    assert len(list(Recording(film).frames_every(0.5))) == 3
    whole = film.read_bytes()
    with av.open(str(film)) as container:
        places = [found.pos for found in container.demux() if found.pos]
    between_packets = (places[len(places) // 2] // packet + 2) * packet
    for size in (between_packets, between_packets + 77):
        film.write_bytes(whole[:size])
        with pytest.raises(Truncated, match=r"after 0\.\d s"):
            list(Recording(film).frames_every(0.5))


# Y, Cb and Cr of RGB (200, 40, 40), from the equations of BT.601, BT.709 and BT.2020.
@pytest.mark.parametrize(
    ("size", "tag", "planes"),
    [
        ((720, 576), 2, (91, 104, 198)),
        ((1280, 720), 2, (80, 112, 198)),
        ((1280, 720), 6, (91, 104, 198)),
        ((64, 48), 1, (80, 112, 198)),
        ((64, 48), 10, (86, 108, 198)),
    ],
)
def test_colours_are_read_by_their_tag_or_else_by_the_size(tmp_path, size, tag, planes):
    frame = av.VideoFrame(*size, "yuv420p")
    for plane, value in zip(frame.planes, planes, strict=True):
        plane.update(bytes([value]) * plane.buffer_size)
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0", "preset": "ultrafast"})
        stream.width, stream.height = size
        frame.colorspace = stream.codec_context.colorspace = tag
        container.mux([*stream.encode(frame), *stream.encode()])
    image = next(Recording(tmp_path / "a.mkv").frames_at([0])).image
    assert image.getpixel((9, 9)) == pytest.approx((200, 40, 40), abs=3)
