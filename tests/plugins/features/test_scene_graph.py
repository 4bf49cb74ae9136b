import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import zoo
from support import SCENE
from zoo.interfaces import RELATION, Sample
from zoo_plugins.features.scene_graph import BoxesGraph, LinksGraph

LABELS = ("kidney", "prograsp_forceps", "suction")
corner, side = st.integers(0, 500), st.integers(20, 500)
boxes = st.tuples(corner, corner, side, side).map(lambda b: [*b[:2], b[0] + b[2], b[1] + b[3]])
objects = st.lists(
    st.fixed_dictionaries({"label": st.sampled_from(LABELS), "box": boxes}), min_size=1, max_size=6
)


def features(feature, *graphs):
    return feature(
        [Sample("", graph=zoo.SceneGraph(**graph)) for graph in graphs], [None] * len(graphs)
    )


@given(
    objects=objects, random=st.randoms(use_true_random=False), scale=st.sampled_from([0.5, 1.5, 3])
)
def test_order_and_resolution_change_nothing(objects, random, scale):
    scaled = [{**found, "box": [scale * value for value in found["box"]]} for found in objects]
    random.shuffle(scaled)
    both = features(
        BoxesGraph(labels=LABELS).eval(),
        {"width": 1280, "height": 1024, "objects": objects},
        {"width": 1280 * scale, "height": 1024 * scale, "objects": scaled},
    )
    assert torch.equal(both.tokens[0], both.tokens[1])
    assert torch.equal(both.adjacency[0], both.adjacency[1])


def test_the_boxes_track_links_every_instrument_and_the_links_track_only_those_given():
    graph = SCENE | {
        "objects": [*SCENE["objects"], {"label": "suction", "box": [900, 10, 1200, 300]}],
        "relations": [{"subject": 2, "object": 0}],
    }
    assert (features(BoxesGraph(labels=LABELS), graph).kinds == RELATION).sum() == 2
    linked = features(LinksGraph(labels=LABELS), graph)
    assert linked.adjacency[0].sum(1).tolist() == [1, 0, 1, 2]


def test_boxes_are_augmented_in_training_only():
    feature = BoxesGraph(labels=LABELS, jitter=0.1, shift=0.2, flip=0.5)
    plain, moved = features(feature.eval(), *[SCENE] * 50), features(feature.train(), *[SCENE] * 50)
    assert len(plain.tokens.unique(dim=0)) == 1
    assert len(moved.tokens.unique(dim=0)) == 50
    assert (moved.boxes[..., :2] <= moved.boxes[..., 2:]).all()
    assert moved.tokens.isfinite().all()


def test_a_tissue_s_box_can_be_left_out():
    moved = SCENE | {"objects": [{"label": "kidney", "box": [0, 0, 99, 99]}, SCENE["objects"][1]]}
    for kept in (True, False):
        first, second = features(BoxesGraph(labels=LABELS, tissue_boxes=kept), SCENE, moved).tokens
        assert torch.equal(first, second) != kept


def test_a_grown_label_set_only_appends_columns():
    old = features(BoxesGraph(labels=LABELS), SCENE).tokens
    new = features(BoxesGraph(labels=(*LABELS, "clip")), SCENE).tokens
    assert torch.equal(new[..., :-2], old)
    assert not new[..., -2:].any()


def test_crops_are_each_object_s_box_and_each_relation_s_union_box():
    image = Image.new("RGB", (200, 100), "black")
    image.paste("red", (0, 0, 50, 100))
    image.paste("blue", (150, 0, 200, 100))
    # The graph's frame need not have the picture's resolution.
    found = [
        {"label": "suction", "box": [310, 0, 400, 200]},
        {"label": "kidney", "box": [0, 0, 90, 200]},
    ]
    sample = Sample("", image=image, graph=zoo.SceneGraph(width=400, height=200, objects=found))
    feature = BoxesGraph(labels=LABELS, backbone="test_resnet", pretrained=False, size=32)
    colours = feature.read(sample).float().mean((2, 3))
    expected = torch.tensor([[255.0, 0, 0], [0, 0, 255], [64, 0, 64]])
    torch.testing.assert_close(colours, expected, atol=2, rtol=0)
    with pytest.raises(zoo.ZooError, match="no image"):
        feature.check(Sample("", graph=sample.graph))


def test_without_geometry_no_box_matters_and_pictures_still_know_the_places():
    moved = SCENE | {"objects": [o | {"box": [0, 0, 99, 99]} for o in SCENE["objects"]]}
    found = features(BoxesGraph(labels=LABELS, geometry=False), SCENE, moved)
    assert torch.equal(*found.tokens)
    assert not torch.equal(*found.boxes)
