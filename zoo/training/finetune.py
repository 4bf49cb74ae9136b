"""`--init`: starting from a trained model, whose vocabulary and label set may grow."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from zoo import registry
from zoo.data.batches import Reader, assemble
from zoo.data.sample import Sample
from zoo.errors import ZooError, some, warn
from zoo.evaluation.calibrate import reads_most
from zoo.files import digest, write_bytes
from zoo.interfaces import Model
from zoo.model import familiarity
from zoo.model.config import Config
from zoo.model.ensemble import Ensemble
from zoo.model.loaded import LoadedModel
from zoo.model.network import build
from zoo.recipe import FIELDS, Component, Overrides, Recipe, XEPhase, load_recipe
from zoo.store import folder, privacy
from zoo.text import Vocabulary

EPOCHS, RATE_SHARE = 10, 1 / 3
PROBES = 4
"""The samples on which an option is tried, to see whether it changes what the weights compute."""
TOLERANCE, FEATURE_TOLERANCE = 1e-4, 0.05
"""In a word's log-probability. A backbone's output is rounded to fp16 only while it is frozen."""
TUNED, TAUGHT = "Fine-tuned from", "Taught from"
"""How the card's line on a model's parent begins."""
REMEDY = "With --init the network is the model's; --set may change dropout and the like."


def _weights(base: LoadedModel) -> dict[str, torch.Tensor]:
    """Leave out the test for unfamiliar pictures, which is chosen after training."""
    state = base.network.state_dict()
    return {name: t for name, t in state.items() if name.partition(".")[0] != familiarity.KEY}


def _has_learned(base: LoadedModel) -> bool:
    """A model that stores no weights, as another library's, has none that an option could upset."""
    return bool(_weights(base))


def _default_recipe(config: Config) -> Recipe:
    """Cross-entropy, at a share of the rate that the model was trained with."""
    about, usual = config.about, XEPhase(objective="xe", epochs=EPOCHS)
    rate = next((p.get("lr") for p in about.phases if p.get("objective") == "xe"), None)
    rate = rate if isinstance(rate, float) and rate > 0 else usual.lr
    phase = usual.model_copy(update={"lr": float(f"{rate * RATE_SHARE:.2g}")})
    return Recipe.model_validate(
        {
            **{FIELDS[kind]: part for kind, part in config.parts.items()},
            "search": config.search,
            "phase": [phase],
        }
    )


def recipe_for(
    base: LoadedModel,
    source: str | Path | Recipe | None,
    overrides: Overrides,
    begun: Recipe | None = None,
) -> Recipe:
    """Take the network and the text rules from the model, and the rest from the recipe."""
    if isinstance(base.network, Ensemble):
        raise ZooError("An ensemble is not trained as one. Fine-tune each member, then join them.")
    config = base.config
    kept = config.model_dump(mode="json", include={*FIELDS.values(), "text"})
    name = config.about.name.removesuffix("-tuned") or "model"
    kept = dict.fromkeys(FIELDS.values()) | kept
    title = config.about.title.removesuffix(", fine-tuned")
    title = begun.title if begun else title and f"{title}, fine-tuned"
    kept |= {"name": f"{name}-tuned", "title": title}
    kept["description"] = f"{name}, fine-tuned."
    recipe = load_recipe(source or begun or _default_recipe(config), kept, begun=begun)
    if not begun and source in registry.names("recipe"):
        # It was written for a new model, which has no good weights to lose.
        captioning = (n for n, phase in enumerate(recipe.phase) if phase.objective != "feature")
        recipe = load_recipe(recipe, {f"phase.{n}.keep": "best" for n in captioning})
    recipe = load_recipe(recipe, overrides)
    check_fits(base, config.with_parts(recipe.parts))
    return recipe


def check_fits(base: LoadedModel, changed: Config) -> None:
    """Refuse the overrides after which the old weights would mean something else."""
    for kind, part in changed.parts.items():
        old = base.config.model_dump(mode="json")[FIELDS[kind]]
        if part.name != old["name"]:
            raise ZooError(f"Cannot change the {kind} from {old['name']!r}. {REMEDY}")
    kind, front = next(iter(base.config.parts.items()))
    for option, names in front.model_dump(mode="json").items():
        if isinstance(names, list) and all(isinstance(name, str) for name in names):  # noqa: SIM102
            if list(changed.parts[kind].options.get(option) or ())[: len(names)] != names:
                raise ZooError(
                    f"{FIELDS[kind]}.{option} must begin with the model's own: {some(names)}."
                )
    if not _has_learned(base):
        return
    with torch.random.fork_rng([]):
        built = build(changed, base.vocabulary).state_dict()
    found, wanted = ({k: v.shape for k, v in s.items()} for s in (_weights(base), built))
    # A feature may gain weights: a frozen backbone that is now fine-tuned.
    gained = {name for name in wanted.keys() - found.keys() if name.startswith("feature.")}
    if wrong := sorted({name for name, _ in found.items() ^ wanted.items()} - gained):
        raise ZooError(f"These options change the shapes of {some(wrong, 3)}. {REMEDY}")


def identity(base: LoadedModel) -> str:
    """Name the model by its content, so that a run resumes only from the same one."""
    return digest([folder.weights_hash(base.network.state_dict()), base.vocabulary.words])[:12]


def inherit_terms(config: Config, base: LoadedModel, relation: str = TUNED) -> Config:
    """The new card must still credit the old data, whose terms and caveats go with the weights."""
    old = privacy.without_private_names(base.config).about
    line = privacy.origin(relation, old)
    config = config.naming(*old.public_names)
    shared = privacy.shared_words(base.config, base.vocabulary)
    lineage = (line, *old.lineage)
    return config.described(
        license=old.license, lineage=lineage, seen=old.seen, shared_words=shared
    )


def inherit_abstention(config: Config, base: LoadedModel, samples: Sequence[Sample]) -> Config:
    """Doubt as the parent does, until a calibration knows better, and claim no precision.

    Its facts go if their lexicon does not read the new captions: the model could never speak.
    """
    speaker, facts = base.speaker(), None
    if speaker and reads_most(speaker.lexicon, samples):
        facts = speaker.inherited()
    kept = {"min_confidence": base.config.min_confidence, "facts": facts}
    return config.model_copy(update=kept)


def inherit_licence(base: LoadedModel, out: Path) -> None:
    if base.path and (file := folder.member(base.path, folder.LICENSE)).exists():
        write_bytes(out / file.name, file.read_bytes())


@torch.no_grad()
def inherit_weights(network: Model, base: LoadedModel, samples: Sequence[Sample]) -> None:
    """Copy each old tensor into the leading block of the new one. New words and labels come last.

    The encoder is not prepared again: what it chose then is what its weights have learned to read.
    """
    old, new = _weights(base), network.state_dict()
    grown = [name for name in new if name not in old or old[name].shape != new[name].shape]
    if any(name.startswith("feature.") for name in grown):
        network.feature.prepare(samples)
    for name, tensor in old.items():
        block = new[name][tuple(map(slice, tensor.shape))] if name in new else None
        if block is None or block.shape != tensor.shape:
            raise ZooError(
                f"The model's {name} cannot grow to fit this data. Train without --init."
            )
        block.copy_(tensor)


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
    if not (changes and _has_learned(base)):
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
