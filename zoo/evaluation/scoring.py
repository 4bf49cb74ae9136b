"""`zoo.score`: anyone's sentences against references."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from zoo import limits, registry
from zoo._util.arguments import typed
from zoo._util.escaping import view
from zoo.data.sample import Data
from zoo.errors import ZooError, counted, some, suggest, warn
from zoo.evaluation import java
from zoo.facts.lexicon import LexiconSource, load_lexicon
from zoo.files import digest
from zoo.text import words
from zoo.text.metric import BeliefMetric, Metric, Statistics, Unavailable
from zoo.version import __version__

TOKENISERS = {"zoo": "zoo-1", "ptb": "ptb-3.4.1"}
Sentences = Mapping[Any, str | Sequence[str]]
MetricNames = str | Sequence[str | Metric] | None


@dataclass(frozen=True, eq=False)
class Scores(Mapping[str, float]):
    """Scores on their raw scales, as a mapping: `result["cider_d"]`."""

    scores: dict[str, float]
    count: int
    signature: str
    unavailable: dict[str, str] = field(default_factory=dict, repr=False)
    """The reason for each score that could not be computed."""
    predictions: dict[str, str] = field(default_factory=dict, repr=False)
    statistics: dict[str, Statistics] = field(default_factory=dict, repr=False)
    """For each metric, a row for each of `predictions`."""
    floors: dict[str, "Scores"] = field(default_factory=dict, repr=False)
    missing_floors: dict[str, str] = field(default_factory=dict, repr=False)
    """The reason for each floor that could not be computed."""
    seen: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The groups that the weights had seen: `trained`, `validated` or `calibrated`."""
    by_group: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    """For phases, the scores of each recording."""

    def __getitem__(self, name: str) -> float:
        return self.scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    def to_json(self) -> dict[str, Any]:
        """Return what `--json` prints. A score that is unavailable is null."""
        document: dict[str, Any] = {
            "scores": self.scores | dict.fromkeys(self.unavailable),
            "count": self.count,
            "signature": self.signature,
            "unavailable": self.unavailable,
        }
        if self.by_group:
            document["by_group"] = self.by_group
        if self.seen:
            document["seen"] = dict(self.seen)
        if self.floors:
            document["floors"] = {name: floor.scores for name, floor in self.floors.items()}
            document["missing_floors"] = self.missing_floors
        return document

    def to_records(self) -> list[dict[str, Any]]:
        """Return a record for the predictions, and one for each floor."""
        systems = {"model": self, **self.floors}
        return [{"name": name, **s.scores, "count": s.count} for name, s in systems.items()]

    def _repr_html_(self) -> str:
        systems = [self, *self.floors.values()]
        rows = [(key, *(f"{s[key]:.4f}" if key in s else "" for s in systems)) for key in self]
        notes = [
            *(f"{keys}: unavailable: {why}" for keys, why in by_reason(self.unavailable).items()),
            *(f"{name} was skipped: {why}" for name, why in self.missing_floors.items()),
            *[f"Not held out: the weights had seen {counted(len(self.seen), 'group')}."]
            * bool(self.seen),
            f"{self.count} samples. Signature: {self.signature}",
        ]
        return view("", ("Metric", "Score", *self.floors), rows, notes)


def data_signature(data: Data, split: str, track: str, *, keep_names: bool = True) -> str:
    name = data.with_protocol(data.name if keep_names else data.shared_name)
    return f"data:{name}{'(synthetic)' * data.synthetic}/{split}|track:{track}"


def seen_signature(seen: Mapping[str, str]) -> str:
    """Return `|seen:trained(2),validated(1)`, which counts groups, or nothing."""
    counts = ",".join(f"{role}({n})" for role, n in sorted(Counter(seen.values()).items()))
    return counts and f"|seen:{counts}"


def by_reason(unavailable: Mapping[str, str]) -> dict[str, str]:
    """Join the names of the scores that are unavailable for one reason, to give it once."""
    return {
        ", ".join(key for key, why in unavailable.items() if why == reason): reason
        for reason in dict.fromkeys(unavailable.values())
    }


def tokenised(groups: Sequence[Sequence[str]], tokeniser: str = "zoo") -> list[list[str]]:
    """Turn each sentence into words joined by single spaces."""
    if tokeniser not in TOKENISERS:
        raise ZooError(f"There is no tokeniser {tokeniser!r}. {suggest(tokeniser, TOKENISERS)}")
    flat = [sentence for group in groups for sentence in group]
    done = iter(
        java.ptb_tokenise(flat) if tokeniser == "ptb" else (" ".join(words(s)) for s in flat)
    )
    return [[next(done) for _ in group] for group in groups]


def _metric_classes() -> dict[str, type[Metric]]:
    classes = {}
    for entry in registry.entries("metric"):
        try:
            classes[entry.name] = entry.load()
        except ZooError as error:
            warn(str(error))
    return classes


def belief_metrics() -> list[str]:
    """Return the names of the metrics that score fact probabilities."""
    return [name for name, kind in _metric_classes().items() if issubclass(kind, BeliefMetric)]


def choose_metrics(names: MetricNames, lexicon: LexiconSource | None = None) -> dict[str, Metric]:
    """Build the named metrics, or the default ones. A metric that is already built is kept."""
    read = load_lexicon(lexicon) if lexicon else None
    if names is None:
        usual = sorted(_metric_classes().items(), key=lambda pair: pair[1].needs_lexicon)
        names = [name for name, kind in usual if kind.is_usual(read)]
    chosen: dict[str, Metric] = {}
    for name in names.split(",") if isinstance(names, str) else names:
        if isinstance(name, Metric):
            known = {kind: key for key, kind in _metric_classes().items()}
            chosen[known.get(type(name), type(name).__name__.lower())] = name
        elif key := name.strip().lower():
            key = key if key in registry.names("metric") else key.replace("-", "_")
            chosen[key] = registry.find("metric", key).load()()
            chosen[key].lexicon = read
    if not chosen:
        raise ZooError(f"Name at least one metric: {', '.join(registry.names('metric'))}.")
    return chosen


def metric_for(key: str) -> Metric:
    """Return the metric that gives a score, such as `bleu_4`."""
    owners = {name: metric for metric in _metric_classes().values() for name in metric.names}
    if key not in owners:
        raise ZooError(f"No metric gives the score {key!r}. {suggest(key, owners)}")
    return owners[key]()


def unavailable_metrics() -> dict[str, str]:
    """Return the default metrics that cannot run on this machine, with the reasons."""
    reasons = {}
    for name, metric in choose_metrics(None).items():
        try:
            metric.check()
        except Unavailable as reason:
            reasons[name] = str(reason)
    return reasons


def _by_id(sentences: Sentences, what: str) -> dict[str, list[str]]:
    if not isinstance(sentences, Mapping):
        raise ZooError(f"The {what} must map each id to a sentence or a list of sentences.")
    found: dict[str, list[str]] = {}
    for key, value in sentences.items():
        group = [value] if isinstance(value, str) else value
        if not isinstance(group, Sequence) or not all(isinstance(text, str) for text in group):
            raise ZooError(f"The {what} of id {key} must be a sentence or a list of sentences.")
        if any(len(text.split()) > limits.SENTENCE_WORDS for text in group):
            raise ZooError(
                f"The {what} of id {key} pass the limit of {limits.SENTENCE_WORDS} words."
            )
        found.setdefault(str(key), []).extend(group)
    return found


def align(predictions: Sentences, references: Sentences) -> tuple[dict[str, str], list[list[str]]]:
    said, wanted = _by_id(predictions, "predictions"), _by_id(references, "references")
    if not wanted:
        raise ZooError("There are no references.")
    problems = {
        "without a prediction": [key for key in wanted if key not in said],
        "without a reference": [key for key in said if key not in wanted],
        "with an empty reference": [k for k, v in wanted.items() if not (v and all(map(words, v)))],
        "with several predictions": [key for key, group in said.items() if len(group) > 1],
    }
    if listed := [f"{len(ids)} {what}: {some(ids)}" for what, ids in problems.items() if ids]:
        raise ZooError(
            f"Each id needs one prediction and its references. Ids: {'; '.join(listed)}."
        )
    return {key: "".join(said[key]) for key in wanted}, list(wanted.values())


@typed
def score(
    predictions: Sentences,
    references: Sentences,
    *,
    metrics: MetricNames = None,
    tokeniser: str = "zoo",
    lexicon: LexiconSource | None = None,
) -> Scores:
    """Score `{id: sentence}` against `{id: [sentence, ...]}`."""
    chosen = choose_metrics(metrics, lexicon)
    said, wanted = align(predictions, references)
    if empty := [key for key, sentence in said.items() if not words(sentence)]:
        warn(f"{len(empty)} predictions are empty, and are scored so: {some(empty)}.")
    sentences, *truths = tokenised([list(said.values()), *wanted], tokeniser)
    values: dict[str, float] = {}
    unavailable: dict[str, str] = {}
    statistics = {}
    for name, metric in chosen.items():
        try:
            metric.check()
            rows = metric.statistics(sentences, truths)
            values |= metric.summarise(rows)
            statistics[name] = rows
        except Unavailable as reason:
            unavailable |= dict.fromkeys(metric.names, str(reason))
        except Exception as error:  # One plugin's fault must not lose the other scores.
            unavailable |= dict.fromkeys(metric.names, f"{type(error).__name__}: {error}")
    signature = [
        f"references:{digest(sorted(zip(said, truths, strict=True)))[:12]}",
        f"tokeniser:{TOKENISERS[tokeniser]}",
        *(f"{name}:{chosen[name].version}" for name in statistics),
        f"zoo:{__version__}",
    ]
    return Scores(values, len(said), "|".join(signature), unavailable, said, statistics)
