"""`zoo serve` in a browser."""

import json
import re
import threading
from urllib.parse import urlsplit

import pytest
from PIL import Image

import zoo
from report.scripted import tracked
from zoo.report import drawing
from zoo.report.attention import attend
from zoo.serve.server import serving


def finished(page, name):
    page.locator("#state:not(:has(progress)) h2", has_text=name).wait_for()
    return page.locator(".zoo-answer h3").all_inner_texts()


def choose(page, *files):
    page.locator("#drop input").set_input_files(files)
    return finished(page, files[0].name)


def drop(page, path, on="h1"):
    """Drag from the desktop, as the browser itself sees it."""
    page.locator(on).scroll_into_view_if_needed()
    box, session = page.locator(on).bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    at = {"x": box["x"] + 5, "y": max(box["y"], 0) + 5, "data": data}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, **at})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.fixture
def video(films, tmp_path):
    return films.write(tmp_path / "op.mp4", range(40))


@pytest.fixture
def frame(tmp_path):
    Image.new("RGB", (320, 240)).save(tmp_path / "black.png")
    return tmp_path / "black.png"


def hold(models):
    """Let a scripted model answer one batch, and then only as many as are released."""
    network = models.get(models.names[0]).network
    network.turns = threading.Semaphore(1)
    return network.turns


def test_every_example_is_described_and_none_ends_in_an_error(page, serve, bundled):
    page.goto(serve(bundled))
    plain, linked = page.locator("[name=example]").all()
    plain.press("Enter")
    assert finished(page, "example.json") == ["sgt-nephrectomy", "lstm-nephrectomy"]
    assert (
        page.locator(".unsuited")
        .inner_text()
        .endswith('"relations" instead: sgt-nephrectomy-links.')
    )
    assert (page.get_by_role("alert").count(), page.locator(".zoo-sentence").count()) == (0, 2)

    page.get_by_text("Models to compare").click()
    for box in page.get_by_role("checkbox").all():
        box.uncheck()
    linked.click()
    assert finished(page, "example.json") == ["sgt-nephrectomy-links"]
    press(page, "Describe")
    page.get_by_role("alert").filter(has_text="Choose at least one model").wait_for()


def test_the_scene_graph_on_show_can_be_downloaded_and_described(page, serve, bundled, tmp_path):
    page.goto(serve(bundled))
    page.get_by_text("What is a scene graph?").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download this one").click()
    download.value.save_as(file := tmp_path / "scene.json")
    assert json.loads(page.locator("pre").inner_text()) == json.loads(file.read_text())
    assert page.locator("#graph .box").all_inner_texts() == ["kidney", "prograsp forceps"]
    assert choose(page, file) == ["sgt-nephrectomy", "lstm-nephrectomy"]
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_tissue_that_fills_the_frame_keeps_its_name():
    model = zoo.load("sgt-nephrectomy")
    found = attend(model, model.example, model.search())
    names = {drawing._label(found, n) for n in range(len(found.boxes)) if n not in found.links}
    assert names == {"kidney", "bipolar forceps", "monopolar curved scissors"}


def test_a_drop_replaces_the_last_file_and_a_folder_is_named(
    page, serve, stored, models, graphs, samples
):
    page.goto(serve(models))
    assert choose(page, graphs / "0000.json") == models.names[:1]
    drop(page, frame := samples[0].image)
    assert finished(page, frame.name) == models.names[1:]
    assert page.locator(".unsuited").inner_text().startswith("1 model needs a scene graph")
    assert page.get_by_role("alert").count() == 0
    drop(page, graphs)
    assert page.get_by_role("alert").inner_text().startswith(f"{graphs.name} is a folder")
    assert (finished(page, frame.name), stored()) == (models.names[1:], [frame.name])


def test_cards_side_by_side_never_show_different_words(page, serve, models, graphs, samples):
    page.goto(serve(models))
    assert choose(page, graphs / "0000.json", samples[0].image) == models.names
    expected = [models.get(name).caption(samples[0]).text for name in models.names]
    assert page.locator(".zoo-sentence").all_inner_texts() == expected
    left, right = (
        frame.bounding_box() for frame in page.locator(".zoo-answer .frame:visible").all()
    )
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)
    first, second = page.locator(".zoo-answer").all()
    assert first.locator(".box:visible").count() == len(samples[0].graph.objects)
    first.get_by_role("radio", name="Boxes").press("ArrowRight")
    assert page.locator("img:visible[alt='Where the word a attended']").count() == 2

    first.locator(".word input").last.evaluate("word => word.value = 'unshared'")
    first.locator(".word").last.click()
    assert second.locator("img:visible").get_attribute("alt") == "The input, with its boxes"
    assert second.get_by_role("status").inner_text() == "This model did not say “unshared”."


def test_after_a_cancelled_upload_describe_takes_that_file(page, serve, models, graphs):
    page.goto(serve(models))
    choose(page, graphs / "0000.json")
    page.route("**/answers", lambda route: None, times=1)
    page.locator("#drop input").set_input_files(graphs / "0001.json")
    press(page, "Cancel")
    press(page, "Describe")
    assert finished(page, ".json") == models.names[:1]
    assert page.locator("#state h2").inner_text() == "0001.json"


def test_a_video_shows_progress_outlives_failed_polls_and_can_be_cancelled(
    page, serve, scripted_models, video, monkeypatch
):
    monkeypatch.setattr("zoo.serve.jobs.SETTLING", 0)
    turns = hold(models := scripted_models("hhhhcccc"))
    page.goto(address := serve(models))
    page.route(re.compile("/answers/"), lambda route: route.abort(), times=1)
    page.locator("#drop input").set_input_files(video)
    page.get_by_role("status").filter(has_text="left").wait_for()
    assert 0 < page.locator("progress").evaluate("bar => bar.position") < 1
    with page.expect_event("requestfailed"):
        page.route(re.compile("/answers/"), lambda route: route.abort(), times=1)
    page.wait_for_event("requestfinished")
    assert page.get_by_role("alert").count() == 0

    page.route(polls := re.compile("/answers/"), lambda route: route.abort())
    page.get_by_role("alert").filter(has_text="Still trying").wait_for()
    page.unroute(polls)
    page.get_by_role("alert").wait_for(state="detached")

    other = page.context.new_page()
    other.goto(address)
    for _ in range(2):  # The second replaces one that still waits.
        other.locator("#drop input").set_input_files(video)
        other.get_by_role("status").filter(has_text="busy with a file from another tab").wait_for()
    press(page, "Cancel")
    page.get_by_text("Cancelled").wait_for()
    turns.release(100)
    with other.expect_download() as download:
        other.get_by_role("link", name="report.json").click()
    assert json.loads(download.value.path().read_text())["frames"] == 40
    page.reload()
    assert finished(page, "op.mp4") == []


def test_a_file_dropped_on_a_report_is_described(page, serve, scripted_models, video, frame):
    page.goto(serve(scripted_models("hhhhcccc")))
    for arrive in (lambda: None, page.reload):
        choose(page, video)
        arrive()
        page.frames[-1].locator("html.scripted").wait_for()
        page.frames[-1].wait_for_load_state()
        drop(page, frame, on="iframe")
        finished(page, "black.png")
        assert page.locator(".silence").inner_text().startswith("Blank")
    assert len(page.context.pages) == 1


def test_a_videos_note_can_be_completed_and_saved(page, serve, scripted_models, films, tmp_path):
    models = scripted_models("toy")
    models._loaded["toy"] = tracked()
    page.goto(serve(models))
    choose(page, films.write(tmp_path / "op.mp4", range(0, 361, 10)))
    report = page.frame_locator("iframe")
    report.get_by_label("Complications").fill("A slipped clip")
    for button in (report.get_by_text("Save the note"), page.get_by_role("link", name="note.md")):
        with page.expect_download() as download:
            button.click()
        note = download.value.path().read_text()
        assert "Cutting was seen between [4:20]" in note
        assert ("A slipped clip" in note) == (download.value.suggested_filename != "note.md")
    assert report.locator(".key-frames img").first.evaluate("image => image.naturalWidth") == 96
    assert report.get_by_text("Open the clip").count() == 0


def correct(page, place, text, keep=True):
    segment = page.frame_locator("iframe").first.locator(".segment").nth(place)
    segment.get_by_role("button", name="Edit").click()
    segment.get_by_role("textbox").fill(text)
    if keep:
        segment.get_by_role("button", name="Keep").click()


def test_corrections_outlive_a_reload_another_file_and_a_restart(
    page, scripted_models, video, frame, stored
):
    models = scripted_models("hhhhcccc")

    def review():
        report = page.frame_locator("iframe")
        return report.locator(".correction").inner_text(), report.get_by_role(
            "textbox"
        ).input_value()

    with serving(models, port=0) as address:
        page.goto(address)
        choose(page, video)
        correct(page, 0, "kept")
        correct(page, 1, "half typed", keep=False)
        page.reload()
        assert review() == ("kept", "half typed")
        choose(page, frame)
    with serving(models, port=urlsplit(address).port):
        page.reload()
        assert "Corrections to a report come back" in page.get_by_role("alert").inner_text()
        choose(page, video.rename(video.with_name("renamed.mp4")))
        assert review() == ("kept", "half typed")
        with page.expect_download() as download:
            page.frame_locator("iframe").get_by_role("button", name="Save corrections").click()
        assert download.value.path().read_text().endswith('"kept"\n')


def test_corrections_that_cannot_be_stored_are_not_left_unasked(
    page, serve, scripted_models, video, frame
):
    page.add_init_script("Storage.prototype.setItem = () => { throw Error('full'); }")
    page.goto(serve(scripted_models("hhhhcccc")))
    choose(page, video)
    correct(page, 0, "kept")
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
    page.locator("#drop input").set_input_files(frame)
    assert page.frame_locator("iframe").locator(".correction").inner_text() == "kept"
    assert asked == ["The report has corrections that are not saved. Leave it?"]


def test_it_works_without_script_and_behind_its_token(browser, serve, models, graphs):
    printed = serve(models, "0.0.0.0")
    address = printed.partition("?")[0]
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        assert page.goto(address).status == 401
        page.goto(printed)
        assert page.url == address
        page.locator("#drop input").set_input_files(graphs / "0000.json")
        press(page, "Describe")
        assert finished(page, "0000.json") == models.names[:1]
        assert page.goto(f"{address}answers/old").status == 404
        assert "Drop the file again" in page.get_by_role("alert").inner_text()
