"""XML, with entities left unexpanded."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from zoo import limits
from zoo.data.shapes import Box, Size, around, centred, numbers, stated_size, turned
from zoo.errors import ZooError
from zoo.files import read_bytes, too_deep


def read_xml(path: Path, limit: int = limits.SMALL_FILE_BYTES) -> Element:
    """Return the root. Tags are in lower case, without their namespace."""
    try:
        root: Element = ElementTree.fromstring(read_bytes(path, limit).lstrip())
    except DefusedXmlException:
        raise ZooError(f"{path}: declares XML entities, which are not read. Remove them.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise ZooError(
            f"{path}: not readable XML ({error}). Mend that place, or save the file as UTF-8."
        ) from None
    level = [root]
    for _ in range(limits.NESTING):
        for node in level:
            node.tag = node.tag.rpartition("}")[2].lower()
        if not (level := [child for node in level for child in node]):
            return root
    raise too_deep(path)


CORNERS = ("xmin", "ymin", "xmax", "ymax")
TURNED = ("cx", "cy", "w", "h", "angle")


@dataclass(frozen=True)
class VocObject:
    label: str
    box: Box
    """xmin, ymin, xmax, ymax, in pixels. A polygon gives the box around it."""
    fields: Mapping[str, str]
    """The text of each tag directly under the object, such as `difficult`."""


@dataclass(frozen=True)
class Voc:
    objects: tuple[VocObject, ...]
    size: Size | None
    fields: Mapping[str, str]
    """The text of each tag directly under the root, such as `filename`."""


def read_voc(path: Path) -> Voc:
    """Read the labelled boxes of one picture."""
    if not is_voc(root := read_xml(path)):
        raise ZooError(f"{path}: not Pascal VOC, whose root is <annotation>. Export it as such.")
    return parse_voc(root, str(path))


def is_voc(root: Element) -> bool:
    return root.tag == "annotation" or root.find(".//bndbox") is not None


def parse_voc(root: Element, where: str) -> Voc:
    objects: list[VocObject] = []
    for node in root.iter():
        if node.tag in ("object", "objects") and len(node) and node.find("object") is None:
            fields = _fields(node)
            if fields.get("deleted") != "1":
                box = _box(node, f"{where}, objects[{len(objects)}]")
                objects.append(VocObject(fields.get("name", ""), box, fields))
    width, height = (
        (root.findtext(f"size/{side}") or root.findtext(f"imagesize/{count}", "")).strip()
        for side, count in (("width", "ncols"), ("height", "nrows"))
    )
    return Voc(tuple(objects), stated_size(width, height, where), _fields(root))


def _fields(node: Element) -> dict[str, str]:
    return {child.tag: (child.text or "").strip() for child in reversed(node)}


def _box(node: Element, where: str) -> Box:
    upright = node.find("bndbox") is not None
    if not upright and (shape := node.find("robndbox")) is not None:
        x, y, width, height, angle = numbers(map(shape.findtext, TURNED), where, "<robndbox>")
        return turned(centred(x, y, width, height), math.degrees(angle))
    if not upright and (shape := node.find("polygon")) is not None:
        values = (point.text for point in shape.iter() if point.tag.rstrip("0123456789") in "xy")
        return around(numbers(values, where, "the <polygon>'s points"))
    holder = "segm/box" if not upright and node.find("segm/box") is not None else "bndbox"
    corners = (node.findtext(f"{holder}/{corner}") for corner in CORNERS)
    xmin, ymin, xmax, ymax = numbers(corners, where, f"<bndbox>'s {', '.join(CORNERS)}")
    return xmin, ymin, xmax, ymax
