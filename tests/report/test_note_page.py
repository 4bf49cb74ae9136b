"""Checking, completing and saving the note, in a browser."""

import csv
import io
import json
import re
from dataclasses import replace

import pytest
from pypdf import PdfReader

from report.scripted import AWKWARD, COURSE, frames, tracked
from zoo.data.images import open_image
from zoo.data.manifest import read_rows
from zoo.phases import Course

OPENING, DISSECTION, DIVISION, WASHING = COURSE.phases


def opened(page, out, course=COURSE, source=None, **options):
    options = options if source else {"fps": 0.1, **options}
    report = tracked(course).report(source or frames(36), out, **options)
    page.goto((out / "report.html").as_uri())
    return report


def edit(page, title, then="Keep", **typed):
    page.get_by_role("button", name=f"Edit: {title}").click()
    editor = page.locator(".step", has_text=title).locator(".step-editor")
    for field, text in typed.items():
        editor.get_by_role("textbox", name=field).fill(text)
    if then:
        editor.get_by_role("button", name=then).click()


def times(page):
    return [text.replace("\N{EN DASH}", "-") for text in page.locator(".when").all_text_contents()]


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text("utf-8-sig")


def phases(page):
    rows = csv.DictReader(io.StringIO(saved(page, "Save phases")))
    return [(row["phase"], row["start"], row["end"]) for row in rows]


def test_an_untouched_note_is_saved_as_note_md_with_each_step_marked_unchecked(page, tmp_path):
    awkward = json.dumps(AWKWARD)
    (ours := tmp_path / "ours.toml").write_text(
        f"format_version = 1\ntitle = {awkward}\nclosing = [{awkward}]\n"
        f"phases.washing = {{ title = {awkward}, text = {awkward} }}"
    )
    late = replace(DIVISION, start=190.5, end=360, earliest=100, latest=200)
    course = Course((replace(WASHING, start=20, end=160), late), COURSE.events)
    report = opened(page, tmp_path / "out", course, template=ours)
    note = saved(page, "Save the note")
    assert (note.count(" *Not checked.*"), len(report.flags)) == (4, 2)
    assert note.replace(" *Not checked.*", "") == report.note
    assert page.locator("#note-title").text_content() == " ".join(AWKWARD.split())
    assert page.get_by_role("button", name="Save phases").is_disabled()


def test_what_the_surgeon_did_survives_and_only_what_was_confirmed_is_saved(page, tmp_path):
    opened(page, tmp_path)
    page.get_by_label("Complications").fill("Bile <leak>")
    edit(page, "Division", From="3:00", What="The duct was *divided*.")
    edit(page, "Washing", None, What="half typ")
    page.get_by_label("Checked: Opening up").check()
    page.reload()
    assert times(page)[1:3] == ["0:40-3:00 2 min 20 s", "3:00-5:00 2 min"]
    assert page.get_by_role("textbox", name="What").input_value() == "half typ"
    note = saved(page, "Save the note")
    assert r"(2 min). The duct was \*divided\*." + "\n" in note
    assert "- Complications: Bile &lt;leak&gt;\n" in note
    assert re.findall(r"\*\*(\w+)\*\*.*Not checked", note) == ["Dissection", "Washing"]
    assert "half typ" not in note
    assert phases(page) == [("opening_up", "0", "40"), ("division", "180", "300")]

    edit(page, "Division", "Restore")
    assert times(page)[1:3] == ["0:40-3:20 2 min 40 s", "3:20-5:00 1 min 40 s"]
    assert "Clipping was seen" in saved(page, "Save the note")
    assert phases(page) == [("opening_up", "0", "40")]


def test_flags_and_unnamed_stretches_follow_the_boundaries(page, tmp_path):
    opened(page, tmp_path, Course((OPENING, DISSECTION, DIVISION)))
    assert times(page)[3:] == ["", "5:00-6:00 1 min"]
    for start, complaint in [("3.5", "such as 12:05"), ("7:00", "to 6:00"), ("3:00", "no time")]:
        edit(page, "Washing", From=start, To="6:00")
        assert complaint in page.locator(".step-editor .warning").text_content()
    edit(page, "Washing", From="3:50")
    assert times(page)[2:] == ["3:20-3:50 30 s", "3:50-6:00 2 min 10 s"]
    assert page.locator(".flag:visible").all_text_contents() == ["Far longer than the usual 1 min."]
    edit(page, "Dissection", From="", To="")
    edit(page, "Washing", From="1:00", To="2:00")
    assert page.locator(".step b").all_text_contents() == [
        *("Opening up", "Dissection", "Step not recognised", "Washing"),
        *("Step not recognised", "Division", "Step not recognised"),
    ]
    note = saved(page, "Save the note")
    assert "- **Dissection**. Not seen.\n" in note
    assert "(1 min). **Out of order: it usually follows “Division”.**\n" in note


def test_a_checked_step_keeps_its_seconds_in_another_report_of_the_recording(page, tmp_path):
    opened(page, tmp_path / "first")
    page.get_by_label("Checked: Division").check()
    page.get_by_label("Checked: Opening up").check()
    other = (OPENING, replace(DISSECTION, end=230), replace(DIVISION, start=230), WASHING)
    opened(page, tmp_path / "second", replace(COURSE, phases=other, events=()))
    assert phases(page) == [("opening_up", "0", "40")]  # Nobody has read the new words.
    assert times(page)[1:3] == ["0:40-3:20 2 min 40 s", "3:20-5:00 1 min 40 s"]


@pytest.mark.parametrize(
    ("source", "options"), [("op.mp4", {"every": 10}), ("frames", {"fps": 0.1})]
)
def test_checked_phases_become_training_data(page, cli, films, tmp_path, source, options):
    films.write(tmp_path / "op.mp4", range(0, 361, 10))
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(frames(36)):
        frame.save(tmp_path / "frames" / f"{number}.png")
    opened(page, tmp_path / "out", source=tmp_path / source, **options)
    edit(page, "Division", From="3:00")
    page.get_by_label("Checked: Washing").check()
    (sheet := tmp_path / "phases.csv").write_text(saved(page, "Save phases"))
    data, every = tmp_path / "data", ["--every", 10] * ("every" in options)
    done = cli("data", "import", tmp_path / source, "--captions", sheet, "--out", data, *every)
    assert done.status == 0, done.err
    rows = read_rows(data / "manifest.csv", ["phase", "image"])
    found = {films.number(open_image(data / r.cells["image"])): r.cells["phase"] for r in rows}
    assert found == {n: "division" if n < 30 else "washing" for n in range(18, 36)}


def test_a_link_leads_to_its_moment_and_plays_it_beside_the_note(page, films, tmp_path):
    video = films.write(tmp_path / "op.mp4", range(0, 361, 10))
    report = opened(page, tmp_path / "out", source=video, every=10)
    link = re.search(r"\[clip applier\]\((.*?)\)", report.note)[1]
    page.goto("about:blank")
    page.goto(f"{(tmp_path / 'out').as_uri()}/{link}")
    assert "clipper" in page.locator(".current .sentence:visible").text_content()
    page.locator("#note").get_by_role("link", name="hook").click()
    page.locator(".current .sentence:visible", has_text="hook").wait_for()

    page.evaluate("document.querySelector('video').defaultPlaybackRate = 0.1")
    page.locator("#video-file").set_input_files(video)
    page.locator("#player").wait_for()
    page.locator("#note").get_by_role("link", name="bipolar").click()
    edit(page, "Division", "From: the video's time")
    assert page.get_by_role("textbox", name="From").input_value() == "2:30"
    assert (
        page.locator(".key-frames img").evaluate_all("all => all.map(i => i.naturalWidth)")
        == [96] * 3
    )
    clip = page.get_by_role("link", name="Open the clip").get_attribute("href")
    assert (tmp_path / "out" / clip).is_file()


def test_the_note_prints_on_a_sheet_of_its_own(page, tmp_path):
    opened(page, tmp_path)
    page.get_by_label("Complications").fill("A slipped clip")
    first, *others = (sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages)
    assert all(words in first for words in ("Research draft", "Washing", "A slipped clip"))
    assert "Timeline" in others[0]
    page.evaluate("window.print = () => {}")
    page.get_by_role("button", name="Print the note").click()
    assert len(PdfReader(io.BytesIO(page.pdf())).pages) == 1


def test_its_links_need_no_script(browser, tmp_path):
    with browser.new_context(java_script_enabled=False) as context:
        report = opened(page := context.new_page(), tmp_path)
        page.get_by_role("link", name="clip applier").click()
        assert "clipper" in page.locator(".segment:has(:target) .sentence:visible").text_content()
        for anchor in set(re.findall(r"#t\d+", report.note)):
            assert page.locator(f".segment {anchor}").count() == 1
