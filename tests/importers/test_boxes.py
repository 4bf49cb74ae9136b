import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo import ZooError
from zoo.files import write_text
from zoo.importers.boxes import read_boxes

SIZE, WHOLE = (200, 100), (0, 0, 200, 100)


def voc(box, size=SIZE):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    return (
        "<Annotation><size><width>{}</width><height>{}</height></size>".format(*size)
        + f"<object><name> Hook </name><bndbox>{corners}</bndbox></object></Annotation>"
    )


def graph_of(folder, files, crop=WHOLE, tissues=()):
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        write_text(folder / name, text)
    (annotation,) = read_boxes(folder, None)
    return [(o.label, o.box, o.kind) for o in annotation.graph(SIZE, crop, tissues).objects]


@given(st.integers(0, 99), st.integers(0, 49), st.integers(2, 100), st.integers(2, 50))
def test_the_three_formats_give_one_graph(tmp_path, x, y, w, h):
    coco = {
        "images": [{"id": 3, "file_name": "a.png", "width": 200, "height": 100}],
        "categories": [{"id": 5, "name": "hook"}],
        "annotations": [{"image_id": 3, "category_id": 5, "bbox": [x, y, w, h]}],
    }
    yolo, box = (
        f"1 {(x + w / 2) / 200} {(y + h / 2) / 100} {w / 200} {h / 100}\r\n",
        (x, y, x + w, y + h),
    )
    for files in (
        {"a.xml": voc(box)},
        {"a.xml": voc([2 * value for value in box], (400, 200))},
        {"all.json": json.dumps(coco)},
        {"a.txt": yolo, "classes.txt": "grasper\nhook\n"},
        {"a.txt": yolo, "data.yaml": "names:\n  0: grasper\n  1: hook"},
    ):
        assert graph_of(tmp_path / "b", files) == [("hook", box, None), ("tissue", WHOLE, "tissue")]


def test_boxes_move_with_the_crop_and_a_tissue_needs_no_whole_frame(tmp_path):
    found = graph_of(tmp_path / "b", {"a.xml": voc([30, 20, 50, 40])}, (20, 10, 180, 90), {"hook"})
    assert found == [("hook", (10, 10, 30, 30), "tissue")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.xml": voc([9, 1, 2, 9])}, r"a\.xml: objects\[0\].*xmin < xmax"),
        ({"a.xml": voc(["", 1, 2, 9])}, r"objects\[0\]: expected numbers"),
        ({"a.xml": voc([0.1, 0.1, 0.5, 0.5])}, "fractions"),
        ({"a.xml": voc([1, 1, 9, 9], (100, 200))}, "for a 100x200 picture"),
        ({"a.xml": "<annotations><image/></annotations>"}, "not Pascal VOC"),
        ({"a.json": '{"shapes": []}'}, "not COCO"),
        ({"a.txt": "0 .5 .5 .1 .1"}, "--labels"),
        ({"a.txt": "1 .5 .5 .1 .1", "classes.txt": "hook"}, "line 1: class 1 has no name"),
        ({"a.txt": "0 50 50 10 10", "classes.txt": "hook"}, "line 1: .*as fractions"),
    ],
)
def test_bad_boxes_are_refused_by_place(tmp_path, files, message):
    with pytest.raises(ZooError, match=message):
        graph_of(tmp_path / "b", files)
