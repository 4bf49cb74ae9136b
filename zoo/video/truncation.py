"""Whether a video was cut short, where FFmpeg gives no stated length to compare with."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from uuid import UUID

import av
from av.video.codeccontext import VideoCodecContext

from zoo.data.dicom import open_video
from zoo.data.images import is_dicom

TAIL_BYTES = 2**17
TS_PACKET = 188
_ASF_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_START = b"\0\0\1"
_FILLERS = (b"", bytes(range(37, 251, 3)))


def is_cut(path: Path, container: str, codec: VideoCodecContext, group: Sequence[bytes]) -> bool:
    """`group` holds the video's packets from its last keyframe on."""
    if is_dicom(path):
        with open_video(path) as inside:
            return inside.cut_short
    if container == "asf":
        return _is_smaller_than_stated(path)
    if container not in ("mpegts", "mpeg"):
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        tail = file.read()
    cut = _transport_stream(tail) if container == "mpegts" else _program_stream(tail)
    return _picture_is_unfinished(codec, group) if cut is None else cut


def _is_smaller_than_stated(path: Path) -> bool:
    """FFmpeg drops the length of such a WMV file. A live stream's header states no size."""
    with path.open("rb") as file:
        properties = file.read(TAIL_BYTES).partition(_ASF_PROPERTIES)[2]
    size, flags = (int.from_bytes(properties[a:b], "little") for a, b in ((24, 32), (72, 76)))
    return not flags & 1 and path.stat().st_size < size


def _transport_stream(tail: bytes) -> bool | None:
    """None if only the last picture can tell."""
    if tail.endswith(bytes(TS_PACKET)):
        return None
    # Some formats put 4 bytes before each packet, or 16 after it.
    for last, size in ((188, 188), (188, 192), (204, 204)):
        if tail[-last::-size][:3] == b"GGG":
            break
    else:
        return True
    owed: dict[int, int | None] = {}  # By stream: the bytes yet to come, or None for any number.
    for place in range((len(tail) - last) % size, len(tail) - last + 1, size):
        packet = tail[place : place + TS_PACKET]
        stream, stuffed = int.from_bytes(packet[1:3]) & 0x1FFF, packet[3] & 0x20
        payload = packet[5 + packet[4] if stuffed else 4 :]
        if packet[1] & 0x40 and payload.startswith(_START):
            length = int.from_bytes(payload[4:6])
            owed[stream] = 6 + length if length else None
        if left := owed.get(stream):
            owed[stream] = max(0, left - len(payload))
    if any(owed.values()):
        return True
    # A picture's last packet is filled up with stuffing, unless it happens to fit.
    return False if stuffed and not packet[5] & 0x10 else None


def _program_stream(tail: bytes) -> bool | None:
    if (place := tail.rfind(_START + b"\xba")) < 0:
        return None
    header = tail[place : place + 14].ljust(14, b"\0")
    place += 14 + (header[13] & 7) if header[4] >> 6 == 1 else 12
    while tail[place : place + 3] == _START and tail[place + 3 : place + 4] != b"\xb9":
        place += 6 + int.from_bytes(tail[place + 4 : place + 6])
    return place > len(tail) or None


def _picture_is_unfinished(codec: VideoCodecContext, group: Sequence[bytes]) -> bool:
    """These decoders read past the end without a word. Then what lies there changes the picture."""
    if codec.name not in ("h264", "hevc") or not group:
        return False
    endings = []
    for filler in _FILLERS:
        decoder, last = av.CodecContext.create(codec.name, "r"), deque[av.VideoFrame](maxlen=8)
        assert isinstance(decoder, VideoCodecContext)
        decoder.extradata, decoder.thread_count = codec.extradata, 1
        for packet in [*map(av.Packet, [*group[:-1], group[-1] + filler]), None]:
            with suppress(av.FFmpegError):
                last.extend(decoder.decode(packet))
        if not filler and any(frame.is_corrupt for frame in list(last)[-1:]):
            return True
        endings.append([frame.to_ndarray(format="gray").tobytes() for frame in last])
    return endings[0] != endings[1]
