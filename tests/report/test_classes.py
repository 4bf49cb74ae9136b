"""Findings, an instrument with no name, and each class's threshold, in a scripted report."""

import json
import shutil

import pytest

from report.scripted import Scripted, frames
from zoo.captioner import Captioner
from zoo.data.scene import ANY_INSTRUMENT, Fact
from zoo.facts.lexicon import Lexicon, LexiconFile
from zoo.facts.records import ClassRecord, FactCalibration, OperatingPoint
from zoo.interfaces import Answer, Candidate
from zoo.model.config import Config
from zoo.recipe import Component
from zoo.report.cases.search import find
from zoo.report.report import read_report

WORDS = LexiconFile(
    description="Ward 7",
    instruments={"ligasure": ("vessel sealer",), "scissors": ("shears",), "stapler": ()},
    findings={"bleeding": ("haemorrhage",)},
)
SOME, LIGASURE = Fact(ANY_INSTRUMENT), Fact("ligasure")
BELIEFS = {
    "l": {SOME: 0.99, LIGASURE: 0.7},
    "b": {SOME: 0.99, LIGASURE: 0.7, Fact.of_finding("bleeding"): 0.8},
    "s": {SOME: 0.99, Fact("scissors"): 0.8},
    "S": {SOME: 0.99, Fact("scissors"): 0.95},
    "t": {SOME: 0.5, Fact("stapler"): 0.99},
}
THRESHOLDS = {
    ("instrument", "ligasure"): 0.6,
    ("instrument", "scissors"): 0.9,
    ("instrument", "stapler"): 1,
    ("unnamed", ""): 0.7,
    ("finding", "bleeding"): 0.7,
}


class Believing(Scripted):
    def _answer(self, mark):
        sentence = "a vessel sealer is idle" + " and there is haemorrhage" * (mark == "b")
        return Answer([Candidate(sentence, -0.1)], beliefs=BELIEFS[mark])


def report_of(script, out, calibrated=True):
    counts = {"present": 50, "stated": 40, "precision": 0.9}
    classes = [
        ClassRecord(kind=k, name=n, threshold=t, **counts) for (k, n), t in THRESHOLDS.items()
    ]
    said = {"precision": 0.9, "instruments": 1, "verbs": 0, "targets": 0, "stated": 100}
    facts = FactCalibration(
        lexicon=WORDS,
        source="heads",
        curves=[(1, 0)] * 3,
        class_curves={ANY_INSTRUMENT: (1, 0)},
        min_precision=0.85,
        points=[OperatingPoint(threshold=0.6, aim=0.85, reached=True, classes=classes, **said)],
    )
    config = Config(model=Component(name="scripted"), facts=facts if calibrated else None)
    config = config.with_lexicon(Lexicon("doe", WORDS, "a test")).described(name="colon")
    network = Believing(script)
    return Captioner(config, network.vocabulary, network).report(frames(len(script)), out, fps=1)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    script = "l" * 8 + "b" * 8 + "ssssSsss" + "t" * 8 + "S" * 8
    report_of(script, out := tmp_path_factory.mktemp("classes") / "out")
    return out


def moments(out, query):
    return [(m.start, m.end, m.text) for match in find(out, query) for m in match.moments]


def test_each_class_is_stated_from_its_own_threshold_and_totalled_apart(out):
    report = read_report(out)
    assert [(segment.start, segment.text) for segment in report.segments] == [
        (0, "a ligasure is in view"),
        (8, "a ligasure is in view and there is bleeding"),
        (16, "an instrument is in view"),
        (24, ""),
        (32, "scissors are in view"),
    ]
    stored = json.loads((out / "report.json").read_text())
    assert report.to_json() == stored
    totals = stored["seconds_by"]
    assert totals["instrument"] == {"ligasure": 16, "scissors": 8}
    assert (totals["finding"], totals["unnamed"]) == ({"bleeding": 8}, {"an instrument": 8})
    text = (out / "report.md").read_text()
    assert "| scissors | 90% | 50 | 40 | 90% |" in text
    assert "wrong about them too often: stapler." in text


def test_the_search_knows_the_users_synonyms_and_passes_over_one_frame_of_scissors(out):
    assert moments(out, "haemorrhage") == [(8, 16, "bleeding")]
    assert moments(out, "vessel sealer") == [(0, 16, "ligasure")]
    assert moments(out, "scissors") == [(32, 40, "scissors")]
    assert moments(out, "an instrument") == [(16, 24, "an instrument")]
    assert moments(out, "stapler") == []


def test_the_users_lexicon_stays_in_private(out, tmp_path):
    sent = shutil.copytree(out, tmp_path / "sent", ignore=shutil.ignore_patterns("private"))
    for file in sent.iterdir():
        assert not any(word in file.read_text() for word in ("Ward 7", "doe-", '"doe"', "shears"))
    assert moments(sent, "bleeding") == [(8, 16, "bleeding")]


def test_a_model_that_is_not_calibrated_is_read_with_the_lexicon_that_it_carries(tmp_path):
    report = report_of("l" * 8 + "b" * 8, tmp_path / "out", calibrated=False)
    totals = [(total.name, total.seconds) for total in (*report.instruments, *report.findings)]
    assert totals == [("ligasure", 16), ("bleeding", 8)]
    assert [moment[:2] for moment in moments(tmp_path / "out", "bleeding")] == [(8, 16)]
