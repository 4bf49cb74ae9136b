import io
import sys

import numpy as np
import pytest
from PIL import Image

from zoo import ZooError
from zoo.data.images import SUFFIXES, open_image
from zoo.data.inputs import as_sample, list_inputs
from zoo.video.frames import open_footage
from zoo.video.reader import Recording, Truncated

pydicom = pytest.importorskip("pydicom")
uid = pydicom.uid
FOUR_SECONDS = [n / 25 for n in range(100)]


def write(path, syntax, content, colours="YBR_FULL_422", **tags):
    found = pydicom.Dataset()
    found.file_meta = pydicom.dataset.FileMetaDataset()
    found.file_meta.TransferSyntaxUID = syntax
    found.SOPClassUID, found.SOPInstanceUID = uid.VLEndoscopicImageStorage, "2.25.1"
    layout = {"Rows": 48, "Columns": 96, "SamplesPerPixel": 3, "PlanarConfiguration": 0}
    layout |= {"BitsAllocated": 8, "BitsStored": 8, "PixelRepresentation": 0}
    found.update(layout | {"PatientName": "Doe^Jane", "PhotometricInterpretation": colours} | tags)
    found.PixelData = content if isinstance(content, bytes) else pydicom.encaps.encapsulate(content)
    found.save_as(path, enforce_file_format=True)
    return path


def jpeg(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "JPEG", quality=95)
    return content.getvalue()


def test_stills_are_read_like_the_picture_inside(tmp_path, films):
    pixels, plain = films.picture(5), uid.ExplicitVRLittleEndian
    wrapped = write(tmp_path / "1.dcm", uid.JPEGBaseline8Bit, [jpeg(pixels)])
    raw = write(tmp_path / "IM2", plain, pixels.tobytes(), "RGB")
    deep = {"SamplesPerPixel": 1, "BitsAllocated": 16, "BitsStored": 12}
    values = 4095 - (pixels[..., 0] * (4095 / 255)).round().astype("<u2")
    grey = write(tmp_path / "IM3.1", plain, values.tobytes(), "MONOCHROME1", **deep)
    assert list_inputs([tmp_path], SUFFIXES) == [wrapped, raw, grey]
    assert np.array_equal(open_image(wrapped), Image.open(io.BytesIO(jpeg(pixels))))
    assert np.array_equal(open_image(raw), pixels)
    assert np.array_equal(as_sample(raw.read_bytes()).image, pixels)
    assert np.array_equal(open_image(grey), pixels[..., [0, 0, 0]])


@pytest.fixture(params=["mp4", "ts", "jpeg"])
def video(request, tmp_path, films):
    if request.param == "jpeg":
        frames = [jpeg(films.picture(number)) for number in range(100)]
        return write(
            tmp_path / "op.dcm", uid.JPEGBaseline8Bit, frames, NumberOfFrames=100, FrameTime=40
        )
    content = films.write(tmp_path / f"inside/a.{request.param}", FOUR_SECONDS).read_bytes()
    parts = [content[:1000], content[1000:]]
    return write(tmp_path / "op.dcm", uid.MPEG4HP41F, parts, NumberOfFrames=100)


def test_a_video_is_read_like_the_file_inside_and_half_of_it_is_truncated(video, films):
    footage = open_footage(video, SUFFIXES, None, None, False)
    shown = [(time, films.number(image)) for time, image in footage.frames]
    assert (shown, footage.duration) == ([(n, 25 * n) for n in range(4)], pytest.approx(4))
    with pytest.raises(ZooError, match="zoo report"):
        as_sample(video)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 3 // 4])
    with pytest.raises(Truncated):
        list(Recording(video).frames_every(1))


def test_an_import_holds_nothing_of_the_header(tmp_path, films, cli):
    (stills := tmp_path / "stills").mkdir()
    write(stills / "1.dcm", uid.JPEGBaseline8Bit, [jpeg(films.picture(5))])
    (sheet := tmp_path / "a.csv").write_text("file,caption\n1,x")
    assert cli("data", "import", stills, "--captions", sheet, "--out", tmp_path / "o").status == 0
    assert films.number(open_image(tmp_path / "o/frames/1.jpg")) == 5
    assert not [f for f in (tmp_path / "o").rglob("*.*") if b"Doe" in f.read_bytes()]


def test_without_pydicom_the_extra_is_named(tmp_path, films, monkeypatch):
    path = write(tmp_path / "op.dcm", uid.MPEG4HP41, [b"film"])
    monkeypatch.setitem(sys.modules, "pydicom", None)
    for call in (open_image, lambda path: open_footage(path, SUFFIXES, None, None, False)):
        with pytest.raises(ZooError, match=r"is DICOM.*surgical-zoo\[dicom\]"):
            call(path)
