"""The videos of narration.py: CholecT50's real frames, with synthetic speech and noise.

Most sentences are templated from the labels of the frames on screen. The remarks between them bring
in the lexicon's other terms, and say nothing of the picture. A model wrote them, and no surgeon.
"""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image
from piper import PiperVoice, SynthesisConfig
from scipy import signal

from zoo.data.sample import Sample
from zoo.facts.lexicon import load_lexicon
from zoo_plugins.datasets.cholect50 import VERBS, CholecT50

Sound = NDArray[np.float64]
RATE, SIZE, SENTENCES = 22_050, (424, 240), 21

TUNING = (
    "Use the {tool} to {verb} the {target}.",
    "Here the {tool} {be} {doing} the {target}.",
    "Next, {verb} the {target} with the {tool}.",
)
TESTING = (
    "Now we {verb} the {target} with the {tool}.",
    "Take the {tool} and {verb} the {target}.",
    "You can see the {tool} {doing} the {target}.",
    "With the {tool}, gently {verb} the {target}.",
    "Keep {doing} the {target}, using the {tool}.",
)


@dataclass(frozen=True)
class Narrator:
    voice: str
    templates: Sequence[str]
    remarks: Sequence[str]
    pauses: Sequence[float] = (0.5, 0.8, 1.2, 2, 4, 9)
    pace: float = 1.0
    suction: float | None = None
    """How many decibels the speech is louder than suction, which runs half of the time."""
    echo: bool = False


NARRATORS = {
    "VID68": Narrator(
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
        TUNING,
        (
            "The omentum covers the gut on this side.",
            "Thank you, Doctor, that is a much better view.",
            "When the peritoneum is open on both sides, and the fat has been cleared away, "
            "the cystic pedicle comes into view.",
            "Good.",
            "Have the clip applier and the scissors ready.",
            "Aspirate the fluid with the irrigator.",
            "An adhesion to the abdominal wall can hide a blood vessel.",
        ),
        pauses=(0.4, 0.5, 0.8, 1.2, 2, 4, 9),
        suction=10,
    ),
    "VID70": Narrator(
        "en/en_US/john/medium/en_US-john-medium",
        TESTING,
        (
            "Never pull hard on the omentum, because it bleeds.",
            "This patient has had several attacks over the past year.",
            "Before the clipper comes in, make sure that only two structures enter the "
            "gallbladder, and that the lower third of the cystic plate is free.",
            "Move the camera back a little.",
            "We irrigate until the fluid is clear.",
            "Keep the hook away from the gut.",
            "The specimen bag goes in through the upper port.",
        ),
    ),
    "VID74": Narrator(
        "en/en_GB/cori/high/en_GB-cori-high",
        TESTING,
        (
            "These adhesions are thin, so the scissors will do.",
            "What do you see behind the cystic artery?",
            "If a small blood vessel starts to ooze, press on it first, and then coagulate it "
            "with the bipolar forceps.",
            "That looks fine.",
            "Score the peritoneum close to the liver.",
            "The irrigator can also lift the omentum.",
            "Watch the abdominal wall as each port comes out.",
        ),
        suction=10,
    ),
    "VID75": Narrator(
        "en/en_US/john/medium/en_US-john-medium",
        TESTING,
        (
            "A short cystic pedicle makes this harder.",
            "Slow down here.",
            "We leave two clips on the cystic duct, and cut between them and the third, so that "
            "nothing leaks afterwards.",
            "Tilt the table to the left, please.",
            "Aspirate under the liver before you finish.",
            "The peritoneum is thick and inflamed.",
            "Pack the gallbladder into the specimen bag.",
        ),
        pauses=(0.3, 0.4, 0.6),
        pace=0.9,
        echo=True,
    ),
}


def _script(narrator: Narrator, samples: Sequence[Sample]) -> Iterator[tuple[str, int]]:
    """Yield sentences, each with the frame at which it begins. Rare facts are said first."""
    lexicon, said = load_lexicon("cholecystectomy"), Counter[object]()
    templates, remarks = itertools.cycle(narrator.templates), iter(narrator.remarks)
    for number, part in enumerate(np.array_split(range(len(samples)), SENTENCES)):
        facts = [(f, n) for n in part for f in lexicon.read(samples[n].references[0]) if f.target]
        if number % 3 == 1:
            yield next(remarks), part[0]
        elif facts:
            fact, frame = min(facts, key=lambda found: (said[found[0]], found))
            said[fact] += 1
            tool, verb, target = (str(name).replace("_", " ") for name in fact)
            be, target = "are" if tool == "scissors" else "is", target.removesuffix(" cavity")
            parts = {"tool": tool, "verb": verb, "doing": VERBS[verb], "target": target, "be": be}
            yield next(templates).format(**parts), frame


def _power(sound: Sound) -> float:
    return float(np.sqrt(np.mean(sound**2)))


def suction(seconds: float, random: np.random.Generator) -> Sound:
    """A hiss that slurps and whistles, a pump's hum, and a monitor's beep. Its power is 1."""
    time = np.arange(round(seconds * RATE)) / RATE

    def noise(band: float | tuple[float, float]) -> Sound:
        kind = "bandpass" if isinstance(band, tuple) else "lowpass"
        filters = signal.butter(2, band, kind, fs=RATE, output="sos")
        sound: Sound = signal.sosfilt(filters, random.normal(size=len(time)))
        return sound / _power(sound)

    slurp = noise((300, 1500)) * np.maximum(noise(12), 0)
    whistle = 0.3 * np.sin(2 * np.pi * np.cumsum(1800 + 200 * noise(1)) / RATE)
    beep = np.sin(2 * np.pi * 880 * time) * (time % 0.85 < 0.12)
    sound: Sound = (
        noise((800, 7000)) + slurp + whistle + beep + 0.3 * np.sin(2 * np.pi * 100 * time)
    )
    return sound / _power(sound)


def write_video(file: Path, frames: Sequence[object], sound: Sound) -> None:
    """Write H.264 with a frame each second, and stereo AAC."""
    with av.open(str(file), "w") as container:
        video = container.add_stream("libx264", 1, {"preset": "veryfast", "crf": "18"})
        video.width, video.height = SIZE
        audio = container.add_stream("aac", RATE, layout="stereo")
        for second, frame in enumerate(frames):
            with Image.open(str(frame)) as image:
                picture = av.VideoFrame.from_ndarray(np.array(image.convert("RGB").resize(SIZE)))
            container.mux(video.encode(picture))
            if len(part := sound[second * RATE : (second + 1) * RATE].astype(np.float32)):
                piece = av.AudioFrame.from_ndarray(np.stack([part, part]), "fltp", "stereo")
                piece.rate, piece.pts = RATE, second * RATE
                container.mux(audio.encode(piece))
        container.mux([*video.encode(), *audio.encode()])


def narrate(file: Path, narrator: Narrator, samples: Sequence[Sample]) -> None:
    """Write the video, and beside it each sentence with its true times."""
    onnxruntime.set_seed(0)
    hf_hub_download("rhasspy/piper-voices", f"{narrator.voice}.onnx.json")
    voice = PiperVoice.load(hf_hub_download("rhasspy/piper-voices", f"{narrator.voice}.onnx"))
    random, pace = np.random.default_rng(int(file.stem[3:])), SynthesisConfig(None, narrator.pace)
    sound, truth, frames = np.zeros(3 * RATE), [], [samples[0].image] * 3
    for text, frame in _script(narrator, samples):
        speech = np.concatenate([part.audio_float_array for part in voice.synthesize(text, pace)])
        first, *_, last = np.flatnonzero(np.abs(speech) > 0.02)
        speech = 0.05 * speech[first:last] / _power(speech[first:last])
        truth.append((len(sound) / RATE, (len(sound) + len(speech)) / RATE, text))
        sound = np.concatenate(
            [sound, speech, np.zeros(int(RATE * random.choice(narrator.pauses)))]
        )
        shown = range(frame, frame + len(sound) // RATE + 1 - len(frames))
        frames += [samples[min(n, len(samples) - 1)].image for n in shown]
    if narrator.echo:  # It dies away in half a second, and holds a third of the direct energy.
        tail = random.normal(size=RATE // 2) * 1e-3 ** np.linspace(0, 1, RATE // 2)
        sound += signal.fftconvolve(sound, tail / np.sqrt(3 * tail @ tail))[: len(sound)]
    if narrator.suction is not None:
        running = np.arange(len(sound)) / RATE % 20 < 10
        sound += (
            0.05 * 10 ** (-narrator.suction / 20) * suction(len(sound) / RATE, random) * running
        )
    write_video(file, frames, sound + 5e-4 * random.normal(size=len(sound)))
    file.with_suffix(".json").write_text(json.dumps(truth), "utf-8")


def make_videos(data: Path, folder: Path, names: Sequence[str]) -> None:
    """Make those that are not there yet. A name is an operation's, `silence` or `suction`."""
    folder.mkdir(parents=True, exist_ok=True)
    samples = list(itertools.chain(*CholecT50().read(data, "image").splits.values()))
    for name in names:
        if (file := folder / f"{name}.mp4").exists():
            continue
        if name in NARRATORS:
            narrate(file, NARRATORS[name], [sample for sample in samples if sample.group == name])
        else:
            sound = 0.1 * suction(60, np.random.default_rng(0)) * (name == "suction")
            write_video(file, [sample.image for sample in samples[:60]], sound)
