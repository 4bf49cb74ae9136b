from dataclasses import replace

import pytest
import torch
from PIL import Image
from torchvision.ops import box_iou

import zoo
from support import small_demo, tiny_recipe
from zoo.data.batches import Reader
from zoo_plugins.features.detection.augment import augmented
from zoo_plugins.features.detection.feature import PredictedGraph

SMALL = {"backbone": "test_resnet", "pretrained": False, "size": (64, 96), "width": 32}


def test_augmented_boxes_follow_their_objects():
    torch.manual_seed(0)
    pixels = torch.zeros(40, 3, 80, 120)
    pixels[:, :, 20:36, 30:54] = 255
    boxes = torch.tensor([0.25, 0.25, 0.45, 0.45]).expand(40, 1, 4)
    pictures, moved, in_view = augmented(pixels, boxes, 0.3)
    assert in_view.all()
    for picture, box in zip(pictures, moved[:, 0], strict=True):
        ys, xs = (picture.mean(0) > 100).nonzero().float().T
        centre = [(xs.mean().item() + 0.5) / 120, (ys.mean().item() + 0.5) / 80]
        assert ((box[:2] + box[2:]) / 2).tolist() == pytest.approx(centre, abs=0.02)
    assert 5 < (moved[:, 0, 0] > 0.4).sum() < 35


def test_a_crop_keeps_the_scale_and_seeks_out_the_objects():
    torch.manual_seed(0)
    pixels = torch.zeros(60, 3, 80, 160)
    pixels[:, :, 8:24, 136:152] = 255
    boxes = torch.tensor([[0.85, 0.1, 0.95, 0.3], [0, 0, 1, 1]]).expand(60, 2, 4)
    real = torch.tensor([True, False]).expand(60, 2)
    pictures, moved, in_view = augmented(pixels, boxes, 0, (32, 48), real)
    assert pictures.shape == (60, 3, 32, 48)
    assert 0.7 < in_view[:, 0].float().mean() < 1
    area = (moved[:, 0, 2:] - moved[:, 0, :2]).prod(-1) * 32 * 48
    torch.testing.assert_close(pictures.mean(1).sum((1, 2)) / 255, area, atol=3, rtol=0)
    assert area.max().item() == pytest.approx(16 * 16, abs=0.1)


def test_a_crop_larger_than_the_picture_is_refused():
    with pytest.raises(zoo.ZooError, match="must fit"):
        PredictedGraph(labels=("kidney",), crop=80, **SMALL)


def test_one_run_learns_the_detector_and_captions_a_bare_image(tmp_path):
    data = small_demo(every=4)
    captioned, others = data.split("train")[::2], data.split("train")[1::2]
    boxes_only = [replace(sample, references=()) for sample in others]
    data = replace(data, splits={"train": captioned, "boxes": boxes_only})
    phases = [
        {"objective": "feature", "epochs": 25, "lr": 1e-2, "batch_size": 16, "schedule": "cosine"},
        {"objective": "xe", "epochs": 10, "lr": 1e-2, "batch_size": 8},
    ]
    feature = {"name": "predicted-graph", **SMALL, "augment": 0}
    recipe = tiny_recipe({"feature": feature, "phase": phases, "validation.share": 0})
    model = zoo.train(recipe, data=data, out=tmp_path, device="cpu")
    assert model.config.about.track == "image"
    assert model.network.encoder.filled.all()
    assert model.caption(Image.open(others[0].image)).text.startswith("a ")

    reader, hits = Reader(model.network.feature, cached=False), []
    detected = model.network.features([reader.item(sample) for sample in others]).objects
    for sample, found in zip(others, detected, strict=True):
        for wanted, box in zip(sample.graph.objects, sample.graph.unit_boxes(), strict=True):
            same = torch.tensor([b for label, b in found if label == wanted.label]).view(-1, 4)
            hits.append(bool((box_iou(same, torch.tensor([box])) > 0.3).any()))
    assert sum(hits) > 0.7 * len(hits)

    alone = zoo.load(tmp_path / "phases/1-feature").network.feature.state_dict()
    torch.testing.assert_close(model.network.feature.state_dict(), alone, atol=0, rtol=0)


def test_other_weights_get_other_cache_entries():
    sample = small_demo().split("val")[0]
    first, second = (PredictedGraph(labels=("kidney",), **SMALL) for _ in range(2))
    assert first.cache_key(sample) != second.cache_key(sample)
    first.load_state_dict(second.state_dict())
    assert first.cache_key(sample) == second.cache_key(sample)


def test_data_without_boxes_is_refused():
    samples = [replace(sample, graph=None) for sample in small_demo().split("val")]
    with pytest.raises(zoo.ZooError, match="learns from boxes"):
        PredictedGraph.configure({"labels": ()}, samples)
