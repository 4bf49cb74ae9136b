"""Opening a video file, and choosing its main picture."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import av.logging
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from zoo import limits
from zoo.errors import ZooError, some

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
    try:
        # A playlist under a video's name must not make FFmpeg reach the network.
        options = {"protocol_whitelist": "file"}
        container = av.open(str(path.absolute()), options=options, metadata_errors="replace")
    except (av.FFmpegError, OSError) as error:
        raise ZooError(
            f"{path}: not a readable video ({error.strerror}). Check that it plays, and that it "
            "was copied whole."
        ) from None
    with container:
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
