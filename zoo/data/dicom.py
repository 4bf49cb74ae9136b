"""The picture or the video inside a DICOM file. Of its header, only the pixels' layout is used."""

import bisect
import io
import itertools
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from zoo import limits
from zoo.errors import ZooError

_ITEM, _PIXEL_HEADER = b"\xfe\xff\x00\xe0", 12


@contextmanager
def _reading(name: object) -> Iterator[Any]:
    """Yield pydicom. Its own messages may quote the header, so none is passed on."""
    try:
        import pydicom
    except ImportError:
        raise ZooError(f"{name} is DICOM, which needs: pip install 'surgical-zoo[dicom]'") from None
    try:
        yield pydicom
    except ZooError:
        raise
    except Exception:  # pydicom has no error class of its own for a damaged file.
        raise ZooError(
            f"{name}: this DICOM file is damaged, or its pixels are compressed in a way that is "
            "not read. Copy it again, or export it as PNG, JPEG or MP4."
        ) from None


def _is_mpeg(header: Any) -> bool:
    from pydicom.uid import MPEGTransferSyntaxes

    return header.file_meta.TransferSyntaxUID in MPEGTransferSyntaxes


def _is_jpeg(header: Any) -> bool:
    """Whether each frame is a JPEG file that stands on its own."""
    from pydicom.uid import JPEGBaseline8Bit

    plain = header.PhotometricInterpretation in ("YBR_FULL", "YBR_FULL_422", "MONOCHROME2")
    return bool(header.file_meta.TransferSyntaxUID == JPEGBaseline8Bit and plain)


def _moves(header: Any) -> bool:
    return _is_mpeg(header) or int(header.get("NumberOfFrames") or 1) > 1


def frames_in(path: Path) -> int:
    """Return 1 for a still, 2 for more, and 0 for a file without pixels, such as an index."""
    with _reading(path) as pydicom:
        header = pydicom.dcmread(path, stop_before_pixels=True)
        return 1 + _moves(header) if "Rows" in header else 0


def read_still(source: Path | IO[bytes], name: object) -> Image.Image:
    with _reading(name) as pydicom:
        found = pydicom.dcmread(source)
        if "Rows" not in found:
            raise ZooError(f"{name}: this DICOM file holds no picture.")
        if _moves(found):
            raise ZooError(f"{name} is a video in DICOM. Give its path to `zoo report`.")
        if found.Rows * found.Columns > limits.PIXELS:
            raise ZooError(f"{name}: over the limit of {limits.PIXELS:,} pixels. Shrink it.")
        if _is_jpeg(found):
            content = next(pydicom.encaps.generate_frames(found.PixelData, number_of_frames=1))
            return Image.open(io.BytesIO(content), formats=["JPEG"])
        values, white = found.pixel_array, 2**found.BitsStored - 1
        if found.PhotometricInterpretation == "PALETTE COLOR":
            values = pydicom.pixels.apply_color_lut(values, found)
            white = np.iinfo(values.dtype).max
        levels = (values * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
        inverted = found.PhotometricInterpretation == "MONOCHROME1"
        return Image.fromarray(255 - levels if inverted else levels)


class _Fragments(io.RawIOBase):
    """Parts of a file, read as one."""

    def __init__(self, file: IO[bytes], parts: list[tuple[int, int]]) -> None:
        self._file, self._offsets, self._place = file, [offset for offset, _ in parts], 0
        self._starts = list(itertools.accumulate((size for _, size in parts), initial=0))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._starts[-1])[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        if not 0 <= self._place < self._starts[-1]:
            return 0
        part = bisect.bisect_right(self._starts, self._place) - 1
        self._file.seek(self._offsets[part] + self._place - self._starts[part])
        content = self._file.read(min(len(buffer), self._starts[part + 1] - self._place))
        buffer[: len(content)] = content
        self._place += len(content)
        return len(content)


class Video(io.BufferedReader):
    """The stream inside, and what FFmpeg must be told of one that is a row of JPEG files."""

    format: str | None = None
    rate: float | None = None
    cut_short: bool = False


@contextmanager
def open_video(path: Path) -> Iterator[Video]:
    """Nothing is copied: such a file may take gigabytes."""
    with path.open("rb") as file:
        with _reading(path) as pydicom:
            header = pydicom.dcmread(file, stop_before_pixels=True)
            if not (_is_mpeg(header) or _is_jpeg(header)):
                raise ZooError(
                    f"{path}: this DICOM video is neither MPEG nor baseline JPEG. Export it as MP4."
                )
            size, place, parts = path.stat().st_size, file.tell() + _PIXEL_HEADER, []
            while file.seek(place) and len(item := file.read(8)) == 8 and item[:4] == _ITEM:
                (length,) = struct.unpack("<I", item[4:])
                parts.append((place + 8, min(length, size - place - 8)))
                place += 8 + length
            video = Video(_Fragments(file, parts[1:]))  # The first is a table of offsets.
            video.cut_short = place > size or len(item) < 8
            if not _is_mpeg(header):
                time = float(header.get("FrameTime") or 0)
                video.rate = 1000 / time if time else float(header.get("CineRate") or 0)
                video.format = "mjpeg"
                if not video.rate > 0:
                    raise ZooError(f"{path}: this DICOM video states no rate. Export it as MP4.")
        yield video
