"""The frames that a player shows at given times, in seconds from where its clock reads 0."""

import itertools
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av
import av.logging
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from zoo import limits
from zoo.data import dicom
from zoo.data.images import is_dicom
from zoo.errors import ZooError, some
from zoo.video.decoding import SLACK, Decoding
from zoo.video.packets import Packets, Span

# By the signs of a display matrix's upper left 2 x 2.
_TURNS: dict[tuple[int, ...], Image.Transpose] = {
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}
_BT709, _UNTAGGED, _BT2020, _BT2020_CONSTANT = 1, 2, 9, 10
"""Matrix coefficients, as ITU-T H.273 numbers them."""


class Truncated(ZooError):
    """The video ends early. The frames before that place were given."""


@dataclass(frozen=True)
class Frame:
    time: float
    """The time that was asked for."""
    image: Image.Image | None
    """None where the video is damaged."""


def _length(path: Path, number: int | None) -> float | None:
    with opened(path, number) as (container, stream):
        packets, origin = Packets(container, stream), (container.start_time or 0) / av.time_base
        if packets.unsteady:
            return max((packets.end for _ in packets), default=None)
        if stream.duration and stream.time_base:
            end = (stream.start_time or 0) + stream.duration
            if "mp4" in container.format.name:
                # MP4 sums the decoding times, which can fall short when the frame rate varies.
                with suppress(av.FFmpegError):
                    container.seek(end, stream=stream)
                    for packet in container.demux(stream):
                        if packet.pts is not None and not packet.is_discard:
                            end = max(end, packet.pts + 1)
            return float(end * stream.time_base) - origin
        if not container.duration:
            return max((packets.end for _ in packets), default=None)
        # Matroska states where the video ends, not how long it is.
        return container.duration / av.time_base - origin * ("matroska" in container.format.name)


def _turn(frame: av.VideoFrame) -> Image.Transpose | None:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return _TURNS.get(tuple(round(value / (math.hypot(a, b) or 1)) for value in (a, b, c, d)))


def _matrix(frame: av.VideoFrame) -> int:
    """Choose as players do. FFmpeg alone takes all untagged video for standard definition."""
    if frame.colorspace == _UNTAGGED and (frame.width >= 1280 or frame.height > 576):
        return _BT709
    # FFmpeg cannot convert this one. Its sibling differs little but in saturated colours.
    return _BT2020 if frame.colorspace == _BT2020_CONSTANT else frame.colorspace


def _ascending(times: Iterable[float]) -> Iterator[float]:
    for before, time in itertools.pairwise(itertools.chain([0.0], times)):
        if not before <= time:
            raise ZooError(f"Times must ascend from 0, but {time:g} follows {before:g}.")
        yield time


class _Pictures:
    """Turns a stream's frames into pictures as a player shows them."""

    def __init__(self, file: Path, first: av.VideoFrame, aspect: Fraction | None) -> None:
        self._file = file
        self._turn, self._aspect, self._converter = _turn(first), aspect or 1, VideoReformatter()
        self._last: tuple[av.VideoFrame, Image.Image] | None = None

    def of(self, frame: av.VideoFrame) -> Image.Image:
        if self._last is None or self._last[0] is not frame:
            width = max(1, round(frame.width * self._aspect))
            frame.colorspace = _matrix(frame)
            try:
                rgb = self._converter.reformat(frame, width, frame.height, "rgb24")
            except av.FFmpegError:
                raise ZooError(
                    f"{self._file}: its colours ({frame.format.name}, matrix {frame.colorspace}) "
                    "cannot be turned into RGB. Convert it to H.264 in BT.709."
                ) from None
            image = Image.fromarray(rgb.to_ndarray())
            self._last = frame, image if self._turn is None else image.transpose(self._turn)
        return self._last[1]


class Recording:
    """One video, or a recorder's chapters on one running clock."""

    def __init__(self, files: Path | Sequence[Path], stream: int | None = None) -> None:
        self.files, self._stream = (files,) if isinstance(files, Path) else tuple(files), stream
        self._read: dict[Path, tuple[float, Packets]] = {}
        self._others: dict[str, list[str]] = {}

    @cached_property
    def _ends(self) -> list[float]:
        """When each chapter but the last ends."""
        lengths = (_length(file, self._stream) or 0.0 for file in self.files[:-1])
        return [round(end, 3) for end in itertools.accumulate(lengths)]

    @property
    def starts(self) -> list[float]:
        """When each chapter starts."""
        return [0.0, *self._ends]

    @cached_property
    def duration(self) -> float | None:
        try:
            last = _length(self.files[-1], self._stream)
        except ZooError:
            if not self._ends:
                raise
            last = None  # A recorder that loses power leaves its last chapter unreadable.
        return None if last is None else max(self._ends, default=0) + last

    @cached_property
    def rate(self) -> float:
        """The frames in a second, or 0 if the file does not say."""
        with opened(self.files[0], self._stream) as (_, stream):
            return float(stream.guessed_rate or stream.average_rate or 0)

    def frames_every(self, seconds: float, first: int = 0) -> Iterator[Frame]:
        """Yield the frames on screen at 0, `seconds`, twice that and so on, but for the `first`."""
        if not limits.FRAME_INTERVAL <= seconds < math.inf:
            raise ZooError(f"The time between frames must be at least {limits.FRAME_INTERVAL} s.")
        return self.frames_at(round(step * seconds, 6) for step in itertools.count(first))

    def frames_at(self, times: Iterable[float]) -> Iterator[Frame]:
        """Yield the frame on screen at each of the ascending times, and stop at the end."""
        asked = _ascending(times)
        time = next(asked, math.inf)
        spans = itertools.pairwise([0.0, *self._ends, math.inf])
        for file, (start, end) in zip(self.files, spans, strict=True):
            if time + SLACK >= end:
                continue
            asked, ahead = itertools.tee(asked)
            wanted = map((-start).__add__, itertools.chain([time], ahead))
            shown = self._chapter(file, start, end, wanted)
            del ahead, wanted  # An unread half of a `tee` would keep every time.
            for frame, until, pictures in shown:
                while time + SLACK < until:
                    lost = self.is_damaged(time + SLACK, time + SLACK)
                    yield Frame(time, None if lost else pictures.of(frame))
                    if (time := next(asked, math.inf)) == math.inf:
                        return

    def _chapter(
        self, file: Path, start: float, end: float, times: Iterator[float]
    ) -> Iterator[tuple[av.VideoFrame, float, _Pictures]]:
        """Yield frames, each with the time when it leaves the screen."""
        pictures, until = None, 0.0
        try:
            with opened(file, self._stream) as (container, stream):
                if self._stream is None and (others := other_streams(container, stream)):
                    self._others.setdefault(others, []).append(file.name)
                decoding = Decoding(file, container, stream)
                self._read[file] = start, decoding.packets
                frames = decoding.frames(times)
                del times
                for frame, until in frames:
                    pictures = pictures or _Pictures(file, frame, stream.sample_aspect_ratio)
                    yield frame, min(start + until, end), pictures
            if pictures is None:
                raise ZooError(f"{file}: not a readable video (no frame could be decoded).")
        except ZooError:
            if file == self.files[0] or end < math.inf:
                raise
        if pictures is None or (decoding.packets.cut_short and end == math.inf):
            raise Truncated(
                f"{file.name}: the video is cut short or damaged after {start + until:.1f} s. "
                "Copy it again."
            )
        if end < math.inf:
            if decoding.packets.cut_short:
                decoding.packets.damage.fault(until)
            yield frame, end, pictures

    def _passes(self) -> Iterator[tuple[Path, float, float, Packets]]:
        for file, end in zip(self.files, [*self._ends, math.inf], strict=True):
            if file in self._read:
                start, packets = self._read[file]
                yield file, start, end if end < math.inf else start + packets.end, packets

    def is_damaged(self, since: float, until: float) -> bool:
        """Say whether damage was found between these times, in what has been read so far."""
        return any(
            packets.damage.touches(since - start, until - start)
            for _, start, end, packets in self._passes()
            if start <= until and since < end
        )

    def warnings(self) -> list[str]:
        """Say what reading has found so far. Files are named without their folders."""
        others = self._others.copy()  # Another thread may be reading on.
        found = [f"{some(dict.fromkeys(names))}: {text}" for text, names in others.items()]
        for file, start, end, packets in self._passes():
            lost = _joined((start + a, min(start + b, end)) for a, b in packets.damage.spans())
            if lost:
                found.append(
                    f"{file.name}: the picture is lost or damaged at "
                    f"{some(f'{a:.1f}-{b:.1f} s' for a, b in lost)}."
                )
            if jumps := [f"{by:.0f} s at {start + at:.1f} s" for at, by in packets.jumps]:
                found.append(
                    f"{file.name}: the recorder's clock leaps ahead by {some(jumps)}. Times here "
                    "run on without the leap."
                )
        return found


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in spans:
        if joined and start <= joined[-1][1] + SLACK:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        elif start < end:
            joined.append((start, end))
    return joined


_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
PREVIEW = 3
"""A stream with under a third of the largest one's pixels is a preview, even as the default."""


def _moving(container: InputContainer) -> list[VideoStream]:
    streams = [stream for stream in container.streams.video if stream.codec_context is not None]
    return [s for s in streams if not s.disposition & _STILLS and s.frames != 1] or streams[:1]


def _described(container: InputContainer, stream: VideoStream) -> str:
    return f"{container.streams.video.index(stream)} ({stream.width}x{stream.height})"


def _choose(container: InputContainer, path: Path, number: int | None) -> VideoStream:
    if not (streams := _moving(container)):
        raise ZooError(f"{path}: holds no video that can be decoded. Convert it to H.264.")
    if number is not None:
        for stream in streams:
            if container.streams.video.index(stream) == number:
                return stream
        known = some(_described(container, stream) for stream in streams)
        raise ZooError(f"{path}: no video stream {number}. --stream can be {known}.")
    largest = max(stream.width * stream.height for stream in streams)
    return max(
        (stream for stream in streams if PREVIEW * stream.width * stream.height >= largest),
        key=lambda stream: (stream.disposition & Disposition.default, stream.width * stream.height),
    )


@contextmanager
def opened(path: Path, number: int | None) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Yield the file and its video stream of this number from 0, or else its main one."""
    # With PyAV's log on, a decoder's thread can wait for the GIL while its holder waits for that
    # thread. Importing torchvision 0.24 switches the log on.
    av.logging.set_level(None)
    with ExitStack() as stack:
        # A playlist under a video's name must not make FFmpeg reach the network.
        options, source = {"protocol_whitelist": "file"}, str(path.absolute())
        try:
            inside = stack.enter_context(dicom.open_video(path)) if is_dicom(path) else None
            options |= {"framerate": str(inside.rate)} if inside and inside.rate else {}
            container = av.open(
                inside or source,
                "r",
                format=inside.format if inside else None,
                options=options,
                metadata_errors="replace",
            )
        except (av.FFmpegError, OSError) as error:
            raise ZooError(
                f"{path}: not a readable video ({error.strerror}). Check that it plays, and that "
                "it was copied whole."
            ) from None
        stack.enter_context(container)
        stream = _choose(container, path, number)
        if stream.width * stream.height * max(stream.sample_aspect_ratio or 1, 1) > limits.PIXELS:
            raise ZooError(f"{path}: its frames pass the limit of {limits.PIXELS:,} pixels.")
        yield container, stream


def other_streams(container: InputContainer, chosen: VideoStream) -> str | None:
    """Say which moving pictures are passed over, if any are."""
    others = [_described(container, s) for s in _moving(container) if s is not chosen]
    if not others:
        return None
    return (
        f"video stream {_described(container, chosen)} was read, and not {some(others)}. "
        "Choose another with --stream."
    )
