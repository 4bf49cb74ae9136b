from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

RATE = 16_000


@pytest.fixture(scope="session")
def spoken():
    """Synthetic speech, by Piper's public-domain voice en_US-ljspeech-medium, in three sentences.

    0.0-2.1 s: Use the grasper to lift the gallbladder.
    3.0-4.5 s: Thank you, Doctor Miller.
    6.0-8.0 s: Now dissect the cystic duct.
    """
    with av.open(str(Path(__file__).with_name("synthetic.ogg"))) as container:
        resampler = av.AudioResampler("flt", "mono", RATE)
        pieces = (piece for frame in container.decode() for piece in resampler.resample(frame))
        return np.concatenate([piece.to_ndarray()[0] for piece in pieces])


@pytest.fixture
def talkie(films, tmp_path, monkeypatch):
    """Write a film of five frames a second. Each track maps times to sound, with gaps between."""
    monkeypatch.chdir(tmp_path)

    def talkie(name, seconds, *tracks, right=1, clock=0):
        (path := Path(name)).parent.mkdir(exist_ok=True)
        codec = {".mkv": "pcm_s16le", ".ts": "mp2", ".mp4": "aac"}[path.suffix]
        stamp_each = {"pes_payload_size": "0"} if path.suffix == ".ts" else {}
        with av.open(name, "w", options=stamp_each) as container:
            video = container.add_stream("libx264", 5, {"preset": "ultrafast"})
            video.height, video.width = films.picture(0).shape[:2]
            streams = [container.add_stream(codec, RATE, layout="stereo") for _ in tracks]
            packets = []
            for number in range(5 * seconds):
                frame = av.VideoFrame.from_ndarray(films.picture(number))
                frame.pts, frame.time_base = 5 * clock + number, Fraction(1, 5)
                packets += video.encode(frame)
            for stream, track in zip(streams, tracks, strict=True):
                for time, sound in track.items():
                    for first in range(0, len(sound), 1600):
                        part = np.float32([[1], [right]]) * np.float32(sound[first : first + 1600])
                        frame = av.AudioFrame.from_ndarray(part, "fltp", "stereo")
                        frame.rate, frame.pts = RATE, round((clock + time) * RATE) + first
                        packets += stream.encode(frame)
            packets += [packet for stream in (video, *streams) for packet in stream.encode()]
            container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
        return path

    return talkie
