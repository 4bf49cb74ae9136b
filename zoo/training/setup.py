"""From a recipe and its samples to an untrained model."""

from collections.abc import Sequence

import torch

from zoo import registry
from zoo.data.batches import Reader, assemble, passes
from zoo.data.sample import Data, Sample
from zoo.errors import ZooError, warn
from zoo.interfaces import Model
from zoo.model import network as networks
from zoo.model.config import About, Config
from zoo.model.loaded import BATCH_SIZE, LoadedModel
from zoo.recipe import FIELDS, Component, Recipe
from zoo.text import SPECIAL_WORDS, Vocabulary


def configure(recipe: Recipe, data: Data, samples: Sequence[Sample]) -> Config:
    """Fix every option, those that are learned from the samples too."""
    parts = {kind: part.with_defaults(kind) for kind, part in recipe.parts.items()}
    kind, front = next(iter(parts.items()))
    parts[kind] = Component(name=front.name, **recipe.front.configure(front.options, samples))
    return Config(
        **{FIELDS[kind]: part for kind, part in parts.items()},  # type: ignore[arg-type]
        text=recipe.text,
        search=recipe.search,
        distributions={kind: registry.find(kind, part.name).source for kind, part in parts.items()},
        about=About(
            name=recipe.name,
            title=recipe.title,
            description=recipe.description,
            track=recipe.front.track,
            data=data.shared_name,
            public_names=(data.name,) * data.public,
            data_about=data.about,
            caveats=data.caveats,
            lexicon=data.lexicon,
            seed=recipe.seed,
        ),
    )


def learn_vocabulary(
    config: Config, samples: Sequence[Sample], known: Sequence[str] = SPECIAL_WORDS
) -> Vocabulary:
    sentences = [sentence for sample in samples for sentence in sample.references]
    if not config.text.digits and (count := sum(any(map(str.isdigit, s)) for s in sentences)):
        warn(
            f"The text preset drops digits, which {count} captions hold, as in '3-0 Vicryl'. "
            "Keep them with --set text.digits=true."
        )
    vocabulary = Vocabulary.learn(sentences, config.text, known)
    if len(vocabulary) == len(SPECIAL_WORDS):
        raise ZooError(
            f"No word occurs {config.text.min_count} times in the training captions. "
            "Add captions, or lower text.min_count."
        )
    return vocabulary


def build(config: Config, vocabulary: Vocabulary, samples: int) -> LoadedModel:
    network = networks.build(config, vocabulary)
    reads, suffixes = network.feature.reads, tuple(sorted(network.feature.suffixes))
    config = config.described(reads=reads, suffixes=suffixes, samples=samples)
    return LoadedModel(config, vocabulary, network)


@torch.no_grad()
def prepare_encoder(network: Model, samples: Sequence[Sample], reader: Reader) -> None:
    batches = reader.batches(passes(samples, BATCH_SIZE))
    network.eval().prepare_encoder(assemble(network.feature, b, network.device) for b in batches)
