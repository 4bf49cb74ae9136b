"""Exports, end to end. Tracing is slow, so one model is traced, and the others stay in torch."""

import importlib.util
import itertools
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image

import zoo
from support import SCENE, small_demo
from zoo.captioner import Captioner
from zoo.export import checking, tracing
from zoo.export.bundle import Bundle
from zoo.export.runtime.model import Exported
from zoo.facts.lexicon import load_lexicon
from zoo.facts.records import FactCalibration
from zoo.files import write_text
from zoo.interfaces import Portable, Traced
from zoo.model import familiarity
from zoo.model.config import Config
from zoo.model.network import build
from zoo.text import TextRules, Vocabulary
from zoo_plugins.features.readers import SceneReader

pytest.importorskip("onnxscript")
NO_VERBS = {
    "kind": "verb",
    "name": "",
    "threshold": 1,
    "present": 9,
    "stated": 0,
    "precision": None,
}
FACTS = FactCalibration(
    lexicon=load_lexicon("nephrectomy").file,
    source="heads",
    curves=((1, 4),) * 3,
    class_curves={"suction": (0.5, 3)},
    min_precision=0.5,
    points=[
        {"threshold": 0.5, "aim": 0.6, "precision": 0.7, "stated": 10, "classes": [NO_VERBS]}
        | dict.fromkeys(("instruments", "verbs", "targets"), 0.5)
    ],
)
GRAPH = {"name": "scene-graph", "labels": ["kidney", "prograsp_forceps"]}
PICTURE = {"backbone": "test_vit", "pretrained": False, "size": [64, 80]}
PREDICTED = PICTURE | {"name": "predicted-scene", "blocks": [1], "width": 8, "threshold": 0.01}
PREDICTED |= {"labels": ["stapler", "suction"], "verbs": ["cut"], "targets": ["kidney"]}
PREDICTED |= {"regions": ["background", "kidney", "tool"], "sighted": ["kidney"], "unnamed": True}
WITHOUT = """
import runpy, sys
sys.modules.update(dict.fromkeys("torch zoo zoo_plugins pydantic regex scipy onnx".split()))
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def untrained(feature, decoder="lstm", sentence="A Stapler cutting kidney", **more):
    torch.manual_seed(0)
    config = Config(
        feature=feature,
        encoder={"name": "linear", "width": 8},
        decoder={"name": decoder, "width": 8},
        text=TextRules(max_words=5, cased=True),
        search={"min_length": 3},
        **more,
    )
    vocabulary = Vocabulary.learn([sentence], config.text)
    return Captioner(config, vocabulary, build(config, vocabulary)).to("cpu", "fp32")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Its decoder's state grows with each word, and its facts come from its candidates."""
    folder = tmp_path_factory.mktemp("export")
    model = untrained(GRAPH, "birnn", facts=FACTS)
    model.save(folder / "model")
    model.export(folder / "out")
    return folder


def test_run_py_prints_what_zoo_caption_does_without_torch_or_zoo(exported, cli, tmp_path):
    shutil.copytree(exported / "out", moved := tmp_path / "elsewhere")
    (inputs := tmp_path / "inputs").mkdir()
    for n, scene in ((10, SCENE), (2, SCENE | {"objects": SCENE["objects"][:1]}), (3, {})):
        (inputs / f"{n}.json").write_text(json.dumps(scene), "utf-16")
    arguments = [inputs, "--beam", "2", tmp_path / "absent.json", "--min-precision", "0.6"]
    command = [sys.executable, "-I", "-c", WITHOUT, moved / "run.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    wanted = cli("caption", exported / "model", *arguments, "--json", "--precision", "fp32")
    ours, theirs = (
        [json.loads(line, parse_float=lambda n: round(float(n), 4)) for line in out.splitlines()]
        for out in (done.stdout, wanted.out)
    )
    assert ours == theirs
    assert len(ours) == 2
    assert [(fact["instrument"], fact["verb"]) for fact in ours[0]["facts"]] == [("stapler", None)]
    assert done.returncode == wanted.status == 1
    assert "3.json: width: missing" in done.stderr
    assert "2 of 4 inputs could not be captioned" in done.stderr


def test_an_export_holds_no_path_of_this_machine(exported):
    places = [str(exported).encode(), zoo.__path__[0].encode(), sys.prefix.encode()]
    for file in (exported / "out").rglob("*.*"):
        assert not any(place in file.read_bytes() for place in places), file


@pytest.fixture
def in_torch(monkeypatch, capsys):
    """Export with the copied code and the whole check, but with torch behind each graph's name."""
    graphs = {}

    @torch.no_grad()
    def run(_, name, arrays):
        outputs = graphs[name].function(**{k: torch.tensor(v) for k, v in arrays.items()})
        return {key: value.numpy() for key, value in outputs.items()}

    def run_py(folder, files):
        spec = importlib.util.spec_from_file_location("run", folder / "run.py")
        spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
        sys.modules["zoo_runtime.zoo.export.runtime.model"].Sessions.run = run
        capsys.readouterr()
        lines.clear()
        assert script.main(script.load, list(map(str, files))) == 0
        lines.extend(map(json.loads, capsys.readouterr().out.splitlines()))
        return [dict(line) for line in lines]

    lines = []
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(
        tracing, "write_graph", lambda _, name, graph, __: graphs.update({name: graph})
    )
    monkeypatch.setattr(checking, "_run", run_py)
    yield lines
    for name in [name for name in sys.modules if name.startswith("zoo_runtime")]:
        del sys.modules[name]


def test_a_pixel_model_keeps_its_facts_and_its_statuses(in_torch, tmp_path):
    frames = [s.image for s in small_demo("image").split("train")]
    model = untrained(PREDICTED | {"outside": 1})
    model.feature.labelled.fill_(1)
    model.feature.heads.regions.bias.data[1] = 0.4
    with torch.no_grad():
        looks = model.network.features([model.read(frame) for frame in frames]).appearance
    test, distance = familiarity.fit(looks, ["a"] * len(looks))
    model.network.add_module(familiarity.KEY, distance)
    test = test.model_copy(update={"limit": float(distance(looks).max()) * 1.01})
    model.config = model.config.model_copy(update={"facts": FACTS, "familiarity": test})
    model.export(tmp_path / "out", check=[*frames[:3], Image.open(frames[3])])
    assert {line["status"] for line in in_torch} == {"described", "unfamiliar", "blank"}
    assert in_torch[-1]["facts"]


@pytest.mark.parametrize(
    "feature", [GRAPH | {"name": "scene-graph-links"}, PICTURE | {"name": "image-grid"}]
)
def test_other_features_and_scripts_without_spaces(in_torch, tmp_path, feature):
    untrained(feature, sentence="钩正在分离 CBD").export(tmp_path / "out")
    assert any(
        len(word) > 1 for line in in_torch for word in line["guess"].split() if word != "CBD"
    )


@pytest.mark.parametrize("feature", [GRAPH, PREDICTED, PICTURE | {"name": "image-grid"}])
def test_our_own_files_import_nothing_that_an_export_lacks(feature):
    assert Bundle(untrained(feature).feature.portable()).lacking == set()


@pytest.mark.parametrize("calibrated", [True, False])
def test_an_export_never_names_an_instrument_that_its_graph_lacks(in_torch, tmp_path, calibrated):
    model = zoo.load("sgt-nephrectomy")
    facts = (model.config.facts or FACTS) if calibrated else None
    model.config = model.config.model_copy(update={"facts": facts})
    labels = sorted(model.feature.instrument_labels())
    held = [chosen for n in range(3) for chosen in itertools.permutations(labels, n)]
    boxes = [[300, 340, 900, 940], [10, 420, 520, 640], [700, 100, 1270, 500]]
    objects = (zip(("kidney", *chosen), boxes, strict=False) for chosen in held)
    graphs = [SCENE | {"objects": [{"label": a, "box": b} for a, b in each]} for each in objects]
    model.export(tmp_path / "out", check=graphs)
    lines = in_torch[-65:]
    for chosen, line in zip(held, lines, strict=True):
        said = model.lexicon.read(line["text"]) | model.lexicon.read(line["guess"])
        assert {fact.instrument for fact in said} <= set(chosen)
    assert (lines[0]["text"], lines[0]["status"]) == ("", "uncertain")
    assert sum(line["status"] == "described" for line in lines) > 20


def test_the_inputs_given_before_an_error_are_answered(exported):
    def camera():
        yield exported / "scene.json"
        raise OSError("unplugged")

    (exported / "scene.json").write_text(json.dumps(SCENE))
    results = Exported(exported / "out", SceneReader).stream(camera())
    assert next(results).guess == zoo.load(exported / "model").caption(SCENE).guess
    with pytest.raises(OSError, match="unplugged"):
        next(results)


def test_an_empty_folder_is_filled_in_place_as_a_mount_point_must_be(in_torch, tmp_path):
    before = tmp_path.stat().st_ino
    untrained(GRAPH).export(tmp_path)
    assert (tmp_path / "run.py").is_file()
    assert tmp_path.stat().st_ino == before


def test_an_export_that_disagrees_is_not_kept(in_torch, tmp_path, monkeypatch):
    model = untrained(GRAPH)
    wrong = replace(right := model.feature.portable(), options=right.options | {"tissues": []})
    monkeypatch.setattr(model.feature, "portable", lambda: wrong)
    with pytest.raises(zoo.ZooError, match="but the library says"):
        model.export(tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_what_cannot_be_exported_is_told_why(tmp_path):
    with pytest.raises(zoo.ZooError, match=r"precomputed \+ linear \+ lstm.*`portable` method"):
        untrained({"name": "precomputed"}).export(tmp_path / "out")
    trials = tuple({"x": torch.ones(n, 2).numpy()} for n in (2, 3))
    with pytest.raises(zoo.ZooError, match=r"x.shape\[0\]"):
        tracing.write_graph(None, "g", Traced(lambda x: {"y": x / len(x)}, trials), tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(zoo.ZooError, match="is not empty"):
        untrained(GRAPH).export(tmp_path)


def test_the_feature_in_the_docs_can_be_exported(in_torch, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/export.md").read_text("utf-8")
    (tmp_path / "colours.py").write_text(page.split("```python\n")[-1].split("```")[0])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(zoo.registry, "_scripted", {})
    zoo.register("feature", "colours", "colours:Colours")
    untrained({"name": "colours"}).export(tmp_path / "out")
    assert len({line["confidence"] for line in in_torch}) > 3


def test_a_reader_takes_along_the_files_of_its_package(tmp_path, monkeypatch):
    sources = {
        "__init__": "import torch",
        "sizes": "SIDE = 4\ndef prod(values): return 10",
        "reading": """
import math, torch.nn
from scipy import special
from zoo.evaluation.lexicon import Fact
from . import sizes

class Network(torch.nn.Module):
    @torch.no_grad()
    def forward(self, x: torch.Tensor | None): ...

class Reader:
    def read(self):
        from dyes.sizes import SIDE as side
        return math.sqrt(side) + sizes.SIDE + special.prod(()), Fact("hook").depth
""",
    }
    (tmp_path / "dyes").mkdir()
    for name, source in sources.items():
        (tmp_path / "dyes" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    reader = importlib.import_module("dyes.reading").Reader
    bundle = Bundle(Portable(reader, {}, None, stand_ins={"scipy.special": "dyes.sizes"}))
    assert bundle.lacking == {"torch.nn"}
    for file, source in bundle.files.items():
        write_text(tmp_path / "out" / file, source)
    script = tmp_path / "out/try.py"
    script.write_text("from zoo_runtime import Reader\nprint(Reader().read())")
    command = [sys.executable, "-c", WITHOUT, script]
    done = subprocess.run(command, cwd=script.parent, capture_output=True, text=True)
    assert done.stdout == "(16.0, 1)\n", done.stderr
