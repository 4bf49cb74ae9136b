"""A model that says what a script tells it to, of frames that show their own number."""

import threading
from types import SimpleNamespace

import torch
from PIL import Image

from films import Films
from zoo.captioner import Captioner
from zoo.data.images import open_image
from zoo.data.scene import Fact
from zoo.facts.lexicon import load_lexicon
from zoo.facts.records import FactCalibration, Familiarity, OperatingPoint
from zoo.interfaces import Answer, Candidate, Model
from zoo.model import familiarity
from zoo.model.config import Config
from zoo.phases import Course, Event, Phase, Procedure, Sighting
from zoo.recipe import Component
from zoo.text import SPECIAL_WORDS, TextRules, Vocabulary

AWKWARD = "<script>alert(1)</script> a|b *c* [d](e) --> 50%_a&b'\"\n\nnext"
GUESS = "the hook is dissecting the liver"
BOX = (0.25, 0.5, 0.75, 0.9)
MARKS = {
    "h": (("hook", "dissect", "liver"), (0.9, 0.72, 0.2)),
    "D": (("hook", "dissect", "cystic_duct"), (0.9, 0.8, 0.7)),
    "c": (("clipper", "clip", "cystic_duct"), (0.9, 0.3, 0.2)),
    "C": (("clipper", "clip", "cystic_duct"), (0.9, 0.8, 0.7)),
    "?": (("hook", "dissect", "liver"), (0.3, 0.2, 0.1)),
    "U": (("hook", "dissect", "liver"), (0.99, 0.99, 0.99)),
}
"""A fact, and the chance of each depth of it. `U` is unfamiliar, however sure the model is."""


class Scripted(Model):
    def __init__(self, script):
        super().__init__(Vocabulary(SPECIAL_WORDS, TextRules()))
        self.script, self.turns = script, threading.Semaphore(10**6)
        self.add_module(familiarity.KEY, familiarity.Distance(2, 1))

    def _answer(self, mark):
        parts, chances = MARKS[mark]
        return Answer(
            [Candidate(GUESS if parts[0] == "hook" else "the clipper is clipping", -0.1)],
            [(parts[0], BOX), ("scissors", BOX), ("gallbladder", BOX)],
            {Fact(*parts[: depth + 1]): chance for depth, chance in enumerate(chances)},
            torch.full([2], 100.0 * (mark == "U")),
        )

    def answer(self, batch, search, count, generator):
        assert self.turns.acquire(timeout=60)
        numbers = (Films.number(open_image(sample.image)) for sample in batch.samples)
        return [self._answer(self.script[number % len(self.script)]) for number in numbers]


def scripted(script, calibrated=True):
    """A mark a frame. It states facts from 0.6, of which 0.8 are true, or from 0.85 for 0.95."""
    said = {"instruments": 1, "verbs": 1, "targets": 1, "stated": 100}
    facts = FactCalibration(
        lexicon=load_lexicon("cholecystectomy").file,
        source="heads",
        curves=[(1, 0)] * 3,
        min_precision=0.75,
        points=[
            OperatingPoint(threshold=0.6, precision=0.8, **said),
            OperatingPoint(threshold=0.85, precision=0.95, **said),
        ],
    )
    config = Config(
        model=Component(name="scripted"),
        facts=facts if calibrated else None,
        familiarity=Familiarity(channels=2, rank=1, limit=10),
    ).described(name="scripted", lexicon="cholecystectomy")
    network = Scripted(script)
    return Captioner(config, network.vocabulary, network)


def frames(count):
    return [Image.fromarray(Films.picture(number)) for number in range(count)]


def holds_a_picture(file):
    return any(mark in file.read_bytes() for mark in (b"JFIF", b"\x89PNG", b";base64,"))


PROCEDURE = Procedure(
    name="toy operation",
    phases={
        "opening_up": {},
        "dissection": {"instruments": ("hook", "bipolar")},
        "division": {"instruments": ("clipper", "scissors")},
        "washing": {},
    },
    events={
        "clipping": {"cue": "clipper", "phase": "division"},
        "cutting": {"cue": "scissors", "phase": "division"},
    },
    orders=[(("opening_up", "dissection", "division", "washing"), 5)],
    lengths={
        "opening_up": (30, 40, 50),
        "dissection": (100, 120, 200),
        "division": (60, 90, 120),
        "washing": (40, 60, 80),
    },
)
COURSE = Course(
    phases=(
        Phase("opening_up", 0, 40, 0.9),
        Phase("dissection", 40, 200, 0.9, (Sighting("hook", 100), Sighting("bipolar", 150))),
        Phase("division", 200, 300, 0.8, (Sighting("clipper", 210),), 170, 230),
        Phase("washing", 300, 360, 0.7),
    ),
    events=(
        Event("clipping", 200, 220, 0.9, 210),
        Event("clipping", 240, 250, 0.9, 240),
        Event("cutting", 260, 270, 0.8, 260),
    ),
    whole=True,
)
"""Of six minutes, with a frame each ten seconds."""
TEMPLATE = """
format_version = 1
opening = ["Indication"]
closing = ["Complications"]
phases.division.blanks = ["Structures divided"]
instruments.clipper = "clip applier"
clip = { title = "Before the cut", events = ["cutting", "clipping"], before = 120, after = 30 }
"""


class Tracked(Captioner):
    """It finds the course that it is told to. Any frame with a clipper may show an event."""

    procedure = PROCEDURE

    def phase_tracker(self):
        return SimpleNamespace(
            add=lambda time, caption: caption and "clipper" in caption.guess,
            course=lambda: self.course,
        )


def tracked(course=COURSE, template=TEMPLATE):
    plain = scripted("?hh" + "hhDDD" * 3 + "hh" + "cccCCCcccc" + "hhh???")
    model = Tracked(plain.config, plain.vocabulary, plain.network)
    model.course, model.note_template = course, template
    return model
