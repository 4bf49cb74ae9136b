import functools
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from zoo.data.sample import Download
from zoo.files import sha256
from zoo.importers import download
from zoo.importers.datasets import load_data
from zoo_plugins.datasets.endovis18 import EndoVis18


@pytest.fixture(autouse=True)
def _empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder on a loopback server, which stands in for the data set's addresses."""
    root = tmp_path / "served"
    root.mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=root)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        files = {}
        for name in ("a.json", "b.json"):
            (root / name).write_text(name)
            files[name] = (f"http://127.0.0.1:{server.server_port}/{name}", sha256(root / name))
        monkeypatch.setattr(EndoVis18, "download", Download("endovis18", "Research only.", files))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield root
        server.shutdown()


def test_get_shows_the_terms_and_fetches_once(cli, served):
    assert download.stored() == []
    assert "Research only." in cli("data", "get", "endovis18").err
    assert (EndoVis18().default_path() / "b.json").read_text() == "b.json"
    assert download.stored() == ["endovis18"]
    (served / "a.json").unlink()
    assert cli("data", "get", "endovis18").status == 0


@pytest.mark.parametrize("missing", [False, True])
def test_a_changed_or_missing_file_is_not_stored(cli, served, missing):
    (served / "b.json").write_text("changed")
    if missing:
        (served / "b.json").unlink()
    done = cli("data", "get", "endovis18")
    assert done.status == 1
    assert ("--from" if missing else "SHA-256") in done.err
    assert not EndoVis18.download.folder.exists()
    assert download.stored() == []


def test_a_stored_file_that_was_edited_is_not_replaced(cli, served):
    cli("data", "get", "endovis18")
    (edited := EndoVis18.download.folder / "a.json").write_text("my corrections")
    assert "a.json was edited" in cli("data", "get", "endovis18").err
    assert edited.read_text() == "my corrections"


def test_the_real_files_match_their_pinned_hashes(cli, real_data):
    assert cli("data", "get", "endovis18", "--from", real_data("endovis18")).status == 0
    assert len(load_data("endovis18").split("test")) == 392


def test_a_set_that_needs_registration_says_where(cli):
    done = cli("data", "get", "cholect50")
    assert done.status == 1
    assert "Register" in done.err
    assert "labels/VIDnn.json" in done.err
