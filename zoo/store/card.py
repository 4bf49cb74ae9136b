"""The model card: made from the config, and made again without losing what a user wrote on it."""

import difflib
import json
import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from zoo._util.escaping import markdown
from zoo.errors import counted, some
from zoo.facts import table
from zoo.facts.beliefs import Speaker
from zoo.facts.records import Finding
from zoo.files import digest
from zoo.model.config import About, Config, Evaluation, Seen
from zoo.model.phases import PhaseConfig
from zoo.store import folder
from zoo.store.privacy import is_neutral

_USE = """## Intended use and limits

For research on captioning and report generation, and as a starting point for fine-tuning.

- It can write fluent sentences that are false{unfamiliar}.
- It {words}has had no clinical validation.
- A caption's confidence is not a chance of being correct.
- Scores measure agreement with reference sentences, not clinical accuracy."""

_SAYS = (
    "A caption's `text` is what the model stands by: {what}. It is empty unless the `status` is "
    "`described`. Its `guess` is its best full sentence, which may say more than is true, and is "
    "what sentence metrics score."
)
_WORDS = "knows only the words of its training captions, and "
_BLIND = ", and it cannot tell when an input is unlike its data"


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [map(markdown, header), ["---"] * len(header), *(map(markdown, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _example_graph(config: Config) -> dict[str, Any] | None:
    if config.feature is None or config.absent_plugins():
        return None
    graph: dict[str, Any] | None = config.front.example_graph(config.feature.options)
    return graph


def _input(config: Config) -> str:
    """Return Python for an input that the model accepts."""
    about = config.about
    if about.track == "image":
        if about.suffixes and ".png" not in about.suffixes:
            return f"source = {json.dumps(f'input{about.suffixes[0]}')}  # a file of yours"
        return 'source = Image.new("RGB", (640, 512))  # a blank; give the path of your frame'
    graph = _example_graph(config)
    if graph is None:
        return 'source = "scene.json"  # a scene graph of yours'
    lines = ["source = zoo.SceneGraph(  # made up; give your own, or the path of its JSON"]
    for key, value in graph.items():
        if isinstance(value, list) and len(value) > 1:
            lines += [f"    {key}=[", *(f"        {json.dumps(v)}," for v in value), "    ],"]
        else:
            lines.append(f"    {key}={json.dumps(value)},")
    return "\n".join([*lines, ")"])


def _snippet(config: Config, source: str | None, has_example: bool) -> str:
    given = "source = model.example" if has_example else _input(config)
    if has_example and config.about.track == "image" and config.about.example:
        given = 'source = "frame.png"  # a frame of yours'
    imports = "import zoo" + "\nfrom PIL import Image" * given.startswith("source = Image")
    load = f"zoo.load({json.dumps(source)})" if source else 'zoo.load(".")  # this folder'
    shown = "caption = model.caption(source)\nprint(caption.text or caption.status)"
    return f"```python\n{imports}\n\nmodel = {load}\n{given}\n{shown}\n```"


def _seen(seen: Seen) -> str:
    groups = f": {some(seen.groups, 200)}" * bool(seen.groups)
    data = seen.data or "private data"
    return f"- {markdown(f'{seen.role.capitalize()} on {seen.samples} samples of {data}{groups}.')}"


def _training(about: About) -> list[str]:
    trained = f"Trained on {about.samples} samples of {about.data}, with seed {about.seed}."
    trained = trained if about.data else ""  # An ensemble's members may differ in their data.
    parts = ["## Training data", markdown(f"{trained} {about.data_about}".strip())]
    parts.append("\n".join(f"- {markdown(line)}" for line in (*about.caveats, *about.lineage)))
    if about.phases:
        keys = list(dict.fromkeys(key for phase in about.phases for key in phase))
        parts.append(_table(keys, ([p.get(key, "") for key in keys] for p in about.phases)))
    if about.seen:
        parts.append("The weights have seen these, so a score on them says little:")
        parts.append("\n".join(map(_seen, about.seen)))
    return parts


def _scores(evaluation: Evaluation) -> list[str]:
    systems = (evaluation.scores, *evaluation.floors.values())
    rows = (
        [name, *(f"{scores[name]:.4f}" if name in scores else "n/a" for scores in systems)]
        for name in evaluation.scores
    )
    return [
        markdown(f"{evaluation.data}, {evaluation.split} split, {evaluation.count} samples:"),
        _table(["Score", "This model", *(f"Floor: {name}" for name in evaluation.floors)], rows),
        evaluation.seen and f"**Not held out:** the weights were {markdown(evaluation.seen)}.",
        "Signature:\n\n    " + " ".join(evaluation.signature.split()),
    ]


def _finding(finding: Finding) -> list[str]:
    cells = _table(list(finding.header), finding.rows)
    return [f"## {markdown(finding.title)}", markdown(finding.note), cells]


def _facts(config: Config) -> list[str]:
    if (facts := config.facts) is None:
        return []
    folds = (
        f"Each group was judged by one of {config.about.calibration_folds} models that were "
        "trained in the same way without it."
    ) * bool(config.about.calibration_folds)
    speaker = Speaker(facts)
    point, said = speaker.point, f"It states a fact from the probability {speaker.threshold:g}"
    classes = [
        "Each instrument has a threshold of its own, and so have verbs and targets. The counts are "
        "of those samples, and a verb or a target is true only with the parts before it.",
        markdown(table.unstated(speaker.table)),
        _table(list(table.HEADER), table.rows(speaker.table)),
    ] * bool(speaker.table)
    if not facts.samples:
        said += (
            ". Its precision has not been measured for these weights. "
            "`zoo calibrate` measures it on videos that they have not seen."
        )
        return ["## Calibration", said]
    said += (
        f", to reach a precision of {facts.min_precision:g}. That was set on {facts.samples} "
        f"samples of {counted(facts.groups, 'group')}"
    )
    if point is None or speaker.measured is None:
        return ["## Calibration", f"{said}, where no threshold reached it.", folds, *classes]
    said += (
        f", where {point.precision:.0%} of its facts were true and it named "
        f"{point.instruments:.0%} of the instruments."
    )
    rows = ([f"{b.probability:.2f}", f"{b.true:.2f}", b.facts] for b in facts.reliability)
    own = _table(["Mean probability", "True", "Facts"], rows) * (not config.about.findings)
    return ["## Calibration", said, folds, *classes, own]


def _phases(config: PhaseConfig) -> list[str]:
    about, procedure = config.about, config.procedure
    events = f" Its events are {some(procedure.events, 200)}." * bool(procedure.events)
    said = (
        f"For a whole recording of this operation it also finds the phases: {procedure.name}. "
        f"They are {some(procedure.names, 200)}.{events} It finds none where the recording does "
        "not bear them out. Their probabilities are not calibrated."
    )
    trained = (
        f"The phase model is {config.model.name}, of {config.distribution}. It was trained on "
        f"{counted(about.operations, 'operation')} of {about.data}, with seed {about.seed}. "
        f"{about.data_about}"
    )
    listed = [*(f"- {markdown(line)}" for line in about.caveats), *map(_seen, about.seen)]
    findings = (part for finding in about.findings for part in _finding(finding))
    return ["## Phases", markdown(said), markdown(trained.strip()), "\n".join(listed), *findings]


def _licence(about: About, has_file: bool) -> str:
    if about.license != "other":
        terms = f"The weights are under {markdown(about.license)}."
    else:
        terms = "" if has_file else "No licence has been chosen for the weights."
    see = " See [LICENSE](LICENSE)." * has_file
    return f"{terms}{see} The terms of the training data also apply.".strip()


TASK = "image-to-text"
# The Hub takes only its own identifiers. Any other licence is "other", with a name beside it.
_LICENSE = re.compile(
    r"apache-2\.0|mit|isc|mpl-2\.0|unlicense|unknown|bsd(-[23]-clause)?|gpl-[23]\.0|[al]gpl-3\.0"
    r"|lgpl-2\.1|openrail|odc-by|odbl|cc0-1\.0|cc-by(-sa|-nd|-nc|-nc-sa|-nc-nd)?-4\.0"
    r"|cc-by(-sa|-nc|-nc-sa|-nc-nd)?-3\.0"
)


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+(?:\.[0-9]+)*", name.lower()))[:90].strip("-.") or "other"


def _license_keys(about: About, has_file: bool) -> dict[str, str]:
    name = _slug(about.license)
    if _LICENSE.fullmatch(name):
        return {"license": name}
    if name == "other":
        name = "see-license-file" if has_file else "unspecified"
    link = {"license_link": "LICENSE"} if has_file else {}
    return {"license": "other", "license_name": name, **link}


def _front_matter(about: About, has_license_file: bool) -> str:
    """Return the YAML at the head of a card, which the Hub validates and searches."""
    results = [
        EvalResult(
            task_type=TASK,
            dataset_type=_slug(evaluation.data),
            dataset_name=_slug(evaluation.data),
            dataset_split=_slug(evaluation.split),
            metric_type=name,
            metric_value=round(value, 4),
            metric_args={"signature": " ".join(evaluation.signature.split())},
        )
        for evaluation in about.evaluations
        if not evaluation.seen  # The Hub would rank such a score among honest ones.
        for name, value in evaluation.scores.items()
    ]
    data = ModelCardData(
        library_name="surgical-zoo",
        pipeline_tag=TASK,
        tags=["surgical-zoo", "image-captioning", f"track-{about.track}"],
        datasets=[_slug(about.data)] if about.data and not is_neutral(about.data) else None,
        metrics=list(dict.fromkeys(result.metric_type for result in results)) or None,
        model_name=_slug(about.name) if results else None,
        eval_results=results or None,
    )
    for key, value in _license_keys(about, has_license_file).items():
        data[key] = value
    return f"---\n{data.to_yaml()}\n---"


def _says(config: Config) -> str:
    if config.facts:
        return _SAYS.format(what="the facts that are probable enough, in words")
    sure = f" with a confidence of at least {config.min_confidence:.2f}"
    return _SAYS.format(what="its sentence, if that ends" + sure * bool(config.min_confidence))


def _base(name: str) -> str:
    """A local path may name a person or a ward, and means nothing to the card's reader."""
    if PurePosixPath(name).is_absolute() or PureWindowsPath(name).is_absolute():
        name = "a model in a local folder"
    return markdown(f"It builds on {name}, whose terms also apply." * bool(name))


def render_card(
    config: Config,
    source: str | None = None,
    files: Collection[str] = (),
    phases: PhaseConfig | None = None,
) -> str:
    """`source` is what `zoo.load` takes, and `files` names what lies beside the card."""
    about, has_license = config.about, folder.LICENSE in files
    components = (
        [kind, part.name, config.distributions.get(kind, "")] for kind, part in config.parts.items()
    )
    scores = [part for evaluation in about.evaluations for part in _scores(evaluation)]
    parts = [
        _front_matter(about, has_license),
        f"# {markdown(about.name or about.title or 'Captioning model')}",
        markdown(about.description),
        markdown(f"It reads {about.reads}." if about.reads else ""),
        "**Research software, not a medical device. Not for clinical use.**",
        "## Use",
        _snippet(config, source, any(name in files for name in folder.EXAMPLES)),
        _says(config),
        _table(["Part", "Name", "Needs the distribution"], components),
        _base(config.builds_on),
        *(_training(about) if about.data or about.lineage else ()),
        "## Scores" * bool(scores or not about.findings),
        *(scores or ["None has been recorded." * (not about.findings)]),
        "A floor is a trivial system, which a useful model must beat."
        * any(evaluation.floors for evaluation in about.evaluations),
        *_facts(config),
        *(part for finding in about.findings for part in _finding(finding)),
        *(_phases(phases) if phases else ()),
        _USE.format(
            unfamiliar="" if config.familiarity else _BLIND, words=_WORDS * (not config.model)
        ),
        "## Licence",
        _licence(about, has_license),
    ]
    text = "\n\n".join(filter(None, parts))
    return f"{text}\n\n{_INDEX}{' '.join(_marks(text))} -->\n"


_INDEX = "<!-- Your edits are kept. These marks (version 1) tell them from the generated lines: "
_EARLIER_LINES = re.compile(
    r"^(It builds on .*, whose terms also apply\.|It states a fact from the probability .*"
    r"|\*\*Calibrated on its own data:\*\* .*"
    r"|(?<=\.\n\n)\| Mean probability \| True \| Facts \|(\n\| [-\d.| ]+)+)$",
    re.MULTILINE,
)
_EARLIER_SNIPPET = re.compile(
    r"(model = zoo\.load\(|source = |print\(model\.caption\(source\)|    \w+=|        \{).*"
    r"|    \],|\)|from PIL import Image"
)


def _pieces(text: str) -> tuple[dict[str, str], list[str]]:
    """Return the front matter's entries by key, and each line with the blank ones before it."""
    found = re.match(r"---\n(.*?)\n---(?=\n|$)", text, re.DOTALL)
    entries = re.split(r"\n(?=[^\s-])", found[1]) if found else []
    body = text[found.end() :] if found else f"\n\n{text}"
    lines = [line for line in re.findall(r"\s*\n[^\n]*\S[^\n]*", body) if _INDEX not in line]
    return {entry.partition(":")[0]: entry for entry in entries}, lines


def _mark(piece: str) -> str:
    return digest(piece.split())[:6]


def _marks(text: str) -> list[str]:
    entries, lines = _pieces(text)
    return [_mark(piece) for piece in (*entries.values(), *lines)]


def _without_earlier_wording(text: str) -> str:
    """Take out what release 0.1.0 generated, and this one words otherwise."""

    def snippet(found: re.Match[str]) -> str:
        return "\n".join(ln for ln in found[0].split("\n") if not _EARLIER_SNIPPET.fullmatch(ln))

    text = re.sub(r"(?s)```python\nimport zoo\n.*?\n```", snippet, text, count=1)
    return _EARLIER_LINES.sub("", text)


def _changes(old: list[str], new: list[str]) -> list[tuple[Any, int, int, int, int]]:
    return list(difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes())


def with_edits(new: str, stored: bytes, generated: str) -> bytes:
    """Return the card `new`, with the lines that a user added to `stored`, changed or deleted.

    A card of release 0.1.0 has no marks, so it is compared with what its config has `generated`.
    """
    text = stored.decode(json.detect_encoding(stored), "surrogateescape").replace("\r\n", "\n")
    index = re.search(re.escape(_INDEX) + r"([0-9a-f\s]*)-->", text)
    base = index[1].split() if index else _marks(generated)
    their_entries, theirs = _pieces(text if index else _without_earlier_wording(text))
    entries, ours = _pieces(new)
    entries |= {key: entry for key, entry in their_entries.items() if _mark(entry) not in base}

    # Where each line of the base is in the new card, and where what followed it belongs.
    same, after = {}, {0: 0}
    for kind, start, end, new_start, new_end in _changes(base, list(map(_mark, ours))):
        for n in range(end - start):
            after[start + n + 1] = new_start + n + 1 if kind == "equal" else new_end
            if kind == "equal":
                same[start + n] = new_start + n
    merged = [[line] for line in (*ours, "")]
    for kind, start, end, first, last in _changes(base, list(map(_mark, theirs))):
        if kind == "equal":
            continue
        for gone in range(start, end) if index else ():
            if gone in same:
                merged[same[gone]][-1] = ""
        if added := "".join(theirs[first:last]):
            # A paragraph does not split one of ours, nor a heading take lines from our section.
            opening = re.match(r"\s*\n\s*\n(#?)|", added)
            boundary = f"\n\n{opening[1]}" if opening and opening[0] else ""
            place = after[end if index else start]
            while place < len(ours) and not ours[place].startswith(boundary):
                place += 1
            merged[place].insert(-1, added)
    front, body = "\n".join(entries.values()), "".join(p for parts in merged for p in parts)
    card = f"---\n{front}\n---{body}\n\n{new[new.rindex(_INDEX) :]}"
    return card.encode(errors="surrogateescape")
