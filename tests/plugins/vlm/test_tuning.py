"""LoRA through the one trainer, and the small folder that it leaves."""

import json
import shutil
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from huggingface_hub import constants
from PIL import Image, ImageDraw

import zoo
from hub.loopback import serving
from support import SCENE, small_demo
from zoo import registry
from zoo.data.graph import parse_graph
from zoo.interfaces import Answer, Candidate, Data, Model, Reward, Sample
from zoo.recipe import load_recipe
from zoo.training.run_folder import RunFolder
from zoo_plugins.vlm.tower import Tower

SENTENCES = {"red": "Hook, red.", "blue": "Blue Bag"}
SHORT = {"xe.epochs": 1, "xe.batch_size": 4}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, splits = tmp_path_factory.mktemp("colours"), {}
    for place, (split, count) in enumerate({"train": 6, "val": 2, "test": 2}.items()):
        for index in range(count):
            colour, name = list(SENTENCES)[index % 2], f"{split}{index}"
            picture = Image.new("RGB", (32, 32), colour)
            ImageDraw.Draw(picture).rectangle((index, place, index + 9, place + 9), "white")
            picture.save(file := root / f"{name}.png")
            sample = Sample(name, (SENTENCES[colour],), file, group=split)
            splits.setdefault(split, []).append(sample)
    return Data("colours", splits)


def recipe(base, changes=()):
    own = {"model.base": str(base), "model.prompt": "Say.", "model.rank": 4, "precision": "fp32"}
    own |= {"xe.epochs": 12, "xe.batch_size": 2, "xe.lr": 0.02, "search.max_length": 14}
    return load_recipe("smolvlm-lora", own | dict(changes))


def weights(folder):
    return safetensors.torch.load_file(folder / "model.safetensors")


@pytest.fixture(scope="module")
def tuned(tiny_vlm, data, tmp_path_factory):
    return zoo.train(recipe(tiny_vlm("llava")), data=data, out=tmp_path_factory.mktemp("t") / "run")


def test_it_learns_to_tell_pictures_apart_with_case_and_punctuation(tuned, data):
    said = tuned.caption(data.split("test"))
    assert [caption.text for caption in said] == list(SENTENCES.values())
    scored = tuned.score(data.split("test")[0], [said[0].text])
    assert scored == pytest.approx([said[0].log_probability], abs=1e-3)
    stored = [name for name in weights(tuned.path) if not name.startswith("familiar.")]
    assert all(".lora_" in name and "language_model" in name for name in stored)
    assert tuned.config.familiarity


def test_peft_loads_the_adapter_without_us(tuned, tiny_vlm, data, tmp_path):
    import peft
    import transformers as hf

    tuned.save(tmp_path)
    base = json.loads((tmp_path / "adapter_config.json").read_text())["base_model_name_or_path"]
    network = hf.AutoModelForImageTextToText.from_pretrained(base)
    network, processor = peft.PeftModel.from_pretrained(network, tmp_path), hf.AutoProcessor
    processor, sample = processor.from_pretrained(base), data.split("test")[0]
    inputs = processor(Image.open(sample.image), "u:<image> Say.<end>\na:", return_tensors="pt")
    tokens = network.generate(**inputs, max_new_tokens=14)[0]
    assert processor.decode(tokens).endswith(f"a: {SENTENCES['red']}<end>")


def test_scst_in_bf16_resumes_exactly_and_the_tower_runs_once_a_frame(
    tiny_vlm, data, tmp_path, monkeypatch
):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
    seen, tokens, save = [], Tower._tokens, RunFolder.save_epoch
    monkeypatch.setattr(Tower, "_tokens", lambda self, p: seen.append(p) or tokens(self, p))
    changes = {"xe.epochs": 2, "xe.accumulate": 2, "precision": "bf16", "search.max_length": 4}
    changes |= {"scst.epochs": 1, "scst.accumulate": 1, "scst.lr": 0.01}
    chosen = recipe(tiny_vlm("qwen2_vl"), changes | {"scst.reward": "length"})

    class Length(Reward):
        def __call__(self, sentences, samples):
            return [float(len(sentence)) for sentence in sentences]

    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("reward", "length", Length)
    zoo.train(chosen, data=data, out=tmp_path / "whole")

    def interrupted(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save_epoch", interrupted)
        with pytest.raises(KeyboardInterrupt):
            zoo.train(chosen, data=data, out=tmp_path / "broken")
    zoo.train(chosen, data=data, out=tmp_path / "broken", resume=True)
    whole, resumed = weights(tmp_path / "whole"), weights(tmp_path / "broken")
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    before = weights(tmp_path / "whole/phases/1-xe")
    assert not all(torch.equal(whole[name], before[name]) for name in before)
    assert len(seen) == 8


def test_from_the_hub_to_the_hub_with_the_base_pinned(tiny_vlm, data, tmp_path, cli, monkeypatch):
    files = {file.name: file.read_bytes() for file in tiny_vlm("idefics3").iterdir()}
    frame = data.split("test")[0]
    with serving(tmp_path / "hf") as hub:
        commit = hub.add("lab/base", files | {"modeling.py": b"raise", "old.bin": b"pickle"})
        pulled = cli("pull", "lab/base", "--out", tmp_path / "base")
        assert pulled.err.startswith("Downloading 0 MB of lab/base")
        assert {file.name for file in (tmp_path / "base").glob("[!.]*")} == set(files)
        changes = SHORT | {"model.rank": 2, "model.prompt": "Say.", "search.max_length": 3}
        changes |= {"xe.keep": "last", "validation.monitor": "loss"}
        model = zoo.train(init="lab/base", data=data, out=tmp_path / "run", overrides=changes)
        assert model.config.model.options["base"] == f"lab/base@{commit}"
        assert f"It builds on lab/base@{commit}" in (model.path / "README.md").read_text()
        model.push_to_hub("lab/tuned", yes=True)
        adapter = json.loads(hub.repositories["lab/tuned"].files["adapter_config.json"])
        assert (adapter["base_model_name_or_path"], adapter["revision"]) == ("lab/base", commit)
        hub.repositories["lab/base"].commit(files | {"model.safetensors": b"changed"})
        assert zoo.load("lab/tuned").caption(frame) == model.caption(frame)
        cli("pull", "lab/tuned", "--out", tmp_path / "copy")
        for name in ("adapter_config.json", "adapter_model.safetensors"):
            assert (tmp_path / "copy" / name).read_bytes() == (model.path / name).read_bytes()
        with monkeypatch.context() as patch:
            patch.setattr(constants, "HF_HUB_OFFLINE", True)
            assert zoo.load(tmp_path / "copy").caption(frame) == model.caption(frame)
            shutil.rmtree(tmp_path / "hf/hub/models--lab--base")
            with pytest.raises(zoo.ZooError, match=f"base model.*`zoo pull lab/base@{commit}`"):
                zoo.load(tmp_path / "copy")


class Colours(Model):
    ready = True

    def answer(self, batch, search, count, generator):
        reds = [sample.image.getpixel((31, 31))[0] > 0 for sample in batch.samples]
        return [Answer([Candidate("it is red" if red else "")]) for red in reds]


def test_prompts_hold_a_graph_or_another_model_s_facts(tiny_vlm, data, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_scripted", {})
    zoo.register("whole-model", "colours", Colours)
    graph = parse_graph(SCENE, "scene")
    splits = {k: [replace(s, graph=graph) for s in rows] for k, rows in data.splits.items()}
    part = {"name": "vlm-boxes", "base": str(tiny_vlm("llava")), "facts_from": "colours"}
    chosen = recipe("", SHORT | {"model": part | {"prompt": "Say."}})
    model = zoo.train(chosen, data=replace(data, splits=splits), out=tmp_path / "run")
    rows = model.network._rows(model._batch(list(map(model.read, splits["test"]))))
    objects = "In view: prograsp forceps (left), kidney (centre)."
    assert [model.network._chat.decode(row.inputs["input_ids"][0]) for row in rows] == [
        f"u: {objects} Another model reports: {facts}. Say. a:"
        for facts in ("it is red", "nothing certain")
    ]
    with pytest.raises(zoo.ZooError, match="reads a scene graph that names its image"):
        model.caption(SCENE)
    untold, frame = zoo.load(tmp_path / "run", facts_from=""), splits["test"][0]
    assert untold.feature.cache_key(frame) == model.feature.cache_key(frame)


def test_the_benchmark_puts_it_untuned_beside_it_tuned(tiny_vlm, data, tmp_path):
    changes = SHORT | {"search.max_length": 3, "validation.share": 0}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("zoo.leaderboard.rows.floor_rows", lambda *arguments: ([], {}))
        results = zoo.benchmark(
            init=tiny_vlm("llava"),
            data=data,
            out=tmp_path,
            seeds=1,
            overrides=changes,
            metrics="bleu",
            precision="fp32",
        )
    rows = {row.name: row for row in results.tables[0].rows}
    assert rows["llava"].parameters < rows["llava, fine-tuned"].parameters
    assert "prompt(" in rows["llava"].signature
    assert rows["llava"].command[3] == str(tiny_vlm("llava"))


def test_what_the_consulted_model_was_trained_on_counts_as_seen(tiny_vlm, image_run, tmp_path):
    frames = small_demo("image", every=8)
    swapped = replace(frames, splits={"train": frames.split("test"), "test": frames.split("train")})
    part = {"name": "vlm", "base": str(tiny_vlm("llava")), "facts_from": str(image_run)}
    changes = SHORT | {"model": part, "search.max_length": 2, "validation.share": 0}
    options = {"data": swapped, "metrics": "bleu"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("zoo.leaderboard.rows.floor_rows", lambda *arguments: ([], {}))
        joined = {"seeds": 2, "ensemble": True, "jobs": 1}
        board = zoo.benchmark(recipe("", changes), out=tmp_path, **joined, **options)
    row, ensemble = (row for row in board.tables[0].rows if row.kind == "model")
    trained = {sample.group for sample in frames.split("train")}
    assert row.seen == ensemble.seen == dict.fromkeys(trained, "trained")
    told = zoo.load(tiny_vlm("llava"), facts_from=str(image_run))
    with pytest.warns(zoo.ZooWarning, match="overstate"):
        assert zoo.evaluate(told, max_length=2, **options).seen == row.seen
