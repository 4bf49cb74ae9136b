"""Decoding only those packets of a video that the wanted frames depend on."""

import bisect
import itertools
import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from zoo.video.packets import Packet, Packets
from zoo.video.truncation import is_cut

SLACK = 0.00075
"""Containers and people round times to milliseconds."""
REORDER = 32
"""No codec stores a frame further than this from its place on screen."""
BACKLOG_BYTES = 32 * 2**20
LONGEST_GROUP = 600
LAST_STORED = 4
"""The picture that is stored last is among so many that are shown last."""


class Decoding:
    """One pass over a video stream. It carries on past what cannot be decoded."""

    def __init__(self, file: Path, container: InputContainer, stream: VideoStream) -> None:
        self.packets = Packets(container, stream)
        self._exact = bool({"mp4", "matroska"} & set(container.format.name.split(",")))
        self._codec = stream.codec_context
        self._codec.thread_type = "AUTO"
        self._awaited: list[float] = []
        """The times of the packets in the decoder, in order."""
        self._doubted_until = -math.inf
        self._file, self._format = file, container.format.name
        self._group: deque[bytes] = deque(maxlen=LONGEST_GROUP)

    def frames(self, times: Iterator[float]) -> Iterator[tuple[av.VideoFrame, float]]:
        """Yield at least the frames shown at `times`, each with the time when the next begins."""
        packets = self.packets
        held, start, corrupt = None, -packets.step, deque[bool](maxlen=LAST_STORED)
        # A last None empties the decoder.
        chosen = itertools.chain(
            self._sparse(times) if self._exact else self._late(next(times, 0.0)), [None]
        )
        del times  # An unread half of a `tee` would keep every time.
        for frame in itertools.chain.from_iterable(map(self._decode, chosen)):
            if packets.by_storage and frame.key_frame and frame.pts is not None:
                # After damage, forget the stamps of frames that never came.
                self._arrived(packets.seconds(frame.pts) - SLACK)
            if packets.by_storage and self._awaited:
                time = self._awaited[0]
            else:
                time = start + packets.step if frame.pts is None else packets.seconds(frame.pts)
            self._arrived(time)
            corrupt.append(frame.is_corrupt)
            if frame.is_corrupt:
                packets.damage.fault(time)
            elif frame.pict_type == PictureType.I:  # Some recorders mark no keyframes.
                packets.damage.keyframe(time)
            if held is not None:
                yield held, time
            held, start = frame, time
        if held is not None:
            end = start + ((held.duration or 0) * packets.tick or packets.step)
            packets.cut_short |= self._doubted_until > end + 0.5
            # Of several spoilt pictures, the cause lies earlier.
            packets.cut_short |= packets.unsteady and sum(corrupt) == 1
            packets.cut_short |= is_cut(self._file, self._format, self._codec, list(self._group))
            yield held, end

    def _decode(self, packet: "Packet | None") -> list[av.VideoFrame]:
        if packet is not None and self.packets.unsteady:
            if packet.is_keyframe:
                self._group.clear()
            self._group.append(bytes(packet))
        if packet is not None and (time := self.packets.time(packet)) is not None:
            bisect.insort(self._awaited, time)
            if self.packets.by_storage:
                packet.pts = packet.dts
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:
            # With threads an error comes late. It is of whichever frame then fails to arrive.
            self._doubted_until = max([self._doubted_until, *self._awaited[-1:]])
            if self.packets.by_storage and self._awaited:
                self.packets.damage.fault(self._awaited[-1])
                self.packets.damage.fault(self._awaited.pop(0))
            return []

    def _arrived(self, time: float) -> None:
        place = bisect.bisect_right(self._awaited, time)
        for missing in self._awaited[:place]:
            if missing < time and missing <= self._doubted_until:
                self.packets.damage.fault(missing)
        del self._awaited[:place]

    def _marked(self, times: Iterator[float]) -> Iterator[tuple[Packet, bool]]:
        """Say of each packet whether its frame is on screen at one of the times."""
        window: deque[Packet] = deque()
        unsettled: list[int] = []
        wanted: set[int] = set()
        time = next(times, math.inf)
        for packet in itertools.chain(self.packets, [None] * 2 * REORDER):
            if packet is not None:
                window.append(packet)
                if packet.pts is not None and not packet.is_discard:
                    unsettled.append(packet.pts)
                    unsettled.sort()
            while len(unsettled) > (0 if packet is None else REORDER):
                stamp = unsettled.pop(0)
                if not unsettled:
                    wanted.add(stamp)  # The last frame tells where the video ends.
                while unsettled and time + SLACK < self.packets.seconds(unsettled[0]):
                    wanted.add(stamp)
                    time = next(times, math.inf)
            if window and (packet is None or len(window) > 2 * REORDER):
                first = window.popleft()
                yield first, first.pts is None or first.pts in wanted or first.pts in unsettled
                wanted.discard(first.pts or 0)

    def _sparse(self, times: Iterator[float]) -> Iterator[Packet]:
        """Hold packets back until a wanted frame needs them. A fresh start makes them needless."""
        backlog: list[Packet] = []
        size, skippable = 0, self._codec.name in ("h264", "mpeg2video")
        for packet, wanted in self._marked(times):
            if packet.is_keyframe and backlog and self._starts_afresh(packet):
                backlog, size = [], 0
            backlog.append(packet)
            size += packet.size
            if wanted or size > BACKLOG_BYTES:
                for needed in backlog:
                    spare = skippable and not (wanted and needed is packet)
                    self._codec.skip_frame = "NONREF" if spare else "DEFAULT"
                    yield needed
                backlog, size = [], 0

    def _late(self, first: float) -> Iterator[Packet]:
        """Pass over what lies long before the first wanted time."""
        packets, size = iter(self.packets), 0
        groups = deque[list[Packet]]([[]], maxlen=2)  # An open group refers to the one before.
        for packet in packets:
            time = self.packets.time(packet)
            if packet.is_keyframe and time is not None and time < first:
                groups.append([])
                size = 0
            groups[-1].append(packet)
            size += packet.size
            if (time is not None and time >= first) or size > BACKLOG_BYTES:
                break
        while groups:
            yield from groups.popleft()
        yield from packets

    def _starts_afresh(self, keyframe: Packet) -> bool:
        """Say whether no later packet can refer to one before this: not so in an open group."""
        # PyAV's `skip_frame` spares only frames that nothing refers to; this spares whole groups.
        # On 30 s of H.264 (854x480, a keyframe every 2 s), `skip_frame` alone took 0.72 s of CPU
        # against 0.19 s for a frame every 5 s, and 0.61 s against 0.56 s for one a second.
        # `is_keyframe` cannot stand in: it is also set in open groups and for intra refresh.
        if self._codec.name not in ("h264", "hevc"):
            return self._codec.name in ("vp8", "vp9") or not self._codec.has_b_frames
        data, place = memoryview(keyframe), 0
        while place + 4 < len(data):  # Units follow their 4-byte lengths. Look for an IDR picture.
            head = data[place + 4]
            if head & 31 == 5 if self._codec.name == "h264" else head >> 1 in (19, 20):
                return True
            place += 4 + int.from_bytes(data[place : place + 4])
        return False
