import io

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


@pytest.mark.parametrize("height", [240, 120, 90])
def test_the_upper_eye_of_a_stacked_pair_is_taken_however_it_is_squeezed(height):
    pair = Image.new("RGB", (160, 240))
    pair.paste(scene())
    pair.paste(scene().rotate(0, translate=(3, 0)), (0, 120))
    assert picture_area(pair.resize((160, height))) == (0, 0, 160, height // 2)
    pair.paste(scene(seed=1), (0, 120))
    assert picture_area(pair.resize((160, height))) == (0, 0, 160, height)


def test_an_upright_shaft_through_both_halves_does_not_make_them_two_eyes():
    frame = scene().point(lambda level: 30 + level // 4)
    ImageDraw.Draw(frame).rectangle((50, 0, 60, 120), "white")
    assert picture_area(frame) == (0, 0, 160, 120)


PANELS = {
    "left": ((240, 140), (70, 10), [(5, 80)], (5, 12)),
    "right": ((240, 140), (10, 10), [(180, 80)], (180, 12)),
    "below": ((180, 190), (10, 10), [(110, 140)], (12, 145)),
    "full of stills": ((240, 140), (70, 10), [(5, 3), (5, 49), (5, 95)], (5, 12)),
    "above and left": ((240, 190), (70, 60), [(5, 130), (170, 5)], (5, 12)),
}


@pytest.mark.parametrize("layout", PANELS)
@pytest.mark.parametrize("colour", ["black", "#505050", "#102a74"])
def test_a_recorders_panel_with_stills_is_left_out(layout, colour):
    size, (left, top), stills, text = PANELS[layout]
    screen, live = Image.new("RGB", size, colour), (left, top, left + 160, top + 120)
    screen.paste(scene(), (left, top))
    for place in stills:
        screen.paste(scene(seed=1, size=(56, 42)), place)
    ImageDraw.Draw(screen).text(text, "ID 0000", "white")
    assert picture_area(screen) == live
    screen.resize((4 * size[0], 4 * size[1]), Image.Resampling.NEAREST).save(
        encoded := io.BytesIO(), "JPEG", quality=60
    )
    assert np.array(picture_area(Image.open(encoded))) / 4 == pytest.approx(live, abs=2)


def test_a_shadow_across_the_picture_is_no_panel():
    light = ((np.abs(np.arange(640) - 160) - 10) / 80).clip(0, 1)[:, None]
    frame = Image.fromarray((np.asarray(scene(size=(640, 480))) * light).astype(np.uint8))
    assert picture_area(frame) == (0, 0, 640, 480)
