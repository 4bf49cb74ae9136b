"""From what `--data` names to splits of samples."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from zoo import registry
from zoo.data import manifest
from zoo.data.images import content_hash
from zoo.data.sample import Data, Dataset, Labels, Sample, Track
from zoo.errors import ZooError, warn
from zoo.files import digest
from zoo.importers.speech import transcripts


def find_manifest(source: str | Path) -> Path | None:
    """Return the manifest that a path is, or that it holds as `manifest.csv` or the like."""
    path = Path(source).expanduser()
    inside = [path / f"manifest{suffix}" for suffix in manifest.SUFFIXES]
    candidates = [path] if path.suffix.lower() in manifest.SUFFIXES else []
    return next((file for file in candidates + inside if file.is_file()), None)


def datasets() -> Iterator[tuple[str, Dataset]]:
    """Yield each dataset plugin with its name. A broken one is a warning."""
    for entry in registry.entries("dataset"):
        try:
            yield entry.name, entry.load()()
        except ZooError as error:
            warn(str(error))


def load_data(
    source: str | Path | Data, track: Track = "image", labels: Labels = "captions"
) -> Data:
    """Read a manifest, a folder that a dataset plugin recognises, or a data set by its name.

    `@NAME` at the end chooses one of the data set's protocols.
    """
    return (source if isinstance(source, Data) else _read(source, track)).having(labels)


def _read(source: str | Path, track: Track) -> Data:
    path, protocol = split_protocol(source)
    if file := find_manifest(path):
        if protocol:
            raise ZooError(f"{source}: a manifest has its own splits, so leave out @{protocol}.")
        return manifest.read_manifest(file)
    name, dataset, path = _recognised(path)
    if not protocol:
        return dataset.read(path, track)
    if folds := dataset.cross_validations.get(protocol):
        raise ZooError(
            f"{source}: {len(folds)} folds need a model each, which only `zoo benchmark` trains. "
            f"Choose one fold: {', '.join(f'@{fold}' for fold in folds)}."
        )
    if protocol not in dataset.protocols:
        known = ", ".join([*dataset.protocols, *dataset.cross_validations])
        remedy = f"Choose one of: {known}." if known else f"It has none, so leave out @{protocol}."
        raise ZooError(f"{source}: {name} has no protocol {protocol!r}. {remedy}")
    return dataset.read_protocol(path, track, protocol)


def load_folds(source: str | Path | Data, track: Track, labels: Labels = "captions") -> list[Data]:
    """Read the folds of the cross-validation that `source` names, or else its one set of splits."""
    if not isinstance(source, Data):
        path, protocol = split_protocol(source)
        if protocol and not find_manifest(path):
            _, dataset, path = _recognised(path)
            if folds := dataset.cross_validations.get(protocol):
                read = (dataset.read_protocol(path, track, fold) for fold in folds)
                return [replace(data, protocol=protocol).having(labels) for data in read]
    return [load_data(source, track, labels)]


def split_protocol(source: str | Path) -> tuple[Path, str]:
    """Part `PATH@PROTOCOL`. A file or folder with an @ in its name is taken as it is."""
    whole = Path(source).expanduser()
    head, _, protocol = str(whole).rpartition("@")
    named = Path(head).exists() or Path(head).name.lower() in registry.names("dataset")
    if whole.exists() or not (head and named) or Path(protocol).name != protocol:
        return whole, ""
    return Path(head), protocol.lower()


def _recognised(path: Path) -> tuple[str, Dataset, Path]:
    if not path.exists():
        path = _by_name(path)
    for name, dataset in datasets():
        if dataset.recognises(path):
            return name, dataset, path
    if (path / transcripts.FOLDER).is_dir():
        raise ZooError(
            f"{path} holds transcripts, and no manifest yet. Read and correct them, then run "
            "`zoo data import` again with --speech --reviewed."
        )
    raise ZooError(
        f"{path}: neither a manifest (.csv, .tsv, .xlsx, .jsonl) nor in the layout of a known data "
        f"set ({', '.join(registry.names('dataset'))}). Give a name as --data to see its layout, "
        "or make a manifest with `zoo data import`."
    )


def _by_name(path: Path) -> Path:
    name = path.name.lower()
    if name not in registry.names("dataset"):
        raise ZooError(
            f"{path}: no such file or folder. --data takes a manifest, or the folder of one of: "
            f"{', '.join(registry.names('dataset'))}."
        )
    dataset: Dataset = registry.find("dataset", name).load()()
    if str(path).lower() == name and (stored := dataset.default_path()):
        return stored
    raise ZooError(f"{path}: no such folder. {dataset.layout}")


def fingerprint(samples: Sequence[Sample], *, inputs: bool = False, phases: bool = False) -> str:
    """Identify a split by its ids and references, and with `inputs` by all that a model reads.

    Phases and their times count on request, and for samples that have no caption.
    """

    def identity(sample: Sample) -> str:
        parts: list[object] = [sample.id, sample.references]
        if sample.phase and (phases or not sample.references):
            parts += [sample.phase, sample.time]
        if inputs:
            files = (sample.image, sample.features)
            parts += [sample.group, *(content_hash(file) for file in files if file is not None)]
            parts.append(sample.graph and sample.graph.model_dump_json(exclude={"image"}))
            if sample.mask:
                parts += [content_hash(sample.mask.file), sample.mask.labels]
        return digest(parts)

    return digest(sorted(map(identity, samples)))[:12]
