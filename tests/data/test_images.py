import struct
import zlib
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from zoo import ZooError
from zoo.data.images import glance_at, open_image

RED, GREY = (200, 40, 40), (100, 100, 100)
SIZE = (32, 16)


def palette():
    image = Image.new("P", SIZE, 1)
    image.putpalette([0, 0, 0, *RED])
    return image


@pytest.mark.parametrize(
    ("name", "image", "shown"),
    [
        ("grey.png", Image.new("L", SIZE, 100), GREY),
        ("deep.png", Image.new("I;16", SIZE, 100 * 257), GREY),
        ("deep.tif", Image.new("I;16B", SIZE, 100 * 257), GREY),
        ("deep.pgm", Image.new("I;16", SIZE, 100 * 257), GREY),
        ("float.tif", Image.new("F", SIZE, 100 / 255), GREY),
        ("palette.gif", palette(), RED),
        ("opaque.png", Image.new("RGBA", SIZE, (*RED, 255)), RED),
        ("half.png", Image.new("RGBA", SIZE, (*RED, 128)), (100, 20, 20)),
        ("hidden.png", Image.new("LA", SIZE, (255, 0)), (0, 0, 0)),
        ("print.jpg", Image.new("RGB", SIZE, RED).convert("CMYK"), RED),
        ("web.webp", Image.new("RGB", SIZE, RED), RED),
        ("web.avif", Image.new("RGB", SIZE, RED), RED),
    ],
)
def test_a_picture_is_seen_as_a_viewer_shows_it(tmp_path, name, image, shown):
    image.save(tmp_path / name)
    for source in (tmp_path / name, image):
        assert open_image(source).getpixel((5, 5)) == pytest.approx(shown, abs=3)


def test_a_phones_heic_is_read():
    image = open_image(Path(__file__).with_name("red.heic"))
    assert image.getpixel((5, 5)) == pytest.approx(RED, abs=3)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_turned_camera_gives_an_upright_picture(tmp_path, films, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(films.picture(5))).save(tmp_path / name, exif=exif)
    assert np.array_equal(open_image(tmp_path / name), films.picture(5))


@given(st.sampled_from(["a.jpg", "a.png", "a.bmp", "a.webp", "a.tif"]), st.floats(0, 0.9))
def test_a_cut_file_is_named_and_never_filled_in(tmp_path, name, share):
    path = tmp_path / name
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (40, 40, 3), np.uint8)).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ZooError, match=f"{name}: not a readable image"):
        open_image(path)


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    png = bytearray(path.read_bytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    path.write_bytes(png)
    with pytest.raises(ZooError, match="limit of 100,000,000 pixels"):
        open_image(path)


def test_a_glance_sees_what_opening_does_and_copies_only_where_it_must():
    plain = Image.linear_gradient("L").convert("RGB")
    turned, keyed = plain.copy(), plain.copy()
    turned.getexif()[0x0112] = 6
    keyed.info["transparency"] = (255, 255, 255)
    assert glance_at(plain) is plain
    assert open_image(plain) is not plain
    for image in (turned, keyed, palette()):
        assert glance_at(image).tobytes() == open_image(image).tobytes() != image.tobytes()


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(
    ("codec", "layout"),
    [("png", "rgb48be"), ("png", "gray16be"), ("tiff", "rgb48le"), ("tiff", "gray16le")],
)
def test_a_cameras_bits_in_a_16_bit_file_give_the_picture(tmp_path, bits, codec, layout):
    pixels = np.random.default_rng(0).integers(0, 256, (16, 32, 3), np.uint16)
    grey = layout.startswith("gray")
    stored = (pixels[..., 0] if grey else pixels) << (bits - 8)
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = *SIZE, layout
    packets = encoder.encode(av.VideoFrame.from_ndarray(stored, layout)) + encoder.encode(None)
    (path := tmp_path / f"a.{codec}").write_bytes(bytes(packets[0]))
    expected = pixels[..., [0, 0, 0]] if grey else pixels
    assert np.abs(np.asarray(open_image(path), int) - expected).max() <= 1
