"""A model and its training, as data."""

import copy
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from zoo import limits, registry
from zoo._util.documents import Record, optional, read_versioned, validated
from zoo.data.table import read_abbreviations
from zoo.errors import ZooError, explain
from zoo.files import read_toml
from zoo.options import resolve
from zoo.text import TextRules

FORMAT_VERSION = 1
FIELDS = {"feature": "feature", "encoder": "encoder", "decoder": "decoder", "whole-model": "model"}
"""The key under which a recipe or a config holds each kind of part."""

Positive = Annotated[int, Field(ge=1)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Overrides = Mapping[str, Any] | Sequence[str]


class Component(BaseModel):
    """A registry name. Every other key is an option of that component."""

    model_config = ConfigDict(extra="allow", frozen=True)
    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    def create(self, kind: str, *arguments: Any) -> Any:
        component = registry.find(kind, self.name).load()
        return component(
            *arguments, **resolve(component, self.options, f"The {kind} {self.name!r}")
        )

    def with_defaults(self, kind: str) -> "Component":
        component = registry.find(kind, self.name).load()
        options = resolve(component, self.options, f"The {kind} {self.name!r}")
        return Component(name=self.name, **options)


class RewardTerm(Component):
    weight: float = 1.0


def _reward_terms(value: Any) -> Any:
    """Take a name, `{name = weight, ...}`, one term, or a list of terms."""
    if isinstance(value, dict) and "name" not in value:
        return [{"name": name, "weight": weight} for name, weight in value.items()]
    terms = value if isinstance(value, list | tuple) else [value]
    return [{"name": term} if isinstance(term, str) else term for term in terms]


class Search(Record):
    beam: Annotated[int, Field(ge=1, le=limits.BEAM)] = 3
    length_penalty: Annotated[float, Field(ge=0, le=10)] = 0.0
    """Beams are ranked by log-probability / length ** length_penalty."""
    min_length: Annotated[int, Field(ge=0, le=limits.SENTENCE_WORDS)] = 1
    max_length: Annotated[int, Field(ge=1, le=limits.SENTENCE_WORDS + 1)] | None = None
    """In tokens, the end included. By default, room for the longest sentence of the preset."""
    diversity: Annotated[float, Field(ge=0, le=1000)] = optional(0.0)
    """Above 0, what a word costs a beam for each earlier beam that has just taken it."""
    sample: bool = False
    temperature: Annotated[float, Field(gt=0)] = 1.0
    top_k: Positive | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0

    def changed(self, **options: Any) -> "Search":
        """Apply the options that are not None. Any sampling option turns sampling on."""
        given = {key: value for key, value in options.items() if value is not None}
        if given.keys() & {"temperature", "top_k", "top_p"}:
            given.setdefault("sample", True)
        try:
            return Search(**(self.model_dump() | given))
        except ValidationError as error:
            raise explain(error, "Search options") from None

    def describe(self) -> str:
        if self.sample:
            return f"sample(t={self.temperature:g},k={self.top_k or 'all'},p={self.top_p:g})"
        if self.diversity:
            return f"diverse{self.beam}(d={self.diversity:g},lp={self.length_penalty:g})"
        return "greedy" if self.beam == 1 else f"beam{self.beam}(lp={self.length_penalty:g})"


class Validation(Record):
    share: Fraction = 0.2
    """The share of training groups to hold out when the data has no `val` split. 0 for none."""
    groups: tuple[str, ...] = ()
    """The training groups to hold out, instead of a drawn share."""
    by: Literal["group", "sample"] = "group"
    monitor: str = Field(default_factory=lambda: registry.default("monitor"))
    """A score's key, or `loss`."""
    beam: Annotated[int, Field(ge=1, le=limits.BEAM)] | None = None
    refit: bool = False
    """Train again on all training groups, for the epochs that validation chose."""


class Calibration(Record):
    """How a run ends: by learning when to abstain, on groups that the weights did not train on."""

    method: Literal["auto", "validation", "folds", "none"] = "auto"
    """`auto` takes the validation groups, and cross-fits where they are too few."""
    folds: Annotated[int, Field(ge=2)] = 3
    """Cross-fitting trains this many more models, each without its share of the groups."""
    share: Fraction = 0.2
    """The share of the held-out samples that `min_confidence` abstains on."""
    min_precision: Annotated[float, Field(ge=0.5, lt=1)] | None = None
    """The share of stated facts that must be true. By default 0.8, if that can be reached."""
    lexicon: str | None = None
    """Reads the facts: a name or a TOML file. By default the data's, or that of `--init`."""


class _Phase(Record):
    epochs: Annotated[int, Field(ge=0)]
    batch_size: Positive = 32
    """Samples in an optimiser step, over all processes."""
    balance: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Draw a sample in proportion to n ** -balance, where n samples share its captions."""
    bucket: Positive = 1
    """Sort runs of this many batches by caption length, so that less padding is computed."""
    accumulate: Positive = 1
    """Each process takes its share of a batch in this many parts."""
    lr: Annotated[float, Field(gt=0)] = 5e-4
    """The peak rate."""
    feature_lr: Annotated[float, Field(gt=0)] | None = None
    schedule: Literal["constant", "cosine", "noam"] = "constant"
    warmup: Annotated[float, Field(ge=0)] = 0
    """Steps, or below 1 a share of the phase."""
    betas: tuple[Fraction, Fraction] = (0.9, 0.999)
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip: Annotated[float, Field(ge=0)] = 1.0
    """The largest gradient norm. 0 for no clipping."""
    patience: Positive | None = None
    keep: Literal["best", "last"] = "best"
    losses: dict[str, Annotated[float, Field(ge=0)]] = optional({})
    """The weight of each loss that a part of the model adds by name. By default, 1."""


class FeaturePhase(_Phase):
    """The feature alone learns, by its own loss. Samples need no caption for it."""

    objective: Literal["feature"]


class XEPhase(_Phase):
    objective: Literal["xe"]
    label_smoothing: Fraction = 0.0
    scheduled_sampling: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The chance of reading the model's own word. It rises from 0 to this at the last epoch."""


class SCSTPhase(_Phase):
    objective: Literal["scst"]
    lr: Annotated[float, Field(gt=0)] = 1e-5
    reward: Annotated[
        tuple[RewardTerm, ...], BeforeValidator(_reward_terms), Field(min_length=1)
    ] = Field(default_factory=lambda: (RewardTerm(name=registry.default("reward")),))
    baseline: Literal["greedy", "beam-mean", "sample-mean"] = "sample-mean"
    candidates: Annotated[int, Field(ge=1, le=limits.BEAM)] = 5

    @field_validator("candidates")
    @classmethod
    def _enough(cls, candidates: int, info: Any) -> int:
        if candidates < 2 and info.data.get("baseline") != "greedy":
            raise ValueError("a mean baseline needs at least 2 candidates")
        return candidates


Phase = Annotated[FeaturePhase | XEPhase | SCSTPhase, Field(discriminator="objective")]
SHORTHANDS = [
    get_args(phase.model_fields["objective"].annotation)[0]
    for phase in get_args(get_args(Phase)[0])
    if phase is not FeaturePhase
]
"""The objectives, such as `xe`, that as a key stand for all their phases. `feature` is a part."""


class Parts(Record):
    """A feature, an encoder and a decoder, or else a whole model."""

    feature: Component | None = optional()
    encoder: Component | None = optional()
    decoder: Component | None = optional()
    model: Component | None = optional()

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        joined = {"feature": self.feature, "encoder": self.encoder, "decoder": self.decoder}
        if self.model and any(joined.values()):
            raise ValueError("a whole `model` stands in place of feature, encoder and decoder")
        if not self.model and (absent := [kind for kind, part in joined.items() if not part]):
            raise ValueError(f"{', '.join(absent)}: required, unless a whole `model` is named")
        return self

    @property
    def parts(self) -> dict[str, Component]:
        """Each component under its kind in the registry. The one that reads samples is first."""
        found = {kind: getattr(self, field) for kind, field in FIELDS.items()}
        return {kind: part for kind, part in found.items() if part}

    @property
    def front(self) -> Any:
        """The class that reads samples, and so has the `track`: the feature, or the whole model."""
        kind, part = next(iter(self.parts.items()))
        return registry.find(kind, part.name).load()

    def with_parts(self, parts: Mapping[str, Component]) -> Self:
        return self.model_copy(update={FIELDS[kind]: part for kind, part in parts.items()})


class Recipe(Parts):
    name: str = ""
    description: str = ""
    title: str = ""
    """The model's name in tables."""
    benchmark: bool | Literal["large"] = True
    """Whether `zoo benchmark --all` runs it. One with a `large` download also needs `--large`."""
    seed: Annotated[int, Field(ge=0)] = 0
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    text: TextRules = TextRules()
    search: Search = Search()
    validation: Validation = Validation()
    calibration: Calibration = Calibration()
    phase: Annotated[tuple[Phase, ...], Field(min_length=1)]

    @property
    def has_feature_phase(self) -> bool:
        return any(isinstance(phase, FeaturePhase) and phase.epochs for phase in self.phase)


def load_recipe(
    source: str | Path | Recipe, overrides: Overrides = (), *, begun: Recipe | None = None
) -> Recipe:
    """Read a registered recipe or a TOML file, and apply `KEY=VALUE` overrides.

    Registered recipes change between releases, so the one that a run was `begun` with stands in
    for any that `source` names or extends.
    """
    if isinstance(source, Recipe):
        document, where = source.model_dump(mode="json"), source.name
    else:
        path = registry.find_file("recipe", source)
        document, where = {"name": path.stem} | _read(path, (), begun), str(source)
    for key, value in _pairs(overrides):
        _assign(document, key, value)
    if isinstance(document.get("text"), dict):
        document["text"] = _text_rules(document["text"])
    return validated(Recipe, document, f"Recipe {where}")


def _read(path: Path, seen: tuple[Path, ...], begun: Recipe | None) -> dict[str, Any]:
    if path.resolve() in seen:
        raise ZooError(f"{path}: the recipe extends itself.")
    if begun and any(Path(str(entry.target)) == path for entry in registry.entries("recipe")):
        return begun.model_dump(mode="json", exclude={"name"})
    document = read_versioned(path, FORMAT_VERSION)
    text = document.get("text")
    if isinstance(text, dict) and isinstance(text.get("abbreviations"), str):
        text["abbreviations"] = str(path.parent / text["abbreviations"])
    if "extends" not in document:
        return document
    parent = registry.find_file("recipe", str(document.pop("extends")))
    merged = _read(path.parent / parent, (*seen, path.resolve()), begun)
    for key in ("name", "benchmark", "description"):
        merged.pop(key, None)
    for key, value in document.items():
        old = merged.get(key)
        if key in SHORTHANDS and isinstance(value, dict):
            for option, setting in value.items():
                _assign(merged, f"{key}.{option}", setting)
        elif isinstance(value, dict) and isinstance(old, dict):
            same = value.get("name", old.get("name")) == old.get("name")
            merged[key] = old | value if same else value
        else:
            merged[key] = value
    return merged


def _pairs(overrides: Overrides) -> list[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        return [(key, copy.deepcopy(value)) for key, value in overrides.items()]
    pairs = []
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise ZooError(f"--set {override}: write KEY=VALUE, such as encoder.layers=2.")
        pairs.append((key.strip(), parse_value(text)))
    return pairs


def parse_value(text: str) -> Any:
    """Read a TOML value. Anything else is a string, so that names need no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text.strip()


def _assign(document: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key."""
    *parents, last = key.split(".")
    if parents and parents[0] in SHORTHANDS:
        listed = document["phase"] if isinstance(document.get("phase"), list) else []
        phases = [p for p in listed if isinstance(p, dict) and p.get("objective") == parents[0]]
        if not phases:
            raise ZooError(f"Cannot set {key}: the recipe has no {parents[0]} phase.")
        for phase in phases:
            _assign(phase, key.partition(".")[2], value)
        return
    node: Any = document
    try:
        for part in parents:
            node = node[int(part)] if isinstance(node, list) else node.setdefault(part, {})
        if last == "name" and parents and node.get("name") != value:
            node.clear()  # Another component has other options.
        node[int(last) if isinstance(node, list) else last] = value
    except (ValueError, IndexError, TypeError, AttributeError):
        raise ZooError(
            f"Cannot set {key}: the recipe has no such place. "
            "Keys look like encoder.layers, phase.0.epochs or xe.lr."
        ) from None


def _text_rules(table: dict[str, Any]) -> dict[str, Any]:
    """Replace a preset's name, and the path of an abbreviation table, by their contents."""
    rules = dict(table)
    if isinstance(rules.get("abbreviations"), str):
        rules["abbreviations"] = read_abbreviations(Path(rules["abbreviations"]))
    if "preset" not in rules:
        return rules
    preset = read_toml(registry.find_file("text", str(rules.pop("preset"))))
    preset.pop("description", None)
    if isinstance(rules.get("abbreviations"), dict):
        rules["abbreviations"] = preset.get("abbreviations", {}) | rules["abbreviations"]
    return preset | rules
