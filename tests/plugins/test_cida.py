import math

import pytest
import scipy.ndimage
import torch

import zoo
from support import small_demo, tiny_recipe
from zoo_plugins.cida import extractor
from zoo_plugins.cida.extractor import Crops, Extractor, Schedule, blur, contrastive_loss
from zoo_plugins.cida.feature import IncrementalGraph
from zoo_plugins.features.pixels import make_backbone

TINY = {"backbone": "test_resnet", "pretrained": False, "size": 32}


def coloured(*classes, count=8):
    """Synthetic crops: noise, and one bright channel that is the class."""
    labels = torch.tensor(classes).repeat_interleave(count)
    colour = 150 * torch.eye(3)[labels, :, None, None]
    return Crops((colour + 100 * torch.rand(len(labels), 3, 32, 32)).byte(), labels)


def tiny():
    torch.manual_seed(0)
    options = {"output": "vector", "pretrained": False, "finetune": True}
    return Extractor(make_backbone("test_resnet", 32, **options), sigma=1.0)


def test_the_blur_is_scipy_s_gaussian_of_three_taps():
    maps = torch.randn(2, 3, 5, 4)
    known = scipy.ndimage.gaussian_filter(maps, 0.7, mode="constant", radius=1, axes=(2, 3))
    torch.testing.assert_close(blur(maps, torch.tensor(0.7)), torch.from_numpy(known))


def test_the_contrastive_loss_is_khosla_s_equation_term_by_term():
    first, second, classes = torch.randn(4, 6), torch.randn(4, 6), [0, 1, 0, 2]
    z, labels, total = torch.cat([first, second]), classes * 2, 0
    for i in range(8):
        e = {a: math.exp(torch.cosine_similarity(z[i], z[a], 0) / 0.07) for a in range(8) if a != i}
        positives = [p for p in e if labels[p] == labels[i]]
        total -= sum(math.log(e[p] / sum(e.values())) for p in positives) / len(positives)
    found = contrastive_loss(first, second, torch.tensor(classes))
    assert float(found) == pytest.approx(total / 8, rel=1e-4)


def test_a_period_lowers_the_loss_and_leaves_the_network_frozen():
    network, crops = tiny(), coloured(0, 1)

    def loss():
        return contrastive_loss(*[network.head(network.train()(crops.pixels))] * 2, crops.classes)

    before = loss()
    network.learn(crops, None, Schedule(epochs=8, lr=0.02))
    assert not network.training
    assert not any(parameter.requires_grad for parameter in network.parameters())
    assert loss() < before - 0.2


def test_a_later_period_sees_only_kept_crops_of_old_classes_beside_a_frozen_copy(monkeypatch):
    network, schedule = tiny(), Schedule(epochs=1, balanced_epochs=1, kept=3)
    kept = network.learn(coloured(0, 1), None, schedule)
    weights = {name: value.clone() for name, value in network.state_dict().items()}
    seen, loss = [], Extractor._loss

    def watched(self, batch, earlier):
        seen.append((batch.classes.bincount().tolist(), earlier))
        return loss(self, batch, earlier)

    monkeypatch.setattr(extractor.Extractor, "_loss", watched)
    kept = network.learn(coloured(2), kept, schedule)
    assert [counts for counts, _ in seen] == [[3, 3, 8], [3, 3, 3]]
    assert kept.classes.bincount().tolist() == [3, 3, 3]
    torch.testing.assert_close(seen[-1][1].state_dict(), weights)
    assert int(network.epochs) == 3


@pytest.mark.parametrize("later", [[["d"]], [["a", "b", "c"]], [["a"], ["A"]], [[]]])
def test_periods_that_do_not_divide_the_classes_are_refused(later):
    feature = IncrementalGraph(labels=("a", "b", "c"), later=later, **TINY)
    with pytest.raises(zoo.ZooError, match="crops of a, b, c"):
        feature.periods(coloured(0, 1, 2))


def test_it_trains_as_a_recipe_embeds_each_frame_once_and_fine_tunes(tmp_path, monkeypatch):
    data, embedded, embed = small_demo(every=32), [], IncrementalGraph.embed
    label = data.split("train")[0].graph.objects[-1].label
    feature = {"name": "cida-graph", "later": [[label]], "epochs": 1, "balanced_epochs": 1, **TINY}
    recipe = tiny_recipe({"feature": feature, "encoder": {"name": "linear", "width": 32}})
    changes = {"xe.epochs": 2, "scst.epochs": 0, "validation.share": 0}
    monkeypatch.setattr(
        IncrementalGraph, "embed", lambda self, x: embedded.append(len(x)) or embed(self, x)
    )
    model = zoo.train(recipe, data=data, out=tmp_path / "a", overrides=changes)
    assert sum(embedded) == sum(len(s.graph.objects) for s in data.split("train"))
    assert int(model.feature.extractor.epochs) == 3
    quick = {"xe.epochs": 1, "validation.share": 0}
    tuned = zoo.train(init=model, data=data, out=tmp_path / "b", overrides=quick)
    torch.testing.assert_close(tuned.feature.state_dict(), model.feature.state_dict())
