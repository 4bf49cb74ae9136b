"""Cholec80 (Twinanda et al. 2017): whole cholecystectomies, with their phases and their tools."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from zoo.data.images import as_jpeg, open_image
from zoo.data.sample import Data, Dataset, PhaseSpan, Sample, Track, progress
from zoo.data.splits import draw_splits
from zoo.errors import ZooError, some
from zoo.files import cache_folder, read_text, write_bytes
from zoo.video.fingerprints import fingerprint

ABOUT = (
    "Cholec80 (Twinanda et al., IEEE Transactions on Medical Imaging 2017; CAMMA, University of "
    "Strasbourg), labelled by its surgeons. CC BY-NC-SA 4.0: for non-commercial use only."
)
SQUASHED = "The frames were stored as small squares, and are stretched back to 16:9."
PHASE_NAMES = {
    "Preparation": "preparation",
    "CalotTriangleDissection": "calot_triangle_dissection",
    "ClippingCutting": "clipping_and_cutting",
    "GallbladderDissection": "gallbladder_dissection",
    "GallbladderPackaging": "gallbladder_packaging",
    "CleaningCoagulation": "cleaning_and_coagulation",
    "GallbladderRetraction": "gallbladder_extraction",
}
PHASES = tuple(PHASE_NAMES.values())
RATE = 25
LAST_TRAINING_VIDEO = 40
"""Its makers, and the papers after them, test on the other forty."""
CACHE_VERSION = 1


def _rows(file: Path) -> Iterator[tuple[int, list[str]]]:
    lines = enumerate(read_text(file).splitlines(), 1)
    return ((number, cells) for number, line in lines if (cells := line.replace(",", " ").split()))


def _phases(file: Path) -> dict[int, str]:
    """Return the phase of one frame a second, where the file has a row for it."""
    found = {}
    for number, (frame, *name) in _rows(file):
        if frame.isdecimal() and len(name) == 1 and name[0] in PHASE_NAMES:
            if int(frame) % RATE == 0:
                found[int(frame)] = PHASE_NAMES[name[0]]
        elif frame != "Frame":
            raise ZooError(
                f"{file}, line {number}: expected a frame's number and one of {some(PHASE_NAMES)}."
            )
    return found


def _tools(file: Path) -> dict[int, tuple[str, ...]]:
    found, names = {}, list[str]()
    for number, (frame, *flags) in _rows(file) if file.is_file() else ():
        if frame == "Frame":
            names = [name.replace("SpecimenBag", "specimen_bag").lower() for name in flags]
        elif frame.isdecimal() and len(flags) == len(names) and set(flags) <= {"0", "1"}:
            found[int(frame)] = tuple(n for n, f in zip(names, flags, strict=True) if f == "1")
        else:
            raise ZooError(f"{file}, line {number}: expected a frame's number, and 0 or 1 a tool.")
    return found


def _timelines(file: Path) -> dict[str, tuple[PhaseSpan, ...]]:
    found = defaultdict(list)
    for number, cells in list(_rows(file))[1:] if file.is_file() else ():
        try:
            video, name, start, end = cells
            span = PhaseSpan(PHASE_NAMES[name], float(start), float(end))
            found[f"video{int(video):02d}"].append(span)
        except (KeyError, ValueError):
            raise ZooError(f"{file}, line {number}: expected video,phase,start,end.") from None
    return {video: tuple(spans) for video, spans in found.items()}


def _cached(sources: Sequence[Path], frames: Sequence[int]) -> dict[int, Path]:
    folder = cache_folder() / "frames" / f"v{CACHE_VERSION}" / str(fingerprint(sources))
    return {frame: folder / f"{frame:06d}.jpg" for frame in frames}


def _from_folder(folder: Path, labelled: Sequence[int]) -> tuple[dict[int, Path], bool]:
    """Return the labelled frames' files, and whether they had to be stretched."""
    stored = {int(file.stem): file for file in folder.glob("*.*") if file.stem.isdecimal()}
    files = {frame: stored[frame] for frame in labelled if frame in stored}
    if not files or max(stored) < max(labelled) / 2:
        raise ZooError(f"{folder}: its frames are not named by their number at {RATE} a second.")
    width, height = open_image(next(iter(files.values()))).size
    if width != height:
        return files, False
    copies = _cached(list(files.values()), list(files))
    missing = [frame for frame, copy in copies.items() if not copy.is_file()]
    size = (16 * (unit := -(-height // 9)), 9 * unit)
    for frame in progress(missing, f"Stretching {folder.name}", len(missing)):
        image = open_image(files[frame]).resize(size, Image.Resampling.BICUBIC)
        write_bytes(copies[frame], as_jpeg(image), durable=False)
    return copies, True


def _from_video(video: Path, labelled: Sequence[int]) -> dict[int, Path]:
    """Decode each labelled frame once, into the cache. Damaged ones are left out."""
    from zoo.video.reader import Recording  # Every data set's module is loaded for any --data.

    recording = Recording(video)
    length = recording.duration or 0.0
    if max(labelled) / RATE > length + 1:
        raise ZooError(
            f"{video} lasts {length:.0f} s, but its phases run to {max(labelled) / RATE:.0f} s. "
            "Copy it again."
        )
    files = _cached([video], [frame for frame in labelled if frame / RATE < length - 0.5 / RATE])
    missing = [frame for frame, file in files.items() if not file.is_file()]
    decoded = recording.frames_at(frame / RATE for frame in missing)
    for frame, shown in zip(
        progress(missing, f"Decoding {video.name}", len(missing)), decoded, strict=False
    ):
        if shown.image is not None:
            write_bytes(files[frame], as_jpeg(shown.image), durable=False)
    return {frame: file for frame, file in files.items() if file.is_file()}


class Cholec80(Dataset):
    layout = (
        "Ask for Cholec80 at camma.unistra.fr/datasets (CC BY-NC-SA 4.0). Expected: "
        "phase_annotations/videoNN-phase.txt with videos/videoNN.mp4, whose frames are then kept "
        "in the cache, one a second. frames/videoNN/FRAME.jpg, numbered at 25 a second, can stand "
        "in for a video. tool_annotations/videoNN-tool.txt is optional."
    )
    phase_names = PHASE_NAMES

    def recognises(self, path: Path) -> bool:
        return any(path.glob("phase_annotations/video[0-9][0-9]-phase.txt"))

    def read(self, path: Path, track: Track) -> Data:
        splits, squashed = defaultdict[str, list[Sample]](list), False
        for labels in sorted(path.glob("phase_annotations/video[0-9][0-9]-phase.txt")):
            name = labels.name.removesuffix("-phase.txt")
            if not (phases := _phases(labels)):
                raise ZooError(f"{labels}: no rows under the header.")
            if (video := path / "videos" / f"{name}.mp4").is_file():
                files = _from_video(video, sorted(phases))
            elif (folder := path / "frames" / name).is_dir():
                files, stretched = _from_folder(folder, sorted(phases))
                squashed |= stretched
            else:
                raise ZooError(f"{labels}: there is no video for these phases. {self.layout}")
            tools = _tools(path / "tool_annotations" / f"{name}-tool.txt")
            splits["train" if int(name[-2:]) <= LAST_TRAINING_VIDEO else "test"] += [
                Sample(
                    f"{name}/{frame:06d}",
                    image=file,
                    group=name,
                    time=frame / RATE,
                    phase=phases[frame],
                    instruments=tools.get(frame),
                )
                for frame, file in files.items()
            ]
        samples = [sample for split in splits.values() for sample in split]
        timelines = _timelines(path / "phase_lengths.csv")
        for group in {sample.group for sample in samples}:
            timelines.pop(
                str(group), None
            )  # It would tell a model of a video that it is tested on.
        return Data(
            "cholec80",
            dict(splits) if len(splits) == 2 else draw_splits(samples),
            ABOUT,
            (SQUASHED,) * squashed,
            lexicon="cholecystectomy",
            public=True,
            phases=PHASES,
            timelines=timelines,
        )
