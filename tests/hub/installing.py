"""Installing a plugin apart from the project, for one test."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from zoo import registry


def pip_install(source, target):
    options = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", "-q", *options, "--target", target, source]
    subprocess.run(command, check=True)


@contextmanager
def on_path(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        registry._installed.cache_clear()
        try:
            yield
        finally:
            registry._installed.cache_clear()
            for name, module in list(sys.modules.items()):
                if name.startswith("zoo_") and str(site) in (module.__file__ or ""):
                    del sys.modules[name]
