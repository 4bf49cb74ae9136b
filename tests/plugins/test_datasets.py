"""Readers on small, synthetic look-alikes of each layout, and on the real sets where present."""

import json
import shutil
from collections import Counter

import pytest
import timm
from PIL import Image

import zoo
from support import small_demo
from zoo import registry
from zoo.importers.datasets import load_data
from zoo.recipe import load_recipe
from zoo_plugins.datasets.cholect50 import sentence


def picture(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (40, 32), (shade * 30, 90, 90)).save(path)


def dump(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))


def karpathy(splits):
    texts = ["Clamp the a. " * 5 + "with 2 clips.", "Don't cut the v. " * 5]
    return {
        "images": [
            {
                "imgid": i,
                "filename": f"p{i}.jpg",
                "split": split,
                "sentences": [{"raw": texts[i % 2]}],
            }
            for i, split in enumerate(splits)
        ]
    }


@pytest.fixture
def daisi(tmp_path):
    dump(tmp_path / "daisi/daisi_caption.json", karpathy(["train", "train", "val", "val", "test"]))
    for i in range(5):
        picture(tmp_path / f"daisi/images290/{i}.jpg", i)
    return tmp_path / "daisi"


@pytest.fixture
def endovis(tmp_path):
    folder, box = (
        tmp_path / "endovis",
        "<xmin>{}</xmin><ymin>9</ymin><xmax>900</xmax><ymax>800</ymax>",
    )
    for name, videos in (("train", (2, 3, 4)), ("val", (1,))):
        rows = []
        for video in videos:
            tool, verb = [("suction", "Suction"), ("stapler", "Staple")][video % 2]
            rows.append(
                {"id_path": f"seq_{video}/features/frame001_features.npy", "caption": f"A {tool}"}
            )
            picture(folder / f"seq_{video}/left_frames/frame001.png", video)
            objects = "".join(
                f"<objects><name>{label}</name><interaction>{action}</interaction>"
                f"<bndbox>{box.format(left)}</bndbox></objects>"
                for label, action, left in (("kidney", "Idle", 5), (tool, verb, 100 * video))
            )
            (folder / f"seq_{video}/xml").mkdir()
            (folder / f"seq_{video}/xml/frame001.xml").write_text(
                f"<annotation>{objects}</annotation>"
            )
        dump(folder / f"captions_{name}.json", rows)
    return folder


def test_daisi(daisi):
    data = load_data(daisi)
    assert {name: len(rows) for name, rows in data.splits.items()} == {
        "train": 2,
        "val": 2,
        "test": 1,
    }
    assert data.split("test")[0].image == daisi / "images290/4.jpg"


def test_karpathy_json_trains_on_restval_too(tmp_path):
    dump(tmp_path / "dataset_own.json", karpathy(["train", "restval", "test"]))
    picture(tmp_path / "images/p1.jpg")
    for source in (tmp_path, tmp_path / "dataset_own.json"):
        assert load_data(source).split("train")[1].image == tmp_path / "images/p1.jpg"
    dump(tmp_path / "dataset_own.json", karpathy(["train", "spare"]))
    with pytest.raises(zoo.ZooError, match=r"images\[1\].*spare"):
        load_data(tmp_path)


def test_coco(tmp_path):
    for name in ("train2017", "val2017"):
        notes = [{"image_id": 7, "caption": f"{word} {name}"} for word in ("one", "two")]
        document = {"images": [{"id": 7, "file_name": "7.jpg"}], "annotations": notes}
        dump(tmp_path / f"annotations/captions_{name}.json", document)
    (sample,) = load_data(tmp_path).split("test")
    assert sample.references == ("one val2017", "two val2017")
    assert sample.image == tmp_path / "val2017/7.jpg"


def test_flickr8k_leaves_out_ids_that_have_no_image(tmp_path):
    picture(tmp_path / "images/a.jpg")
    (tmp_path / "Flickr8k.token.txt").write_text(
        "a.jpg#0\tA dog .\r\na.jpg#1\tIt runs .\nb.jpg#0\tGone\n"
    )
    for name, ids in (("train", "a.jpg\nb.jpg"), ("dev", ""), ("test", "")):
        (tmp_path / f"Flickr_8k.{name}Images.txt").write_text(ids)
    with pytest.warns(zoo.ZooWarning, match=r"1 ids.*b\.jpg"):
        (sample,) = load_data(tmp_path).split("train")
    assert sample.references == ("A dog .", "It runs .")


def test_templated_sentences():
    triplets = [("scissors", "cut", "cystic_duct"), ("grasper", "null_verb", "null_target")] * 2
    assert sentence(triplets) == "the grasper is idle and the scissors are cutting the cystic duct"


def test_real_cholect50(real_data):
    data = load_data(real_data("cholect50"), "boxes")
    videos = {name: dict(Counter(s.group for s in rows)) for name, rows in data.splits.items()}
    assert videos == {
        "train": {"VID68": 243, "VID74": 441},
        "val": {"VID75": 120},
        "test": {"VID70": 164},
    }
    first = data.split("val")[0]
    assert (first.time, first.references) == (13, ("the grasper is retracting the gallbladder",))
    assert [found.label for found in first.graph.objects] == ["tissue", "grasper"]
    assert first.graph.objects[1].box == pytest.approx((524, 96, 570, 146))
    assert "templated" in data.caveats[0]


def test_only_the_m2cai16_videos_that_cannot_leak_are_read(tmp_path):
    from zoo_plugins.datasets.m2cai import read_boxes

    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>20</ymax></bndbox>"
    size = "<size><width>40</width><height>32</height></size>"
    (tmp_path / "Annotations").mkdir()
    for name in ("v01_1", "v01_1_flip", "v02_1"):
        text = f"<annotation>{size}<object><name>SpecimenBag</name>{box}</object></annotation>"
        (tmp_path / f"Annotations/{name}.xml").write_text(text)
    (sample,) = read_boxes(tmp_path)
    assert (sample.id, sample.graph.objects[0].label) == ("m2cai16/v01_1", "specimen_bag")


def test_the_demo_is_marked_synthetic_and_its_links_match_its_captions():
    data = small_demo("links", every=1)
    assert data.synthetic
    for sample in data.split("train"):
        assert len(sample.graph.relations) == sample.references[0].count(" is ")
        assert Image.open(sample.image).size == (sample.graph.width, sample.graph.height)


@pytest.mark.parametrize("name", ["daisi", "cholect50", "flickr8k", "coco"])
def test_an_absent_data_set_says_how_to_get_it(name):
    with pytest.raises(zoo.ZooError, match="Expected"):
        load_data(name)


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
@pytest.mark.parametrize("name", [n for n in registry.names("recipe") if n.endswith("-paper")])
def test_paper_recipes_run_on_look_alike_folders(name, daisi, endovis, tmp_path, monkeypatch):
    """The run and its sentences are short, and a tiny random net plays the backbone."""
    create = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda *_, **options: create("test_resnet", num_classes=0)
    )
    recipe = load_recipe(name)
    once = {f"phase.{index}.epochs": 1 for index in range(len(recipe.phase))}
    once |= {"search.max_length": 4, "calibration.method": "none"}
    data = daisi if "DAISI" in recipe.description else endovis
    with monkeypatch.context() as patch:
        patch.setenv("ZOO_CACHE", str(tmp_path / "cache"))
        # At these sizes a checkpoint is slower to write than an epoch, and nothing here resumes.
        patch.setattr("zoo.training.run_folder.Checkpoint.write", lambda *_: None)
        model = zoo.train(recipe, data=data, out=tmp_path / "run", overrides=once)
        assert zoo.evaluate(model, data=data, metrics="bleu", max_length=3).count == 1
    assert [p["objective"] for p in model.config.about.phases] == [
        p.objective for p in recipe.phase
    ]
    shutil.rmtree(tmp_path / "run")
