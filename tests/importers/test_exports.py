"""Made-up exports in the layouts that each tool documents. The hook is at BOX in every frame."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from zoo import ZooError
from zoo.data.images import open_image
from zoo.files import write_text
from zoo.importers.boxes import read_boxes

BOX, NAMES = (20, 30, 60, 60), {"case 1 (a)": "train", "b_07": "test"}
YOLO, POLYGON = "0 .25 .375 .25 .25", [[20, 60], [30, 30], [60, 45]]
OUTLINE = " ".join(f"{x / 160} {y / 120}" for x, y in POLYGON)
SHEET = "file,case,caption\ncase 1 (a),1,x\nb_07,2,y"
RF = {"train/case-1-a-_png.rf." + "ab12" * 8, "test/b_07_png.rf." + "0123" * 8}
STUDIO = {"9f3c2a1b-case_1_a", "41237890__12345678-b_07"}
PERCENT = {"x": 12.5, "y": 25, "width": 25, "height": 25}
SIZE = {"original_width": 160, "original_height": 120}


def voc(box=BOX, size=(160, 120)):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    sizes = "<size><width>{}</width><height>{}</height></size>".format(*size)
    hook = f"<object><name>hook</name><bndbox>{corners}</bndbox></object>"
    return f"<annotation>{sizes}{hook}</annotation>"


def coco(names, size=(160, 120), **shape):
    shape = shape or {"bbox": [20, 30, 40, 30]}
    sizes = {"width": size[0], "height": size[1]}
    return {
        "images": [{"id": n, "file_name": f"{name}.png", **sizes} for n, name in enumerate(names)],
        "annotations": [{"image_id": n, "category_id": 1, **shape} for n in range(len(names))],
        "categories": [{"id": 0, "name": "tools"}, {"id": 1, "name": "hook"}],
    }


def cvat(shape):
    images = (
        f'<image name="{name}.png" subset="{s.title()}" width="160" height="120">{shape}</image>'
        for name, s in NAMES.items()
    )
    return {"annotations.xml": f"<annotations>{''.join(images)}</annotations>"}


def labelme(kind, points):
    shapes = [{"label": "hook", "points": points, "shape_type": kind}]
    return {f"{name}.json": {"shapes": shapes, "imagePath": f"..\\{name}.png"} for name in NAMES}


def studio(*results):
    done = [{"result": []}, {"result": [SIZE | {"id": "a", "value": value} for value in results]}]
    tasks = [{"data": {"image": f"/data/upload/3/{n}.png"}, "annotations": done} for n in STUDIO]
    return {"project-3.json": tasks}


def roboflow(file, content, steps=None):
    """`file` and `content` are functions of a picture's folder and name."""
    files = {file(*name.split("/")): content(*name.split("/")) for name in RF}
    return (
        files
        | {"README.dataset.txt": "# Tools"}
        | ({"README.roboflow.txt": steps} if steps else {})
    )


def roboflow_yolo(line, steps=None):
    files = roboflow(lambda s, n: f"{s}/labels/{n}.txt", lambda *_: line, steps)
    return files | {"data.yaml": "train: ../train/images\nnames: ['hook']"}


def roboflow_coco(size, bbox, steps=None):
    return roboflow(
        lambda s, _: f"{s}/_annotations.coco.json", lambda _, n: coco([n], size, bbox=bbox), steps
    )


CENTRE = {"label": "hook", "coordinates": {"x": 40, "y": 45, "width": 40, "height": 30}}
WITH_SPLITS = {
    "cvat-yolo": {f"obj_{split}_data/{name}.txt": YOLO for name, split in NAMES.items()}
    | {"obj.names": "hook", "obj.data": "classes = 1", "train.txt": "data/obj_train_data/x.png"},
    "darknet-lists": {f"obj_train_data/{name}.txt": YOLO for name in NAMES}
    | {f"{split}.txt": f"data/obj_train_data/{name}.png" for name, split in NAMES.items()}
    | {"obj.names": "hook"},
    "ultralytics-polygons": {f"labels/{s}/{name}.txt": f"0 {OUTLINE}" for name, s in NAMES.items()}
    | {"tools.yaml": "names:\n  0: hook"},
    "ultralytics-poses": {
        "labels/x/case 1 (a).txt": f"{YOLO} .3 .4",
        "labels/y/b_07.txt": f"{YOLO} 0 0",
    }
    | {"data.yaml": "train: images/x\ntest: images/y\nkpt_shape: [1, 2]\nnames: [hook]"},
    "cvat-coco": {f"annotations/instances_{s.title()}.json": coco([n]) for n, s in NAMES.items()}
    | {"annotations/person_keypoints_Test.json": coco(["b_07"], bbox=[1, 1, 5, 5])},
    "cvat-voc": {f"Annotations/{name}.xml": voc() for name in NAMES}
    | {f"ImageSets/Main/{split}.txt": name for name, split in NAMES.items()}
    | {"labelmap.txt": "hook:0,0,0::"},
    "cvat-turned": cvat('<box label="hook" xtl="25" ytl="25" xbr="55" ybr="65" rotation="90"/>'),
    "cvat-polygon": cvat('<polygon label="hook" points="20,60;30,30;60,45"/><tag label="smoke"/>'),
    "cvat-ellipse": cvat('<ellipse label="hook" cx="40" cy="45" rx="20" ry="15"/>'),
    "cvat-mask": cvat('<mask label="hook" rle="1" left="20" top="30" width="40" height="30"/>'),
    "roboflow-yolo": roboflow_yolo(YOLO, "* Resize to 640x640 (Stretch)"),
    "roboflow-padded": roboflow_yolo(
        "0 .25 .40625 .25 .1875", "* Resize to 64x64 (Fit (black edges))"
    ),
    "roboflow-stretched": roboflow_coco(
        (640, 640), [80, 160, 160, 160], "Resize to 640x640 (Stretch)"
    ),
    "roboflow-no-notes": roboflow_coco((640, 640), [80, 160, 160, 160]),
    "roboflow-filled": roboflow_coco(
        (60, 60), [0, 15, 20, 15], "Resize to 60x60 (Fill (with center crop))"
    ),
    "roboflow-voc": roboflow(lambda s, n: f"{s}/{n}.xml", lambda *_: voc()),
    "roboflow-darknet": roboflow(lambda s, n: f"{s}/{n}.txt", lambda *_: YOLO)
    | {f"{split}/_darknet.labels": "hook" for split in NAMES.values()},
    "roboflow-keras": roboflow(
        lambda s, _: f"{s}/_annotations.txt", lambda _, n: f"{n}.jpg 20,30,60,60,0"
    )
    | {f"{split}/_classes.txt": "hook" for split in NAMES.values()},
    "roboflow-dota": roboflow(
        lambda s, n: f"{s}/labelTxt/{n}.txt", lambda *_: "20 30 60 30 60 60 20 60 hook 0"
    ),
    "roboflow-csv": roboflow(
        lambda s, _: f"{s}/_annotations.csv",
        lambda _, n: (
            f"filename,width,height,class,xmin,ymin,xmax,ymax\n{n}.jpg,160,120,hook,20,30,60,60"
        ),
    ),
    "roboflow-createml": roboflow(
        lambda s, _: f"{s}/_annotations.createml.json",
        lambda _, n: [{"image": f"{n}.jpg", "annotations": [CENTRE]}],
    ),
}
REGION = {
    "shape_attributes": {"name": "rect", "x": 20, "y": 30, "width": 40, "height": 30},
    "region_attributes": {"tool": "hook"},
}
WITHOUT_SPLITS = {
    "studio-yolo": {f"labels/{name}.txt": YOLO for name in STUDIO}
    | {"classes.txt": "hook", "notes.json": {"categories": [{"id": 0, "name": "hook"}]}},
    "studio-coco": {"result.json": coco([f"images\\{name}" for name in STUDIO])},
    "studio-json": studio(PERCENT | {"rectanglelabels": ["hook"]}),
    "studio-turned": studio(
        {"x": 37.5, "y": 25, "width": 18.75, "height": 100 / 3, "rotation": 90},
        {"labels": ["hook"]},
    ),
    "studio-min": {
        "min.json": [
            {
                "image": f"/data/local-files/?d=ward/{name.replace(' ', '%20')}.png",
                "annotation_id": 1,
                "label": [SIZE | PERCENT | {"rectanglelabels": ["hook"]}],
            }
            for name in NAMES
        ]
    },
    "coco-polygons": {
        "a.json": coco(NAMES, bbox=[], segmentation=[[v for p in POLYGON for v in p]])
    },
    "hash-after": {f"{name}_5d41402abc4b2a76.xml": voc() for name in NAMES},
    "labelme-polygon": labelme("polygon", POLYGON),
    "labelme-dragged-upward": labelme("rectangle", [[60, 60], [20, 30]]),
    "via": {"via.json": {n: {"filename": f"{n}.png", "regions": [REGION]} for n in NAMES}},
}
EXPORTS = WITH_SPLITS | WITHOUT_SPLITS


@pytest.fixture(autouse=True)
def _frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("frames").mkdir()
    for name in NAMES:
        Image.new("RGB", (160, 120)).save(f"frames/{name}.png")


def export(files):
    for name, content in files.items():
        write_text(
            Path("export", name), content if isinstance(content, str) else json.dumps(content)
        )
    return "export"


def hooks(samples):
    return [o.box for sample in samples for o in sample.graph.objects if o.label == "hook"]


@pytest.mark.parametrize("kind", EXPORTS)
def test_each_frame_gets_its_boxes_and_its_split(imported, kind):
    assert hooks(imported("frames", SHEET, "--boxes", export(EXPORTS[kind]))) == [BOX, BOX]
    assert "2 of 2 frames found boxes, and 0 boxes found no frame." in imported.said
    placed = {sample.id: name for name, split in imported.splits.items() for sample in split}
    assert placed == (NAMES if kind in WITH_SPLITS else dict.fromkeys(NAMES, "train"))


def test_an_archive_is_read_and_named_in_errors(imported, importing):
    shutil.make_archive("bad", "zip", export(roboflow_yolo("7 .5 .5 .1 .1")))
    assert "bad.zip/test/labels" in importing("frames", SHEET, "--boxes", "bad.zip").err.replace(
        "\\", "/"
    )
    shutil.make_archive("good", "zip", export(EXPORTS["roboflow-yolo"]))
    assert hooks(imported("frames", SHEET, "--boxes", "good.zip")) == [BOX, BOX]


def test_an_exports_own_pictures_answer_to_their_old_names(imported):
    export(roboflow_yolo(YOLO, "* Resize to 160x120 (Fit (black edges))\n* Static Crop: 25-75%"))
    for name in RF:
        Image.new("RGB", (160, 120)).save(f"export/{name}.jpg")
    assert hooks(imported("export", SHEET, "--boxes", "export")) == [BOX, BOX]


def test_boxes_of_flipped_copies_are_refused(importing):
    steps = "The following augmentation was applied:\n* 50% probability of horizontal flip"
    result = importing("frames", SHEET, "--boxes", export(roboflow_yolo(YOLO, steps)))
    assert (result.status, "changed the pictures (flip)" in result.err) == (1, True)


def test_boxes_without_a_frame_are_counted_and_no_other_frame_takes_them(imported):
    Image.new("RGB", (160, 120)).save("frames/20240105_c.png")
    export({f"{name}.xml": voc() for name in ("b_07", "20240106_c", "b_08")})
    assert hooks(imported("frames", f"{SHEET}\n20240105_c,3,z", "--boxes", "export")) == [BOX]
    assert "1 of 3 frames found boxes, and 2 boxes found no frame." in imported.said


def test_cvats_tracks_give_boxes_until_they_leave():
    box = '<box frame="{}" outside="{}" xtl="20" ytl="30" xbr="60" ybr="60"/>'
    track = f'<track label="hook">{box.format(7, 0)}{box.format(8, 1)}</track>'
    (found,) = read_boxes(Path(export({"a.xml": f"<annotations>{track}</annotations>"})), None)
    assert (found.names[0], found.objects) == ("export/frame_000007", [("hook", BOX)])


def photograph(orientation):
    """Store a picture with a white patch at BOX, and return where a viewer shows the patch."""
    image, exif = Image.new("RGB", (160, 120)), Image.Exif()
    exif[0x0112] = orientation
    ImageDraw.Draw(image).rectangle((20, 30, 59, 59), "white")
    image.save("frames/b_07.png", exif=exif)
    return open_image(Path("frames/b_07.png")).getbbox()


@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_on_the_stored_pixels_land_on_the_object(imported, orientation):
    patch = photograph(orientation)
    flags = ["--boxes-on", "stored"] * (orientation < 5)  # Else the stated size tells.
    assert hooks(imported("frames", SHEET, "--boxes", export({"b_07.xml": voc()}), *flags)) == [
        patch
    ]


def test_boxes_on_the_upright_picture_stay(imported):
    patch = photograph(6)
    export({"b_07.xml": voc(patch, (120, 160))})
    assert hooks(imported("frames", SHEET, "--boxes", "export")) == [patch]
    assert "EXIF" not in imported.said


def test_fractions_leave_the_turn_in_doubt(imported):
    photograph(6)
    imported("frames", SHEET, "--boxes", export({"b_07.txt": YOLO, "classes.txt": "hook"}))
    assert "--boxes-on stored" in imported.said


ODD = [
    "",
    "0",
    "-1",
    "1e999",
    "1e308",
    "null",
    "[]",
    "{}",
    '"a"',
    "[[]]",
    "\n",
    " ",
    ",",
    "<",
    "\0",
]


@pytest.mark.filterwarnings("ignore::zoo.ZooWarning")
@settings(max_examples=80)
@given(st.sampled_from(sorted(EXPORTS)), st.randoms(use_true_random=False))
def test_any_changed_export_gives_graphs_or_an_error(kind, random):
    shutil.rmtree("export", ignore_errors=True)
    export(EXPORTS[kind])
    file = Path("export", random.choice(sorted(EXPORTS[kind])))
    text = file.read_text()
    value = random.choice(list(re.finditer(r'[\d.]+|"[^"]*"|\[[^][]*\]|\{[^{}]*\}|\w+', text)))
    file.write_text(text[: value.start()] + random.choice(ODD) + text[value.end() :])
    with suppress(ZooError):
        for found in read_boxes(Path("export"), None):
            assert found.graph((160, 120), (0, 0, 160, 120), ()).objects
