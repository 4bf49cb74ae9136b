"""Where someone speaks, by Silero's voice detector. Whisper is shown nothing else.

Given silence or noise, Whisper makes up sentences, most readily from its prompt.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from zoo.importers.speech.sound import RATE, Samples, Tape
from zoo.video.packets import Span

STEP = 512
"""The detector gives a probability for each so many samples."""
BLOCK, LEAD_IN = 512 * STEP, 64 * STEP
MOST_GAIN = 100
LONGEST = 14
"""Seconds. Longer speech is cut at its best pause, so that two such parts overfill no window."""
MARGIN = 0.3
"""The detector misses soft beginnings and ends, so Whisper hears these seconds around them."""


@dataclass(frozen=True)
class Utterance:
    """Speech between two pauses. Times are seconds from the recording's start."""

    start: float
    end: float
    sound: Samples
    """With a margin on both sides."""
    sound_start: float

    @property
    def seconds(self) -> float:
        return len(self.sound) / RATE

    def since(self, time: float) -> "Utterance":
        if time <= self.start:
            return self
        return Utterance(
            time, self.end, self.sound[round((time - self.sound_start) * RATE) :], time
        )


def loud(sound: Samples) -> Samples:
    """Bring sound to a usual level. A microphone across the room is faint, and a click is not."""
    level = float(np.quantile(np.abs(sound), 0.995)) if len(sound) else 0
    louder: Samples = np.clip(sound * (0.4 / max(level, 0.4 / MOST_GAIN)), -1, 1)
    return louder


def find_speech(sound: Iterable[Samples]) -> list[Span]:
    """Return when each utterance starts and ends."""
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # Importing it leaves torch with one.
    detector, tape, chances = silero_vad.load_silero_vad(sequence=True), Tape(sound), []
    for start in itertools.count(0, BLOCK):
        lead = min(start, LEAD_IN)
        if len(block := tape.cut(start - lead, start + BLOCK)) <= lead:
            break
        chances += detector.audio_forward(loud(block))[lead // STEP :].tolist()
    spans = silero_vad.get_speech_timestamps_from_probs(
        chances,
        max_speech_duration_s=LONGEST,
        min_silence_duration_ms=200,
        min_speech_duration_ms=150,
    )
    return [(span["start"] / RATE, span["end"] / RATE) for span in spans]


def utterances(sound: Iterable[Samples], spans: Sequence[Span]) -> Iterator[Utterance]:
    tape, between = Tape(sound), [(a[1] + b[0]) / 2 for a, b in itertools.pairwise(spans)]
    for (start, end), low, high in zip(spans, [0, *between], [*between, math.inf], strict=False):
        first, last = max(start - MARGIN, low), min(end + MARGIN, high)
        yield Utterance(start, end, tape.cut(round(first * RATE), round(last * RATE)).copy(), first)
