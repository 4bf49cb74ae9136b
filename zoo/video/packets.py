"""A video stream's packets on a clock that runs on, and the places where it is damaged."""

import bisect
import itertools
import math
from collections.abc import Iterator
from typing import TypeAlias

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream
from av.video.stream import VideoStream

Packet: TypeAlias = "av.Packet[VideoStream]"
Span = tuple[float, float]

JUMP = 10.0
"""In MPEG, a longer step of the clock is a new start and not a pause. So it is to FFmpeg, too."""
LONGEST_LOSS = 600.0
WRAP = 2**33 / 90_000
"""MPEG's clock starts again after these seconds."""
RETRIES = 10_000
"""Failed reads in a row. Each passes over up to 64 kB."""
AVI_HEADER = 8
FRAMING_BYTES = 256
"""Matroska puts no more than this between two packets."""


class Damage:
    """A fault spoils the picture from its time until the next keyframe."""

    def __init__(self) -> None:
        self._faults: list[float] = []
        self._keyframes: list[float] = []

    def fault(self, time: float) -> None:
        bisect.insort(self._faults, max(time, 0.0))

    def keyframe(self, time: float) -> None:
        bisect.insort(self._keyframes, time)

    def _mended(self, fault: float) -> float:
        place = bisect.bisect_right(self._keyframes, fault + 1e-6)
        return self._keyframes[place] if place < len(self._keyframes) else math.inf

    def touches(self, start: float, end: float) -> bool:
        place = bisect.bisect_right(self._faults, end)
        return place > 0 and self._mended(self._faults[place - 1]) > start

    def spans(self) -> Iterator[Span]:
        return ((fault, self._mended(fault)) for fault in self._faults)


class Packets:
    """One pass over a stream. Times are seconds from where a player's clock reads 0."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._origin = (container.start_time or 0) / av.time_base
        self.tick = float(stream.time_base or 1)
        self.step = 1 / float(stream.guessed_rate or 25)
        self.unsteady = Flags.ts_discont in Flags(container.format.flags)
        """The clock may jump, so the length that the file states means nothing."""
        self.by_storage = container.format.name == "avi"
        """Packets are stamped in the order of storage, which is not always that of showing."""
        self.damage, self.cut_short = Damage(), False
        self.jumps: list[Span] = []
        """When the clock leapt ahead, and by how much."""
        self.end = 0.0
        self._shift, self._latest = 0, math.nan

    def seconds(self, stamp: int) -> float:
        return stamp * self.tick - self._origin

    def time(self, packet: Packet) -> float | None:
        stamp = packet.dts if self.by_storage else packet.pts
        return None if stamp is None else self.seconds(stamp)

    def __iter__(self) -> Iterator[Packet]:
        spoilt, alarms = False, [False, False]
        ahead = itertools.chain(self._video(), [(None, False)])
        for (packet, alarm), (after, _) in itertools.pairwise(ahead):
            assert packet is not None
            doubted, broken = alarm, alarm and not packet.is_keyframe
            if self.unsteady:
                # MPEG's alarm comes with the packet before the broken one. A join sets it off
                # too, so where a keyframe is next, the decoder alone judges the broken one.
                doubted, broken = any(alarms), alarms[0] and not (after and after.is_keyframe)
                alarms = [alarm, alarms[0]]
            self._run_on(packet, after)
            spoilt = broken or (spoilt and not packet.is_keyframe)
            if (time := self.time(packet)) is not None and not packet.is_discard:
                usual = 1.5 * self.step if packet.is_keyframe else max(0.5, 2 * self.step)
                if doubted and time > self._latest + usual:
                    self.damage.fault(self.end)
                if packet.is_keyframe:
                    self.damage.keyframe(time)
                if broken or (spoilt and time < self._latest):
                    self.damage.fault(time)
                if not time <= self._latest:
                    self._latest = time
                    self.end = time + ((packet.duration or 0) * self.tick or self.step)
            yield packet

    def _run_on(self, packet: Packet, after: "Packet | None") -> None:
        """Restamp the packet, so that it follows the others even where the clock jumps."""
        if packet.pts is not None and not (self.by_storage or packet.is_discard):
            leap = self.seconds(packet.pts + self._shift) - self._latest
            far = self.unsteady and abs(leap) > max(JUMP, 20 * self.step)
            if far and 0 < leap < LONGEST_LOSS and not packet.is_keyframe and after and after.pts:
                # A recorder starts anew with a keyframe. So data is lost, or one stamp is wrong.
                far = abs(after.pts - packet.pts) * self.tick > JUMP
            if far or (packet.is_keyframe and leap < -self.step):
                self._shift -= round((leap - self.step) / self.tick)
                if 0 < leap < WRAP / 2 and packet.is_keyframe:
                    self.jumps.append((self.end, leap - self.step))
        if self._shift:
            packet.pts = None if packet.pts is None else packet.pts + self._shift
            packet.dts = None if packet.dts is None else packet.dts + self._shift

    def _video(self) -> Iterator[tuple[Packet, bool]]:
        """Yield the stream's packets, and whether the file showed a fault on the way to each."""
        reached, place, alarm = 0.0, math.inf, False
        entries = self._stream.index_entries if self.by_storage else ()
        stamps, missed = {entry.pos + AVI_HEADER: entry.timestamp for entry in entries}, 0
        framed = "matroska" in self._container.format.name
        for packet in self._read():
            if packet is None:
                alarm = True
                continue
            if packet.pts is not None:
                end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                # Matroska's reader passes over a damaged stretch without a word.
                skipped = framed and (packet.pos or 0) > place + FRAMING_BYTES
                alarm |= skipped and end > reached + 1.5 * self.step
                reached = max(reached, end)
            place = max(packet.pos or 0, place if place < math.inf else 0) + packet.size
            if packet.size and packet.stream_index == self._stream.index:
                # AVI's reader counts the frames that it finds. Its index knows of those it missed.
                stamp = stamps.get(packet.pos or 0, packet.dts)
                alarm |= packet.is_corrupt or (stamp or 0) - (packet.dts or 0) > missed
                if stamp is not None and packet.dts is not None and stamp >= packet.dts:
                    missed, packet.dts = stamp - packet.dts, stamp
                if self.unsteady or not packet.is_corrupt:
                    yield packet, alarm  # type: ignore[misc]
                    alarm = False
        stated = (self._container.duration or 0) / av.time_base
        if self.by_storage:
            stated = self._stream.frames * self.tick
        short = 0 < reached + missed * self.tick < stated - max(0.5, 2 * self.step)
        self.cut_short = not self.unsteady and (alarm or short)

    def _read(self) -> Iterator["av.Packet[Stream] | None"]:
        """Yield every packet of the file, and None where reading failed."""
        failures = 0
        while failures < RETRIES:
            try:
                for packet in self._container.demux():
                    failures *= not packet.size
                    yield packet
                return
            except av.FFmpegError:
                failures += 1
                yield None
