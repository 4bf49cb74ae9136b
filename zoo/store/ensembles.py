"""The folder of an ensemble, made from its members."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from zoo import limits, registry
from zoo.errors import ZooError
from zoo.facts.records import pooled
from zoo.files import write_bytes
from zoo.model import familiarity
from zoo.model.config import About, Config
from zoo.model.ensemble import Member
from zoo.model.joint_reading import JointFeature
from zoo.model.loaded import LoadedModel
from zoo.recipe import FIELDS, Component
from zoo.store import contents, folder, foreign, privacy, saving

T = TypeVar("T")


def check_count(members: int) -> None:
    if not 2 <= members <= limits.MEMBERS:
        raise ZooError(f"An ensemble has from 2 to {limits.MEMBERS} members, not {members}.")


def _common(values: Sequence[T], otherwise: T) -> T:
    return values[0] if all(value == values[0] for value in values) else otherwise


def _about(models: Sequence[LoadedModel]) -> About:
    """The card credits every member's data, and the weights have seen all that any has."""
    each = [privacy.without_private_names(model.config).about for model in models]
    feature = JointFeature([model.feature for model in models])
    lineage = [line for about in each for line in (privacy.origin("Holds", about), *about.lineage)]
    data = _common([about.data for about in each], "")
    return About(
        name="ensemble",
        description=f"An ensemble of {', '.join(about.name or 'a model' for about in each)}.",
        track=feature.track,
        reads=feature.reads,
        suffixes=tuple(sorted(feature.suffixes)),
        license=_common([about.license for about in each], "other"),
        data=data,
        public_names=tuple(dict.fromkeys(name for about in each for name in about.public_names)),
        caveats=tuple(dict.fromkeys(line for about in each for line in about.caveats)),
        lineage=tuple(dict.fromkeys(lineage)),
        example=each[0].example,
        lexicon=_common([about.lexicon for about in each], None),
        samples=max(about.samples for about in each),
        seed=each[0].seed,
        seen=tuple(dict.fromkeys(record for about in each for record in about.seen)),
    )


def _member(model: LoadedModel) -> dict[str, object]:
    kept = model.config.model_dump(mode="json", include={*FIELDS.values(), "text"})
    known = model.vocabulary
    return Member(**kept, words=known.words, spellings=dict(known.spellings)).model_dump(
        mode="json"
    )


def join(models: Sequence[LoadedModel]) -> Path:
    """Write the ensemble to the cache, under a name that its contents decide."""
    configs, first = [model.config for model in models], models[0]
    watcher = next((place for place, own in enumerate(configs) if own.familiarity), 0)
    weights = {}
    for place, model in enumerate(models):
        for name, tensor in model.network.state_dict().items():
            if name.partition(".")[0] != familiarity.KEY:
                weights[f"members.{place}.{name}"] = tensor
            elif place == watcher:
                weights[name] = tensor
    entry = registry.find("whole-model", registry.default("ensemble"))
    longest = max(model.search().max_length or 0 for model in models)
    options = {"members": list(map(_member, models)), "watcher": watcher}
    config = Config(
        model=Component(name=entry.name, **options),
        text=first.config.text,
        search=first.config.search.changed(max_length=longest),
        min_confidence=max(own.min_confidence for own in configs),
        facts=pooled([own.facts for own in configs]),
        familiarity=configs[watcher].familiarity,
        distributions={"whole-model": entry.source},
        about=_about(models),
    )
    path = foreign.made_folder([config.model_dump(mode="json"), folder.weights_hash(weights)])
    files = [contents.member(model.path, contents.LICENSE) for model in models if model.path]
    if terms := dict.fromkeys(file.read_bytes() for file in files if file.exists()):
        write_bytes(path / contents.LICENSE, b"\n".join(terms))
    for file in contents.examples(first.path) if first.path else ():
        write_bytes(path / file.name, file.read_bytes())
    saving.write(path, config, first.vocabulary, weights)
    return path
