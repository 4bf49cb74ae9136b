"""Record what a release's users have, as `COMMIT.zip` and `COMMIT.json`.

    git worktree add ../release COMMIT
    PYTHONPATH=../release:../release/plugins:../release/plugins/cholecystectomy \\
        python tests/promises/record.py COMMIT ENDOVIS18_FOLDER

It runs on the release's code, so it imports what the latest recorded release had. Newer code never
writes these files again. All that they hold comes from the synthetic demo data; of the real data,
only scores are kept.
"""

import contextlib
import io
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import surface
import torch
import usage
from hatchling.build import build_wheel
from PIL import Image
from zoo.importing.sources import load_data
from zoo.training.store import RunFolder

import zoo
import zoo.cli
from zoo import registry

HERE = Path(__file__).resolve().parent
KILLED_AFTER = 37
SMALL = "width = 8, layers = 1, heads = 2, hidden = 16"
LSTM = """
encoder = { name = "linear", width = 8, centre = true }
decoder = { name = "lstm", width = 8 }
validation = { monitor = "loss" }
text = { max_words = 20 }
"""
RECIPES = {
    "recipe.toml": f"""
precision = "fp32"
feature = {{ name = "scene-graph", jitter = 0.01 }}
encoder = {{ name = "sgt", prototypes = 4, {SMALL} }}
decoder = {{ name = "meshed", {SMALL} }}
text = {{ max_words = 20 }}
validation = {{ beam = 1 }}
phase = [
    {{ objective = "xe", epochs = 40, lr = 2e-2, batch_size = 4, schedule = "cosine", keep = "last" }},
    {{ objective = "scst", epochs = 1, lr = 1e-3, candidates = 3, keep = "last" }},
]
""",  # noqa: E501
    "brief.toml": f"""
precision = "fp32"
feature = {{ name = "scene-graph" }}{LSTM}
phase = [{{ objective = "xe", epochs = 8, lr = 5e-2, batch_size = 4, keep = "last" }}]
""",
    "frozen-backbone.toml": """
extends = "brief.toml"
feature = { name = "image-grid", backbone = "resnet18.a1_in1k", size = 32 }
""",
    "detector.toml": f"""
precision = "fp32"{LSTM}
phase = [
    {{ objective = "feature", epochs = 40, lr = 2e-2, batch_size = 8, keep = "last" }},
    {{ objective = "xe", epochs = 20, lr = 3e-2, batch_size = 4, keep = "last" }},
]

[feature]
name = "predicted-graph"
backbone = "test_resnet"
pretrained = false
size = [64, 80]
width = 8
augment = 0
threshold = 0.2
appearance = true
frozen = ["conv1", "layer1", "layer2", "layer3", "layer4"]
""",
}


def cli(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            zoo.cli.main(list(arguments))
        except SystemExit as stopped:
            if stopped.code:
                raise
    return printed.getvalue()


def write_data():
    """Import four videos of the demo data, at a quarter of the size, with their boxes."""
    demo, rows = load_data("demo", "boxes"), ["file,caption,patient,split"]
    frames = [sample for split in demo.splits.values() for sample in split]
    for case, split in enumerate(("train", "train", "val", "test"), 1):
        for number, sample in enumerate([s for s in frames if s.group == f"video0{case}"][::4]):
            name = f"case{case}/{number}"
            for folder in ("frames", "boxes"):
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            picture = Image.open(sample.image).resize((80, 64), Image.Resampling.NEAREST)
            picture.save(f"frames/{name}.png")
            objects = ""
            for found in sample.graph.objects:
                sides = zip(("xmin", "ymin", "xmax", "ymax"), found.box, strict=True)
                box = "".join(f"<{side}>{value / 4}</{side}>" for side, value in sides)
                objects += f"<object><name>{found.label}</name><bndbox>{box}</bndbox></object>"
            Path(f"boxes/{name}.xml").write_text(f"<annotation>{objects}</annotation>")
            rows.append(f"{name}.png,{sample.references[0]},case{case},{split}")
    Path("captions.csv").write_text("\n".join(rows))
    options = ["--captions", "captions.csv", "--boxes", "boxes", "--tissue", "kidney"]
    cli("data", "import", "frames", *options, "--out", "data")
    shutil.rmtree("boxes")
    Path("captions.csv").unlink()
    references = {sample.id: sample.references for sample in load_data("data").split("test")}
    Path("references.json").write_text(json.dumps(references))


def train(recipe, out):
    return zoo.train(recipe, data=usage.DATA, out=out, device="cpu")


def write_runs():
    train("recipe.toml", "finished").save("model", half=True)
    cli("calibrate", "model", "--data", usage.DATA, *usage.FP32)
    cli(*usage.PRINT_JSON["evaluate"], "--record", "--predictions", "predictions.json")
    save_epoch = RunFolder.save_epoch

    def save_and_die(self, state, *rest):
        save_epoch(self, state, *rest)
        if state.position.epoch == KILLED_AFTER:
            raise KeyboardInterrupt

    with mock.patch.object(RunFolder, "save_epoch", save_and_die):  # noqa: SIM117
        with contextlib.suppress(KeyboardInterrupt):
            train("recipe.toml", "killed")


def write_models_of_pixels(scratch):
    def repeat_a_pattern(backbone):
        """Random filters that repeat serve as well as any here, and zip to almost nothing."""
        for weight in (p.data for p in backbone.parameters() if p.ndim == 4):
            pattern = torch.randn(127) * (2 / weight[0].numel()) ** 0.5
            weight.copy_(pattern[torch.arange(weight.numel()) % 127].view(weight.shape))

    train("frozen-backbone.toml", scratch / "frozen").save("frozen-backbone")
    with mock.patch("zoo.nn.backbone.Backbone.load_pretrained", repeat_a_pattern):
        train("detector.toml", scratch / "detector").save("detector")


def write_products():
    zoo.load(["model", "finished"], precision="fp32").save("ensemble")
    shutil.copytree("model", "with-facts")
    cli("calibrate", "with-facts", "--data", usage.DATA, "--lexicon", "nephrectomy", *usage.FP32)
    cli("export", "with-facts", "--out", "export")
    cli(*usage.REPORT)


def write_plugins(scratch):
    """Leave a plugin of each kind in `site`, as pip would install it."""
    for kind in registry.COMPONENTS:
        cli("plugin", "new", f"old-{kind}", "--kind", kind, "--out", str(scratch / kind))
        with contextlib.chdir(scratch / kind):
            wheel = scratch / build_wheel(str(scratch))
        with zipfile.ZipFile(wheel) as built:
            built.extractall("site")


def interface():
    commands = surface.command()
    entries = [entry for kind in registry.KINDS for entry in registry.entries(kind)]
    return {
        "python": surface.python(Path(zoo.__file__).parents[1]),
        "command": commands,
        "registered": [f"{entry.kind} {entry.name}" for entry in entries],
        "options": {
            f"{entry.kind} {entry.name}": surface.component(entry.load())
            for entry in entries
            if entry.kind in ("feature", "encoder", "decoder", "reward", "whole-model")
        },
    }


def pack(commit, folder, scratch):
    with zipfile.ZipFile(HERE / f"{commit}.zip", "w") as archive:
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            content = file.read_bytes()
            for place in (scratch, HERE, Path(zoo.__file__).parents[1], sys.prefix):
                assert str(place).encode() not in content, f"{file} names {place}"
            entry = zipfile.ZipInfo(file.relative_to(folder).as_posix())
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, 9)


def main(commit, endovis18):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as temporary:
        scratch, folder = Path(temporary), Path(temporary, "release")
        folder.mkdir()
        os.environ["ZOO_CACHE"] = str(scratch / "cache")
        with contextlib.chdir(folder):
            for name, text in RECIPES.items():
                Path(name).write_text(text.lstrip())
            write_data()
            write_runs()
            write_models_of_pixels(scratch)
            write_plugins(scratch)
            write_products()
            bundled = [name for name in zoo.list_models() if "nephrectomy" in name]
            known = interface() | {
                "version": zoo.__version__,
                "printed": {},
                "bundled": {n: usage.cider(n, endovis18) for n in bundled},
            }
            for name, arguments in usage.PRINT_JSON.items():
                printed = json.loads(cli(*arguments, "--json").splitlines()[0])
                known["printed"][name] = sorted(surface.json_keys(printed))
            os.environ["ZOO_CACHE"] = "cache"
            answers = {
                "captions": {
                    name: usage.captions(name, i)
                    for name, i in (usage.MODELS | usage.LATER_MODELS).items()
                },
                "facts": usage.facts("with-facts"),
                "exported": usage.exported(),
                "detections": usage.detections(),
                "cached": {name: usage.predictions(name) for name in usage.CACHED},
            }
            Path("answers.json").write_text(json.dumps(answers))
        pack(commit, folder, scratch)
    (HERE / f"{commit}.json").write_text(json.dumps(known, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
