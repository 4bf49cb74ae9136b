import tempfile
from contextlib import ExitStack

import pytest

from report.scripted import scripted
from zoo.serve.answers import Models
from zoo.serve.server import serving


@pytest.fixture(scope="session")
def models(tiny_run, image_run):
    """One that reads scene graphs, and one that reads pixels."""
    return Models([str(tiny_run), str(image_run)])


@pytest.fixture(scope="session")
def bundled():
    return Models(["sgt-nephrectomy", "sgt-nephrectomy-links", "lstm-nephrectomy"])


@pytest.fixture
def scripted_models():
    """Make `Models` of scripted ones, each named after its script."""

    def make(*scripts, calibrated=True, **options):
        models = Models([], **options)
        models.names = list(scripts)
        models._loaded = {script: scripted(script, calibrated) for script in scripts}
        return models

    return make


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Give servers a temporary folder of their own, and list the uploads in it."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return lambda: [file.name for file in folder.glob("zoo-serve-*/*/*/*")]


@pytest.fixture
def serve(stored):
    """Start a server for this test, and return its address."""
    with ExitStack() as stack:
        yield lambda *given, port=0: stack.enter_context(serving(*given, port=port))
