"""Synthetic H.264 recordings, made from still frames."""

import itertools
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from zoo.data.images import open_image

FPS = 25
BITS_A_PIXEL = 0.15
"""About 8 Mbit/s at 1080p. The time to decode grows with it."""


def encode(files: Sequence[Path], out: Path, seconds: int, height: int) -> None:
    """Each picture pans for a second, under a camera's grain, so that no two frames are alike."""
    width = height * 16 // 9 // 2 * 2
    grain = np.random.default_rng(0).integers(0, 8, (height + FPS * 7, width, 1), np.uint8)
    with av.open(str(out), "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast", "g": str(2 * FPS)})
        stream.width, stream.height = width, height
        stream.bit_rate = round(BITS_A_PIXEL * width * height * FPS)
        for file in itertools.islice(itertools.cycle(files), seconds):
            picture = np.asarray(open_image(file).resize((width + FPS, height))).clip(0, 247)
            for shift in range(FPS):
                pixels = picture[:, shift : shift + width] + grain[7 * shift :][:height]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(stream.encode())


def repeat(clip: Path, out: Path, seconds: int, times: int) -> None:
    """Copy the clip's packets again and again, which costs no encoding."""
    with av.open(str(clip)) as first, av.open(str(out), "w") as container:
        stream = container.add_stream_from_template(first.streams.video[0])
        for turn in range(times):
            with av.open(str(clip)) as source:
                for packet in source.demux(video=0):
                    if packet.pts is not None and packet.dts is not None:
                        offset = round(Fraction(turn * seconds) / packet.time_base)
                        packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                        packet.stream = stream
                        container.mux(packet)


def described(clip: Path) -> str:
    with av.open(str(clip)) as container:
        stream, rate = container.streams.video[0], (container.bit_rate or 0) / 1e6
        return f"H.264, {stream.width}x{stream.height}, {FPS} frames a second, {rate:.1f} Mbit/s"
