"""What test_stand_in.py runs in a process of its own. It prints what it saw, as JSON."""

import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import torch
from torch.nn import functional as F

import zoo
from devices import stand_in
from support import SCENE, small_demo, tiny_recipe
from training.two_processes import DETECTOR, PHASES
from zoo.evaluation import floors
from zoo.model import devices
from zoo.report.attention import attend
from zoo.training.run_folder import RunFolder
from zoo_plugins.features.floors import BACKBONE

DEVICE = stand_in.NAME
SHORT = {"text.max_words": 3, "xe.epochs": 1}
GRID = {"name": "image-grid", "backbone": "test_resnet", "pretrained": False, "size": 96, "grid": 2}


def refuses_mixing():
    try:
        torch.ones(2, device=DEVICE) + torch.ones(2)
    except RuntimeError as error:
        return "CPU and of the stand-in" in str(error)
    return False


def resumes_to_the_same_weights(folder, data):
    recipe = tiny_recipe(SHORT | {"xe.epochs": 2, "xe.scheduled_sampling": 0.5})
    save = RunFolder.save_epoch

    def copy_after_the_first(self, *arguments):
        save(self, *arguments)
        if not (folder / "killed").exists():
            shutil.copytree(self.path, folder / "killed")

    with mock.patch.object(RunFolder, "save_epoch", copy_after_the_first):
        for name in ("whole", "killed"):
            zoo.train(recipe, data=data, out=folder / name, device=DEVICE, resume=True)
    whole, killed = ((folder / n / "model.safetensors").read_bytes() for n in ("whole", "killed"))
    return whole == killed


def with_pictures(folder, data):
    frames = folder / "frames"
    frames.mkdir()
    for place, sample in enumerate(data.split("test")[:2]):
        shutil.copy(sample.image, frames / f"{place}{sample.image.suffix}")
    BACKBONE.update(backbone="test_resnet", pretrained=False, size=32)
    seen = {}
    for name, parts in {
        "grid": {"feature": GRID, "encoder": {"name": "linear", "width": 32}, "scst.epochs": 0},
        "detector": {"feature": DETECTOR, "phase": PHASES},
    }.items():
        model = zoo.train(tiny_recipe(SHORT | parts), data=data, out=folder / name, device=DEVICE)
        with mock.patch.object(floors, "assemble", wraps=floors.assemble) as assembled:
            scores = zoo.evaluate(model, data=data, metrics="bleu", floors=name == "grid")
        seen[name] = {
            "floors on": sorted({call.args[2].type for call in assembled.call_args_list}),
            "missing floors": scores.missing_floors,
            "segments": len(model.report(frames, folder / f"{name}-report", fps=1).segments),
        }
        attend(model, data.split("test")[0].image, model.search(), seed=None)
    return seen


def bundled_captions():
    """Return what each kind of encoder and decoder says here and on the CPU."""
    models = [zoo.load(n, precision="fp32", device="cpu") for n in zoo.list_models("boxes")]
    for model in models[1:]:  # Facts take a wide search, which is slow there. One model shows it.
        model.config = model.config.model_copy(update={"facts": None})
    return [
        [m.to(d, "fp32").caption(SCENE, max_length=3).guess for d in ("cpu", DEVICE)]
        for m in models
    ]


def main(folder):
    counts, cudnn, attention = devices.device_counts(), set(), F.scaled_dot_product_attention
    devices.device_counts = lambda: counts | {DEVICE: 1}

    def watched(q, *rest):
        cudnn.update([] if q.is_cpu else [torch.backends.cuda.cudnn_sdp_enabled()])
        return attention(q, *rest)

    F.scaled_dot_product_attention = watched
    data = small_demo(every=24)
    with stand_in.Running():
        seen = {
            "refuses": refuses_mixing(),
            "resumes": resumes_to_the_same_weights(folder, data),
            "captions": bundled_captions(),
            **with_pictures(folder, data),
        }
    seen["steps"] = [stand_in.calls["_fused_adamw_", remote] for remote in (False, True)]
    seen["cudnn"] = [sorted(cudnn), torch.backends.cuda.cudnn_sdp_enabled()]
    print(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
