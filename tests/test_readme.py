"""The README's snippets run as they are written, and the docs' links lead somewhere."""

import json
import re
import shlex
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import zoo
from support import small_demo
from zoo import registry

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
QUICK = ["--set", "xe.epochs=1", "--set", "scst.epochs=0", "--set", "validation.refit=false"]
QUICK += ["--set", "search.max_length=6"]  # A barely trained model rambles.


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.S)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scene.json").write_text(blocks("json")[0])


def test_the_python_prints_what_the_readme_says(capsys):
    (snippet,) = blocks("python")
    exec(snippet, {})
    assert f"# {capsys.readouterr().out.splitlines()[0]}\n" in snippet


def test_the_commands(cli, tmp_path):
    """Training is cut to one epoch. The report reads a folder of synthetic frames."""
    (tmp_path / "frames").mkdir()
    for index, sample in enumerate(small_demo().split("val")):
        shutil.copy(sample.image, tmp_path / "frames" / f"{index}.png")
    for line in "".join(blocks("sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "zoo" and (arguments[0] != "report" or arguments[1] in zoo.list_models()):
            arguments += QUICK * (arguments[0] in ("train", "benchmark"))
            arguments += ["--seeds", "1", "--jobs", "1"] * (arguments[0] == "benchmark")
            arguments += ["--metrics", "cider_d"] * (arguments[0] in ("evaluate", "benchmark"))
            result = cli(*arguments)
            assert result.status == 0, result.err
    board = json.loads((tmp_path / "runs/benchmark/results.json").read_text())
    assert not board["failed"]
    titles = {
        zoo.load(name).config.about.title
        for name in registry.names("model")
        if name.endswith("-nephrectomy")
    }
    assert titles <= {row["name"] for row in board["tables"][0]["rows"]}


def test_the_table_gives_the_committed_leaderboard_s_figures():
    board = json.loads((ROOT / "benchmarks/endovis18-boxes-folds/results.json").read_text("utf-8"))
    scores = {row["name"].lower(): row["scores"] for row in board["tables"][0]["rows"]}
    row = r"^\| (?:Floor: )?([^|]+) \| (\d\.\d+)[^|]* \| (\.\d+) \| (\.\d+) \|$"
    shown = re.findall(row, README.replace("*", ""), re.M)
    assert len(shown) > 8
    for name, *figures in shown:
        for key, figure in zip(("cider_d", "bleu_4", "triplet_f1"), figures, strict=True):
            places = len(figure.partition(".")[2])
            assert float(figure) == round(fmean(scores[name.lower()][key]), places), (name, key)


def test_every_link_between_pages_leads_to_a_file():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("benchmarks/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
