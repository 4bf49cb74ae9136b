import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps

import zoo
from support import small_demo, tiny_recipe
from zoo.data.sample import Sample
from zoo.data.scene import Fact
from zoo.errors import ZooError
from zoo.interfaces import Neighbour
from zoo.model.network import answer_from
from zoo_plugins.datasets import endoscapes
from zoo_plugins.features.surgical_scene.feature import PredictedScene
from zoo_plugins.features.surgical_scene.heads import Logits
from zoo_plugins.features.surgical_scene.losses import Classes, supervision_of
from zoo_plugins.features.surgical_scene.reader import scene_of
from zoo_plugins.features.surgical_scene.start import write_start
from zoo_plugins.features.surgical_scene.views import view

FEATURE = {
    "name": "predicted-scene",
    "lexicon": "nephrectomy",
    "backbone": "test_vit",
    "pretrained": False,
    "size": [64, 80],
    "blocks": [1],
    "width": 16,
    "views": 1,
    "seconds": 1,
}
NAMES = Classes(("bag", "hook"), endoscapes.LABELS, (None, "cut"), (None, "duct"), "tool")


def frame():
    values = np.random.default_rng(0).integers(40, 200, (9, 12, 3), np.uint8)
    return Image.fromarray(values).resize((200, 150), Image.Resampling.BICUBIC)


def places(rows=8, columns=8):
    y, x = torch.meshgrid(torch.arange(rows) + 0.5, torch.arange(columns) + 0.5, indexing="ij")
    return torch.stack([x / columns, y / rows], -1)


def masks(folder, count=2):
    """A synthetic look-alike of Endoscapes: gallbladder on the left, a tool at the top right."""
    for part in ("train_seg", "semseg"):
        (folder / part).mkdir(parents=True)
    values = np.zeros((72, 128), np.uint8)
    values[:, :64], values[:36, 96:], values[60:, 96:] = 5, 6, 255
    for n in range(count):
        frame().save(folder / f"train_seg/{n}_100.jpg")
        Image.fromarray(values).save(folder / f"semseg/{n}_100.png")
    return endoscapes.read_masks(folder)


@pytest.mark.parametrize(
    "alter",
    [
        lambda picture: ImageOps.expand(picture, (40, 25)),
        lambda picture: ImageEnhance.Brightness(picture).enhance(0.6),
        lambda picture: picture.convert("RGB", (0.9, 0, 0, 0, 0, 1.2, 0, 0, 0, 0, 0.9, 0)),
    ],
)
def test_margins_exposure_and_tint_do_not_reach_the_backbone(alter):
    difference = view(alter(frame()), (56, 70))[:3] - view(frame(), (56, 70))[:3]
    assert difference.abs().mean() < 1.5


def test_a_large_recording_of_a_frame_gives_the_view_of_a_small_one():
    small = ImageOps.expand(frame(), (50, 0))
    large = ImageOps.expand(frame().resize((1400, 1050), Image.Resampling.BICUBIC), (350, 0))
    difference = (view(large, (112, 140)) - view(small, (112, 140))).abs()
    assert difference[:3].mean() < 1.5
    assert difference[3:].max() < 0.005


@pytest.mark.parametrize("seed", [None, *range(6)])
def test_each_pixel_of_any_view_knows_where_it_came_from(seed):
    picture = Image.blend(frame(), Image.new("RGB", (200, 150), (200, 60, 60)), 0.8)
    picture.paste((0, 0, 255), (110, 50, 130, 70))
    seen = view(ImageOps.expand(picture, (100, 0)), (112, 140), seed and random.Random(seed))
    blue = seen[2] > 2 * seen[0] + 40
    assert seen[3:, blue].mean(1).tolist() == pytest.approx([220 / 400, 60 / 150], abs=0.015)


def test_a_mask_teaches_regions_and_where_no_instrument_is(tmp_path):
    (sample, _), labelled = masks(tmp_path), torch.ones(2, 2)
    found = supervision_of(sample, places().flatten(0, 1), NAMES, set(), labelled)
    regions, known = found.regions.view(8, 8, -1), found.heat_known.view(8, 8, -1)
    assert (regions[4, 1].argmax(), regions[1, 7].argmax(), regions[7, 7].sum()) == (5, 6, 0)
    assert (known[4, 1].min() > 0, known[1, 7].max(), found.present_known.max()) == (True, 0, 0)


def test_a_set_says_nothing_of_what_it_does_not_label():
    graph = zoo.SceneGraph(width=8, height=8, objects=[{"label": "hook", "box": [0, 0, 4, 4]}])
    facts, labelled = {Fact("hook", "cut", "duct")}, torch.tensor([[1.0, 1], [0, 1]])
    sample = Sample("a", ("caption",), graph=graph)
    found = supervision_of(sample, places().flatten(0, 1), NAMES, facts, labelled)
    assert (found.present.tolist(), found.present_known.tolist()) == ([0, 1], [0, 1])
    assert found.triplets.nonzero().tolist() == [[1, 1, 1]]
    cut_off = supervision_of(sample, 0.7 + 0.3 * places().flatten(0, 1), NAMES, facts, labelled)
    assert (cut_off.present_known.max(), cut_off.triplets.max()) == (0, 0)


def test_a_list_of_instruments_teaches_that_the_others_are_nowhere():
    sample, labelled = Sample("a", instruments=("hook",)), torch.ones(2, 2)
    found = supervision_of(sample, places().flatten(0, 1), NAMES, set(), labelled)
    assert (found.present.tolist(), found.present_known.tolist()) == ([0, 1], [1, 1])
    assert found.heat_known.mean(0).tolist() == [1, 0]


def logits(hook, regions):
    """A hook that surely cuts the duct, if it is there. The regions are background, duct, tool."""
    sure = torch.tensor([-20.0, 20])
    shares = torch.tensor(regions).log().expand(1, 8, 3)
    present = torch.tensor([[hook]]).logit()
    return Logits(None, present, shares, sure.view(1, 1, 2), sure.expand(1, 1, 2, 2))


def test_a_tissue_is_as_likely_a_target_as_it_is_seen_and_the_verb_stays():
    joint = logits(0.9, [0.7, 0.2, 0.1]).joint(sights=[2])[0, 0]
    assert joint[1].tolist() == pytest.approx([0.9 * 0.8, 0.9 * 0.2])
    assert logits(0.9, [0.7, 0.2, 0.1]).joint(sights=[-1])[0, 0, 1, 1] == pytest.approx(0.9)


@pytest.mark.parametrize(("hook", "tool", "some"), [(0.1, 0.8, 0.8), (0.9, 0.1, 0.9)])
def test_an_instrument_is_believed_in_whether_or_not_it_fits_a_class(hook, tool, some):
    found = logits(hook, [0.9 - tool, 0.1, tool]).any_instrument(torch.ones(1), tool=3)
    assert found.item() == pytest.approx(some)


def small(**options):
    given = {"pretrained": False, "size": (64, 96), "labels": ("hook",), "width": 8}
    return PredictedScene(**given | options).eval()


@pytest.mark.parametrize(
    "options",
    [
        {"backbone": "test_resnet"},
        {"backbone": "test_efficientnet", "neck": 12},
        {"backbone": "test_convnext", "blocks": (2,)},
        {"backbone": "test_vit3"},  # It has no class token.
        {"backbone": "test_mambaout"},  # Its maps have their channels last.
    ],
)
def test_any_backbone_gives_patches_that_know_their_place(options):
    feature = small(**options)
    (tokens,) = feature.embed(feature.read(Sample("a", image=frame())))
    wanted = places(*feature.eyes.grid).flatten(0, 1)
    assert tokens.shape == (1 + len(wanted), feature.eyes.channels + 2)
    assert torch.allclose(tokens[1:, -2:].float(), wanted, atol=0.01)


def test_a_block_that_the_backbone_lacks_is_named():
    with pytest.raises(ZooError, match=r"feature\.blocks"):
        small(backbone="test_resnet", blocks=(9,))


def test_it_starts_from_a_file_that_was_made_for_its_classes_and_network(tmp_path):
    made, file = small(backbone="test_resnet", neck=12), tmp_path / "start.safetensors"
    write_start(file, made.names, made.half().float())
    begun = small(backbone="test_resnet", neck=12, verbs=("cut",), start=str(file))
    begun.prepare([])
    assert begun.eyes.identity == made.eyes.identity
    assert torch.equal(begun.heads.maps.weight, made.heads.maps.weight)
    for wrong, cause in (({"labels": ("bag",)}, "was made for"), ({"neck": 8}, "does not fit")):
        with pytest.raises(ZooError, match=cause):
            small(backbone="test_resnet", start=str(file), **{"neck": 12} | wrong).prepare([])


def test_an_instrument_is_linked_to_the_tissue_that_it_touches():
    maps, regions = np.zeros((8, 8, 1), np.float32), np.zeros((8, 8, 3), np.float32)
    maps[:2, :2], regions[2:4, :3, 1], regions[6:, 5:, 2] = 1, 1, 1
    scene = scene_of(maps, [0], regions, [1, 2], places().numpy())
    assert (scene.labels, scene.links) == ([0, 1, 3, 4], [(1, 0), (1, 2)])
    assert scene.boxes[1:3] == [(0, 0, 0.25, 0.25), (0, 0.25, 0.375, 0.5)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("scene"), small_demo("image")
    data = replace(data, splits={**data.splits, "boxes": masks(folder / "endoscapes", 24)})
    phases = [
        {
            "objective": "feature",
            "epochs": 3,
            "lr": 2e-3,
            "batch_size": 8,
            "losses": {"boxes": 20, "anatomy": 5},
        },
        {"objective": "xe", "epochs": 1},
    ]
    zoo.train(tiny_recipe({"feature": FEATURE, "phase": phases}), data=data, out=folder / "run")
    return folder / "run"


def test_it_learns_from_boxes_masks_and_captions_and_gives_beliefs(trained):
    first, _, last, _ = map(json.loads, (trained / "log.jsonl").read_text().splitlines())
    for name in ("boxes", "instruments", "anatomy"):
        assert last[f"loss_{name}"] < first[f"loss_{name}"]
    model = zoo.load(trained)
    (answer,) = model.answers([model.read(small_demo("image").split("test")[0])], model.search())
    assert {fact.depth for fact in answer.beliefs} == {1, 2, 3}
    assert all(
        p <= answer.beliefs[f.cut(max(f.depth - 1, 1))] + 1e-6 for f, p in answer.beliefs.items()
    )


@pytest.mark.parametrize(("level", "foreign"), [(0.9, False), (1.1, True)])
def test_a_view_that_the_network_puts_past_halfway_outside_is_foreign(level, foreign):
    feature = small(backbone="test_resnet", neck=12, outside=4)
    tokens = torch.zeros(1, 1 + feature.eyes.grid[0] * feature.eyes.grid[1], 14)
    tokens[0, 0, 8:12] = level
    sample = Sample("a", image=frame())
    found = feature([sample], [tokens], [[Neighbour(0.0, sample, tokens)]])
    assert answer_from(found, 0, ()).foreign == foreign


@pytest.mark.parametrize("members", [1, 2])
def test_bf16_reaches_the_backbone_and_has_a_cache_of_its_own(trained, members):
    source, sample = ",".join([str(trained)] * members), small_demo("image").split("test")[0]
    model, seen = zoo.load(source, device="cpu", precision="fp32"), []
    for precision in ("fp32", "bf16", "fp32"):
        feature = model.to("cpu", precision).feature
        (tokens,) = feature.embed_each([feature.read(sample)])
        seen.append((feature.cache_key(sample), tokens.float()))
    (key, exact), (other_key, rough), (key_again, again) = seen
    assert key == key_again != other_key
    assert torch.equal(exact, again)
    assert 0 < (rough - exact).norm() < 0.02 * exact.norm()


@pytest.mark.parametrize("finetune", [False, True])
def test_it_is_tuned_on_sentences_without_boxes(trained, tmp_path, finetune):
    data = small_demo("image", every=16)
    splits = {
        name: [replace(s, graph=None, references=(f"{s.references[0]} slowly",)) for s in samples]
        for name, samples in data.splits.items()
    }
    changes = {"xe.epochs": 1, "validation.share": 0, "feature.finetune": finetune}
    model = zoo.train(
        data=replace(data, splits=splits), init=trained, out=tmp_path, overrides=changes
    )
    assert "slowly" in model.vocabulary.words
    old, new = (m.feature.state_dict() for m in (zoo.load(trained), model))
    changed = {name.partition(".")[0] for name in old if not torch.equal(old[name], new[name])}
    assert changed == ({"eyes", "heads"} if finetune else set())
