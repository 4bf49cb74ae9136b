import numpy as np
import pytest
from PIL import Image, ImageDraw

from zoo import ZooError, ZooWarning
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
        ("000007 000008 000012", {}, ([7, 8, 12], 1)),
        ("v2_f9 v2_f10 v2_f11", {}, ([9, 10, 11], 1)),
        ("f1 f2 f5", {"fps": 2}, ([0, 0.5, 2], 0.5)),
        ("a b c", {"fps": 2}, ([0, 0.5, 1], 0.5)),
        ("25 50 100", {"fps": 1}, ([0, 1, 2], 1)),
        ("25 50 100", {"fps": 25, "numbered": True}, ([1, 2, 4], 1)),
        ("0 1 2 3", {"every": 1.2}, ([0, 1, 2, 3], 1)),
        ("0 1 2 3 4 5 6", {"fps": 3, "every": 1}, ([0, 1, 2], 1)),
    ],
)
def test_times_of_a_folder(tmp_path, names, options, expected):
    assert times(tmp_path, names, **options) == expected


@pytest.mark.parametrize("names", ["0 25 50", "v1_f1 v1_f2 v2_f3", "a1 b2 c3"])
def test_ambiguous_names_count_as_a_second_each_with_a_warning(tmp_path, names):
    with pytest.warns(ZooWarning, match="--fps"):
        assert times(tmp_path, names) == ([0, 1, 2], 1)


def test_numbered_needs_numbers(tmp_path):
    with pytest.raises(ZooError, match="differ in one number"):
        times(tmp_path, "a b", numbered=True)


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


@pytest.mark.parametrize(
    ("names", "fps", "assumed"), [("a b", None, True), ("a b", 2, False), ("1 2", None, False)]
)
def test_assumed_times_are_marked_without_naming_the_folder(tmp_path, recwarn, names, fps, assumed):
    for name in names.split():
        (tmp_path / f"{name}.png").touch()
    assert open_footage(tmp_path, frozenset({".png"}), None, fps, False).assumed_times is assumed
    assert [tmp_path.name in str(found.message) for found in recwarn] == [False] * assumed
