"""What each process runs in test_distributed.py. It writes what it saw to the given folder."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import torch

import zoo
from interfaces import strangers
from support import small_demo, tiny_recipe
from zoo import registry
from zoo.data import cache
from zoo.data.batches import Reader
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.recipe import Recipe
from zoo.training import setup, trainer
from zoo.training.objectives import CrossEntropy
from zoo.training.optimiser import Stepper

EXACT = {"encoder.dropout": 0, "decoder.dropout": 0, "feature.jitter": 0}


def one_step(samples, accumulate):
    """Return the weights after one plain gradient step, which shows any error of scale."""
    recipe, data = tiny_recipe(EXACT | {"xe.accumulate": accumulate, "xe.clip": 0}), small_demo()
    return _step(recipe, data, samples)


def _step(recipe, data, samples):
    config = setup.configure(recipe, data, data.split("train"))
    torch.manual_seed(0)
    model = setup.build(config, setup.learn_vocabulary(config, data.split("train")), 0)
    stepper, phase = Stepper(model.network, Team("cpu"), "fp32"), recipe.phase[0]
    batch = data.split("train")[:samples]
    parts = Reader(model.feature, cached=False).batches(stepper.parts(batch, phase))
    optimiser = torch.optim.SGD(model.network.parameters(), lr=1.0)
    stepper.step(CrossEntropy(phase, model.network), optimiser, phase, batch, parts)
    return model.network.state_dict()


def step_with_named_losses(folder, samples, accumulate):
    """The same, for losses that are divided by the samples while the caption's is by words."""
    phase = {"objective": "xe", "epochs": 1, "clip": 0, "accumulate": accumulate}
    phase["losses"] = {"place": 0.3, "length": 0.02}
    document = strangers.recipe("extra", phase, feature="locating", encoder="counting")
    with mock.patch.object(registry, "_scripted", {}):
        for (kind, name), component in strangers.PLUGINS.items():
            zoo.register(kind, name, component)
        data = strangers.clips(folder)
        return _step(Recipe.model_validate(document), data, samples)


def five_samples():
    return replace(small_demo(), splits={"test": small_demo().split("test")[:5]})


def main(folder, trained):
    rank, seen = os.environ["RANK"], {"captioned": [], "stored": []}
    torch.save({n: one_step(n, accumulate=2) for n in (1, 7)}, folder / f"step{rank}.pt")

    named = {n: step_with_named_losses(folder / f"{rank}-{n}", n, 2) for n in (1, 7)}
    torch.save(named, folder / f"named{rank}.pt")

    run, write, store = trainer.Trainer.run, LoadedModel.describe, cache.store

    def run_and_keep(self, *arguments):
        run(self, *arguments)
        torch.save(self._network.state_dict(), folder / f"weights{rank}.pt")

    trainer.Trainer.run = run_and_keep
    recipe = tiny_recipe({"validation.refit": True, "xe.accumulate": 2, "scst.batch_size": 9})
    zoo.train(recipe, data=small_demo(), out=folder / "run", device="cpu")
    trainer.Trainer.run = run

    cache.store = lambda path, tensor: (seen["stored"].append(path.name), store(path, tensor))
    detector = tiny_recipe({"feature": DETECTOR, "phase": PHASES})
    zoo.train(detector, data=small_demo(), out=folder / "detector", device="cpu")
    cache.store = store

    def write_and_count(self, items, *arguments):
        seen["captioned"] += [item.sample.id for item in items]
        return write(self, items, *arguments)

    LoadedModel.describe = write_and_count
    scores = zoo.evaluate(trained, data=five_samples(), metrics="bleu,cider_d", device="cpu")
    backend = torch.distributed.group.WORLD._get_backend(torch.device("cpu"))
    seen["waits"] = backend.options._timeout.total_seconds()
    (folder / f"seen{rank}.json").write_text(json.dumps(seen | {"scores": scores.to_json()}))


DETECTOR = {
    "name": "predicted-graph",
    "backbone": "test_resnet",
    "pretrained": False,
    "size": 64,
    "width": 8,
    "threshold": 0,
}
PHASES = [{"objective": "feature", "epochs": 1}, {"objective": "xe", "epochs": 1}]

if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
