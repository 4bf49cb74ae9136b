"""Cutting a stretch out of a recording. Packets are copied, so nothing is decoded or lost."""

import heapq
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from zoo.errors import ZooError
from zoo.video.decoding import SLACK
from zoo.video.packets import Packet, Packets
from zoo.video.reader import Recording, opened

TICK = Fraction(1, 90_000)
REORDER = 16
"""H.264 and HEVC hold back at most so many frames."""
LONGEST_LEAD_BYTES = 256 * 2**20
_SUFFIXES = {"vp8": ".webm"} | dict.fromkeys(
    ("h264", "hevc", "vp9", "av1", "mpeg4", "mpeg2video", "mjpeg"), ".mp4"
)
"""Any other codec stays in the container that it came in."""
_IN_BROWSERS = ("h264", "vp8", "vp9", "av1")


@dataclass(frozen=True)
class Clip:
    file: Path
    start: float
    """Where the clip's 0:00 lies in the recording: at a key frame, so earlier than was asked."""
    end: float
    plays: bool
    """Whether every browser plays it. If not, it needs a player such as VLC."""


def cut(
    files: Sequence[Path], start: float, end: float, target: Path, stream: int | None = None
) -> Clip:
    """Write the picture between two times of a video or of its chapters, with no sound or tags.

    The file is `target`, with another suffix if MP4 cannot hold the codec. It ends early where the
    recording does, or where a chapter is coded otherwise than the one before.
    """
    spans = pairwise([*Recording(files, stream).starts, math.inf])
    target, writer = target.with_suffix(suffix_for(files[0], stream)), None
    try:
        with ExitStack() as stack:
            for file, (since, until) in zip(files, spans, strict=True):
                if until <= start or end <= since:
                    continue
                container, video = stack.enter_context(opened(file, stream))
                if writer and writer.coding != _coding(video):
                    break
                for time, length, packet in _stretch(container, video, start - since, end - since):
                    if writer is None:
                        writer = _Writer(target, video, max(since + time, 0.0))
                        stack.callback(writer.close)
                    writer.add(packet, since + time, length)
    except (av.FFmpegError, ValueError, OSError, ZooError) as error:
        if writer:
            writer.file.unlink(missing_ok=True)
        reason = getattr(error, "strerror", None) or error
        raise ZooError(f"{files[0]}: no clip could be cut ({reason}).") from None
    if writer is None:
        raise ZooError(f"{files[0]}: there is no picture between {start:g} and {end:g} s.")
    return Clip(writer.file, round(writer.start, 3), round(writer.end, 3), writer.plays)


def suffix_for(file: Path, stream: int | None = None) -> str:
    """Return the suffix of this video's clips."""
    with opened(file, stream) as (_, video):
        return _SUFFIXES.get(video.codec_context.codec.canonical_name, file.suffix)


def _stretch(
    container: InputContainer, video: VideoStream, start: float, end: float
) -> Iterator[tuple[float, float, Packet]]:
    """Yield packets with their times and lengths, from the last key frame that `start` needs."""
    packets = Packets(container, video)
    if start > 2 and {"mp4", "matroska"} & set(container.format.name.split(",")):
        with suppress(av.FFmpegError):  # The index is by decoding time, which runs a little ahead.
            container.seek(round((start - 2 - packets.seconds(0)) / packets.tick), stream=video)
    lead: list[tuple[float, float, Packet]] = []
    size, first, reached = 0, math.inf, -math.inf
    for packet in packets:
        if (time := packets.time(packet)) is None:
            # MPEG program streams stamp only some of their frames.
            time = packets.seconds(packet.dts) if packet.dts is not None else reached
        length = (packet.duration or 0) * packets.tick or packets.step
        if packet.is_keyframe and (time <= start + SLACK or first == math.inf):
            lead, size, first = [], 0, time
        if max(first, reached) >= end - SLACK and first < math.inf and time >= reached - SLACK:
            break
        if time < first:  # In an open group, these refer to frames before the key frame.
            continue
        reached, size = max(reached, time + length), size + packet.size
        lead.append((time, length, packet))
        if time > start + SLACK:
            yield from lead
            lead, size, start = [], 0, -math.inf
        elif size > LONGEST_LEAD_BYTES:
            raise ZooError("it has too few key frames")
    if reached > start:
        yield from lead


def _coding(video: VideoStream) -> object:
    codec = video.codec_context
    return codec.name, codec.width, codec.height, codec.pix_fmt, codec.extradata


class _Writer:
    def __init__(self, file: Path, like: VideoStream, start: float) -> None:
        codec = like.codec_context
        name = codec.codec.canonical_name
        self.file, self.coding = file, _coding(like)
        self.start = self.end = start
        unordered = codec.has_b_frames and like.container.format.name == "avi"
        ordinary = codec.pix_fmt in ("yuv420p", "yuvj420p") and not unordered
        self.plays = name in _IN_BROWSERS and ordinary
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self._output = av.open(str(self.file.absolute()), "w", options={"fflags": "+bitexact"})
        self._video = self._output.add_stream_from_template(like, opaque=True)
        self._video.time_base = like.time_base if self.file.suffix == ".avi" else TICK
        self._held_back = REORDER * bool(codec.has_b_frames)
        self._stamps: list[int] = []
        self._decoded = -math.inf

    def add(self, packet: Packet, time: float, length: float) -> None:
        """Not every container stores decoding times, so they are made: each a past frame's own."""
        shown, ticks = round((time - self.start) / TICK), max(1, round(length / TICK))
        if self._decoded == -math.inf:
            self._stamps = [shown - ticks * n for n in range(self._held_back, 0, -1)]
        self._decoded = decoded = int(
            max(heapq.heappushpop(self._stamps, shown), self._decoded + 1)
        )
        packet.stream, packet.time_base = self._video, TICK
        packet.pts, packet.dts, packet.duration = max(shown, decoded), decoded, ticks
        self._output.mux(packet)
        self.end = max(self.end, time + length)

    def close(self) -> None:
        self._output.close()
