"""A model folder's `config.json`. It names registry entries, never import paths."""

from typing import Any

from zoo.data.sample import Track
from zoo.recipe import Component, Record, Search
from zoo.text import TextRules
from zoo.version import __version__

FORMAT_VERSION = 1


class Evaluation(Record):
    """Scores on one split, beside those of the floors."""

    data: str
    split: str
    count: int
    signature: str
    scores: dict[str, float]
    floors: dict[str, dict[str, float]] = {}


class About(Record):
    """What the card says. Inference reads none of it."""

    name: str = ""
    title: str = ""
    description: str = ""
    track: Track = "image"
    reads: str = ""
    license: str = "other"
    data: str = ""
    data_about: str = ""
    caveats: tuple[str, ...] = ()
    lexicon: str | None = None
    samples: int = 0
    seed: int = 0
    phases: tuple[dict[str, Any], ...] = ()
    """The settings of each phase, with the epochs that were kept."""
    evaluations: tuple[Evaluation, ...] = ()


class Config(Record):
    format_version: int = FORMAT_VERSION
    zoo_version: str = __version__
    feature: Component
    encoder: Component
    decoder: Component
    text: TextRules = TextRules()
    search: Search = Search()
    min_confidence: float = 0.0
    """A report abstains below this confidence. Chosen on validation data."""
    distributions: dict[str, str] = {}
    """Which distribution provides the feature, the encoder and the decoder."""
    about: About = About()
