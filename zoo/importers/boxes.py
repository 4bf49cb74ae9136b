"""Reading an annotation tool's export, whichever form it has, and giving each frame its boxes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from zoo._util.progress import note
from zoo.data.graph import canonical_label
from zoo.data.images import stored_as
from zoo.data.inputs import is_video
from zoo.data.paths import own_folders, split_of
from zoo.data.shapes import numbers, stated_size
from zoo.data.table import NoHeader, read_table
from zoo.data.xml import CORNERS
from zoo.errors import ZooError, listed, some, suggest, warn
from zoo.importers.annotations.annotation import FRACTIONS, Annotation, Resize
from zoo.importers.annotations.export import (
    Export,
    moves_in,
    open_export,
    resize_in,
    roboflow_notes,
    with_splits,
)
from zoo.importers.annotations.json_files import read_json_boxes
from zoo.importers.annotations.xml_files import read_xml_boxes
from zoo.importers.annotations.yolo import Yolo
from zoo.importers.media import Media
from zoo.importers.names import Finder, NotFound, by_roboflow, without_address
from zoo.importers.plan import Options, Shot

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
                    roboflow_notes(export),
                    list(with_splits(found, export)),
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


def match_boxes(media: Media, shots: Mapping[str, Shot], options: Options) -> dict[str, Annotation]:
    """Return the annotation of each shot that has one, and say how many found none."""
    assert options.boxes is not None
    frames = {
        media.root / f"{name}.jpg" if is_video(shot.source) else shot.source: name
        for name, shot in shots.items()
    }
    annotations = read_boxes(options.boxes, options.labels)
    pairs, unplaced = _pair(annotations, Finder(list({*frames, *media.frames}), media.root))
    found: dict[str, Annotation] = {}
    problems = []
    for file, annotation in pairs:
        if (key := frames.get(file)) is None:
            continue
        try:
            if by_roboflow(annotation.names[0]) and not by_roboflow(file.name):
                annotation = _from_roboflows_copy(annotation)
            first = found.setdefault(key, annotation)
            if first.objects and annotation.objects and first.objects != annotation.objects:
                raise ZooError(
                    f"{annotation.where}: {key} already has boxes in {first.where}. Keep one."
                )
            found[key] = first if first.objects else annotation
        except ZooError as error:
            problems.append(error)
    if problems or not found:
        raise ZooError(
            listed(problems)
            or f"{options.boxes}: no boxes are named as a frame, such as {next(iter(shots))}. "
            f"The first are for {annotations[0].names[0].partition('/')[2]}."
        )
    labels = {canonical_label(label) for a in found.values() for label, _ in a.objects}
    for tissue in set(map(canonical_label, options.tissues)) - labels:
        raise ZooError(f"--tissue: no box is labelled {tissue!r}. {suggest(tissue, labels)}")
    _count(shots, found, unplaced, [a for file, a in pairs if file not in frames])
    return _upright(found, shots, options.boxes_on)


def _pair(
    annotations: Sequence[Annotation], finder: Finder
) -> tuple[list[tuple[Path, Annotation]], list[Annotation]]:
    """Return frames with their annotations, and the annotations left. Exact names choose first."""
    counts = Counter(annotation.names[0].rpartition("/")[2] for annotation in annotations)

    def anywhere(name: str) -> Path:
        """A tool sorts frames into folders of its own. But train/1 and test/1 are two frames."""
        *folders, last = without_address(name).replace("\\", "/").split("/")
        if counts[name.rpartition("/")[2]] > 1:
            raise NotFound
        return finder.find_renamed("/".join([*own_folders(folders), last]))

    ways: list[Callable[[str], Path]] = [
        finder.find,
        lambda name: finder.find_renamed(without_address(name)),
        anywhere,
    ]
    pairs: list[tuple[Path, Annotation]] = []
    left, problems = list(annotations), []
    for find in ways:
        taken, waiting, left = {file for file, _ in pairs}, left, []
        for annotation in waiting:
            try:
                file = next(_found(annotation, find), None)
            except ZooError as error:
                problems.append(f"{annotation.where}: {error}")
                continue
            if file is None or file in taken:
                left.append(annotation)
            else:
                pairs.append((file, annotation))
    if problems:
        raise ZooError(listed(problems))
    return pairs, left


def _found(annotation: Annotation, find: Callable[[str], Path]) -> Iterator[Path]:
    for name in annotation.names:
        try:
            yield find(name)
        except NotFound:
            continue


def _from_roboflows_copy(annotation: Annotation) -> Annotation:
    """Roboflow's boxes are of its own copy of the frame, and its README says how that was made."""
    if (notes := annotation.notes) is None:
        if annotation.size is None or annotation.size == FRACTIONS:
            return annotation
        return replace(annotation, resize=Resize("stretch", annotation.size, assumed=True))
    always, augmented = moves_in(notes)
    # Only training pictures are augmented.
    if steps := always + (augmented if annotation.split in ("train", None) else []):
        raise ZooError(
            f"Roboflow changed the pictures ({some(dict.fromkeys(steps)).lower()}), so the boxes "
            "do not fit your frames. Export them without that, or import the export's own pictures."
        )
    return replace(annotation, resize=resize_in(notes), upright="Auto-orient" in notes)


def _count(
    shots: Mapping[str, Shot],
    found: Mapping[str, Annotation],
    unplaced: Sequence[Annotation],
    uncaptioned: Sequence[Annotation],
) -> None:
    lost, idle = (sum(len(a.objects) for a in these) for these in (unplaced, uncaptioned))
    note(
        f"{sum(bool(a.objects) for a in found.values())} of {len(shots)} frames found boxes, and "
        f"{lost} boxes found no frame."
        + f" {idle} boxes are of frames without a caption."
        * bool(idle)
    )
    if lost:
        names = (a.names[0].rpartition("/")[2] for a in unplaced if a.objects)
        warn(f"No frame was found for the boxes of {some(names, 5)}.")
    if bare := [name for name in shots if name not in found]:
        warn(
            f"{len(bare)} frames have no boxes, so their graphs hold only the frame: {some(bare)}."
        )


def _upright(
    found: Mapping[str, Annotation], shots: Mapping[str, Shot], boxes_on: str | None
) -> dict[str, Annotation]:
    """Some tools show a photograph with its EXIF rotation, and some as its pixels are stored."""
    upright, moved, doubted = dict(found), [], []
    for name, annotation in found.items():
        if is_video(shots[name].source) or not annotation.objects:
            continue
        orientation, stored = stored_as(shots[name].source)
        if orientation == 1 or (annotation.upright and not boxes_on):
            continue
        shown = stored[::-1] if orientation > 4 else stored
        as_stored, as_shown = annotation.fits(stored), annotation.fits(shown)
        if boxes_on == "stored" or (not boxes_on and as_stored and not as_shown):
            upright[name] = annotation.turned(orientation, stored)
            moved.append(name)
        elif annotation.size == stored != shown and replace(annotation, size=shown).fits(shown):
            upright[name] = replace(
                annotation, size=shown
            )  # Drawn upright, but measured as stored.
        elif as_stored == as_shown and not boxes_on:
            doubted.append(name)
    if moved and not boxes_on:
        warn(
            f"{len(moved)} pictures have an EXIF rotation, and their boxes fit the stored pixels, "
            f"so they were turned with the picture: {some(moved, 5)}."
        )
    if doubted:
        warn(
            f"{len(doubted)} pictures have an EXIF rotation, and their boxes do not say whether "
            f"they were drawn before or after the turn: {some(doubted, 5)}. They are taken as "
            "drawn on the upright picture. If yours was unturned, add --boxes-on stored."
        )
    return upright
