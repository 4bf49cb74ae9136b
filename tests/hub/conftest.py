import shutil

import pytest

from hub.loopback import serving


@pytest.fixture
def hub(tmp_path):
    with serving(tmp_path / "hf") as server:
        yield server


@pytest.fixture
def run(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "run")
