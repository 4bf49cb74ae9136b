"""Playing and correcting a report, in a browser."""

import csv
import os
import shutil

import pytest

from report.scripted import frames, scripted
from zoo.data.images import open_image
from zoo.data.manifest import read_rows

TYPED = '=SUM(A1), "the hook"; <b>é</b>'
CLIPPER = "a clipper is in view"
SOURCES = [("op 1.mp4", {}), ("parts", {}), ("frames", {"fps": 25, "numbered": True})]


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


def opened(page, source, out, script="hhhDDDcccc", **options):
    scripted(script).report(source, out, window=0, **options)
    page.goto((out / "report.html").as_uri())


def write(page, place, text, then="Keep"):
    segment = page.locator(".segment").nth(place)
    segment.get_by_role("button", name="Edit").click()
    if text:
        segment.get_by_role("textbox").fill(text)
    if then:
        segment.get_by_role("button", name=then).click()


def kept(page):
    return page.locator(".correction").all_text_contents()


def saved(page, sheet):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save corrections").click()
    download.value.save_as(sheet)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def spans(rows):
    return [(row["start"], row["end"], row["caption"].strip()) for row in rows]


@pytest.mark.parametrize(("source", "start"), [("op 1.mp4", 6), ("parts", 2)])
def test_the_video_is_known_by_its_content_whatever_it_is_called(page, recordings, source, start):
    opened(page, recordings / source, recordings / "out")
    files = sorted((recordings / source).glob("*")) or [recordings / source]
    renamed = [shutil.copy(file, recordings / f"{9 - n}.mp4") for n, file in enumerate(files)]
    page.evaluate("document.querySelector('video').defaultPlaybackRate = 0.1")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Play", exact=True).last.click()
    chooser.value.set_files(renamed)
    page.locator("#player .sentence", has_text="clipper").wait_for()
    assert start <= page.locator("video").evaluate("video => video.currentTime") < start + 2
    assert not page.locator("#player .warning").is_visible()
    impostor = recordings / ("op 1.mp4" if source == "parts" else "parts/case1_002.mp4")
    page.locator("#video-file").set_input_files(shutil.copy(impostor, files[-1]))
    page.locator("#player .warning", has_text="is not the file").wait_for()
    page.locator("#video-file").set_input_files(recordings / "frames/0.png")
    page.locator("#player .warning", has_text="cannot play").wait_for()


def test_the_video_follows_the_reader_and_covers_no_segment(page, recordings):
    page.set_viewport_size({"width": 1280, "height": 800})
    opened(page, recordings / "op 1.mp4", recordings / "out", "hhcchhcchh")
    page.evaluate("document.querySelector('video').defaultPlaybackRate = 0.1")
    page.locator("#video-file").set_input_files(recordings / "op 1.mp4")
    page.locator("#player .sentence", has_text="hook").wait_for()
    page.locator("#timeline").get_by_role("button", name="hook", exact=True).click()
    page.locator("video").evaluate("video => video.currentTime = 6")
    page.locator("#player .sentence", has_text="clipper").wait_for()
    page.get_by_role("button", name="Next").click()
    assert 8 <= page.locator("video").evaluate("video => video.currentTime") < 10
    write(page, 4, "mended")
    assert page.locator("#player .sentence").text_content() == "mended"
    main = page.locator("main").bounding_box()
    assert main["x"] + main["width"] <= page.locator("#dock").bounding_box()["x"]


def test_a_review_survives_and_only_what_was_confirmed_is_saved(page, recordings):
    opened(page, recordings / "op 1.mp4", recordings / "out")
    write(page, 0, "first")
    write(page, 0, "second thoughts", "Discard")
    write(page, 1, "half typ", None)
    page.reload()
    assert (kept(page), page.get_by_role("textbox").input_value()) == (["first"], "half typ")
    write(page, 2, None, None)
    assert spans(saved(page, recordings / "1.csv")) == [("0", "3", "first")]

    page.reload()
    tab = page.context.new_page()
    tab.goto(page.url)
    write(tab, 2, None)
    write(page, 1, TYPED)
    both = [("0", "3", "first"), ("3", "6", TYPED), ("6", "9.84", CLIPPER)]
    assert spans(saved(page, recordings / "2.csv")) == both
    write(page, 0, None, "Remove")
    assert spans(saved(page, recordings / "3.csv")) == both[1:]


def test_a_review_survives_a_restart_of_the_browser(browser, recordings):
    for expected in ([], ["first"]):
        with browser.browser_type.launch_persistent_context(
            recordings / "profile",
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND"],
        ) as context:
            opened(page := context.new_page(), recordings / "op 1.mp4", recordings / "out")
            assert kept(page) == expected
            write(page, 0, "first")


def test_a_line_keeps_its_seconds_in_another_report_of_the_recording(page, recordings):
    opened(page, recordings / "op 1.mp4", recordings / "out")
    write(page, 1, "first")
    opened(page, recordings / "op 1.mp4", recordings / "other", "hhhhhccccc")
    write(page, 1, "second")
    assert page.locator(".correction").first.get_attribute("data-part") == "0:03 to 0:05 only"
    assert spans(saved(page, recordings / "1.csv")) == [
        ("3", "5", "first"),
        ("5", "9.84", "second"),
    ]
    opened(page, recordings / "parts", recordings / "third")
    assert kept(page) == []
    page.locator("#review-file").set_input_files(recordings / "1.csv")
    page.locator("#corrections .warning", has_text="another recording").wait_for()
    assert kept(page) == []


@pytest.mark.parametrize(("source", "options"), SOURCES)
def test_a_review_goes_on_from_its_file_and_becomes_training_data(
    page, cli, films, recordings, source, options
):
    opened(page, recordings / source, recordings / "out", **options)
    write(page, 1, TYPED)
    write(page, 2, "an earlier thought")
    rows = saved(page, sheet := recordings / "corrections.csv")
    assert '"=' not in sheet.read_text()
    with sheet.open("w", encoding="utf-8", newline="") as file:  # As a German spreadsheet saves it.
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])

    page.evaluate("localStorage.clear()")
    page.reload()
    write(page, 2, None)
    page.locator("#review-file").set_input_files(sheet)
    page.locator(".correction", has_text="SUM").wait_for()
    assert kept(page) == [TYPED, CLIPPER]
    saved(page, sheet)

    media, data = recordings / source, recordings / "data"
    if media.is_file():
        media = media.rename(recordings / os.fsdecode(b"M\xfcller.mp4"))
    done = cli("data", "import", media, "--captions", sheet, "--out", data)
    assert done.status == 0, done.err
    rows = read_rows(data / "manifest.csv", ["caption", "image"])
    found = {films.number(open_image(data / r.cells["image"])): r.cells["caption"] for r in rows}
    assert found == {n: TYPED if n < 6 else CLIPPER for n in range(3, 10)}
    assert len({row.cells["group"] for row in rows}) == 1


def test_corrections_of_scene_graphs_become_training_data(page, cli, tiny_run, graphs, tmp_path):
    assert cli("report", tiny_run, graphs, "--fps", 1, "--out", tmp_path / "out").status == 0
    page.goto((tmp_path / "out/report.html").as_uri())
    write(page, 0, TYPED)
    sheet = tmp_path / "corrections.csv"
    times = [float(row["time"]) for row in saved(page, sheet)]
    done = cli("data", "import", graphs, "--captions", sheet, "--out", tmp_path / "data")
    assert done.status == 0, done.err
    rows = read_rows(tmp_path / "data/manifest.csv", ["caption", "graph", "time"])
    assert [(float(r.cells["time"]), r.cells["caption"]) for r in rows] == [
        (time, TYPED) for time in times
    ]
    assert all((tmp_path / "data" / row.cells["graph"]).is_file() for row in rows)
