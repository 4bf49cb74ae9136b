"""Boxes in XML: Pascal VOC, and CVAT's own files for images and for video."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from zoo import limits
from zoo.data.paths import split_of
from zoo.data.shapes import Box, around, centred, numbers, stated_size, turned
from zoo.data.xml import is_voc, parse_voc, read_xml
from zoo.importers.annotations.annotation import NO_AREA, Annotation
from zoo.importers.annotations.export import Export


def read_xml_boxes(export: Export, file: Path) -> list[Annotation] | None:
    """Return None for XML of no known kind."""
    root, folder = read_xml(file, limits.EXPORT_XML_BYTES), export.folder(file)
    if is_voc(root):
        voc, names = parse_voc(root, str(file)), [export.name(file)]
        if stated := voc.fields.get("filename"):
            names.append(f"{folder}/{stated}")
        objects = [(found.label, found.box) for found in voc.objects]
        return [Annotation(tuple(names), str(file), objects, voc.size)]
    if root.tag == "annotations" and root.find("image[@name]") is not None:
        return list(_cvat_images(root, file, folder))
    if root.tag == "annotations" and root.find("track") is not None:
        return list(_cvat_tracks(root, file, folder))
    return None


def _cvat_box(shape: Element, where: str) -> Box:
    def values(*keys: str) -> list[float]:
        return numbers(map(shape.get, keys), where, f"<{shape.tag}>'s {', '.join(keys)}")

    angle = values("rotation")[0] if shape.get("rotation") else 0
    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        return turned((left, top, right, bottom), angle)
    if shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        return turned(centred(x, y, 2 * across, 2 * down), angle, oval=True)
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return left, top, left + width, top + height
    if shape.tag in ("polygon", "polyline"):
        return around(numbers(re.split("[,;]", shape.get("points", "")), where, "points"))
    return NO_AREA


def _cvat_images(root: Element, file: Path, folder: str) -> Iterator[Annotation]:
    for image in root.iterfind("image[@name]"):
        where, subset = f"{file}, image {image.get('name')}", image.get("subset", "")
        objects = [(shape.get("label", ""), _cvat_box(shape, where)) for shape in image]
        size = stated_size(image.get("width"), image.get("height"), where)
        split = split_of(subset) or split_of(file.stem)
        name = "/".join(filter(None, (folder, split and subset, image.get("name"))))
        yield Annotation((name,), where, objects, size, split)


def _cvat_tracks(root: Element, file: Path, folder: str) -> Iterator[Annotation]:
    """CVAT writes out every frame of a track, and calls its pictures frame_000012."""
    frames = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in (shape for shape in track if shape.get("outside", "1") == "0"):
            where = f"{file}, frame {shape.get('frame')}"
            frames[shape.get("frame", "")].append((track.get("label", ""), _cvat_box(shape, where)))
    width, height = (root.findtext(f"meta//original_size/{side}") for side in ("width", "height"))
    size = stated_size(width, height, str(file))
    for frame, objects in frames.items():
        names = f"{folder}/frame_{frame:0>6}", f"{folder}/{frame}"
        yield Annotation(names, f"{file}, frame {frame}", objects, size)
