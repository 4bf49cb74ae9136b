"""The `sh` and `python` blocks of the manual run as they are written, page by page.

The videos are synthetic. Training is cut short, and backbones are tiny and untrained.
"""

import csv
import json
import re
import shlex
import shutil
from contextlib import ExitStack, chdir
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import bars
import zoo
from hub.installing import on_path, pip_install
from zoo import registry
from zoo.importers.datasets import load_data
from zoo.recipe import load_recipe

ROOT = Path(__file__).parents[1]
SHORT = "xe.epochs=1 scst.epochs=0 validation.refit=false calibration.method=none"
SHORT += " search.max_length=6"  # A barely trained model rambles.
TINY = "feature.backbone=test_resnet feature.pretrained=false feature.size=32"
VOC = (
    "<annotation><object><name>{}</name><bndbox><xmin>2</xmin><ymin>2</ymin><xmax>30</xmax>"
    "<ymax>20</ymax></bndbox></object></annotation>"
)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")


def film(cases, seconds):
    random = np.random.default_rng(0)
    Path("videos").mkdir()
    for case in cases:
        write(f"subtitles/{case}.srt", "1\n00:00:00,000 --> 00:00:04,000\nThe hook is idle.\n")
        write(f"drawn/{case}_00001000.xml", VOC.format("hook"))
        Path(f"frames/{case}").mkdir(parents=True)
        with av.open(f"videos/{case}.mp4", "w") as container:
            stream = container.add_stream("libx264", 1, width=64, height=48)
            for second in range(seconds):
                image = Image.fromarray(random.integers(40, 255, (48, 64, 3), np.uint8))
                image.save(f"frames/{case}/{second:06d}.png")
                container.mux(stream.encode(av.VideoFrame.from_image(image)))
                label = ["hook", "gallbladder"][second % 2]
                write(f"boxes/{case}/{second:06d}.xml", VOC.format(label))
            container.mux(stream.encode())


@pytest.fixture
def an_operation(tmp_path):
    if "sgt-cholecystectomy" not in zoo.list_models():
        pytest.skip("needs plugins/cholecystectomy")
    (made := tmp_path / "made").mkdir()
    with chdir(made):
        film(["case1"], seconds=2)
    shutil.copy(made / "videos/case1.mp4", tmp_path / "operation.mp4")
    shutil.copy(made / "frames/case1/000000.png", tmp_path / "frame.png")
    shutil.copytree(made / "frames/case1", tmp_path / "frames")


@pytest.fixture
def a_run(tiny_run, tmp_path):
    shutil.copytree(tiny_run, tmp_path / "runs/first")


def quicker(arguments):
    if arguments[0] == "train":
        settings = SHORT.split() + TINY.split() * arguments[1].endswith("-frames")
        if "--init" in arguments:
            settings.remove("scst.epochs=0")
        return [part for setting in settings for part in ("--set", setting)]
    if arguments[0] == "evaluate" and not {"--metrics", "--report"} & set(arguments):
        return ["--metrics", "bleu,cider_d"]  # METEOR takes ten seconds to start.
    return []


@pytest.fixture
def follow(cli, capsys, tmp_path, monkeypatch):
    """Do what a page says, and return what each command last printed, and the Python's names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_scripted", {})
    installed = ExitStack()

    def command(line, quick):
        program, *arguments = shlex.split(line, comments=True)
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "pip":  # Into a folder, not into the environment that runs the tests.
            pip_install(tmp_path / arguments[-1], tmp_path / "site")
            installed.enter_context(on_path(tmp_path / "site"))
        elif program != "source":
            result = cli(*arguments, *quicker(arguments) * quick)
            assert (program, result.status) == ("zoo", 0), f"{line}\n{result.err}"
            return {arguments[0]: result.out}
        return {}

    def run(page, quick=True):
        text, printed, names = (ROOT / page).read_text("utf-8"), {}, {}
        for language, file, block in re.findall(r"```(\w+) ?(\S*)\n(.*?)```", text, re.S):
            if file:
                write(file, block)
            elif language == "sh":
                for line in block.replace("\\\n", "").splitlines():
                    printed |= command(line, quick)
            elif language == "python":
                capsys.readouterr()
                exec(block, names)
                printed["python"] = capsys.readouterr().out
                if shown := re.findall(r"^print\(.*\n# (.*)", block, re.M):
                    assert printed["python"].splitlines() == shown
        return printed, names

    with installed:
        yield run


@pytest.mark.usefixtures("an_operation")
def test_the_readme(follow):
    printed, _ = follow("README.md")
    assert printed["python"].split() == ["unfamiliar"]  # The frames are noise.
    assert json.loads(Path("report/report.json").read_text())["frames"] == 2


def test_the_tutorial(follow):
    printed, names = follow("docs/tutorial.md", quick=False)
    assert printed["caption"].strip() == names["caption"].text
    model, commonest = re.search(r"cider_d +(\S+) +(\S+)", printed["evaluate"]).groups()
    assert f" {commonest} " in (ROOT / "docs/tutorial.md").read_text()
    assert float(model) > 3 * float(commonest)


@pytest.mark.usefixtures("an_operation")
def test_reports(follow):
    _, names = follow("docs/reports.md")
    assert (names["report"].end, names["report"].note) == (2, None)


@pytest.mark.usefixtures("an_operation")
def test_cases(follow):
    shutil.copytree("made/videos", "videos")
    follow("docs/cases.md")
    assert ",no note," in Path("audit/cases.csv").read_text("utf-8")
    assert "case1.mp4" in Path("audit/private/key.csv").read_text("utf-8")


@pytest.mark.usefixtures("an_operation")
def test_captioning(follow):
    _, names = follow("docs/captioning.md")
    both = names["both"]
    assert zoo.load("both")(both.example).guess == both(both.example).guess != ""
    assert Image.open("why.png").format == "PNG"


def test_own_data(follow):
    film(["case1", "case2", "case3", "case4"], seconds=6)
    printed, _ = follow("docs/own-data.md")
    assert "cider_d" in printed["evaluate"]
    assert len(printed["caption"].splitlines()) == 6
    assert json.loads(printed["data"])["ok"]
    frames = {"data": 21, "from-subtitles": 8, "from-frames": 6, "from-numbers": 21, "drawn-on": 21}
    for folder, count in frames.items():
        assert sum(map(len, load_data(folder).splits.values())) == count


@pytest.mark.usefixtures("an_operation")
def test_phases(follow):
    shutil.rmtree("frames")
    film(["case1", "case2", "case3"], seconds=3)
    printed, _ = follow("docs/phases.md", quick=False)
    assert "boundary_error" in printed["evaluate"]
    assert zoo.load("runs/phases").procedure.names == ["exposure", "resection"]


def test_teaching(cli, tmp_path, monkeypatch):
    """A tiny model stands in for the bundled one, and a script for the person who labels."""
    monkeypatch.chdir(tmp_path)
    parent, page = bars.first_model(tmp_path).path, (ROOT / "docs/teaching.md").read_text("utf-8")
    write("colon.toml", re.search(r"```toml colon.toml\n(.*?)```", page, re.S)[1])
    shown = bars.frames(tmp_path / "shown", ["grasper"] * 6 + ["stapler"] * 6, 36)
    Path("videos").mkdir()
    for case in range(3):
        with av.open(f"videos/case{case + 1}.mp4", "w") as container:
            stream = container.add_stream("libx264", 1, {"crf": "10"}, width=80, height=64)
            for second in range(36):
                picture = Image.open(shown[12 * case + second // 3].image)
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
            container.mux(stream.encode())

    def label():
        proposed = Path("round1/private/frames.csv").read_text("utf-8-sig")
        rows = list(csv.DictReader(proposed.splitlines()))
        with Path("corrections.csv").open("w", newline="") as file:
            sheet = csv.DictWriter(file, list(rows[0]))
            sheet.writeheader()
            for row in rows:
                picture = Image.open(f"round1/private/frames/{int(row['number']):04}.jpg")
                yellow = (np.array(picture)[..., 0] > 220).mean() > 0.1
                line = "the stapler is stapling the colon" if yellow else "the forceps are idle"
                sheet.writerow(row | {"caption": line})

    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        _, *arguments = (parent if w == "sgt-cholecystectomy" else w for w in shlex.split(line))
        if arguments[0] == "train":
            arguments += [part for k, v in bars.QUICK.items() for part in ("--set", f"{k}={v}")]
        elif "corrections.csv" in arguments:
            label()
        result = cli(*arguments, *["--metrics", "facts"] * (arguments[0] == "evaluate"))
        assert result.status == 0, f"{line}\n{result.err}"
        printed[arguments[0]] = result.out
    assert re.search(r"stapler +instrument +new +\d+ +2 +\d+ +100%", printed["train"])
    assert re.search(r"ligasure +instrument +new +0 +0 .* not learned", printed["train"])
    report = Path("report/report.md").read_text("utf-8")
    assert "stapler is stapling the bowel" in report
    assert "colorectal" in report
    assert "hook" not in report


def test_training(follow):
    follow("docs/training.md")
    assert load_recipe("mine.toml").phase[0].epochs == 30
    assert zoo.load("runs/tuned").config.about.lineage


@pytest.mark.usefixtures("a_run")
def test_evaluation(follow, tmp_path):
    references = {sample.id: sample.references for sample in load_data("demo").split("test")}
    write(tmp_path / "references.json", json.dumps(references))
    printed, _ = follow("docs/evaluation.md")
    assert "96 samples" in printed["score"]
    assert "statements_true" in printed["evaluate"]


@pytest.mark.usefixtures("a_run")
def test_sharing(follow, hub):
    printed, _ = follow("docs/hub.md")
    assert "vocab.json" in printed["publish"]
    assert hub.requests == []


def test_plugins(follow, hub):
    printed, _ = follow("docs/plugins.md", quick=False)
    assert "scene-graph + gated + lstm" in printed["python"]
    assert hub.requests == []
    assert "zoo-my-decoder" in Path("runs/mine/config.json").read_text()


def test_the_reference_and_contributing(follow):
    follow("CONTRIBUTING.md")
    assert follow("docs/api.md")[0]["python"].startswith("described ")
    lexicon = follow("docs/formats.md")[1]["lexicon"]
    assert lexicon.unread("a stapler is retractng") == ["retractng"]
