import io
import json
import sys

import pytest
from PIL import Image

from report.scripted import frames, scripted
from support import SCENE
from zoo.serve.comparing import compare
from zoo.serve.shelf import Shelf
from zoo.serve.uploads import for_a_page
from zoo.serve.visits import Visits


def answered(shelf, *uploads, names=None):
    return list(compare(shelf, uploads, shelf.names if names is None else names))[-1]


def test_an_uploaded_graph_cannot_name_a_file_of_the_servers(shelf, graphs):
    html = answered(shelf, graphs / "0000.json", names=shelf.names[1:])
    assert "data:image" not in html
    assert "0000.json names a picture that did not come with it" in html
    assert "No chosen model reads this kind of file" in html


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
def test_a_wrong_file_gets_one_message_with_its_own_name(shelf, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    html = answered(shelf, tmp_path / name)
    assert (html.count(message), html.count("zoo-error")) == (1, 1)
    assert tmp_path.name not in html


def test_doubts_and_omissions_are_on_the_page(shelf, graphs, clip, tmp_path):
    Image.effect_noise((300, 100), 50).save(wide := tmp_path / "wide.png")
    assert "but wide.png is 300x100" in answered(shelf, graphs / "0000.json", wide)
    (cut := tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert "<strong>Warning:</strong> cut.mp4: the video is cut short" in answered(shelf, cut)
    assert "Drop one image" in answered(shelf)
    assert "at least one model" in answered(shelf, wide, names=[])


def test_advice_for_a_terminal_is_left_out():
    message = "/up/7/op.mkv: it has 2 video streams. Choose with --stream 1. Or export it again."
    expected = "op.mkv: it has 2 video streams. Or export it again."
    assert for_a_page(message, ["/up/7/op.mkv"]) == expected


@pytest.mark.parametrize(
    ("mark", "wanted", "shown"),
    [
        ("h", None, "hook: dissect <b>72%"),
        ("h", 0.9, "a hook is in view"),
        ("?", None, "Uncertain"),
        ("U", None, "Unfamiliar"),
    ],
)
def test_a_calibrated_model_shows_only_what_it_stands_by(tmp_path, mark, wanted, shown):
    shelf = Shelf([], min_precision=wanted)
    shelf.names, shelf.get = ["scripted"], lambda _: scripted(mark)
    frames(1)[0].save(tmp_path / "frame.png")
    html = answered(shelf, tmp_path / "frame.png")
    assert (shown in html, "liver" in html, "data:image" in html) == (True, False, mark != "U")


def test_uploads_stay_in_their_folder_and_go_when_replaced_or_left_unseen(shelf, tmp_path):
    def stored():
        return [file.name for file in tmp_path.rglob("*") if file.is_file()]

    visits = Visits(shelf, tmp_path)
    first = visits.start([("C:\\scans\\a.png", io.BytesIO(b"a"))], shelf.names)
    again = visits.start([], shelf.names, replaces=first)
    assert (stored(), visits.find(first)) == (["a.png"], None)
    last = visits.start([("scans/b.png", io.BytesIO(b"b"))], shelf.names, replaces=again)
    visits.forget()
    assert stored() == ["b.png"]
    visits.forget(unseen_for=0)
    assert (stored(), visits.find(last)) == ([], None)


def test_without_gradio_the_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    result = cli("serve")
    assert (result.status, "[serve]" in result.err) == (1, True)
