"""`zoo data import --speech`, on synthetic films with synthetic speech."""

import csv
import importlib.util
import itertools
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
from PIL import Image

from zoo.importers.datasets import load_data
from zoo.importers.speech.sound import RATE
from zoo.importers.speech.whisper import Word

LIFT, THANKS, DISSECT = SAID = (
    "Use the grasper to lift the gallbladder.",
    "Thank you, Doctor Miller.",
    "Now dissect the cystic duct.",
)
IMPORT = ("data", "import", "videos", "--out", "out")


class Reciter:
    """Stands in for Whisper, and knows the words and the times of `spoken` by heart."""

    terms = ()

    def __init__(self, *_):
        pass

    def is_proper(self, word):
        return False

    def listen(self, sound):
        return SimpleNamespace(seconds=9, is_speech=True, language="en", sure_of_language=True)

    def write(self, heard, language, prompted):
        return [
            Word(f" {word}", time + 0.1 * n)
            for text, time in zip(SAID, (1, 3.6, 6), strict=True)
            for n, word in enumerate(text.split())
        ]


@pytest.fixture
def reciting(monkeypatch):
    monkeypatch.setattr("zoo.importers.speech.narration.Whisper", Reciter)


@pytest.fixture
def transcript(cli, talkie, spoken, reciting, monkeypatch):
    talkie("videos/case1.mkv", 12, {2: spoken})
    done = cli(*IMPORT, "--speech")
    assert done.status == 0, done.err
    monkeypatch.delattr(Reciter, "listen")  # Nothing may be transcribed again.
    return Path(done.out.strip())


def rows(file):
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def edit(file, old, new):
    file.write_text(file.read_text("utf-8").replace(old, new, 1), "utf-8")


def captions():
    """Each imported sentence, with the time of its first frame."""
    samples = itertools.chain(*load_data("out").splits.values())
    found = {s.references[0]: s.time for s in sorted(samples, key=lambda s: -s.time)}
    return pytest.approx(found, abs=0.2)


def test_the_smallest_whisper_hears_terms_on_time_and_no_noise(cli, talkie, spoken, films):
    noise = np.random.default_rng(0).normal(0, 0.1, 10 * RATE)
    talkie("videos/case1.mp4", 24, {1: np.concatenate([noise, np.zeros(RATE), spoken, noise / 99])})
    options = ("--whisper", "openai/whisper-tiny", "--lexicon", "cholecystectomy")
    heard = rows(Path(cli(*IMPORT, "--speech", *options).out.strip()))
    assert [row["maybe_names"] for row in heard] == ["", "Miller", ""]
    assert cli(*IMPORT, "--speech", "--reviewed").status == 0
    assert captions() == {LIFT: 12, DISSECT: 18}
    for sample in load_data("out").split("train"):
        with Image.open(sample.image) as image:
            assert films.number(image) == int(5 * sample.time)


def test_nothing_is_training_data_until_it_is_reviewed(cli, transcript):
    written = transcript.read_bytes()
    assert [row["caption"] for row in rows(transcript)] == list(SAID)
    assert "People say names aloud" in cli(*IMPORT, "--speech").err
    assert "nobody has reviewed" in cli(*IMPORT, "--captions", transcript).err
    assert "no manifest yet" in cli("data", "check", "out").err
    assert "none was reviewed" in cli(*IMPORT[:-1], "other", "--speech", "--reviewed").err
    assert not [*Path().glob("*/manifest.csv")]
    assert transcript.read_bytes() == written


def test_only_rows_that_were_passed_or_added_are_imported(cli, transcript):
    edit(transcript, "\nno,", "\nYes,")
    edit(transcript, ",1\n", ",1.0\n")
    transcript.write_text(transcript.read_text("utf-8") + ",0:11,,The liver is in view.\n", "utf-8")
    assert "left out 2 rows" in cli(*IMPORT, "--speech").err
    assert captions() == {LIFT: 2, "The liver is in view.": 11}


def test_a_name_that_is_still_there_needs_its_own_yes(cli, transcript):
    assert "row 3, which may still hold a name" in cli(*IMPORT, "--speech", "--reviewed").err
    assert captions() == {LIFT: 2, DISSECT: 8}


def test_edits_are_imported_and_kept_even_if_the_video_is_renamed(cli, transcript):
    edit(transcript, "Thank you, Doctor Miller.", "Hold it there.")
    edit(transcript, DISSECT, "")
    edited = transcript.read_bytes()
    Path("videos/case1.mkv").rename("videos/renamed.mkv")
    assert cli(*IMPORT, "--speech").out.strip() == str(transcript)
    assert cli(*IMPORT, "--speech", "--reviewed").status == 0
    assert captions() == {LIFT: 2, "Hold it there.": 5}
    assert f"--captions {transcript.parent}" in cli(*IMPORT, "--speech").err
    assert transcript.read_bytes() == edited


def test_a_transcript_that_was_saved_as_a_workbook_takes_its_place(cli, transcript):
    book = openpyxl.Workbook()
    for row in [rows(transcript)[0].keys(), rows(transcript)[2].values()]:
        book.active.append(list(row))
    book.save(transcript.with_suffix(".xlsx"))
    for way in (["--speech"], ["--captions", transcript.parent]):
        assert "Keep the one that you have edited" in cli(*IMPORT, *way, "--reviewed").err
    transcript.unlink()
    assert cli(*IMPORT, "--speech", "--reviewed").status == 0
    assert captions() == {DISSECT: 8}


def test_the_page_plays_each_sentence_and_saves_only_what_was_confirmed(cli, transcript, browser):
    page = browser.new_page()
    page.goto((transcript.parent / "private/label.html").resolve().as_uri())
    page.wait_for_function("() => document.querySelector('audio').duration > 0")
    assert page.evaluate("document.querySelector('audio').duration") == pytest.approx(2.7, abs=0.3)
    page.click("#keep")
    assert page.inner_text("#hint").endswith("May be a name: Miller")
    page.click("#skip")
    page.fill("#line", "Free the duct.")
    page.click("#keep")
    with page.expect_download() as saving:
        page.click("#save")
    saving.value.save_as(Path("corrections.csv").resolve())
    page.close()
    assert cli(*IMPORT, "--captions", "corrections.csv").status == 0
    assert captions() == {LIFT: 2, "Free the duct.": 8}
    assert "machine-transcribed" in load_data("out").caveats[0]


def test_a_sentence_may_run_from_one_chapter_into_the_next(cli, talkie, spoken, reciting):
    talkie("videos/case1_001.mkv", 4, {3: spoken[:RATE]})
    talkie("videos/case1_002.mkv", 9, {0: spoken[RATE:]})
    talkie("videos/mute.mkv", 2)
    done = cli(*IMPORT, "--speech")
    assert "mute.mkv has no audio track" in done.err
    assert [len(rows(Path(name))) for name in done.out.split()] == [1, 2]
    assert cli(*IMPORT, "--speech", "--reviewed").status == 0
    assert captions() == {LIFT: 3, DISSECT: 9}


def test_the_instruction_recipe_learns_from_it_and_its_card_says_so(cli, transcript):
    assert cli(*IMPORT, "--speech", "--reviewed").status == 0
    small = {"feature.backbone": "test_resnet", "feature.pretrained": "false", "feature.size": 32}
    small |= {"xe.epochs": 1, "scst.epochs": 1, "validation.share": 0}
    settings = [part for pair in small.items() for part in ("--set", "{}={}".format(*pair))]
    done = cli("train", "transformer-instructions", "--data", "out", "--out", "run", *settings)
    assert done.status == 0, done.err
    vocabulary = Path("run/vocab.json").read_text("utf-8").lower()
    assert "gallbladder" in vocabulary
    assert "miller" not in vocabulary
    assert "captions are machine-transcribed" in Path("run/README.md").read_text("utf-8")


def test_what_cannot_be_transcribed_says_why(cli, talkie, spoken, monkeypatch):
    def refusal(video, *flags):
        done = cli("data", "import", video, "--out", "out", *flags)
        assert done.status == 1
        assert not Path("out").exists()
        return done.err

    quiet = {0: np.zeros(3 * RATE)}
    mute, two = talkie("mute.mkv", 2), talkie("two.mkv", 3, quiet, {0: spoken[: 3 * RATE]})
    assert "mute.mkv has no audio track" in refusal(mute, "--speech")
    silent = refusal(two, "--speech")
    assert "No speech was heard in two.mkv" in silent
    assert "Choose another with --audio-track" in silent
    assert "no audio track 2. It has 0, 1" in refusal(two, "--speech", "--audio-track", 2)
    assert "is not a Whisper" in refusal(two, "--speech", "--audio-track", 1, "--whisper", ".")
    assert "need --speech" in refusal(two, "--language", "de")
    found = importlib.util.find_spec
    monkeypatch.setattr("importlib.util.find_spec", lambda n: n != "silero_vad" and found(n))
    assert "pip install 'surgical-zoo[speech]'" in refusal(two, "--speech")
