"""report.html in a browser."""

import io
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from pypdf import PdfReader

from report.scripted import AWKWARD, BOX, frames, scripted
from zoo.report.wording import NOTICE

HOUR = "hhhhDDDD" * 20 + "ccccCCCC" * 2 + "????" + "hhhhDDDD" * 20 + "U" * 20


@pytest.fixture(scope="module")
def hour(tmp_path_factory):
    out = tmp_path_factory.mktemp("hour")
    scripted(HOUR).report(frames(len(HOUR)), out, fps=0.1, window=70)
    return (out / "report.html").as_uri()


def opened(page, source, out, script="hhhDDDcccc", **options):
    scripted(script).report(source, out, window=0, **options)
    page.goto((out / "report.html").as_uri())


def visible(page):
    return page.locator(".segment .sentence:visible").all_text_contents()


def assert_axis_is_legible(page):
    boxes = page.locator(".axis span:visible").evaluate_all(
        "labels => labels.map(label => label.getBoundingClientRect())"
    )
    assert len(boxes) >= 2
    assert all(a["right"] < b["left"] for a, b in pairwise(boxes))


@pytest.mark.parametrize("width", [390, 1280])
def test_an_hour_opens_as_a_summary_and_a_few_chapters(page, hour, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(hour)
    assert "About 80 in 100" in page.locator("#trust").inner_text()
    assert (page.locator(".segment").count(), visible(page)) == (86, [])
    assert 3 <= page.locator(".chapter").count() <= 8
    assert page.evaluate("document.documentElement.scrollHeight") < 4 * 800
    assert_axis_is_legible(page)
    page.get_by_role("button", name="Open all").click()
    assert len(visible(page)) == 86
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_lane_or_a_total_filters_and_jumps_by_keyboard(page, hour):
    page.goto(hour)
    page.locator("#timeline").get_by_role("button", name="clipper", exact=True).press("Enter")
    assert set(visible(page)) == {"a clipper is in view", "a clipper is clipping the cystic duct"}
    assert page.locator(":focus").inner_text() == "Next"
    assert page.locator(".current .times").inner_text().startswith("26:40")
    page.locator("#actions").get_by_role("button", name="clipper: clip").press("Enter")
    assert visible(page) == ["a clipper is clipping the cystic duct"] * 2
    page.get_by_role("button", name="Next").press("Enter")
    assert page.locator(".current .times").inner_text().startswith("28:40")
    assert 0 <= page.locator(".current").bounding_box()["y"] < 900
    page.get_by_role("button", name="Show all").press("Enter")
    assert (visible(page), page.locator(".chapter[hidden]").count()) == ([], 0)
    page.locator(".legend").get_by_role("button", name="Unfamiliar").press("Enter")
    assert (len(visible(page)), page.locator(".segment:visible img").count()) == (1, 0)


def test_the_timeline_zooms_and_a_moment_leads_to_its_segment(page, hour):
    page.goto(hour)
    span = page.locator(".lane", has_text="clipper").locator(".track i").first
    whole, name = span.bounding_box()["width"], page.locator(".name").first.bounding_box()
    for _ in range(3):
        page.get_by_role("button", name="Zoom in").click()
    assert span.bounding_box()["width"] == pytest.approx(8 * whole, abs=1)
    assert page.locator(".name").first.bounding_box() == name
    assert_axis_is_legible(page)
    span.click(position={"x": 8 * whole * 5 / 8, "y": 5})
    assert page.locator(".current .times").inner_text().startswith("28:00")


def test_a_statement_has_its_frame_its_box_and_its_probability(page, tmp_path):
    opened(page, frames(10), tmp_path, fps=1)
    segment = page.locator(".segment").nth(1)
    assert segment.locator(".facts").inner_text() == "hook: dissect cystic duct 70%"
    assert segment.locator(".box").all_inner_texts() == ["hook"]  # It also detected others.
    small = segment.locator("img").bounding_box()
    segment.get_by_role("button", name="Enlarge").click()
    frame, box = segment.locator("img").bounding_box(), segment.locator(".box").first.bounding_box()
    assert frame["width"] > 2 * small["width"]
    assert box["x"] == pytest.approx(frame["x"] + BOX[0] * frame["width"], abs=1)
    assert box["y"] == pytest.approx(frame["y"] + BOX[1] * frame["height"], abs=1)


def test_the_page_shows_its_own_private_folder_and_is_whole_without_it(page, tmp_path, films):
    video = films.write(tmp_path / 'Doe "é".mp4', range(10))
    opened(page, video, out := tmp_path / "out", embed_frames=True)

    def shown():
        widths = page.locator("img:visible").evaluate_all("all => all.map(i => i.naturalWidth)")
        name = page.locator("#source").evaluate("p => getComputedStyle(p, '::before').content")
        return widths, "Doe" in name, page.locator("#unpictured").is_visible(), len(visible(page))

    assert shown() == ([96] * 3, True, False, 3)
    alone = shutil.copy(out / "private/report.html", tmp_path)
    shutil.rmtree(out / "private")
    page.reload()
    assert shown() == ([], False, True, 3)
    scripted("hhhDDDcccc").report(frames(10), tmp_path / "other", fps=1, window=0)
    shutil.move(tmp_path / "other/private", out)
    page.reload()
    assert shown() == ([], False, True, 3)
    page.goto(Path(alone).as_uri())
    assert shown() == ([96] * 3, False, False, 3)


def test_no_label_covers_another(page, tmp_path):
    report = scripted("h", calibrated=False).report(frames(1), fps=1)
    labels = ("hook", "hook", "liver", "gallbladder", "cystic_duct")
    boxes = tuple((label, (0.2 + n / 50, 0.2, 0.7, 0.9)) for n, label in enumerate(labels))
    [segment] = report.segments
    crowded = replace(segment, key_frame=replace(segment.key_frame, objects=boxes))
    replace(report, segments=[crowded]).save(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    tops = sorted(label.bounding_box()["y"] for label in page.locator(".box span").all())
    assert len(tops) == 5
    assert all(b - a > 13 for a, b in pairwise(tops))


def test_an_instrument_keeps_its_colour_and_the_page_can_be_dark(page, tmp_path):
    def style(selector, name="backgroundColor"):
        return page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{name}")

    colours = []
    for script in ("hhhc", "hccc"):
        opened(page, frames(4), tmp_path / script, script, fps=1)
        colours.append(
            [style(f".lane:has-text('{name}') .track i") for name in ("hook", "clipper")]
        )
    assert colours[0] == colours[1]
    assert len(set(colours[0])) == 2
    page.emulate_media(color_scheme="dark")
    paper, ink = (channels(style("body", name)) for name in ("backgroundColor", "color"))
    assert max(paper) < 50 < 200 < min(ink)


def channels(text):
    return [int(part) for part in text.strip("rgb()").split(",")]


def test_every_printed_sheet_has_the_notice(page, hour):
    page.goto(hour)
    page.locator(".chapter summary").first.click()
    for name in ("clipper", None):
        sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf())).pages]
        assert len(sheets) > 1
        assert all(NOTICE in sheet for sheet in sheets)
        if name:
            page.locator("#timeline").get_by_role("button", name=name, exact=True).click()


def test_it_reads_without_script(browser, hour):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(hour)
        assert page.locator("button:enabled:visible").count() == 0
        assert_axis_is_legible(page)
        page.locator(".chapter summary", has_text="Clipper").first.press("Enter")
        assert "a clipper is in view" in visible(page)


def test_text_stays_text_in_the_page_and_in_the_cues(page, awkward):
    cues = page.evaluate(
        """text => new Promise(done => {
            const track = document.createElement("track");
            track.src = URL.createObjectURL(new Blob([text], {type: "text/vtt"}));
            track.onerror = () => done([]);
            track.onload = () => done([...track.track.cues].map(c => c.getCueAsHTML().textContent));
            document.body.appendChild(document.createElement("video")).append(track);
            track.track.mode = "hidden";
        })""",
        (awkward / "report.vtt").read_text(),
    )
    assert cues == [f"[{NOTICE}]\n{' '.join(AWKWARD.split())}", "the clipper is clipping"]
    page.goto((awkward / "report.html").as_uri())
    assert page.locator("script").count() == 1
    assert page.locator(".segment .sentence").first.text_content() == AWKWARD
    assert page.evaluate("JSON.parse(document.body.dataset.videos)") == [[AWKWARD, 0]]
