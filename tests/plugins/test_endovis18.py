import json

import pytest
from PIL import Image

from zoo import ZooError, ZooWarning
from zoo.importers.datasets import load_data
from zoo_plugins.datasets.endovis18 import LINKS_FROM_CAPTIONS


def linked(sample):
    return [sample.graph.objects[link.subject].label for link in sample.graph.relations]


def look_alike(root, folder):
    """Write made-up frames in the challenge's layout."""
    box = "<bndbox><xmin>9</xmin><ymin>9</ymin><xmax>500</xmax><ymax>400</ymax></bndbox>"
    objects = "".join(
        f"<objects><name>{name}</name><interaction>{act}</interaction>{box}</objects>"
        for name, act in [("kidney", "Idle"), ("stapler", "Idle"), ("suction", "Suction")]
    )
    for video in ("seq_1", "seq_2"):
        for part in (folder, "left_frames"):
            (root / video / part).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(root / video / "left_frames/frame007.png")
        text = f"<annotation><caption>made  up</caption>{objects}</annotation>"
        (root / video / folder / "frame007.xml").write_text(text)


def test_the_real_files(real_data):
    data = load_data(real_data("endovis18"), "links")
    assert [len(data.split(name)) for name in ("train", "test")] == [1124, 392]
    assert {sample.group for sample in data.split("test")} == {"seq_1", "seq_5", "seq_16"}
    assert data.caveats == (LINKS_FROM_CAPTIONS,)
    for sample in data.split("test"):
        assert ("bipolar_forceps" in linked(sample)) <= ("bipolar" in sample.references[0])
    boxes = load_data(real_data("endovis18"), "boxes")
    assert all(sample.graph.relations is None for sample in boxes.split("test"))


def test_xml_gives_the_links_and_frames_the_images(tmp_path):
    look_alike(tmp_path, "xml")
    with pytest.raises(ZooError, match=r"no captions.*zoo data get"):
        load_data(tmp_path)
    for name, video in (("train", "seq_2"), ("val", "seq_1")):
        row = {"id_path": f"{video}/features/frame007_features.npy", "caption": "a\u3000stapler "}
        (tmp_path / f"captions_{name}.json").write_text(json.dumps([row]))
    with pytest.warns(ZooWarning, match="not SGT's"):
        data = load_data(tmp_path, "links")
    (sample,) = data.split("test")
    assert (sample.references, linked(sample)) == (("a stapler",), ["suction"])
    assert (data.name, LINKS_FROM_CAPTIONS in data.caveats) == ("endovis18-other", False)
    assert sample.image == tmp_path / "seq_1/left_frames/frame007.png"


def test_cidas_captions_are_not_taken_for_sgts(tmp_path):
    look_alike(tmp_path, "xml")
    for name, video in (("train", "seq_2"), ("val", "seq_1")):
        row = {"id_path": f"{video}/roi_features_x/frame007_node_features.npy", "caption": "y"}
        (tmp_path / f"captions_{name}.json").write_text(json.dumps([row]))
    with pytest.warns(ZooWarning, match="CIDA's.*do not compare"):
        data = load_data(tmp_path, "boxes")
    assert data.name == "endovis18-cida"
    assert "do not compare" in data.caveats[0]


def test_sgts_captions_are_known_when_saved_anew(tmp_path, real_data):
    for file in real_data("endovis18").glob("*.json"):
        (tmp_path / file.name).write_text(json.dumps(json.loads(file.read_bytes()), indent=3))
    assert load_data(tmp_path, "boxes").name == "endovis18"


def test_captions_in_xml_are_another_data_set(tmp_path):
    look_alike(tmp_path, "xml_new")
    data = load_data(tmp_path, "boxes")
    assert data.name == "endovis18-xml"
    assert [(s.id, s.references) for s in data.split("train")] == [("seq_2/frame007", ("made up",))]
