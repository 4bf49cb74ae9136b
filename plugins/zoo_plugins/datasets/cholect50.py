"""CholecT50 (Nwoye et al. 2022). It has no sentences: ours are templated from its triplets."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from zoo.data.graph import SceneGraph, parse_graph
from zoo.data.sample import Data, Dataset, Sample, Track
from zoo.data.splits import draw_splits
from zoo.errors import ZooError, some, warn
from zoo.files import read_json
from zoo_plugins.datasets import cholec80, endoscapes, m2cai
from zoo_plugins.datasets.cholect50_protocols import (
    CROSS_VALIDATIONS,
    OFFICIAL,
    ROLES,
    SMALL,
    SMALL_RELEASE,
)

ABOUT = (
    "CholecT50 (Nwoye et al., Medical Image Analysis 2022; CAMMA, University of Strasbourg), "
    "CC BY-NC-SA 4.0: for non-commercial use only."
)
TEMPLATED = "The captions are templated from CholecT50's triplet labels. No person wrote them."
LINKS_FROM_LABELS = (
    "The links were read off the labels (an instrument is linked if it has a verb), so they give "
    "away part of the answer."
)
VERBS = {
    "grasp": "grasping",
    "retract": "retracting",
    "dissect": "dissecting",
    "coagulate": "coagulating",
    "clip": "clipping",
    "cut": "cutting",
    "aspirate": "aspirating",
    "irrigate": "irrigating",
    "pack": "packing",
}
NO_INSTRUMENT = "no instrument is visible"

Triplet = tuple[str, str, str]


def sentence(triplets: Iterable[Triplet]) -> str:
    """Write one clause for each distinct (instrument, verb, target), in alphabetical order."""
    clauses = []
    for instrument, verb, target in sorted(set(triplets)):
        subject = f"the {instrument} {'are' if instrument == 'scissors' else 'is'}"
        action = f"{VERBS[verb]} the {target.replace('_', ' ')}" if verb in VERBS else "idle"
        clauses.append(f"{subject} {action}")
    return " and ".join(clauses) or NO_INSTRUMENT


def _triplet(name: str) -> Triplet:
    instrument, verb, target = name.split(",")
    return instrument, verb, target


def _graph(
    rows: Sequence[Sequence[float]],
    triplets: Sequence[Triplet],
    size: tuple[int, int],
    track: Track,
    where: str,
) -> SceneGraph:
    # The target's name is part of the answer, so the whole frame is the one, nameless tissue.
    objects: list[dict[str, Any]] = [{"label": "tissue", "box": [0, 0, *size]}]
    linked = set()
    for row, (instrument, verb, _) in zip(rows, triplets, strict=True):
        x, y, w, h = row[3:7]
        if w > 0 and h > 0:
            box = [x * size[0], y * size[1], (x + w) * size[0], (y + h) * size[1]]
            if (found := {"label": instrument, "box": box}) not in objects:
                objects.append(found)
            if verb in VERBS:
                linked.add(objects.index(found))
    document: dict[str, Any] = {"width": size[0], "height": size[1], "objects": objects}
    if track == "links":
        document["relations"] = [{"subject": index, "object": 0} for index in sorted(linked)]
    return parse_graph(document, where)


def _video(labels: Path, frames: Path, track: Track) -> tuple[list[Sample], set[Triplet]]:
    """Return the samples, and the classes that the file lists. Without boxes, it has no graphs."""
    document, samples = read_json(labels), []
    files = {int(f.stem): f for f in frames.glob("*") if f.stem.isdigit()}
    try:
        with Image.open(files[min(files)]) as first:
            size = first.size
    except (ValueError, OSError):
        raise ZooError(f"{frames}: no readable frames. {CholecT50.layout}") from None
    try:
        names = {key: _triplet(name) for key, name in document["categories"]["triplet"].items()}
        seconds = sorted((int(k), v) for k, v in document["annotations"].items())
        boxed = any(row[0] >= 0 and row[5] > 0 for _, rows in seconds for row in rows)
        for second, rows in seconds:
            present = [row for row in rows if row[0] >= 0]
            triplets = [names[str(int(row[0]))] for row in present]
            where = f"{labels}, frame {second}"
            graph = _graph(present, triplets, size, track, where) if boxed else None
            image = files.get(second, frames / f"{second:06d}.png")
            name = f"{labels.stem}/{second:06d}"
            # The last field numbers Cholec80's phases, in the same order.
            phase = cholec80.PHASES[int(rows[0][14])] if rows and rows[0][14:] > [-1] else None
            references = (sentence(triplets),)
            samples.append(Sample(name, references, image, graph, labels.stem, second, phase=phase))
    except (AttributeError, KeyError, TypeError, ValueError, IndexError) as error:
        raise ZooError(f"{labels}: not in CholecT50's label format ({error}).") from None
    return samples, set(names.values())


def _label_files(path: Path) -> dict[str, Path]:
    return {file.stem: file for file in sorted(path.glob("labels/VID*.json"))}


def _roles(path: Path, videos: Collection[str], protocol: str) -> Mapping[str, str] | None:
    """Return the split of each video that is used, or None if the splits must be drawn."""
    roles = ROLES[protocol or SMALL]
    if protocol and (absent := sorted(roles.keys() - videos)):
        raise ZooError(
            f"{path}: the protocol {protocol} needs {len(roles)} videos, and labels/ lacks "
            f"{len(absent)}: {some(absent)}. Add them, or leave out @{protocol}."
        )
    if protocol not in ("", SMALL):
        return roles
    usable = protocol or roles.keys() < set(videos)
    return {video: roles.get(video, "train") for video in videos} if usable else None


class CholecT50(Dataset):
    layout = (
        "Register for CholecT50 at github.com/CAMMA-public/cholect50 (CC BY-NC-SA 4.0); the "
        "challenge validation release has boxes. Expected: labels/VIDnn.json and "
        "videos/VIDnn/000000.png (or .jpg). A detector also learns from any "
        "m2cai16-tool-locations/ beside them (github.com/ajin12/tooldetection), and anatomy from "
        "any endoscapes/ (github.com/CAMMA-public/Endoscapes)."
    )
    protocols = tuple(ROLES)
    cross_validations = CROSS_VALIDATIONS

    def recognises(self, path: Path) -> bool:
        return any(path.glob("labels/VID*.json"))

    def read(self, path: Path, track: Track) -> Data:
        videos = _label_files(path)
        absent = sorted(ROLES[OFFICIAL].keys() - videos)
        if absent and len(videos) > SMALL_RELEASE:
            warn(
                f"{path} lacks {len(absent)} of CholecT50's videos ({some(absent)}), so it is "
                "split as in no paper. Add them, or choose a protocol, as in @cholect45-fold1."
            )
        return self.read_protocol(path, track, "" if absent else OFFICIAL)

    def read_protocol(self, path: Path, track: Track, protocol: str) -> Data:
        files = _label_files(path)
        roles = _roles(path, files, protocol)
        read = [_video(files[name], path / "videos" / name, track) for name in roles or files]
        samples = [sample for video, _ in read for sample in video]
        caveats = [TEMPLATED, LINKS_FROM_LABELS] if track == "links" else [TEMPLATED]
        caveats += [f"The videos are split by the protocol {protocol}."] * bool(protocol)
        if track != "image" and (bare := {s.group for s in samples if s.graph is None}):
            samples = [sample for sample in samples if sample.graph]
            caveats.append(
                f"The {track} track leaves out {len(bare)} of {len(read)} videos, which have no "
                "boxes, so its scores compare with no paper's."
            )
            warn(caveats[-1])
        if roles:
            splits = {
                split: [s for s in samples if roles[str(s.group)] == split]
                for split in ("train", "val", "test")
            }
        else:
            splits = draw_splits(samples)
        about = ABOUT
        if track == "image":
            boxes = m2cai.read_boxes(path / m2cai.FOLDER)
            masks = endoscapes.read_masks(path / endoscapes.FOLDER)
            about = " ".join(
                [ABOUT, *[m2cai.ABOUT] * bool(boxes), *[endoscapes.ABOUT] * bool(masks)]
            )
            splits |= {"boxes": boxes + masks} if boxes or masks else {}
        classes = sorted({triplet for _, listed in read for triplet in listed})
        return Data(
            "cholect50",
            splits,
            about,
            tuple(caveats),
            lexicon="cholecystectomy",
            public=True,
            protocol=protocol,
            triplets=tuple(t if t[1] in VERBS else (t[0], None, None) for t in classes),
            phases=cholec80.PHASES,
        )
