"""What a user does with the stored files. The release did it once, and the tests do it again.

Paths are those inside a release's zip file, which is the current folder.
"""

import json
import subprocess
import sys
from pathlib import Path

import zoo

DATA = "data/manifest.csv"
FP32 = ["--device", "cpu", "--precision", "fp32"]
METRICS = ["--metrics", "bleu,rouge_l,cider_d,facts", "--lexicon", "nephrectomy"]
BENCHMARK = ["benchmark", "brief.toml", "--data", DATA, "--out", "board", "--seeds", "2"]
BENCHMARK += ["--jobs", "1", *METRICS, *FP32]
REPORT = ["report", "finished", "data/graphs/case4", "--out", "report", "--fps", "1"]
REPORT += ["--window", "0", "--lexicon", "nephrectomy", *FP32]
PRINT_JSON = {
    "list": ["list"],
    "caption": ["caption", "model", "data/graphs/case4", *FP32],
    "evaluate": ["evaluate", "model", "--data", DATA, "--floors", *METRICS, *FP32],
    "score": ["score", "predictions.json", "references.json", *METRICS],
    "benchmark": BENCHMARK,
    "data check": ["data", "check", DATA, "--metrics", "bleu"],
    "plugin check": ["plugin", "check", "cider-d"],
    "publish": ["publish", "model", "lab/model", "--dry-run"],
}
MODELS = {
    "model": "data/graphs",
    "finished": "data/graphs",
    "finished/phases/1-xe": "data/graphs",
    "killed": "data/graphs",
    "detector": "frames",
}
"""Each model folder, and the folder of its inputs."""
LATER_MODELS = {"ensemble": "data/graphs", "with-facts": "data/graphs"}
CACHED = ("frozen-backbone", "detector")


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def read_log(run):
    return [json.loads(line) for line in Path(run, "log.jsonl").read_text("utf-8").splitlines()]


def captions(folder, inputs):
    """Return the sentence and the confidence for each frame of the test video."""
    model = zoo.load(folder, device="cpu", precision="fp32")
    found = model.caption(sorted(Path(inputs).glob("case4/*")))
    return [[getattr(c, "guess", c.text), c.confidence] for c in found]


def facts(folder):
    model = zoo.load(folder, device="cpu", precision="fp32")
    return [c.supported for c in model.caption(sorted(Path("data/graphs").glob("case4/*")))]


def exported():
    command = [sys.executable, "-B", "export/run.py", "data/graphs/case4"]
    lines = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    return [json.loads(line)["text"] for line in lines.splitlines()]


def detections():
    """Return what the detector finds in a frame, as a report shows it."""
    model = zoo.load("detector", device="cpu", precision="fp32")
    report = model.report("frames/case4", fps=1, every=8, window=0)
    return report.to_json()["segments"][0]["key_frame"]["objects"]


def predictions(model, data=DATA):
    options = {"metrics": "bleu", "device": "cpu", "precision": "fp32", "batch_size": 128}
    return zoo.evaluate(model, data=data, **options).predictions


def cider(model, data):
    options = {"metrics": "cider_d", "device": "cpu", "precision": "fp32", "batch_size": 128}
    loaded = zoo.load(model)
    loaded.config = loaded.config.model_copy(update={"facts": None})  # They take a second search.
    return round(zoo.evaluate(loaded, data=data, **options)["cider_d"], 3)
