import io
import json

import numpy as np
import pytest
import torch
from PIL import Image

import zoo
from support import SCENE
from zoo.data.images import open_image
from zoo.data.inputs import as_sample, is_several, list_inputs, may_be_bgr

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
TENSOR = torch.from_numpy(PIXELS).permute(2, 0, 1)


def png():
    Image.fromarray(PIXELS).save(content := io.BytesIO(), "PNG")
    return content


@pytest.mark.parametrize(
    "source",
    [
        PIXELS,
        PIXELS.transpose(2, 0, 1),
        PIXELS[..., ::-1].copy()[..., ::-1],
        PIXELS.astype(np.int64),
        PIXELS.astype(np.uint16) * 257,
        (PIXELS.astype(np.uint16) * 257).astype(">u2"),
        PIXELS.astype(np.uint16) * 4,
        PIXELS.astype(np.uint16) * 16 + 9,
        np.dstack([PIXELS, np.ones((24, 32))]),
        np.dstack([PIXELS, np.full((24, 32), 255.0)]),
        PIXELS.astype(np.float32),
        PIXELS / 255,
        np.dstack([PIXELS, np.full((24, 32), 255, np.uint8)]),
        TENSOR,
        (TENSOR / 255).half(),
        (TENSOR / 255).requires_grad_(),
        png().getvalue(),
        bytearray(png().getvalue()),
        png(),
    ],
    ids=lambda source: type(source).__name__,
)
def test_every_form_of_a_picture_gives_its_pixels(source):
    assert not is_several(source)
    assert np.array_equal(open_image(as_sample(source).image), PIXELS)


@pytest.mark.parametrize("grey", [PIXELS[..., 0], PIXELS[..., :1], PIXELS[..., 0] * np.uint16(257)])
def test_grey_is_repeated(grey):
    assert np.array_equal(open_image(as_sample(grey).image), PIXELS[..., [0, 0, 0]])


def test_the_overshoot_of_a_resize_is_clipped():
    values = PIXELS / 255
    values[0, 0] = (-0.05, 1.1, 1)
    assert as_sample(values).image.getpixel((0, 0)) == (0, 255, 255)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((3, 32, 3), np.uint8), "first or last"),
        (np.zeros((5, 32, 32), np.uint8), "not a picture"),
        (np.zeros((0, 32, 3), np.uint8), "not a picture"),
        (PIXELS[None], "is a batch"),
        ((TENSOR / 255 - 0.45) / 0.22, "Do not normalise"),
        (PIXELS / 127.5 - 1, "range is unclear"),
        (PIXELS / 64, "range is unclear"),
        (PIXELS.astype(np.int32) * 4, "range is unclear"),
        (PIXELS.astype(np.uint16), "range is unclear"),
        (np.full((8, 8, 3), np.nan), "NaN or infinity in 192 values"),
        (PIXELS > 9, "bool"),
        (b"", "not a readable image"),
        (png().getvalue()[:200], "not a readable image"),
        (b'{"width": 1', "not valid JSON"),
        (3.5, "Cannot caption a float"),
        (json.dumps(SCENE) * 3, "no such file"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_no_picture_or_could_be_two_is_explained(source, message):
    with pytest.raises(zoo.ZooError, match=message):
        as_sample(source)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_scene_graph_may_be_bytes_or_an_open_file(tmp_path, encoding):
    file = tmp_path / "scene.json"
    file.write_text("\n " + json.dumps(SCENE | {"image": "frame.png"}), encoding)
    assert as_sample(file.read_bytes()).graph.objects == as_sample(file).graph.objects
    with file.open("rb") as binary, file.open(encoding=encoding) as text:
        assert as_sample(binary) == as_sample(binary) == as_sample(text) == as_sample(file)
    with pytest.raises(zoo.ZooError, match="closed"):
        as_sample(binary)


def test_a_video_is_sent_to_the_report(tmp_path):
    (video := tmp_path / "op.MP4").write_bytes(b"film")
    with video.open("rb") as file:
        for call in (
            lambda: as_sample(video),
            lambda: as_sample(file),
            lambda: list_inputs([tmp_path], frozenset({".png"})),
        ):
            with pytest.raises(zoo.ZooError, match="zoo report"):
                call()


def test_the_files_that_a_folder_leaves_out_are_counted(tmp_path, capsys):
    for name in ("a.png", "b.raw", "notes.txt", ".hidden"):
        (tmp_path / name).touch()
    assert list_inputs([tmp_path], frozenset({".png"})) == [tmp_path / "a.png"]
    assert "left out 2 files of another kind: b.raw, notes.txt." in capsys.readouterr().err


def test_real_frames_in_opencvs_order_are_doubted(real_data):
    for file in sorted(real_data("cholect50").glob("videos/VID70/*"))[::20]:
        pixels = np.asarray(open_image(file))
        assert [may_be_bgr(as_sample(a)) for a in (pixels, pixels[..., ::-1])] == [False, True]
