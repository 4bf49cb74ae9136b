"""From synthetic videos to the page, and from the page to a manifest."""

import csv
import io
import shutil
import wave

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter

from films import BITS, Films
from report.scripted import AWKWARD, Scripted, scripted
from zoo._util.words import words
from zoo.data.images import open_image
from zoo.errors import ZooError, ZooWarning
from zoo.facts.lexicon import load_lexicon
from zoo.importers.datasets import load_data
from zoo.importers.media import Media
from zoo.interfaces import Answer
from zoo.labelling.frames import BLURRED, moments, sharpness
from zoo.labelling.page import PAGE, Card, write_page
from zoo.model import provenance

SCRIPT = "DU?"
SURE = "a hook is dissecting the cystic duct"
LEXICON = """format_version = 2
instruments = { hook = [], grasper = [], stapler = ["linear cutter"] }
verbs = { dissect = "dissecting", grasp = "grasping" }
targets = { cystic_duct = [], sigmoid_colon = [] }
findings = { smoke = [] }
"""


def picture(number):
    """Its number as bars, over a pattern of its own."""
    pattern = np.random.default_rng(number).integers(0, 256, (9, BITS, 3), np.uint8)
    return np.concatenate([Films.picture(number)[:24], pattern.repeat(8, 0).repeat(8, 1)])


def blurred(number):
    return np.asarray(Image.fromarray(picture(number)).filter(ImageFilter.GaussianBlur(8)))


class Seeing(Scripted):
    """Each number has a look of its own. A `U` lies far from what the model knows."""

    def answer(self, batch, search, count, generator):
        found = []
        for sample in batch.samples:
            number = Films.number(open_image(sample.image))
            said = self._answer(mark := SCRIPT[number % 3])
            look = torch.tensor([number * 2.4]).mul(1j).exp()
            look = torch.view_as_real(look)[0] * (4 if mark == "U" else 1)
            found.append(Answer(said.candidates, None, said.beliefs, look))
        return found


@pytest.fixture
def model():
    plain = scripted(SCRIPT)
    network = Seeing(SCRIPT)
    return type(plain)(plain.config, network.vocabulary, network)


@pytest.fixture(scope="module")
def videos(tmp_path_factory, films):
    """Each picture lasts two seconds. Only those numbered 3, 4, 5, 9, 10 and 11 deserve a label."""
    folder = tmp_path_factory.mktemp("videos")
    shown = {
        "Doe, Jane.mp4": [picture(3), 0 * picture(0), picture(4), blurred(6), picture(3)],
        "b.mp4": [picture(5), picture(9), picture(9), picture(4)],
    }
    for name, pictures in shown.items():
        films.write(
            folder / name, range(2 * len(pictures)), picture=lambda n, p=pictures: p[n // 2]
        )
    (folder / "stills").mkdir()
    for number in (10, 11):
        Image.fromarray(picture(number)).save(folder / "stills" / f"t{5 * number}s.png")
    return folder


def number_of(file):
    return Films.number(open_image(file))


def shown_numbers(out):
    return [number_of(file) for file in sorted(out.glob("private/frames/*.jpg"))]


def imported(cli, videos, sheet, out):
    result = cli("data", "import", videos, "--captions", sheet, "--out", out)
    assert result.status == 0, result.err
    return {number_of(s.image): s for split in load_data(out).splits.values() for s in split}


@pytest.fixture
def proposal(model, videos, tmp_path):
    (lexicon := tmp_path / "own.toml").write_text(LEXICON)
    return model.propose(videos, tmp_path / "out", lexicon=lexicon)


def test_blank_blurred_and_repeated_views_are_left_out_and_unfamiliar_ones_have_no_line(proposal):
    out = proposal.page.parents[1]
    lines = dict(zip(shown_numbers(out), (frame.line for frame in proposal.frames), strict=True))
    assert len(proposal.frames) == 6
    assert lines == {3: SURE, 4: "", 5: "", 9: SURE, 10: "", 11: ""}
    assert [entry.name for entry in out.iterdir()] == ["private"]


def test_a_second_round_passes_over_what_was_imported_or_taught(cli, model, videos, proposal):
    out = proposal.page.parents[1]
    header, *rows = (out / "private/frames.csv").read_text(encoding="utf-8-sig").splitlines()
    (sheet := out / "filled.csv").write_text("\n".join([header, *(r + SURE for r in rows[:3])]))
    first = shown_numbers(out)
    assert set(imported(cli, videos, sheet, out / "data")) == set(first[:3])
    model.propose(videos, out / "second", labelled=out / "data")
    assert set(shown_numbers(out / "second")) == set(first[3:])

    data = load_data(out / "data")
    samples = [sample for split in data.splits.values() for sample in split]
    model.config = model.config.having_seen(provenance.record(data, samples, "trained"))
    model.propose(videos, out / "third")
    assert set(shown_numbers(out / "third")) == set(first[3:])
    with pytest.raises(ZooError, match="not empty"):
        model.propose(videos, out)


def test_a_view_of_the_room_comes_last_though_the_model_doubts_it_most(model, tmp_path):
    tissue, room = (1, 0.6, 0.6), (0.6, 1, 1)
    for number, tint in ((1, room), (2, tissue), (5, tissue), (8, tissue)):
        pixels = picture(number)
        pixels[24:] = pixels[24:] * tint
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    model.propose(tmp_path, tmp_path / "out")
    assert shown_numbers(tmp_path / "out").index(1) == 3
    # The first round's copies now lie among the frames.
    assert len(moments(Media([tmp_path], None), 100)) == 1


def test_a_video_that_the_import_would_refuse_is_left_out(model, videos, tmp_path):
    whole = (videos / "b.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.warns(ZooWarning, match="cut short.*left out"):
        model.propose([tmp_path / "cut.mp4", videos / "stills"], tmp_path / "out")
    assert sorted(shown_numbers(tmp_path / "out")) == [10, 11]


def test_hours_of_video_give_no_more_frames_than_asked_and_a_short_one_keeps_all(films, tmp_path):
    films.write(tmp_path / "long.mp4", range(0, 36_001, 600))
    films.write(tmp_path / "short.mp4", range(10))
    shutil.copy(tmp_path / "long.mp4", tmp_path / "same.mp4")
    long, short = moments(Media([tmp_path], None), 100)
    assert (len(long), len(short)) == (90, 10)
    assert np.diff([moment.time for moment in long]) == pytest.approx(400, abs=8)


def test_real_frames_are_sharp_enough_through_smoke_and_not_once_blurred(real_data):
    for file in sorted(real_data("other-operations").glob("hysterectomy/*")):
        frame = open_image(file)
        assert sharpness(frame.filter(ImageFilter.GaussianBlur(3))) < BLURRED < sharpness(frame)


def go_to(page, proposal, number):
    page.locator("#strip button").nth(shown_numbers(proposal.page.parents[1]).index(number)).click()
    page.locator("#picture").evaluate("picture => picture.decode()")


def saved(page, sheet):
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    download.value.save_as(sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_only_confirmed_lines_become_labels_of_the_very_frames_shown(
    page, cli, videos, proposal, tmp_path
):
    page.goto(proposal.page.as_uri())
    go_to(page, proposal, 3)
    page.keyboard.press("Enter")
    go_to(page, proposal, 5)
    for begun in ("a gr", "is gr", "the sig"):
        page.keyboard.type(begun)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    go_to(page, proposal, 10)
    page.keyboard.press("Escape")
    go_to(page, proposal, 11)
    for term in ("stapler", "hook", "dissecting", "smoke"):
        page.get_by_role("button", name=term).click()
    page.keyboard.press("Enter")
    go_to(page, proposal, 4)
    page.keyboard.type("a hook")

    (again := page.context.new_page()).goto(proposal.page.as_uri())
    page.close()
    assert again.locator("#progress").text_content().startswith("3 confirmed, 1 skipped, 2 to go")
    go_to(again, proposal, 4)
    assert again.input_value("#line") == "a hook"
    rows = saved(again, sheet := tmp_path / "corrections.csv")
    assert {row["caption"] for row in rows if row["origin"] == "model-labelled"} == {SURE}
    found = imported(cli, videos, sheet, tmp_path / "data")
    assert {number: (*sample.references, sample.group) for number, sample in found.items()} == {
        3: (SURE, "Doe, Jane"),
        5: ("a grasper is grasping the sigmoid colon", "b"),
        11: ("a stapler is idle and a hook is dissecting and there is smoke", "stills"),
    }

    again.evaluate("localStorage.clear()")
    again.reload()
    again.locator("#review-file").set_input_files(sheet)
    again.locator("#progress", has_text="3 confirmed, 0 skipped").wait_for()
    assert saved(again, tmp_path / "again.csv") == rows


def test_words_that_the_lexicon_lacks_hold_a_line_back_once_and_a_held_key_confirms_no_more(
    page, proposal, tmp_path
):
    page.goto(proposal.page.as_uri())
    go_to(page, proposal, 4)
    page.fill("#line", "The Linear Cutter is holding the colon.")
    page.keyboard.press("Enter")
    assert page.locator(".unread").all_text_contents() == ["holding", "colon"]
    assert page.locator("#progress").text_content().startswith("0 confirmed")
    for _ in range(8):
        page.keyboard.down("Enter")
        page.locator("#picture").evaluate("picture => picture.decode()")
    assert page.locator("#progress").text_content().startswith("1 confirmed")
    assert page.get_by_role("button", name="stapler").text_content() == "stapler 1"

    lexicon = load_lexicon(tmp_path / "own.toml")
    for line in (
        AWKWARD,
        "3-0, 2.5% surgeon\u2019s E\u0301\u0130",
        "胆嚢を把持 cystic  duct cystic",
    ):
        assert page.evaluate("line => words(line)", line) == words(line)
        unread = "line => scan(line).filter((found) => !found.roles).map((found) => found.phrase)"
        assert page.evaluate(unread, line) == lexicon.unread(line)


def test_text_stays_text_and_a_span_keeps_its_sound_and_cells(page, proposal, tmp_path):
    jpeg = (proposal.page.parent / "frames/0001.jpg").read_bytes()
    with wave.open(sound := io.BytesIO(), "wb") as silence:
        silence.setparams((1, 2, 8000, 0, "NONE", ""))
        silence.writeframes(bytes(16_000))
    more = {"end": 4, "sound": sound.getvalue(), "cells": {"origin": "x"}}
    card = Card("ab", 1.5, AWKWARD, jpeg, f"={AWKWARD}</script>", **more)
    write_page(tmp_path, [card], title=AWKWARD, advice=AWKWARD, then=AWKWARD)
    page.goto((tmp_path / PAGE).as_uri())
    assert page.locator("#hint").text_content() == page.locator("h1").text_content() == AWKWARD
    page.keyboard.press("Control+Space")
    page.locator("audio").evaluate("sound => new Promise((done) => (sound.ontimeupdate = done))")
    assert page.locator("audio").evaluate("sound => sound.duration") == 1
    page.keyboard.press("Enter")
    (row,) = saved(page, tmp_path / "saved.csv")
    line = " ".join(card.line.split())
    assert list(row.values()) == ["1", "fp-ab", "1.5", "4", f" {line}", "x"]
