"""`zoo serve` in a browser, and as a program calls it."""

import json
import os
import socket
import threading
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from report.scripted import scripted
from zoo import ZooError

DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture(scope="module")
def server():
    """The server's module, in tests that fail if this process looks up any other host."""
    asked, resolve = [], socket.getaddrinfo

    def loopback_only(host, *rest, **options):
        if host not in ("127.0.0.1", "localhost"):
            asked.append(host)
            raise OSError("not loopback")
        return resolve(host, *rest, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", loopback_only)
        pytest.importorskip("gradio")
        from zoo.serve import server

        yield server
    assert asked == []


def test_a_busy_port_is_named(server, shelf):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(ZooError, match=f"port {port}"), server.serving(shelf, port=port):
            pass


@pytest.fixture(scope="module")
def address(server, shelf):
    with server.serving(shelf) as address:
        uploads = Path(os.environ["GRADIO_TEMP_DIR"])
        assert urlsplit(address).hostname == "127.0.0.1"
        yield address
    assert not uploads.exists()


def finished(page, name):
    page.locator("#state:not(:has(progress)) h2", has_text=name).wait_for()
    return page.locator(".zoo-answer h3").all_inner_texts()


def choose(page, *files):
    page.locator("input[type=file]").set_input_files(files)
    return finished(page, files[0].name)


def test_an_example_answers_and_a_dropped_frame_replaces_it(page, address, shelf, samples):
    page.goto(address)
    page.locator("[name=example]").first.press("Enter")
    assert finished(page, "example.json") == shelf.names[:1]
    page.evaluate(DROP, ["my frame.png", list(samples[0].image.read_bytes())])
    assert finished(page, "my frame.png") == shelf.names[1:]
    quiet = page.locator(".unsuited")
    assert quiet.inner_text().startswith("1 model needs a scene graph")
    assert quiet.bounding_box()["y"] > page.locator(".zoo-answer").bounding_box()["y"]
    assert page.get_by_role("alert").count() == 0
    assert not list(Path(os.environ["GRADIO_TEMP_DIR"]).rglob("example.json"))

    page.evaluate(DROP, ["notes.txt", [65]])
    assert finished(page, "notes.txt") == []
    assert page.get_by_role("alert").inner_text().startswith("notes.txt: not an image")


def test_models_stand_side_by_side_with_boxes_and_attention(page, address, shelf, graphs, samples):
    page.goto(address)
    assert choose(page, graphs / "0000.json", samples[0].image) == shelf.names
    expected = [shelf.get(name).caption(samples[0]).text for name in shelf.names]
    assert page.locator(".zoo-sentence").all_inner_texts() == expected
    left, right = (frame.bounding_box() for frame in page.locator(".frame:visible").all())
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)
    card = page.locator(".zoo-answer").first
    assert card.locator(".box:visible").count() == len(samples[0].graph.objects)
    card.get_by_role("radio", name="Boxes").press("ArrowRight")
    assert page.locator("img:visible[alt='Where the word a attended']").count() == 2

    page.get_by_text("Models to compare").click()
    page.get_by_role("checkbox").first.uncheck()
    page.get_by_role("button", name="Describe").click()
    assert finished(page, "0000.json") == shelf.names[1:]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_video_shows_progress_can_be_cancelled_and_gives_a_report(
    page, address, shelf, films, tmp_path, monkeypatch
):
    model, video = scripted("hhhhcccc"), films.write(tmp_path / "op.mp4", range(100))
    monkeypatch.setattr(shelf, "get", lambda _: model)
    monkeypatch.setattr(shelf, "names", shelf.names[:1])
    monkeypatch.setattr("zoo.serve.comparing.SETTLING", 0)
    model.network.turns = threading.Semaphore(1)
    page.goto(address)
    page.locator("input[type=file]").set_input_files(video)
    page.get_by_role("status").filter(has_text="left").wait_for()
    assert 0 < page.locator("progress").evaluate("bar => bar.position") < 0.5
    page.get_by_role("button", name="Cancel").click()
    page.get_by_text("Cancelled").wait_for()
    model.network.turns.release(2)
    assert shelf.lock.acquire(timeout=30), "The work went on."
    shelf.lock.release()

    model.network.turns.release(100)
    page.get_by_role("button", name="Describe").click()
    report = page.frame_locator(".zoo-answer iframe")
    report.locator("#instruments").get_by_role("button", name="clipper").click()
    assert report.locator(".current .sentence").text_content() == "a clipper is in view"
    with page.expect_download() as download:
        page.get_by_role("link", name="report.json").click()
    assert json.loads(download.value.path().read_text())["frames"] == 100


def test_it_works_without_script(browser, address, shelf, graphs):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(address)
        page.locator("input[type=file]").set_input_files(graphs / "0000.json")
        page.get_by_role("button", name="Describe").click()
        assert finished(page, "0000.json") == shelf.names[:1]
        assert page.goto(f"{address}answers/old").status == 404
        assert "Drop the file again" in page.get_by_role("alert").inner_text()


def test_a_program_can_still_call_run(address, shelf, graphs, samples):
    import httpx

    with httpx.Client(base_url=f"{address}gradio_api", timeout=60, trust_env=False) as api:
        sent = {"files": ("0000.json", (graphs / "0000.json").read_bytes())}
        [path] = api.post("/upload", files=sent).json()
        uploads = [{"path": path, "meta": {"_type": "gradio.FileData"}}]
        call = api.post("/call/run", json={"data": [uploads, shelf.names]}).json()
        events = api.get(f"/call/run/{call['event_id']}").text
    [html] = json.loads(events.partition("event: complete\ndata:")[2])
    assert f'"zoo-sentence">{shelf.get(shelf.names[0]).caption(samples[0]).text}<' in html
