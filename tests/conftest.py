import gc
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The test models are tiny, and faster on one thread. Subprocesses inherit this.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["HF_HUB_DISABLE_XET"] = "1"
# Importing torch makes so many objects that garbage would be collected all the while.
gc.set_threshold(50_000)

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")

pytest_plugins = ["pages"]


def pytest_collection_modifyitems(items):
    """Start with the files that launch processes, so that no worker is left alone with one."""
    slow = ("test_distributed", "test_stand_in", "test_scoring", "test_packaging", "test_guide")
    items.sort(key=lambda item: item.path.stem not in slow)


def pytest_runtest_setup():
    """Keep what is alive by now, mostly torch's modules, out of later garbage collections.

    Every training run ends with a full collection, which would take longer than a tiny run itself.
    """
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr("os.fsync", lambda _: None)  # No test cuts the power, and disks are slow.
        tiny = {"backbone": "test_resnet", "size": 32, "pretrained": False}
        patch.setattr("zoo_plugins.features.floors.BACKBONE", tiny)
        yield


@pytest.fixture(scope="session")
def real_data():
    """Return a function from a real data set's name to its folder, which skips if it is absent."""
    default = Path(__file__).parents[1] / "../shared/data"
    root = Path(os.environ.get("ZOO_TEST_DATA", default)).resolve()

    def find(name):
        if not (root / name).is_dir():
            pytest.skip(f"needs the {name} data under $ZOO_TEST_DATA")
        return root / name

    return find


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `zoo ...` in this process."""
    from zoo.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Result(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """The folder of a tiny SGT, trained on the synthetic demo data. Copy it before changing it."""
    import zoo
    from support import tiny_recipe

    out = tmp_path_factory.mktemp("tiny") / "run"
    zoo.train(tiny_recipe({"xe.epochs": 8, "scst.epochs": 0}), data="demo", out=out)
    return out


@pytest.fixture(scope="session")
def films():
    from films import Films

    return Films()


@pytest.fixture(scope="session")
def browser():
    """One Chromium for every test of a page."""
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with api.sync_playwright() as playwright:
        # The browser's own background traffic is not the page's, but it must not leave either.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[rules])


@pytest.fixture
def hub(tmp_path):
    from hub.loopback import serving

    with serving(tmp_path / "hf") as server:
        yield server


@pytest.fixture
def run(tiny_run, tmp_path):
    """A copy of the tiny run, which a test may change."""
    return shutil.copytree(tiny_run, tmp_path / "run")
