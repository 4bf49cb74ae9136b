import threading
import time
from pathlib import Path

import pytest
import torch
from PIL import Image

import zoo
from support import SCENE, small_demo, tiny_recipe
from zoo.data import batches, cache, images
from zoo.data.sample import Sample
from zoo.model.network import Network


def test_cached_features_hold_no_file_open(tmp_path):
    if not (descriptors := Path("/dev/fd")).is_dir():
        pytest.skip("needs /dev/fd")
    cache.store(file := tmp_path / "entry.npy", torch.arange(4.0))
    before = len(list(descriptors.iterdir()))
    held = [cache.fetch(file) for _ in range(300)]
    assert len(list(descriptors.iterdir())) <= before
    assert held[-1].tolist() == [0, 1, 2, 3]


def test_training_in_bf16_caches_what_fp32_would(tmp_path):
    class Frozen:
        neighbours = None

        def embed_each(self, inputs):
            return [tensor @ torch.eye(2) for tensor in inputs]

    values = torch.tensor([[1.001, 2.003]])  # bf16 rounds these to 1 and 2.
    item = batches.Item(Sample("frame"), values, cache_entry=tmp_path / "entry.npy")
    with torch.autocast("cpu", torch.bfloat16):
        batches.embed(Frozen(), [item], torch.device("cpu"))
    assert torch.equal(cache.fetch(item.cache_entry), values)


def test_a_graph_at_the_limit_is_taken_alone_and_small_ones_together():
    small = Sample("small", graph=zoo.SceneGraph(**SCENE))
    large = Sample("large", graph=zoo.SceneGraph(**SCENE | {"objects": SCENE["objects"] * 45}))
    found = batches.passes([small] * 40 + [large] * 2 + [small] * 3, 32)
    assert [len(run) for run in found] == [32, 8, 1, 1, 3]


def test_cutting_a_batch_changes_neither_captions_nor_training(tiny_run, tmp_path, monkeypatch):
    model, data, sizes = zoo.load(tiny_run, precision="fp32"), small_demo(), []
    exact = {"encoder.dropout": 0, "decoder.dropout": 0, "feature.jitter": 0, "scst.epochs": 0}
    recipe, features = tiny_recipe(exact | {"xe.epochs": 1, "xe.batch_size": 64}), Network.features

    def outcome(name):
        zoo.train(recipe, data=data, out=tmp_path / name)
        loss = (tmp_path / name / "log.jsonl").read_text().split('"loss": ')[1].split(",")[0]
        return float(loss), [caption.text for caption in model.caption(data.split("test"))]

    def counted(self, batch):
        sizes.append(len((found := features(self, batch)).tokens))
        return found

    loss, captions = outcome("whole")
    monkeypatch.setattr(batches, "MOST_PAIRS", 1)
    monkeypatch.setattr(Network, "features", counted)
    assert outcome("cut") == (pytest.approx(loss, rel=1e-4), captions)
    assert set(sizes) == {1}


def test_workers_hold_one_large_picture_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "WORKERS", 4)
    monkeypatch.setattr(images.decoding, "LARGE", 100)
    Image.new("RGB", (20, 20)).save(file := tmp_path / "large.png")
    alone = threading.Lock()

    def work(_):
        images.open_image(file)
        if found := alone.acquire(blocking=False):
            time.sleep(0.005)
            alone.release()
        return found

    assert all(batches.ahead(work, range(12)))


@pytest.mark.parametrize("mode", ["RGBA", "I;16", "F"])
def test_a_picture_converted_in_strips_is_the_one_converted_whole(mode, monkeypatch):
    ramp = Image.linear_gradient("L").resize((9, 31))
    picture = Image.merge(mode, [ramp] * 4) if mode == "RGBA" else ramp.convert(mode)
    whole = images.open_image(picture)
    monkeypatch.setattr(images.decoding, "LARGE", 80)
    assert images.open_image(picture).tobytes() == whole.tobytes()


def test_values_taken_in_the_background_keep_their_order_their_bound_and_their_error():
    made, full = [], threading.Event()

    def values():
        for value in range(9):
            made.append(value)
            if value == 3:
                full.set()
            yield value
        raise KeyError("the last")

    with batches.in_background(values(), 3) as taken:
        assert next(taken) == 0
        assert full.wait(60)
    assert made == [0, 1, 2, 3]
    with batches.in_background(values(), 3) as taken:
        assert [next(taken) for _ in range(9)] == list(range(9))
        with pytest.raises(KeyError, match="the last"):
            next(taken)
