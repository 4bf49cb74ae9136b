"""A video's sound as one channel, on the clock by which its frames are found."""

import bisect
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from zoo.errors import ZooError, counted
from zoo.video.packets import RETRIES, Packets
from zoo.video.reader import opened

Samples = NDArray[np.float32]

RATE = 16_000
DRIFT = 0.1
"""Sound that is stamped further than these seconds from where it would follow on is moved there."""
LEAP = 3.0
"""MPEG stores sound within these seconds of its picture. Beyond that, its clock has jumped."""


def tracks(file: Path, stream: int | None) -> list[int]:
    """Return the numbers of the audio tracks that can be decoded, with a player's choice first."""
    with opened(file, stream) as (container, _):
        audio = container.streams.audio
        usable = [number for number, track in enumerate(audio) if track.codec_context is not None]
        if audio and not usable:
            raise ZooError(
                f"{file}: its {counted(len(audio), 'audio track')} cannot be decoded. Convert the "
                "sound to AAC."
            )
        return sorted(usable, key=lambda n: not audio[n].disposition & Disposition.default)


def _landmarks(file: Path, stream: int | None) -> list[tuple[int, float]]:
    """Where the clock may jump, return the picture's time at some places in the file."""
    found: list[tuple[int, float]] = []
    with opened(file, stream) as (container, video):
        packets = Packets(container, video)
        for packet in packets if packets.unsteady else ():
            time = packets.time(packet)
            if packet.pos is not None and time is not None:
                found += [(packet.pos, time)] * (not found or time > found[-1][1] + 0.5)
    return found


def _frames(container: InputContainer, track: int) -> Iterator[tuple[int | None, av.AudioFrame]]:
    """Yield what can be decoded, with its place in the file. Damage leaves a gap."""
    for _ in range(RETRIES):
        with suppress(av.FFmpegError):
            for packet in container.demux(container.streams.audio[track]):
                with suppress(av.FFmpegError):
                    yield from ((packet.pos, frame) for frame in packet.decode())
            return


def _stamped(file: Path, track: int, stream: int | None) -> Iterator[tuple[float, Samples]]:
    """Yield pieces of stereo, [n, 2], each with its time."""
    landmarks, shift, end, form = _landmarks(file, stream), 0.0, 0.0, None
    with opened(file, stream) as (container, _):
        origin = (container.start_time or 0) / av.time_base
        for place, frame in _frames(container, track):
            time = end if frame.time is None else frame.time - origin + shift
            if landmarks and place is not None:
                near = landmarks[max(bisect.bisect(landmarks, (place, 0)) - 1, 0)][1]
                if abs(time - near) > LEAP:
                    meant = end if abs(end - near) < LEAP else near
                    shift, time = shift + meant - time, meant
            if form != (form := (frame.format.name, frame.layout.name, frame.rate)):
                resampler = av.AudioResampler("flt", "stereo", RATE)
            end, frame.pts = time + frame.samples / frame.rate, None
            for piece in resampler.resample(frame):
                yield time, np.nan_to_num(piece.to_ndarray().reshape(-1, 2), posinf=0, neginf=0)


def _mono(stereo: Samples) -> Samples:
    """A microphone that is wired to both sides in opposite phase would cancel in their sum."""
    both, apart = stereo.mean(1), (stereo[:, 0] - stereo[:, 1]) / 2
    mono: Samples = apart if apart @ apart > 4 * (both @ both) else both
    return mono


def _silence(count: int) -> Iterator[Samples]:
    return (np.zeros((min(RATE, count - n), 2), np.float32) for n in range(0, count, RATE))


def _continuous(
    starts: Mapping[Path, float], length: float, track: int, stream: int | None
) -> Iterator[Samples]:
    done = 0
    for (file, start), end in zip(
        starts.items(), [*list(starts.values())[1:], length], strict=True
    ):
        for time, piece in _stamped(file, track, stream) if track in tracks(file, stream) else ():
            gap = round((start + time) * RATE) - done
            if start + time >= end or gap < -DRIFT * RATE:
                continue
            for part in (*_silence(gap if gap > DRIFT * RATE else 0), piece):
                done += len(part)
                yield part


def read_sound(
    starts: Mapping[Path, float], length: float | None, track: int, stream: int | None = None
) -> Iterator[Samples]:
    """Yield a recording's sound from time 0, a second or so at once, with silence in its gaps.

    `starts` says when each chapter begins. Sound that outlasts the picture is left out.
    """
    held, count = [], 0
    for piece in _continuous(starts, length or math.inf, track, stream):
        held.append(piece)
        if (count := count + len(piece)) >= RATE:
            yield _mono(np.concatenate(held))
            held, count = [], 0
    if held:
        yield _mono(np.concatenate(held))


class Tape:
    """Cuts parts from sound that is read once, and forgets all that lies before the last one."""

    def __init__(self, sound: Iterable[Samples]) -> None:
        self._sound, self._held, self._first = iter(sound), np.zeros(0, np.float32), 0

    def cut(self, start: int, end: int) -> Samples:
        """Return these samples, or as many as there are. From call to call, `start` must ascend."""
        while True:
            past = min(start - self._first, len(self._held))
            self._held, self._first = self._held[past:], self._first + past
            if self._first + len(self._held) >= end or (more := next(self._sound, None)) is None:
                return self._held[: end - start]
            self._held = np.concatenate([self._held, more])
