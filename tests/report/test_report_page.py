"""report.html in a browser."""

import shutil
import subprocess
from itertools import pairwise

import pytest

from report.scripted import AWKWARD, BOX, frames, scripted
from zoo.data.images import open_image
from zoo.data.manifest import read_rows
from zoo.report.wording import NOTICE

HOUR = "hhhhDDDD" * 20 + "ccccCCCC" * 2 + "????" + "hhhhDDDD" * 20 + "U" * 20
TYPED = '=SUM(A1), "the hook" <b>é</b>'


@pytest.fixture(scope="module")
def hour(tmp_path_factory):
    out = tmp_path_factory.mktemp("hour")
    scripted(HOUR).report(frames(len(HOUR)), out, fps=0.1, window=70)
    return (out / "report.html").as_uri()


def opened(page, source, out, script="hhhDDDcccc", **options):
    scripted(script).report(source, out, window=0, **options)
    page.goto((out / "report.html").as_uri())


def visible(page):
    return page.locator(".sentence:visible").all_text_contents()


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
    assert page.locator(":focus .times").inner_text().startswith("26:40")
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
    assert segment.locator(".box").all_inner_texts() == ["hook", "gallbladder"]
    small = segment.locator("img").bounding_box()
    segment.get_by_role("button", name="Enlarge").click()
    frame, box = segment.locator("img").bounding_box(), segment.locator(".box").first.bounding_box()
    assert frame["width"] > 2 * small["width"]
    assert box["x"] == pytest.approx(frame["x"] + BOX[0] * frame["width"], abs=1)
    assert box["y"] == pytest.approx(frame["y"] + BOX[1] * frame["height"], abs=1)


@pytest.fixture
def recordings(tmp_path, films):
    """Ten seconds as one video, as two chapters that part at 4 s, and as a folder of frames."""
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(frames(10)):
        frame.save(tmp_path / "frames" / f"{25 * number}.png")

    def write(name, start, end):
        times = [n / 5 for n in range(5 * (end - start))]
        films.write(tmp_path / name, times, picture=lambda k: films.picture(start + k // 5))

    write("op 1.mp4", 0, 10)
    write("parts/case1_001.mp4", 0, 4)
    write("parts/case1_002.mp4", 4, 10)
    return tmp_path


@pytest.mark.parametrize(("source", "start"), [("op 1.mp4", 6), ("parts", 2)])
def test_the_readers_own_video_plays_from_a_segment(page, recordings, source, start):
    opened(page, recordings / source, recordings / "out")
    page.evaluate("document.querySelector('video').defaultPlaybackRate = 0.1")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Play", exact=True).last.click()
    chooser.value.set_files(list((recordings / source).glob("*")) or recordings / source)
    page.locator("#player .sentence", has_text="clipper").wait_for()
    assert start <= page.locator("video").evaluate("video => video.currentTime") < start + 2
    assert not page.locator("#player .warning").is_visible()
    page.locator("#video-file").set_input_files(recordings / "frames/0.png")
    page.locator("#player .warning", has_text="cannot play").wait_for()


@pytest.mark.parametrize(
    ("source", "options"),
    [("op 1.mp4", {}), ("parts", {}), ("frames", {"fps": 25, "numbered": True})],
)
def test_corrections_become_training_data(page, cli, films, recordings, source, options):
    opened(page, recordings / source, recordings / "out", **options)
    edit = page.get_by_role("button", name="Edit")
    for place, text, key in [(0, "dropped", "Escape"), (1, TYPED, "Enter"), (2, None, "Enter")]:
        edit.nth(place).press("Enter")
        if text:
            page.get_by_role("textbox").fill(text)
        page.keyboard.press(key)
    assert page.locator(".correction").all_text_contents() == [TYPED, "a clipper is in view"]
    with page.expect_download() as download:
        page.get_by_role("button", name="Save corrections").click()
    download.value.save_as(sheet := recordings / download.value.suggested_filename)
    assert '"=' not in sheet.read_text()

    data = recordings / "data"
    done = cli("data", "import", recordings / source, "--captions", sheet, "--out", data)
    assert done.status == 0, done.err
    rows = read_rows(data / "manifest.csv", ["caption", "image"])
    found = {films.number(open_image(data / r.cells["image"])): r.cells["caption"] for r in rows}
    assert found == {n: TYPED if n < 6 else "a clipper is in view" for n in range(3, 10)}
    assert len({row.cells["group"] for row in rows}) == 1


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
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on the PATH")
    page.goto(hour)
    page.locator(".chapter summary").first.click()
    read = subprocess.run(
        ["pdftotext", "-", "-"], input=page.pdf(), capture_output=True, check=True
    )
    sheets = read.stdout.decode().split("\f")[:-1]
    assert len(sheets) > 3
    assert all(NOTICE in sheet for sheet in sheets)


def test_it_reads_without_script(browser, hour):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(hour)
        assert page.locator("button:enabled:visible").count() == 0
        assert_axis_is_legible(page)
        page.locator(".chapter summary", has_text="Clipper").press("Enter")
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
    assert page.locator(".sentence").first.text_content() == AWKWARD
    assert page.evaluate("JSON.parse(document.body.dataset.videos)") == [[AWKWARD, 0]]
