"""Writing an export: whole and checked, or not at all."""

import copy
import importlib.util
import tempfile
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

from zoo import outputs
from zoo._util import escaping
from zoo._util.progress import note
from zoo._util.words import joined, spelled, words
from zoo.data.inputs import Input
from zoo.errors import ZooError, some, warn
from zoo.export import tracing
from zoo.export.bundle import Bundle
from zoo.export.checking import Check, made_up_pictures
from zoo.export.runtime.model import FORMAT_VERSION, SETTINGS
from zoo.facts.records import FactCalibration
from zoo.files import write_bytes, write_json, write_text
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

    def refused(error: object) -> ZooError:
        return ZooError(f"{name} ({parts}) cannot be exported: {str(error).rstrip('.')}.")

    try:
        portable = network.feature.portable()
        bundle = Bundle(portable)
    except ZooError as error:
        raise refused(error) from None
    examples = model_folder.examples(model.path) if model.path else []
    made_up: list[Input] = [*(portable.examples or made_up_pictures())]
    inputs = [*made_up, *[f for f in examples if f.suffix in model.feature.suffixes][:1], *check]
    trials = [(model, inputs)]
    if model.config.familiarity:
        # It would call the made-up pictures unfamiliar, and so compare no sentence.
        config = model.config.model_copy(update={"familiarity": None})
        trials.insert(0, (LoadedModel(config, model.vocabulary, network), made_up))
    with outputs.new_folder(out) as folder, tempfile.TemporaryDirectory() as scratch:
        checks = [Check(tried, given, Path(scratch)) for tried, given in trials]
        _write_files(model, bundle, folder)
        try:
            graphs = {**portable.graphs, **tracing.encoder_and_step(network, portable.features)}
            for graph, traced in graphs.items():
                note(f"Writing {graph}.onnx.")
                tracing.write_graph(network, graph, traced, folder)
            for (tried, _), wanted in zip(trials, checks, strict=True):
                write_json(folder / SETTINGS, _settings(tried, portable))
                wanted.against(folder)
        except ZooError as error:
            hint = f". If its reader uses {some(sorted(bundle.lacking))}, run.py lacks that"
            raise refused(str(error).rstrip(".") + hint * bool(bundle.lacking)) from error
    return len(inputs)


def _write_files(model: LoadedModel, bundle: Bundle, folder: Path) -> None:
    for file, source in bundle.files.items():
        write_text(folder / file, source)
    write_bytes(folder / "run.py", (TEMPLATES / "run.py.in").read_bytes())
    write_text(folder / "requirements.txt", REQUIREMENTS)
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


def _calibration(facts: FactCalibration) -> dict[str, Any]:
    """Return what a `Speaker` reads, with the fields that a config leaves out at their defaults."""
    tables = {name: getattr(facts.lexicon, name) for name in ("instruments", "verbs", "findings")}
    points = [dict(p) | {"classes": list(map(dict, p.classes))} for p in facts.points]
    own = {name: getattr(facts, name) for name in ("curves", "class_curves", "min_precision")}
    return own | {"points": points, "lexicon": tables}


def _settings(model: LoadedModel, portable: Portable) -> dict[str, Any]:
    config, known, lexicon, facts = model.config, model.vocabulary.words, model.lexicon, None
    if config.facts:
        facts = _calibration(config.facts)
    labels, spellings = model.feature.instrument_labels(), model.vocabulary.spellings
    spaced = [label.replace("_", " ") for label in labels or ()]
    search = {"beam", "length_penalty", "min_length", "max_length"}
    return {
        "format_version": FORMAT_VERSION,
        "zoo_version": __version__,
        "track": model.feature.track,
        "suffixes": sorted(model.feature.suffixes),
        "reader": dict(portable.options),
        "search": model.search().model_dump(include=search),
        "words": known,
        "spellings": spellings,
        "openings": {word: spelled([word], spellings)[0] for word in known if spellings},
        "unspaced": "".join(c for c in sorted(set("".join(known))) if joined([c, c]) == c + c),
        "lexicon": {
            "phrases": {" ".join(k): v for k, v in lexicon.phrases.items()} if lexicon else {},
            "instruments": list(lexicon.instruments) if lexicon else [],
        },
        "instrument_labels": None if labels is None else sorted(labels),
        "label_words": {label: words(label) for label in spaced},
        "min_confidence": config.min_confidence,
        "limit": config.familiarity.limit if config.familiarity else None,
        "lacks_familiarity": model.lacks_familiarity,
        "facts": facts,
    }
