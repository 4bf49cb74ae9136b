"""Installed outside the checkout. Dependencies come from this environment, not the network."""

import json
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OFFLINE = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheels(folder):
    projects = (ROOT, ROOT / "plugins/cholecystectomy")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, *projects)
    return list(folder.glob("*.whl"))


def git_urls(folder):
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        pytest.skip("needs a git checkout")
    return [f"git+{ROOT.as_uri()}"]


PROGRAM = """
import json, zoo
model = zoo.load("sgt-nephrectomy")
model.report([model.example] * 3, "report", fps=1)
print(json.dumps([zoo.__file__, model(model.example).status]))
"""


@pytest.mark.parametrize("sources", [wheels, git_urls])
def test_an_installed_copy_captions_and_reports(sources, tmp_path):
    target = tmp_path / "site"
    options = [*OFFLINE, "--no-compile", "--target", target]
    run(sys.executable, "-m", "pip", "install", *options, *sources(tmp_path))
    assert (target / "zoo/py.typed").is_file()
    assert (target / "zoo_plugins/py.typed").is_file()
    # -S leaves .pth files unread, and so hides an editable install of the checkout.
    path = os.pathsep.join([str(target), *site.getsitepackages()])
    environment = os.environ | {"PYTHONPATH": path}
    module, status = json.loads(
        run(sys.executable, "-S", "-c", PROGRAM, cwd=tmp_path, env=environment)
    )
    assert (Path(module).is_relative_to(target), status) == (True, "described")
    assert "bipolar forceps" in (tmp_path / "report/report.html").read_text("utf-8")
    if sources is wheels:
        shipped = ROOT / "plugins/cholecystectomy/zoo_cholecystectomy"
        wanted = {file.relative_to(shipped.parent) for file in shipped.glob("weights/*/[!.]*")}
        assert [file for file in wanted if not (target / file).is_file()] == []
