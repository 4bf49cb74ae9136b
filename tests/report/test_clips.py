"""A clip shows the recording's own frames, at the times that it says."""

import av
import numpy as np
import pytest

from films import Films
from zoo.errors import ZooError
from zoo.report.clips import cut
from zoo.video.reader import Recording

TIMES = np.arange(200) / 25


def shown(clip):
    """Return each frame's number, once it is known to lie at its time in the recording."""
    with av.open(str(clip.file)) as container:
        found = [(f.time + clip.start, Films.number(f.to_image())) for f in container.decode()]
    assert [round(25 * time) % 200 for time, _ in found] == [number for _, number in found]
    return [number for _, number in found]


@pytest.mark.parametrize(
    ("name", "codec", "options", "suffix", "plays"),
    [
        ("a.mp4", "libx264", {}, ".mp4", True),
        ("a.mp4", "libx264", {"x264-params": "open-gop=1:b-adapt=0:bframes=4"}, ".mp4", True),
        ("a.mkv", "libx264", {}, ".mp4", True),
        ("a.ts", "libx264", {}, ".mp4", True),
        ("a.webm", "libvpx", {"keyint_min": "25"}, ".webm", True),
        ("a.avi", "mpeg4", {"sc_threshold": "1000000000"}, ".mp4", False),
        ("a.avi", "wmv2", {"sc_threshold": "1000000000"}, ".avi", False),
    ],
)
def test_a_clip_starts_at_the_key_frame_before(
    films, tmp_path, name, codec, options, suffix, plays
):
    video = films.write(tmp_path / name, TIMES, codec, {**Films.SECONDS, **options})
    clip = cut([video], 4.5, 6.3, tmp_path / "private" / "clip.mp4")
    assert (clip.start, clip.file.suffix, clip.plays) == (4, suffix, plays)
    assert 6.3 <= clip.end < 6.6
    assert shown(clip) == list(range(100, round(25 * clip.end)))


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
def test_a_clip_runs_across_chapters_and_ends_with_the_recording(films, tmp_path, suffix):
    files = [films.write(tmp_path / f"{n}{suffix}", TIMES, options=Films.SECONDS) for n in (1, 2)]
    clip = cut(files, 7.5, 99, tmp_path / "clip.mp4")
    assert (clip.start, clip.end) == (7, 16)
    assert shown(clip) == [*range(175, 200), *range(200)]
    assert cut(files, -120, 1, tmp_path / "clip.mp4").start == 0
    with pytest.raises(ZooError, match="no picture between 17 and 20"):
        cut(files, 17, 20, tmp_path / "none.mp4")
    assert not (tmp_path / "none.mp4").exists()


def test_a_clip_keeps_the_rotation_and_neither_sound_nor_tags(films, tmp_path):
    def prepare(stream):
        stream.container.metadata["title"] = stream.metadata["handler_name"] = "P0412_Doe"
        stream.set_display_rotation(90)
        sound = stream.container.add_stream("aac", 8000)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        stream.container.mux([*sound.encode(silence), *sound.encode()])

    video = films.write(tmp_path / "a.mp4", TIMES, options=Films.SECONDS, prepare=prepare)
    clip = cut([video], 0, 2, tmp_path / "clip.mp4")
    assert video.read_bytes().count(b"P0412_Doe") == 2
    assert b"P0412_Doe" not in clip.file.read_bytes()
    with av.open(str(clip.file)) as container:
        assert [stream.type for stream in container.streams] == ["video"]
    ours, theirs = (next(Recording(file).frames_at([1])).image for file in (clip.file, video))
    assert ours.height > ours.width
    assert ours.tobytes() == theirs.tobytes()
