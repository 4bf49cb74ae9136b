"""Finding the `--set` options that change what a model computes, though they change no shape."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from zoo.data.batches import Reader, assemble
from zoo.data.sample import Sample
from zoo.errors import ZooError, warn
from zoo.interfaces import Model
from zoo.model.config import Config
from zoo.model.loaded import LoadedModel
from zoo.model.network import build
from zoo.recipe import FIELDS, Component
from zoo.text import Vocabulary
from zoo.training.finetune import REMEDY, has_learned, inherit_weights

PROBES = 4
TOLERANCE, FEATURE_TOLERANCE = 1e-4, 0.05
"""In a word's log-probability. A backbone's output is rounded to fp16 only while it is frozen."""


def _undone(config: Config, base: Config) -> Iterator[tuple[str, str, Config]]:
    """Yield each changed option, with the config in which it alone has the model's own value."""
    for kind, part in config.parts.items():
        new = part.model_dump(mode="json")
        for option, old in base.parts[kind].model_dump(mode="json").items():
            names = isinstance(old, list) and all(isinstance(name, str) for name in old)
            if new.get(option) != old and not names:  # Label sets grow with the data.
                yield kind, option, config.with_parts({kind: Component(**new | {option: old})})


def _log_probabilities(network: Model, samples: Sequence[Sample]) -> Tensor:
    feature = network.eval().feature
    (items,) = Reader(feature, cached=False).batches([samples])
    batch = assemble(feature, items, network.device)
    return network.log_probabilities(batch, [sample.references[:1] for sample in samples])


@torch.no_grad()
def check_function(
    config: Config, vocabulary: Vocabulary, base: LoadedModel, samples: Sequence[Sample]
) -> None:
    """Run the old weights with and without each change. Only the feature's may alter the result."""
    changes = list(_undone(config, base.config))
    if not (changes and has_learned(base)):
        return
    captioned = [sample for sample in samples if sample.references]
    probes = captioned[:: -(-len(captioned) // PROBES)]
    with torch.random.fork_rng([]):
        changed = build(config, vocabulary)
        inherit_weights(changed, base, samples)
        found = _log_probabilities(changed, probes)
        for kind, option, undone in changes:
            own = build(undone, vocabulary)
            own.load_state_dict(changed.state_dict(), strict=False)
            tolerance = FEATURE_TOLERANCE if kind == "feature" else TOLERANCE
            if torch.allclose(found, _log_probabilities(own, probes), 0, tolerance):
                continue
            if kind != "feature":
                raise ZooError(
                    f"{FIELDS[kind]}.{option} changes what the model's weights compute. {REMEDY}"
                )
            warn(
                f"feature.{option} changes what the model is given, so its weights start out less "
                "well suited. Leave it as it was, unless you mean the model to relearn."
            )
