import zipfile
from pathlib import Path

import pytest

from promises.usage import read_json
from zoo import registry

HERE = Path(__file__).parent
RELEASES = ("9971fbf", "f9ad90d")


@pytest.fixture(params=RELEASES)
def commit(request):
    return request.param


@pytest.fixture
def release(commit):
    """What `record.py` noted of a release's documented interface and bundled models."""
    return read_json(HERE / f"{commit}.json")


@pytest.fixture
def stored(commit, tmp_path, monkeypatch):
    """Work in a fresh copy of a release's files. Return the answers that it gave with them.

    Its tiny models name instruments that their graphs lack. Here they may, so that every sentence
    can be compared.
    """
    monkeypatch.setattr(
        registry.find("feature", "scene-graph").load(), "instrument_labels", lambda _: ()
    )
    with zipfile.ZipFile(HERE / f"{commit}.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    return read_json("answers.json")
