import numpy as np
import pytest
from PIL import Image, ImageDraw

from zoo import ZooError
from zoo.data.images import is_blank, open_image
from zoo.video.frames import open_footage


def times(folder, names, every=None, fps=None, numbered=False):
    for name in names.split():
        (folder / f"{name}.png").touch()
    footage = open_footage(folder, frozenset({".png"}), every, fps, numbered)
    return [time for time, _ in footage.frames], footage.step


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ("000007 000008 000012", {"fps": 1}, ([7, 8, 12], 1)),
        ("000016 000023 000033", {"fps": 1}, ([16, 23, 33], 1)),
        ("v2_f9 v2_f10 v2_f11", {"fps": 1}, ([0, 1, 2], 1)),
        ("t9.75s t9.5s t10s", {}, ([9.5, 9.75, 10], 0.25)),
        ("v2_59s v2_1m00s v2_1h00m01s", {}, ([59, 60, 3601], 1)),
        ("500ms 1000ms 1500ms 2000ms", {"every": 1}, ([0.5, 1.5], 1)),
        ("0 40 81 160", {"fps": 25}, ([0, 0.04, 0.08, 0.16], 0.04)),
        ("f1 f2 f5", {"fps": 2}, ([0, 0.5, 2], 0.5)),
        ("a b c", {"fps": 2}, ([0, 0.5, 1], 0.5)),
        ("25 50 100", {"fps": 1}, ([0, 1, 3], 1)),
        ("25 50 100", {"fps": 25, "numbered": True}, ([1, 2, 4], 1)),
        ("0 1 2 3", {"fps": 1, "every": 1.2}, ([0, 1, 2, 3], 1)),
        ("0 1 2 3 4 5 6", {"fps": 3, "every": 1}, ([0, 1, 2], 1)),
    ],
)
def test_times_of_a_folder(tmp_path, names, options, expected):
    assert times(tmp_path, names, **options) == expected


@pytest.mark.parametrize(
    "names",
    ["frame_0001 frame_0002", "0 25 50", "a b", "10-41-07 10-41-08", "1_5s 2_5s", "10h41m07s123 x"],
)
def test_a_folder_whose_names_state_no_time_asks_for_its_rate(tmp_path, names):
    with pytest.raises(ZooError, match="Give --fps"):
        times(tmp_path, names)


def test_sparse_numbers_at_a_videos_rate_could_mean_two_clocks(tmp_path):
    with pytest.raises(ZooError, match=r"rise by 100.*add --numbered"):
        times(tmp_path, "0 100 200", fps=25)


def test_numbered_needs_numbers(tmp_path):
    with pytest.raises(ZooError, match="differ in one number"):
        times(tmp_path, "a b", fps=1, numbered=True)


def test_blank_frames(samples):
    noise = np.random.default_rng(0).integers(0, 20, (240, 320, 3), np.uint8)
    glare = Image.new("RGB", (320, 240))
    ImageDraw.Draw(glare).ellipse((20, -20, 300, 260), "white")
    stamped = Image.new("RGB", (320, 240))
    ImageDraw.Draw(stamped).text((5, 5), "12:00:01 NO SIGNAL", "white", font_size=20)
    for image in (Image.fromarray(noise), glare, stamped, Image.new("RGB", (9, 9), "blue")):
        assert is_blank(image)
    for sample in samples:
        assert not is_blank(open_image(sample.image).point(lambda value: value // 4))
