"""The model card, made from the config."""

import json
from collections.abc import Collection, Iterable
from typing import Any

from zoo._util.escaping import markdown
from zoo.errors import some
from zoo.facts.beliefs import Speaker
from zoo.facts.records import Finding
from zoo.model.config import About, Config, Evaluation, Seen
from zoo.store import contents
from zoo.store.metadata import front_matter

_USE = """## Intended use and limits

For research on captioning and report generation, and as a starting point for fine-tuning.

- It can write fluent sentences that are false{unfamiliar}.
- It {words}has had no clinical validation.
- A caption's confidence is not a chance of being correct.
- Scores measure agreement with reference sentences, not clinical accuracy."""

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
    imports = "import zoo" + "\nfrom PIL import Image" * given.startswith("source = Image")
    load = f"zoo.load({json.dumps(source)})" if source else 'zoo.load(".")  # this folder'
    return f"```python\n{imports}\n\nmodel = {load}\n{given}\nprint(model.caption(source))\n```"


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
    table = _table(list(finding.header), finding.rows)
    return [f"## {markdown(finding.title)}", markdown(finding.note), table]


def _facts(config: Config) -> list[str]:
    seen = config.about.calibration_seen
    doubt = seen and f"**Calibrated on its own data:** the weights were {markdown(seen)}."
    if (facts := config.facts) is None:
        return [doubt]
    speaker = Speaker(facts)
    point = next((point for point in facts.points if point.threshold == speaker.threshold), None)
    said = (
        f"It states a fact from the probability {speaker.threshold:g}, to reach a precision of "
        f"{facts.min_precision:g}. That was set on {facts.samples} samples of {facts.groups} groups"
    )
    if point is None:
        return ["## Calibration", f"{said}, where no threshold reached it.", doubt]
    said += (
        f", where {point.precision:.0%} of its facts were true and it named "
        f"{point.instruments:.0%} of the instruments."
    )
    rows = ([f"{b.probability:.2f}", f"{b.true:.2f}", b.facts] for b in facts.reliability)
    own = _table(["Mean probability", "True", "Facts"], rows) * (not config.about.findings)
    return ["## Calibration", said, doubt, own]


def _licence(about: About, has_file: bool) -> str:
    if about.license != "other":
        terms = f"The weights are under {markdown(about.license)}."
    else:
        terms = "" if has_file else "No licence has been chosen for the weights."
    see = " See [LICENSE](LICENSE)." * has_file
    return f"{terms}{see} The terms of the training data also apply.".strip()


def render_card(config: Config, source: str | None = None, files: Collection[str] = ()) -> str:
    """`source` is what `zoo.load` takes, and `files` names what lies beside the card."""
    about, has_license, base = config.about, contents.LICENSE in files, config.builds_on
    components = (
        [kind, part.name, config.distributions.get(kind, "")] for kind, part in config.parts.items()
    )
    scores = [part for evaluation in about.evaluations for part in _scores(evaluation)]
    parts = [
        front_matter(about, has_license),
        f"# {markdown(about.name or about.title or 'Captioning model')}",
        markdown(about.description),
        markdown(f"It reads {about.reads}." if about.reads else ""),
        "**Research software, not a medical device. Not for clinical use.**",
        "## Use",
        _snippet(config, source, any(name in files for name in contents.EXAMPLES)),
        _table(["Part", "Name", "Needs the distribution"], components),
        markdown(f"It builds on {base}, whose terms also apply." * bool(base)),
        *(_training(about) if about.data or about.lineage else ()),
        "## Scores" * bool(scores or not about.findings),
        *(scores or ["None has been recorded." * (not about.findings)]),
        "A floor is a trivial system, which a useful model must beat."
        * any(evaluation.floors for evaluation in about.evaluations),
        *_facts(config),
        *(part for finding in about.findings for part in _finding(finding)),
        _USE.format(
            unfamiliar="" if config.familiarity else _BLIND, words=_WORDS * (not config.model)
        ),
        "## Licence",
        _licence(about, has_license),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
