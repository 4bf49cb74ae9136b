import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from zoo.data.images import picture_area


def scene(seed=0, size=(160, 120)):
    values = np.random.default_rng(seed).integers(40, 256, (12, 16, 3), np.uint8)
    return Image.fromarray(values).resize(size, Image.Resampling.BICUBIC)


@given(st.tuples(*[st.integers(0, 80)] * 4), st.sampled_from(["black", "#181818", "white", "navy"]))
def test_plain_margins_of_any_colour_and_width_are_found_exactly(margins, colour):
    left, top = margins[:2]
    framed = ImageOps.expand(scene(), margins, colour)
    assert picture_area(framed) == (left, top, left + 160, top + 120)


def test_a_margin_within_a_margin_and_a_time_stamp_are_left_out():
    framed = ImageOps.expand(ImageOps.expand(scene(), (50, 0), "#202020"), 30, "black")
    ImageDraw.Draw(framed).text((32, 40), "12:04", "white")
    assert picture_area(framed) == (80, 30, 240, 150)


@pytest.mark.parametrize("disparity", [0, 3, 7])
def test_one_eye_of_a_stereo_pair_is_taken(disparity):
    pair = Image.new("RGB", (320, 120))
    pair.paste(scene())
    pair.paste(scene().rotate(0, translate=(disparity, 0)), (160, 0))
    assert picture_area(pair) == (0, 0, 160, 120)
    pair.paste(scene(seed=1), (160, 0))
    assert picture_area(pair) == (0, 0, 320, 120)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (64, 48)])
def test_a_frame_with_nothing_in_it_stays_whole(size):
    assert picture_area(Image.new("RGB", size)) == (0, 0, *size)


def test_the_upper_eye_of_a_stacked_pair_is_taken():
    pair = Image.new("RGB", (160, 240))
    pair.paste(scene())
    pair.paste(scene().rotate(0, translate=(3, 0)), (0, 120))
    assert picture_area(pair) == (0, 0, 160, 120)
    pair.paste(scene(seed=1), (0, 120))
    assert picture_area(pair) == (0, 0, 160, 240)


@pytest.mark.parametrize(("live", "still"), [(70, 5), (10, 180)])
def test_a_recorders_panel_with_a_still_is_left_out(live, still):
    screen = Image.new("RGB", (240, 140))
    screen.paste(scene(), (live, 10))
    screen.paste(scene(seed=1, size=(56, 42)), (still, 80))
    ImageDraw.Draw(screen).text((still, 12), "ID 0000", "white")
    assert picture_area(screen) == (live, 10, live + 160, 130)
