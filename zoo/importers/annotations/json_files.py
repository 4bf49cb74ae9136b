"""Boxes in JSON: COCO, LabelMe, Label Studio, CreateML and VIA."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from zoo.data.cells import cell_text
from zoo.data.paths import split_of
from zoo.data.shapes import Box, around, centred, numbers, stated_size, turned
from zoo.errors import ZooError
from zoo.files import read_json
from zoo.importers.annotations.annotation import NO_AREA, Annotation
from zoo.importers.annotations.export import Export

# CVAT and COCO itself put these beside instances_*.json, about the same pictures.
_BESIDE_INSTANCES = ("person_keypoints", "captions", "stuff", "panoptic", "labels", "image_info")


def read_json_boxes(export: Export, file: Path) -> list[Annotation] | None:
    """Return None for JSON of no known kind."""
    beside = file.name.startswith(_BESIDE_INSTANCES) and any(file.parent.glob("instances_*.json"))
    if file != export.given and (beside or file.name == "notes.json"):
        return []
    document = read_json(file)
    if isinstance(document, dict):
        document = document.get("_via_img_metadata", document)
    try:
        if (reader := _reader(document)) is None:
            return None
        return list(reader(document, file, export.name(file)))
    except (KeyError, TypeError, AttributeError, IndexError, ValueError) as error:
        kind = {_coco: "COCO", _labelme: "LabelMe", _create_ml: "CreateML", _via: "VIA"}
        fault = f"no {error}" if isinstance(error, KeyError) else error
        raise ZooError(
            f"{file}: not {kind.get(reader, 'Label Studio')} boxes as that tool writes them "
            f"({fault}). Export them again."
        ) from None


def _reader(document: Any) -> Any:
    if isinstance(document, dict):
        if "annotations" in document and not document.keys().isdisjoint({"images", "categories"}):
            return _coco
        if "shapes" in document and "imagePath" in document:
            return _labelme
        records = list(document.values())
    else:
        records = document if isinstance(document, list) else []
    keys = {key for record in records if isinstance(record, dict) for key in record}
    if {"filename", "regions"} <= keys:
        return _via
    if isinstance(document, list) and ({"data", "annotations"} <= keys or "annotation_id" in keys):
        return _label_studio
    return _create_ml if isinstance(document, list) and {"image", "annotations"} <= keys else None


def _beside(name: str, picture: str) -> str:
    return f"{name.rpartition('/')[0]}/{picture}"


def _coco(document: Any, file: Path, name: str) -> Iterator[Annotation]:
    labels = {str(kind["id"]): cell_text(kind["name"]) for kind in document["categories"]}
    objects = defaultdict(list)
    for index, found in enumerate(document["annotations"]):
        where, bbox = f"{file}, annotations[{index}]", found.get("bbox") or (0, 0, 0, 0)
        if str(found["category_id"]) not in labels or len(bbox) != 4:
            raise ZooError(f"{where}: needs a listed category_id, and a bbox of four numbers.")
        x, y, w, h = numbers(bbox, where, "bbox")
        attributes = found.get("attributes")
        angle = attributes.get("rotation") if isinstance(attributes, dict) else 0  # CVAT's.
        box = turned((x, y, x + w, y + h), numbers([angle or 0], where, "rotation")[0])
        if not (w or h) and isinstance(polygons := found.get("segmentation"), list):
            flat = (v for part in polygons for v in (part if isinstance(part, list) else [part]))
            box = around(numbers(flat, where, "segmentation"))
        objects[str(found["image_id"])].append((labels[str(found["category_id"])], box))
    for image in document["images"]:
        where, extra = f"{file}, image {image['file_name']}", image.get("extra")
        original = extra.get("name") if isinstance(extra, dict) else None  # Roboflow's.
        names = tuple(
            _beside(name, picture) for picture in (image["file_name"], original) if picture
        )
        size = stated_size(image.get("width"), image.get("height"), where)
        yield Annotation(
            names or (name,), where, objects.pop(str(image["id"]), []), size, split_of(file.stem)
        )
    for key, lost in objects.items():
        yield Annotation((f"image_id {key}",), str(file), lost)


def _labelme(document: Any, file: Path, name: str) -> Iterator[Annotation]:
    objects = []
    for index, shape in enumerate(document["shapes"]):
        flat = (value for point in shape["points"] for value in point)
        points = numbers(flat, f"{file}, shapes[{index}]", "points")
        if shape.get("shape_type") == "circle":
            width = 2 * math.dist(points[:2], points[2:4])
            box = centred(points[0], points[1], width, width)
        else:
            box = around(points)
        objects.append((cell_text(shape["label"]), box))
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"), str(file))
    yield Annotation((name, _beside(name, document["imagePath"])), str(file), objects, size)


def _create_ml(document: Any, file: Path, name: str) -> Iterator[Annotation]:
    for record in document:
        where, objects = f"{file}, image {record['image']}", []
        for found in record["annotations"]:
            values = (found["coordinates"][key] for key in ("x", "y", "width", "height"))
            objects.append(
                (cell_text(found["label"]), centred(*numbers(values, where, "coordinates")))
            )
        yield Annotation((_beside(name, record["image"]),), where, objects)


def _label_studio(document: Any, file: Path, name: str) -> Iterator[Annotation]:
    for task in document:
        data = task.get("data", task)
        texts = (value for value in data.values() if isinstance(value, str) and "/" in value)
        picture = data.get("image") or next(texts, None) or task["file_upload"]
        where = f"{file}, task {task.get('id')}"
        if "data" in task:
            done = [found for found in task["annotations"] if not found.get("was_cancelled")]
            if not done:
                continue
            # Of several people's work, the one marked as the truth, or else the last.
            results = max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"]
            regions: dict[object, dict[str, Any]] = defaultdict(dict)
            for index, result in enumerate(results):  # A label may stand apart from its shape.
                regions[result.get("id", index)] |= result | result.get("value", {})
            shapes = list(regions.values())
        else:  # JSON-MIN
            lists = (value for value in task.values() if isinstance(value, list))
            shapes = [shape for found in lists for shape in found if isinstance(shape, dict)]
        objects, size = [], None
        for shape in (shape for shape in shapes if "original_width" in shape):
            size = stated_size(shape["original_width"], shape["original_height"], where) or (1, 1)
            labels = (v[0] for key, v in shape.items() if key.endswith("labels") and v)
            objects.append((str(next(labels, "")), _studio_box(shape, size, where)))
        yield Annotation((_beside(name, picture),), where, objects, size, upright=True)


def _studio_box(shape: Any, size: tuple[float, float], where: str) -> Box:
    """Label Studio counts in per cent, and turns a rectangle about its first corner."""

    def pixels(values: Any) -> list[float]:
        found = numbers(values, where, "a region")
        return [value * size[index % 2] / 100 for index, value in enumerate(found)]

    (angle,) = numbers([shape.get("rotation") or 0], where, "rotation")
    if "points" in shape:
        return around(pixels(value for point in shape["points"] for value in point))
    if "radiusX" in shape:
        x, y, across, down = pixels(shape[key] for key in ("x", "y", "radiusX", "radiusY"))
        return turned(centred(x, y, 2 * across, 2 * down), angle, oval=True)
    if "height" in shape:
        x, y, width, height = pixels(shape[key] for key in ("x", "y", "width", "height"))
        return turned((x, y, x + width, y + height), angle, (x, y))
    return NO_AREA


def _via(document: Any, file: Path, name: str) -> Iterator[Annotation]:
    for record in document.values() if isinstance(document, dict) else document:
        where, regions, objects = f"{file}, image {record['filename']}", record["regions"], []
        for region in regions.values() if isinstance(regions, dict) else regions:
            texts = (v for v in region["region_attributes"].values() if v and isinstance(v, str))
            objects.append((next(texts, ""), _via_box(region["shape_attributes"], where)))
        yield Annotation((_beside(name, record["filename"]),), where, objects)


def _via_box(shape: Any, where: str) -> Box:
    if "all_points_x" in shape:
        pairs = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
        return around(numbers((value for pair in pairs for value in pair), where, "a polygon"))
    if "cx" in shape:
        radii = (shape.get(key, shape.get("r", 0)) for key in ("rx", "ry"))
        values = [shape["cx"], shape["cy"], *radii, shape.get("theta", 0)]
        x, y, across, down, angle = numbers(values, where, "an ellipse")
        return turned(centred(x, y, 2 * across, 2 * down), math.degrees(angle), oval=True)
    x, y, w, h = numbers((shape[key] for key in ("x", "y", "width", "height")), where, "a box")
    return x, y, x + w, y + h
