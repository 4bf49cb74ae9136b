"""The first promise: a program that follows a release's user docs keeps working.

A break needs a line in `BREAKS`, which names its upgrade step in CHANGELOG.md.
"""

import json
import pkgutil
from pathlib import Path

import pytest
from PIL import Image

import zoo
import zoo.testing
from hub.installing import on_path
from promises import surface, usage
from zoo import registry

SEARCH = {"beam": 3, "length_penalty": 0.0, "min_length": 1, "max_length": 21, "sample": False}
SAMPLING = {"temperature": 1.0, "top_k": 1, "top_p": 1.0}


BREAKS = {
    "feature predicted-scene: the default of blocks was (8, 10), and is ()": "`blocks = [8, 10]`",
}
"""Each loss that is meant, and words of the changelog that say what to do about it."""


def unexplained(losses):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    return [loss for loss in losses if loss not in BREAKS or BREAKS[loss] not in changelog]


def test_every_python_name_keeps_its_signature(release):
    lost = []
    for name, old in release["python"].items():
        lost += surface.losses(old, surface.describe(pkgutil.resolve_name(name)), name)
    assert unexplained(lost) == []


def test_every_command_keeps_its_arguments_and_flags(release):
    assert unexplained(surface.losses(release["command"], surface.command(), "zoo")) == []


def test_every_registered_name_stays(release):
    now = {f"{kind} {name}" for kind in registry.KINDS for name in registry.names(kind)}
    assert set(release["registered"]) - now <= {"model sgt-cholecystectomy"}  # Installed apart.


def test_every_component_keeps_its_options_and_their_defaults(release):
    lost = []
    for name, old in release["options"].items():
        lost += surface.losses(old, surface.component(registry.find(*name.split()).load()), name)
    assert unexplained(lost) == []


@pytest.mark.parametrize("name", usage.PRINT_JSON)
def test_printed_json_keeps_its_keys_and_their_types(name, release, stored, cli):
    done = cli(*usage.PRINT_JSON[name], "--json")
    assert done.status == 0, done.err
    now = surface.json_keys(json.loads(done.out.splitlines()[0]))
    assert set(release["printed"][name]) - now == set()


def test_a_model_keeps_its_attributes_inputs_and_search_keywords(stored):
    model, file = zoo.load("model", precision="fp32"), Path("data/graphs/case4/0.json")
    assert (model.path.name, model.precision) == ("model", "fp32")
    assert "kidney" in model.vocabulary.words
    assert model.config.about.name == "recipe"
    assert model.network.state_dict()
    text, scene = stored["captions"]["model"][0][0], usage.read_json(file)
    scene = {key: scene[key] for key in ("width", "height", "objects")}
    for given in (file, str(file), scene, zoo.SceneGraph(**scene)):
        assert str(model.caption(given, batch_size=1, **SEARCH)) == text
    assert model.caption(file, seed=0, **SAMPLING).text == model.caption(file, beam=1).text
    good, bad = model.stream([file, "absent.json"], **SEARCH)
    assert (good.text, good.truncated, isinstance(bad, zoo.ZooError)) == (text, False, True)
    with Image.open("frames/case4/0.png") as picture:
        said = zoo.load("detector", precision="fp32").caption(picture)
    assert said.text == stored["captions"]["detector"][0][0]


def test_results_keep_their_attributes(stored):
    model = zoo.load("model", precision="fp32")
    scores = zoo.evaluate(model, data=usage.DATA, metrics="bleu", floors=True, **SEARCH)
    assert scores.predictions == usage.read_json("predictions.json")
    assert (scores.count, scores.unavailable) == (8, {})
    assert all("bleu_4" in floor for floor in scores.floors.values())
    sent = model.push_to_hub("lab/model", dry_run=True)
    assert sent.files["vocab.json"] == Path("model/vocab.json").stat().st_size
    assert "lab/model" in str(sent.address)


def test_a_report_keeps_its_keywords_and_attributes(stored):
    options = {"every": None, "fps": 1, "numbered": False, "window": 0, "min_confidence": None}
    options |= {"lexicon": "nephrectomy", "batch_size": 16, **SEARCH}
    report = zoo.load("finished", precision="fp32").report("data/graphs/case4", **options)
    old = usage.read_json("report/report.json")
    assert [(s.start, s.end, s.text) for s in report.segments] == [
        (s["start"], s["end"], s["text"]) for s in old["segments"]
    ]
    for kind, totals in (("instrument", report.instruments), ("action", report.actions)):
        assert {total.name: total.seconds for total in totals} == old["seconds_by"][kind]
    report.save("again")
    assert usage.read_json("again/report.json")["frames"] == report.to_json()["frames"] == 8


@pytest.mark.parametrize("kind", ["feature", "encoder", "decoder", "reward", "metric", "dataset"])
def test_a_plugin_that_the_release_scaffolded_passes_its_checks_and_trains(kind, stored):
    with on_path(Path("site").resolve()):
        outcomes = zoo.testing.outcomes(kind, f"old-{kind}")
        assert {(each.status, each.reason) for each in outcomes} == {("passed", "")}
        data = "old-dataset" if kind == "dataset" else usage.DATA
        brief = {"xe.epochs": 2, "text.max_words": 20}
        brief |= {"scst.epochs": 1, "scst.keep": "last"} if kind == "reward" else {}
        zoo.train(f"old-{kind}", data=data, out="run", overrides=brief)
    first, second, *_ = usage.read_log("run")
    assert second["loss"] < first["loss"]


def released(a, b=1, *, c=2, **more): ...


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0, **more: 0, False),
        (lambda a=0, b=1, c=2, **more: 0, False),
        (lambda a, *, c=2, **more: 0, True),
        (lambda a, b=1, *, c=3, **more: 0, True),
        (lambda a, d=0, b=1, *, c=2, **more: 0, True),
        (lambda a, *, b=1, c=2, **more: 0, True),
        (lambda a, b=1, *, c=2, d, **more: 0, True),
        (lambda a, b=1, *, c=2: 0, True),
    ],
)
def test_the_comparison_allows_additions_and_nothing_else(later, breaks):
    assert bool(surface.losses(surface.describe(released), surface.describe(later), "f")) == breaks
