import json
import os
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from zoo import ZooError
from zoo.reporting.comparing import Shelf, compare


@pytest.fixture(scope="module")
def shelf(tiny_run, image_run):
    return Shelf([str(tiny_run), str(image_run)])


@pytest.fixture
def server(monkeypatch):
    """The server's module, in a test that fails if this process looks up any other host."""
    asked, resolve = [], socket.getaddrinfo

    def loopback_only(host, *rest, **options):
        if host not in ("127.0.0.1", "localhost"):
            asked.append(host)
            raise OSError("not loopback")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    pytest.importorskip("gradio")
    from zoo.reporting import server

    yield server
    assert asked == []


def test_the_page_compares_models_and_keeps_no_upload(server, page, shelf, graphs, samples, clip):
    def describe(*files):
        page.locator("input[type=file]").first.set_input_files(files)
        page.locator(".file-preview").wait_for()
        page.get_by_role("button", name="Describe").click()
        page.locator("section.zoo-answer").nth(1).wait_for()

    with server.serving(shelf) as address:
        uploads = Path(os.environ["GRADIO_TEMP_DIR"])
        assert urlsplit(address).hostname == "127.0.0.1"
        page.goto(address)
        describe(graphs / "0000.json", samples[0].image)
        expected = [shelf.get(name).caption(samples[0]).text for name in shelf.names]
        assert page.locator(".zoo-sentence").all_inner_texts() == expected
        assert page.get_by_alt_text("Where each word").first.evaluate("i => i.naturalWidth") > 900

        page.reload()
        describe(clip)
        assert "clip.mp4: not a scene graph" in page.locator(".zoo-error").inner_text()
        report = page.frame_locator(".zoo-answer iframe")
        report.locator("nav a.blank").click()
        assert "Blank" in report.locator(":target").inner_text()
        with page.expect_download() as download:
            page.get_by_role("link", name="report.json").click()
        assert json.loads(download.value.path().read_text())["frames"] == 12
        assert list(uploads.rglob("clip.mp4"))
        page.close()
    assert not uploads.exists()


def test_a_busy_port_is_named(server, shelf):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(ZooError, match=f"port {port}"), server.serving(shelf, port=port):
            pass


def test_an_uploaded_graph_cannot_name_a_file_of_the_servers(shelf, graphs):
    [html] = compare(shelf, [graphs / "0000.json"], shelf.names[1:])
    assert "0000.json: no image" in html


def test_mistakes_are_shown_as_text(shelf, tmp_path):
    bad = tmp_path / "<b>.png"
    bad.write_text("not a picture")
    [html] = compare(shelf, [bad], shelf.names[1:])
    assert "&lt;b&gt;.png: " in html
    assert str(tmp_path) not in html
    assert "Drop one image" in next(compare(shelf, [], shelf.names))
    assert "at least one model" in next(compare(shelf, [bad], []))


def test_without_gradio_the_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    result = cli("serve")
    assert (result.status, "[serve]" in result.err) == (1, True)
