"""Reading an annotation tool's export, whichever form it has."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from zoo.data.shapes import numbers, stated_size
from zoo.data.split_names import split_of
from zoo.data.table import NoHeader, read_table
from zoo.data.xml import CORNERS
from zoo.errors import ZooError, listed, some, warn
from zoo.importers.annotations import layout
from zoo.importers.annotations.annotation import Annotation
from zoo.importers.annotations.files import Export, open_export
from zoo.importers.annotations.json_files import read_json_boxes
from zoo.importers.annotations.xml_files import read_xml_boxes
from zoo.importers.annotations.yolo import Yolo

Reader = Callable[[Path], list[Annotation] | None]
FORMS = (
    "XML that is not Pascal VOC or CVAT's is not read, nor JSON that is not COCO, LabelMe, "
    "Label Studio, CreateML or VIA, nor text that is not YOLO."
)
_COLUMNS = {
    "file": ("filename", "file_name", "file", "image", "image_name", "image_path"),
    "label": ("class", "label", "class_name", "name"),
    **{corner: (corner, f"{corner[0]}_{corner[1:]}") for corner in CORNERS},
}


def read_boxes(path: Path, labels: Path | None) -> list[Annotation]:
    """Read a file, or the first kind of file that holds boxes in a folder or an archive."""
    with open_export(path) as export:
        readers: dict[str, Reader] = {
            ".xml": partial(read_xml_boxes, export),
            ".json": partial(read_json_boxes, export),
            ".txt": Yolo(export, labels).read,
            ".csv": partial(_read_csv, export),
        }
        for suffix in [".txt"] if labels else readers:
            if found := _read_kind(export, suffix, readers[suffix]):
                notes, found = (
                    layout.roboflow_notes(export),
                    list(layout.with_splits(found, export)),
                )
                shown = (str(export.root), str(path if export.root != path.parent else export.root))
                return [replace(a, where=a.where.replace(*shown, 1), notes=notes) for a in found]
    raise ZooError(f"{path}: holds no boxes. {FORMS}")


def _read_kind(export: Export, suffix: str, read: Reader) -> list[Annotation]:
    annotations, problems, foreign = list[Annotation](), [], []
    for file in (file for file in export.files if file.suffix.lower() == suffix):
        try:
            if (found := read(file)) is None:
                foreign.append(file.name)
            annotations += found or ()
        except ZooError as error:
            problems.append(error)
    if problems:
        raise ZooError(listed(problems))
    if annotations and foreign:
        warn(f"{export.given}: these files hold no boxes that are read: {some(foreign)}.")
    if flat := [a.where for a in annotations for _, box in a.objects if _is_flat(box)]:
        warn(
            f"{len(flat)} shapes give no box and are left out, as points, tags and masks without "
            f"one do. The first is in {flat[0]}."
        )
    return [replace(a, objects=[o for o in a.objects if not _is_flat(o[1])]) for a in annotations]


def _is_flat(box: tuple[float, ...]) -> bool:
    return box[0] == box[2] or box[1] == box[3]


def _read_csv(export: Export, file: Path) -> list[Annotation] | None:
    """Read a row for each box, as TensorFlow's, Roboflow's and VoTT's tables have."""
    try:
        rows = read_table(file, _COLUMNS, _COLUMNS)
    except NoHeader:
        return None
    objects, sizes = defaultdict(list), {}
    for row in rows:
        where, picture = f"{file}, row {row.number}", row.cells.get("file", "")
        xmin, ymin, xmax, ymax = numbers(map(row.cells.get, CORNERS), where, ", ".join(CORNERS))
        objects[picture].append((row.cells.get("label", ""), (xmin, ymin, xmax, ymax)))
        sizes[picture] = stated_size(row.cells.get("width"), row.cells.get("height"), where)
    folder, split = export.folder(file), split_of(file.stem)
    return [
        Annotation((f"{folder}/{picture}",), f"{file}, {picture}", found, sizes[picture], split)
        for picture, found in objects.items()
    ]
