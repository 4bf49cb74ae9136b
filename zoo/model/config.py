"""A model folder's `config.json`. It names registry entries, never import paths."""

import base64
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ModelWrapValidatorHandler, model_validator

from zoo import registry
from zoo._util.documents import Record, optional
from zoo.data.duplicates import EXACT_BYTES, PICTURE_BYTES
from zoo.data.sample import Data, Track
from zoo.facts.lexicon import Lexicon, LexiconFile, kept_as
from zoo.facts.records import FactCalibration, Familiarity, Finding
from zoo.recipe import Parts, Search
from zoo.text import TextRules
from zoo.version import __version__

FORMAT_VERSION = 4
"""The earlier versions are subsets of it, and are read as they are."""

Role = Literal["trained", "validated", "calibrated"]


def _marks_of(size: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(base64.b64decode(text, validate=True)) % size:
            raise ValueError("the marks are cut short")
        return text

    return AfterValidator(check)


class Seen(Record):
    """Samples that shaped the weights, as `zoo.model.provenance` marks them."""

    role: Role
    samples: int
    data: str = optional("")
    groups: tuple[str, ...] = optional(())
    """This and `data` are kept for a public data set only."""
    pictures: Annotated[str, _marks_of(PICTURE_BYTES)] = optional("")
    exact: Annotated[str, _marks_of(EXACT_BYTES)] = optional("")


class Evaluation(Record):
    """Scores on one split, beside those of the floors."""

    data: str
    split: str
    count: int
    signature: str
    scores: dict[str, float]
    floors: dict[str, dict[str, float]] = {}
    seen: str = optional("")
    """What of the split the weights had seen, in words."""


class About(Record):
    """What the card says. Inference reads none of it."""

    name: str = ""
    title: str = ""
    description: str = ""
    track: Track = "image"
    reads: str = ""
    suffixes: tuple[str, ...] = ()
    """The files that the feature takes."""
    license: str = "other"
    data: str = ""
    public_names: tuple[str, ...] = optional(())
    """The data sets that may be named, because they are public or the user said so."""
    data_about: str = ""
    caveats: tuple[str, ...] = ()
    lineage: tuple[str, ...] = ()
    """The models that it was fine-tuned from, with their data's terms and caveats."""
    example: str = optional("")
    """What to tell someone who captions the example."""
    lexicon: str | None = None
    """The name of its lexicon, if that is a registered one."""
    samples: int = 0
    seed: int = 0
    phases: tuple[dict[str, Any], ...] = ()
    """The settings of each phase, with the epochs that were kept."""
    evaluations: tuple[Evaluation, ...] = ()
    findings: tuple[Finding, ...] = optional(())
    calibration_seen: str = optional("")
    """In an older folder, what of the calibration's samples the weights had been trained on."""
    calibration_folds: int = optional(0)
    """If it was cross-fitted, the number of models that each left out some of its groups."""
    shared_words: tuple[str, ...] | None = optional()
    """The vocabulary's words that public data, or more than one group, used. None if not known."""
    seen: tuple[Seen, ...] = optional(())
    """Its own samples, and those of the models that it was fine-tuned from."""

    def is_of(self, data: Data) -> bool:
        """Whether it was trained on this data set, under the set's own name or its neutral one."""
        return self.data in (data.name, data.shared_name)


class Config(Parts):
    format_version: int = FORMAT_VERSION
    zoo_version: str = __version__
    text: TextRules = TextRules()
    search: Search = Search()
    min_confidence: float = 0.0
    """A report abstains below this confidence. Chosen on validation data."""
    lexicon: LexiconFile | None = optional()
    """The words of its facts. Set it through `with_lexicon`, and read it through `read_lexicon`."""
    facts: FactCalibration | None = optional()
    """With it, the model states facts with probabilities, and `min_confidence` is not used."""
    familiarity: Familiarity | None = optional()
    distributions: dict[str, str] = {}
    """Which distribution provides each part."""
    about: About = About()

    @model_validator(mode="wrap")
    @classmethod
    def _unflattered(cls, document: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        """A precision that was measured on trained groups says nothing of a new video."""
        config = read(document)
        if config.about.calibration_seen and config.facts:
            return config.model_copy(update={"facts": config.facts.unmeasured()})
        return config

    def described(self, **about: Any) -> Self:
        """Return a copy with these fields of `about` changed."""
        return self.model_copy(update={"about": self.about.model_copy(update=about)})

    def with_lexicon(self, lexicon: Lexicon | None) -> Self:
        """Return a copy that carries this lexicon. Facts that were calibrated in another go."""
        file = lexicon.file if lexicon else None
        facts = self.facts if self.facts and self.facts.lexicon == file else None
        changed = self.model_copy(update={"lexicon": file, "facts": facts})
        return changed.described(lexicon=lexicon.registered if lexicon else None)

    def read_lexicon(self) -> Lexicon | None:
        """Return the one lexicon in which the model is read, calibrated, scored and reported."""
        return kept_as(self.facts.lexicon if self.facts else self.lexicon, self.about.lexicon)

    def naming(self, *names: str) -> Self:
        """Return a copy in which these data sets may be named."""
        return self.described(public_names=tuple(dict.fromkeys((*self.about.public_names, *names))))

    def having_seen(self, *records: Seen) -> Self:
        """Return a copy with these records added."""
        return self.described(seen=tuple(dict.fromkeys((*self.about.seen, *records))))

    @property
    def builds_on(self) -> str:
        """The weights that a whole model needs beside its own, if its plugin is here to say."""
        known = self.model and not self.absent_plugins()
        return str(self.front.builds_on(self.model.options)) if self.model and known else ""

    def absent_plugins(self) -> list[str]:
        """Return a sentence for each component that is not installed, with the remedy."""
        return [
            f"It needs the {kind} {part.name!r}, {remedy(self.distributions.get(kind, ''))}."
            for kind, part in self.parts.items()
            if part.name not in registry.names(kind)
        ]


def remedy(distribution: str) -> str:
    # A stranger wrote the name, and the user may paste the command into a shell.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", distribution):
        return "which no installed plugin has. If a script defined it, call zoo.register first"
    return (
        f"from the distribution {distribution}. If you trust that code, install or upgrade it: "
        f"`pip install {distribution}`"
    )
