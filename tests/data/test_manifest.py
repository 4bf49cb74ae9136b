import csv
import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import zoo
from support import SCENE, tiny_recipe
from zoo import ZooError, ZooWarning
from zoo.data.manifest import read_manifest, read_sentences, write_manifest
from zoo.data.sample import Mask, Sample
from zoo.data.splits import draw_by_operation
from zoo.importers.datasets import load_data

CLEAN = """id,caption,image,group,time,split
a,"One, two",f/a.png,v1,1.5,train
a,Three,f/a.png,v1,1.5,train
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "f").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "f/a.png")

    def read(text, name="m.csv"):
        (tmp_path / name).write_text(text, "utf-8", newline="")
        return read_manifest(tmp_path / name).splits

    return read


def test_a_spreadsheets_csv_and_json_lines_give_the_clean_result(read, tmp_path):
    (sample,) = (clean := read(CLEAN))["train"]
    assert (sample.references, sample.time) == (("One, two", "Three"), 1.5)
    assert clean == read(
        "\ufeffMy data;;\r\n\r\nID;Caption ;Image;Patient;Time;Split\r\n"
        "a;One, two;f\\a.png;v1;1,5;Training\r\n;;;\r\na;Three;;V1;;\r\n"
    )
    record = {"id": "a", "caption": ["One, two", "Three"], "image": "f/a.png", "group": "v1"}
    assert clean == read(json.dumps(record | {"time": 1.5}), "m.jsonl")


def test_every_fault_is_listed_by_row(read, tmp_path):
    (tmp_path / "f/cut.png").write_bytes((tmp_path / "f/a.png").read_bytes()[:45])
    rows = {
        "b,x,f/gone.png,v1,,train": 'image "f/gone.png" not found',
        "c,x,f/cut.png,v1,,train": "not a readable image",
        "a,x,f/cut.png,v1,,train": "has another image in row 2",
        "d,...,f/a.png,v1,,train": "the caption is empty",
        f"e,{'word ' * 513},f/a.png,v1,,train": "limit of 512 words",
        ",x,f/a.png,v1,,train": "the id is empty",
        "g,x,f/a.png,,,train": "the group is empty",
        "h,x,f/a.png,v1,soon,train": "the time 'soon'",
        "i,x,f/a.png,v1,,later": "the split 'later'",
        "j,x,f/a.png,V1,,test": "the group 'v1' is in train (row 2) and in test (row 13)",
    }
    with pytest.raises(ZooError) as refused:
        read(CLEAN + "\n".join(rows))
    lines = str(refused.value).splitlines()[:-1]
    for number, (line, message) in enumerate(zip(lines, rows.values(), strict=True), 4):
        assert f"m.csv, row {number}: " in line
        assert message in line


def test_splits_are_drawn_by_group_whatever_the_order(read):
    rows = [f"{n},x,f/a.png,v{n % 10}\n" for n in range(40)]
    drawn = [read("id,caption,image,video\n" + "".join(order)) for order in (rows, rows[::-1])]
    train, test = ({s.group for s in drawn[0][name]} for name in ("train", "test"))
    assert (len(train), len(test), train & test) == (8, 2, set())
    assert test == {s.group for s in drawn[1]["test"]}


def test_a_split_by_sample_is_possible_with_a_warning(read):
    with pytest.warns(ZooWarning, match="splits are by sample"):
        splits = read("id,caption,image,split\n1,x,f/a.png,train\n2,y,f/a.png,test")
    assert set(splits) == {"train", "test"}


@given(st.text("=+-@'a\",; é", min_size=1).filter(lambda s: s == s.strip()))
def test_a_written_caption_reads_back_and_is_no_formula(tmp_path, caption):
    write_manifest(path := tmp_path / "m.csv", [{"id": "a", "caption": caption}])
    assert read_sentences(path) == {"a": [caption]}
    _, row = csv.reader(path.read_text("utf-8-sig").splitlines())
    assert row[1][0] not in "=+-@"


def test_a_newer_manifest_is_refused(read):
    with pytest.raises(ZooError, match="format version 2 is newer"):
        read("id,caption,image,format_version\n1,x,f/a.png,2")


@pytest.mark.parametrize("ids", [1, 10**6])
def test_the_work_grows_as_the_rows_do(read, ids):
    def calls(rows):
        text = "".join(f"{n % ids},word {n},f/a.png,v{n % ids}\n" for n in range(rows))
        events = []
        sys.setprofile(lambda *_: events.append(None))
        try:
            read(f"id,caption,image,group\n{text}")
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(800) < 4.2 * calls(200)


def test_absent_data_says_what_is_expected(tmp_path):
    with pytest.raises(ZooError, match=r"no such folder.*labels/VIDnn\.json"):
        load_data(tmp_path / "cholect50")
    with pytest.raises(ZooError, match="zoo data import"):
        load_data(tmp_path)


def test_training_names_every_damaged_image_before_it_starts(read, tmp_path):
    for n in range(30):
        (tmp_path / f"f/{n}.png").write_bytes((tmp_path / "f/a.png").read_bytes()[:45])
    read(
        "id,caption,image,group,split\n"
        + "".join(f"{n},word {n},f/{n}.png,{n},train\n" for n in range(30))
    )
    tiny = {"feature.backbone": "test_resnet", "feature.pretrained": False, "feature.size": 32}
    with pytest.raises(ZooError, match="30 of 30 samples") as refused:
        zoo.train("lstm-frames", data=tmp_path / "m.csv", out=tmp_path / "run", overrides=tiny)
    assert all(f"{n}.png: not a readable image" in str(refused.value) for n in range(30))


def test_a_caption_keeps_its_letters_and_digits_through_training_and_scoring(read, tmp_path):
    (tmp_path / "g.json").write_text(json.dumps(SCENE))
    rows = "".join(f"{n};3-0 Vicryl, Achternaht über 胆囊.;g.json;{n}\n" for n in range(10))
    read(f"id;caption;graph;group\n{rows}")
    recipe = tiny_recipe({"xe.epochs": 25, "scst.epochs": 0, "validation.share": 0})
    model = zoo.train(recipe, data=tmp_path / "m.csv", out=tmp_path / "run")
    assert model.caption(SCENE).text == "3-0 vicryl achternaht über 胆囊"
    assert zoo.evaluate(model, data=tmp_path / "m.csv", metrics="rouge_l")["rouge_l"] == 1
    recipe = tiny_recipe(
        {"xe.epochs": 1, "scst.epochs": 0, "validation.share": 0, "text.digits": False}
    )
    with pytest.warns(ZooWarning, match="drops digits"):
        zoo.train(recipe, data=tmp_path / "m.csv", out=tmp_path / "other")


def test_chapters_and_copies_are_drawn_into_one_split(read):
    groups = [f"op{case}{end}" for case in range(10) for end in ("_001", "_002", "_001 - Copy")]
    splits = read("id,caption,image,group\n" + "".join(f"{g},x,f/a.png,{g}\n" for g in groups))
    assert (len(splits["test"]), len({s.group[:3] for s in splits["test"]})) == (6, 2)


def test_a_patients_clips_are_drawn_into_one_split():
    clips = [f"pat{patient}/clip{clip}" for patient in range(1, 6) for clip in range(2)]
    splits = draw_by_operation([Sample(clip, group=clip) for clip in clips])
    first, second = splits["test"]
    assert first.group.replace("clip0", "clip1") == second.group


def test_a_mask_comes_with_the_names_of_its_values(read, tmp_path):
    Image.new("L", (8, 8), 2).save(tmp_path / "f/m.png")
    head = "id,caption,image,group,mask,mask_labels\n"
    rows = "a,x,f/a.png,v,f/m.png,{}\nb,y,f/a.png,v,f/m.png,\nc,z,f/a.png,v,,\n"
    mask = Mask(tmp_path / "f/m.png", ("background", "cystic_duct", "tool"))
    for names in ("background|Cystic Duct|tool", '"background, cystic_duct, tool"'):
        assert [s.mask for s in read(head + rows.format(names))["train"]] == [mask, mask, None]
    record = {"caption": "x", "image": "f/a.png", "group": "v", "mask": "f/m.png"}
    (sample,) = read(json.dumps(record | {"mask_labels": mask.labels}), "m.jsonl")["train"]
    assert sample.mask == mask
    with pytest.raises(ZooError, match="row 2: mask_labels must give"):
        read(head + rows.format("liver"))
    with pytest.warns(ZooWarning, match="masks are not used"):
        assert not any(s.mask for s in read(head + rows.format(""))["train"])


@pytest.mark.parametrize(
    ("origins", "begins"),
    [
        (("machine-transcribed", "Machine transcribed"), ["The captions are machine-transcribed"]),
        (("model-labelled", ""), ["Some captions are model-labelled"]),
        (("St Mary's", ""), []),
    ],
)
def test_the_origin_of_captions_becomes_a_caveat(read, tmp_path, origins, begins):
    read("id,caption,image,group,origin\na,x,f/a.png,v,{}\nb,y,f/a.png,v,{}\n".format(*origins))
    caveats = read_manifest(tmp_path / "m.csv").caveats
    assert [" ".join(caveat.split()[:4]).rstrip(":") for caveat in caveats] == begins
