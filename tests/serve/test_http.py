"""`zoo serve` as a program meets it."""

import base64
import html
import io
import json
import re
import shutil
import socket
import sys
import tempfile
import threading
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from PIL import Image

from report.scripted import frames
from support import SCENE
from zoo import ZooError
from zoo.report.formats import FORMATS
from zoo.serve import jobs, server, uploads
from zoo.serve.answers import Models

GRAPH = {"files": ("scene.json", json.dumps(SCENE))}


def ask(method, address, **options):
    return httpx2.request(method, address, trust_env=False, timeout=60, **options)


def run(address, *paths, **form):
    files = [("files", (path.name, path.read_bytes())) for path in paths]
    return ask("POST", f"{address}run", files=files, data=form)


@pytest.fixture(scope="module")
def address(models):
    with server.serving(models, port=0) as address:
        yield address


def test_run_gives_the_answers_and_keeps_no_file(serve, stored, models, graphs, samples):
    address, (first, second) = serve(models), models.names
    answer = run(address, graphs / "0000.json", samples[0].image)
    assert (answer.status_code, answer.text.count("<h3>"), stored()) == (200, 2, [])
    assert f'"zoo-sentence">{models.get(first).caption(samples[0]).text}<' in answer.text
    assert (
        run(address, graphs / "0000.json", samples[0].image, models=second).text.count("<h3>") == 1
    )
    mistyped = run(address, graphs / "0000.json", models=first + "x")
    assert (mistyped.status_code, f"Did you mean {first}" in mistyped.text) == (400, True)


def test_an_uploaded_graph_cannot_name_a_file_of_the_servers(address, models, graphs):
    page = run(address, graphs / "0000.json", models=models.names[1]).text
    assert "data:image" not in page
    assert "0000.json names a picture that did not come with it" in page
    assert "No chosen model reads this kind of file" in page


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("<b>.png", "not a picture", "&lt;b&gt;.png: not a readable image"),
        ("notes.docx", "words", "notes.docx: not an image, a video or a scene graph"),
        ("op.mp4", "", "op.mp4: the file is empty"),
        ("op.mp4", "not a video", "op.mp4: not a readable video"),
        ("scene.json", "{", "scene.json: not valid JSON"),
        ("scene.json", json.dumps(SCENE).replace("kidney", "lung"), "scene.json, objects[0]"),
    ],
)
def test_a_wrong_file_gets_one_message_with_its_own_name(address, name, content, message):
    answer = ask("POST", f"{address}run", files={"files": (name, content)})
    assert (answer.text.count(message), answer.text.count("zoo-error")) == (1, 1)
    assert (answer.status_code, server.PREFIX in answer.text) == (422, False)


def test_doubts_and_omissions_are_on_the_page(address, graphs, clip, tmp_path):
    Image.effect_noise((300, 100), 50).save(wide := tmp_path / "wide.png")
    assert "but wide.png is 300x100" in run(address, graphs / "0000.json", wide).text
    (cut := tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert "is cut short" in run(address, cut).text.partition("<iframe")[0]
    assert "Drop one image" in run(address).text


def test_only_the_file_marked_so_holds_a_reports_pictures_or_name(address, clip):
    sent = {"files": ("P0412_Doe.mp4", clip.read_bytes())}
    page = ask("POST", f"{address}run", files=sent).text
    links = re.findall(r'download="(.+?)" href="data:.+?,(.+?)"', page)
    files = {name: base64.b64decode(content).decode() for name, content in links}
    private = {name for name, text in files.items() if "Doe" in text or "data:image/jpeg" in text}
    assert private == {"report-with-pictures.html"} == files.keys() - FORMATS.keys()
    assert "data:image/jpeg" in files["report-with-pictures.html"]


def test_a_video_in_dicom_gives_a_report(serve, scripted_models, films, tmp_path):
    from data.test_dicom import uid, write

    inside = films.write(tmp_path / "op.mp4", range(4)).read_bytes()
    wrapped = write(tmp_path / "IM0001", uid.MPEG4HP41F, [inside], NumberOfFrames=4)
    page = run(serve(scripted_models("c")), wrapped).text
    assert ("a clipper is in view" in page, "<iframe" in page, "Jane" in page) == (1, 1, 0)


def test_advice_for_a_terminal_is_left_out():
    message = "/up/7/op.mkv: it has 2 video streams. Choose with --stream 1. Or export it again."
    expected = "op.mkv: it has 2 video streams. Or export it again."
    assert uploads.for_a_page(message, [Path("/up/7/op.mkv")]) == expected


@pytest.mark.parametrize(
    ("mark", "wanted", "shown"),
    [
        ("h", None, "hook: dissect <b>72%"),
        ("h", 0.9, "a hook is in view"),
        ("?", None, "Uncertain"),
        ("U", None, "Unfamiliar"),
    ],
)
def test_a_model_shows_only_what_it_stands_by(
    serve, scripted_models, tmp_path, mark, wanted, shown
):
    frames(1)[0].save(tmp_path / "frame.png")
    page = run(serve(scripted_models(mark, min_precision=wanted)), tmp_path / "frame.png").text
    assert (shown in page, "liver" in page, "data:image" in page) == (True, False, mark != "U")
    assert "gallbladder" not in page
    assert ("has no attention to show: it does not attend" in page) == (mark != "U")


def test_an_uncalibrated_models_boxes_are_marked_as_guesses(serve, scripted_models, tmp_path):
    frames(1)[0].save(tmp_path / "frame.png")
    page = run(serve(scripted_models("h", calibrated=False)), tmp_path / "frame.png").text
    assert (">gallbladder<" in page, "does not name is only a guess" in page) == (True, True)


def test_a_guess_is_shown_only_under_a_mark(serve, tiny_run, graphs):
    models = Models([name := str(tiny_run)])
    address, model = serve(models), models.get(name)
    assert not re.search("only (a|its) guess", run(address, graphs / "0000.json").text)
    model.config = model.config.model_copy(update={"min_confidence": 1.0})
    before, _, after = run(address, graphs / "0000.json").text.partition("only its guess")
    assert ("Uncertain" in before, "zoo-sentence" in before, 'class="word' in before) == (1, 0, 0)
    assert after.count('class="word guessed"') == len(model(graphs / "0000.json").guess.split())


def test_a_warning_is_in_the_card_of_the_model_that_gave_it(serve, bundled):
    linked = bundled.folder("sgt-nephrectomy-links") / "example.json"
    top, *cards = html.unescape(run(serve(bundled), linked).text).split("<h3>")
    assert ['ignores "relations"' in part for part in (top, *cards)] == [False, True, False, True]


def test_an_upload_keeps_its_name_and_never_its_path(tmp_path):
    names = ["C:\\scans\\a.png", "../../b.png", ".."]
    paths = uploads.store([(name, io.BytesIO(b"x")) for name in names], tmp_path)
    assert paths == [tmp_path / "0/a.png", tmp_path / "1/b.png", tmp_path / "2/upload"]


def test_an_upload_expires_an_hour_after_it_was_last_seen(serve, stored, models, monkeypatch):
    now, swept, expire = [0.0], threading.Semaphore(0), jobs.Jobs.expire
    monkeypatch.setattr(jobs, "monotonic", lambda: now[0])
    monkeypatch.setattr(server, "SWEEP_SECONDS", 0.005)
    monkeypatch.setattr(jobs.Jobs, "expire", lambda *given: (expire(*given), swept.release()))

    def after(minutes):
        now[0] += 60 * minutes
        while swept.acquire(blocking=False):
            pass
        assert all(swept.acquire(timeout=30) for _ in range(2))  # The first may have begun earlier.
        return stored()

    address = serve(models)
    answers = address + ask("POST", f"{address}answers", files=GRAPH).headers["Location"][1:]
    assert (after(59), ask("GET", answers).status_code) == (["scene.json"], 200)
    assert after(59) == ["scene.json"]
    assert (after(2), ask("GET", answers).status_code) == ([], 404)


def test_uploads_go_when_the_page_stops_or_at_the_start_after_a_kill(serve, stored, models):
    left = Path(tempfile.gettempdir(), "zoo-serve-killed")
    uploads.store([("left.mp4", io.BytesIO(b"x"))], left / "job")
    (left / "lock").touch()
    with server.serving(models, port=0) as address:
        ask("POST", f"{address}answers", files=GRAPH)
        assert serve(models) != address
        assert stored() == ["scene.json"]
    assert stored() == []


def test_a_full_disk_is_named(address, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", full)
    for route in ("run", "answers"):
        answer = ask("POST", address + route, files=GRAPH)
        assert (answer.status_code, "No space left on device" in answer.text) == (507, True)


def test_on_loopback_other_names_and_other_sites_are_refused(address):
    assert "token" not in address
    hosts = {"localhost:1": 200, "[::1]:1": 200, "rebound.example": 400, "192.0.2.1": 400, "": 400}
    assert {h: ask("GET", address, headers={"Host": h}).status_code for h in hosts} == hosts
    origins = {
        address[:-1]: 200,
        "http://other.example": 403,
        "http://127.0.0.1:1": 403,
        "null": 403,
    }
    for origin, status in origins.items():
        answer = ask("POST", f"{address}run", files=GRAPH, headers={"Origin": origin})
        assert answer.status_code == status


def test_off_loopback_every_address_needs_the_token_and_a_known_host(serve, stored, models):
    printed, other = serve(models, "0.0.0.0"), serve(models, "0.0.0.0")
    (address, token), (_, others) = printed.split("?token="), other.split("?token=")
    assert (urlsplit(address).hostname, len(token), token == others) == ("127.0.0.1", 43, False)
    bearer = {"Authorization": f"Bearer {token}"}
    answers = ask("POST", f"{address}answers", files=GRAPH, headers=bearer).headers["Location"][1:]
    routes = [("GET", r) for r in ("", answers, f"{answers}/0/report.json", "?token=é", "?token=")]
    routes += [("POST", r) for r in ("run", "answers", f"{answers}/cancel", f"{answers}/delete")]
    for headers in ({}, {"Authorization": f"Bearer {others}"}, {"Authorization": "Bearer None"}):
        refused = {ask(how, address + route, headers=headers).status_code for how, route in routes}
        assert (refused, stored()) == ({401}, ["scene.json"])

    hosts = {socket.gethostname(): 200, "192.0.2.1:7860": 200, "rebound.example": 400}
    assert {
        h: ask("GET", address, headers=bearer | {"Host": h}).status_code for h in hosts
    } == hosts

    with httpx2.Client(trust_env=False, follow_redirects=True) as browser:
        welcome = browser.get(printed)
        assert (welcome.status_code, welcome.url) == (200, address)
        assert "HttpOnly" in welcome.history[0].headers["Set-Cookie"]
        browser.get(other)
        assert browser.get(address + answers).status_code == 200


def test_a_port_or_a_host_that_cannot_be_had_is_named(serve, models, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(ZooError, match=f"port {port}: it is taken"):
            serve(models, port=port)
        monkeypatch.setattr(server, "PORTS", [port, 0])
        assert ask("GET", serve(models, port=None)).status_code == 200
    with pytest.raises(ZooError, match=r"Could not listen on 192\.0\.2\.1"):
        serve(models, "192.0.2.1")


def test_without_its_extra_the_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    result = cli("serve")
    assert (result.status, "[serve]" in result.err) == (1, True)
