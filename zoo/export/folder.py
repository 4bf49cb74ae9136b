"""Writing an export: whole and checked, or not at all."""

import copy
import importlib.util
import tempfile
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

from zoo._util import escaping
from zoo._util.progress import note
from zoo._util.words import GAP
from zoo.data.inputs import Input
from zoo.errors import ZooError, warn
from zoo.export import tracing
from zoo.export.checking import Check, made_up_pictures
from zoo.export.copying import Copier
from zoo.export.runtime import command, stand_ins
from zoo.export.runtime.model import FORMAT_VERSION, SETTINGS, Exported
from zoo.files import new_folder, write_bytes, write_json, write_text
from zoo.interfaces import Portable
from zoo.model.loaded import LoadedModel
from zoo.model.network import Network
from zoo.store import folder as model_folder
from zoo.store.privacy import without_private_names
from zoo.version import __version__

TEMPLATES = Path(__file__).parent / "templates"
EXTRA = ("onnx", "onnxscript", "onnxruntime")
REQUIREMENTS = "numpy>=2\nonnxruntime>=1.20\npillow>=11.3\n"


def export(model: LoadedModel, out: Path, check: Iterable[Input] = ()) -> int:
    """Write `out`, and return the number of inputs for which it gave the library's answer."""
    if absent := [name for name in EXTRA if importlib.util.find_spec(name) is None]:
        raise ZooError(f"Export needs {', '.join(absent)}: pip install 'surgical-zoo[export]'")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ZooError(f"{out} is not an empty folder. Choose a new one.")
    name, network = model.config.about.name or "The model", model.network
    if not isinstance(network, Network):
        raise ZooError(
            f"{name} cannot be exported: it is a whole model, which searches in its own way. "
            "Only a feature, an encoder and a decoder can."
        )
    network = network if network.device.type == "cpu" else copy.deepcopy(network)
    model = LoadedModel(model.config, model.vocabulary, network, model.path).to("cpu", "fp32")
    if model.config.search.sample:
        warn(f"{name} draws its sentences at random. Its export uses beam search instead.")
    parts = " + ".join(part.name for part in model.config.parts.values())

    def refused(error: ZooError) -> ZooError:
        return ZooError(f"{name} ({parts}) cannot be exported: {str(error).rstrip('.')}.")

    try:
        portable = network.feature.portable()
        code = _code(portable)
    except ZooError as error:
        raise refused(error) from None
    examples = model_folder.examples(model.path) if model.path else []
    inputs = [
        *(portable.examples or made_up_pictures()),
        *[file for file in examples if file.suffix in model.feature.suffixes][:1],
        *check,
    ]
    with tempfile.TemporaryDirectory() as scratch, new_folder(out) as folder:
        wanted = Check(model, inputs, Path(scratch))
        _write_files(model, portable, code, folder)
        try:
            graphs = {**portable.graphs, **tracing.encoder_and_step(network, portable.features)}
            for graph, traced in graphs.items():
                note(f"Writing {graph}.onnx.")
                tracing.write_graph(network, graph, traced, folder)
            wanted.against(folder)
        except ZooError as error:
            raise refused(error) from error
    return len(inputs)


def _code(portable: Portable) -> dict[str, str]:
    offered: dict[str, Any] = {
        "Exported": Exported,
        "Reader": portable.reader,
        "main": command.main,
    }
    origins = {name: f"{what.__module__}.{what.__qualname__}" for name, what in offered.items()}
    if "." in offered["Reader"].__qualname__ or portable.reader.__module__ == "__main__":
        raise ZooError("its reader must be a class at the top of a module that can be imported")
    packages = {origin.partition(".")[0] for origin in origins.values()}
    return Copier(packages, {**stand_ins.STAND_INS, **portable.stand_ins}).files(origins)


def _write_files(
    model: LoadedModel, portable: Portable, code: dict[str, str], folder: Path
) -> None:
    for name, source in code.items():
        write_text(folder / "zoo_runtime" / name, source)
    write_bytes(folder / "run.py", (TEMPLATES / "run.py.in").read_bytes())
    write_text(folder / "requirements.txt", REQUIREMENTS)
    write_json(folder / SETTINGS, _settings(model, portable))
    about, text = without_private_names(model.config).about, escaping.markdown
    terms = filter(None, [about.data_about, *about.caveats, *about.lineage])
    readme = Template((TEMPLATES / "README.md.in").read_text("utf-8")).substitute(
        name=text(about.name),
        version=__version__,
        reads=text(model.feature.reads),
        license=text(about.license),
        terms="\n".join(f"- {text(term)}" for term in terms),
    )
    write_text(folder / "README.md", readme)
    if model.path and (licence := model_folder.member(model.path, model_folder.LICENSE)).exists():
        write_bytes(folder / licence.name, licence.read_bytes())


def _settings(model: LoadedModel, portable: Portable) -> dict[str, Any]:
    config, words, facts = model.config, model.vocabulary.words, None
    if speaker := model.speaker():
        facts = speaker.calibration.model_dump(
            include={"lexicon", "curves", "min_precision", "points"}
        )
        facts["lexicon"]["phrases"] = {" ".join(k): v for k, v in speaker.lexicon.phrases.items()}
    search = {"beam", "length_penalty", "min_length", "max_length"}
    return {
        "format_version": FORMAT_VERSION,
        "zoo_version": __version__,
        "track": model.feature.track,
        "suffixes": sorted(model.feature.suffixes),
        "reader": dict(portable.options),
        "search": model.search().model_dump(include=search),
        "words": words,
        "spellings": model.vocabulary.spellings,
        "unspaced": "".join(c for c in sorted(set("".join(words))) if GAP.search(f"{c} {c}")),
        "min_confidence": config.min_confidence,
        "limit": config.familiarity.limit if config.familiarity else None,
        "lacks_familiarity": model.lacks_familiarity,
        "facts": facts,
    }
