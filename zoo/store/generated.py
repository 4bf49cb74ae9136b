"""Folders that are written to the cache at each load, for models that have none of their own.

Those are a plugin's whole model that needs no training, another library's model, and an ensemble.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from zoo import limits, registry
from zoo.errors import ZooError, warn
from zoo.facts.beliefs import pooled
from zoo.files import digest, write_bytes
from zoo.model import familiarity
from zoo.model.config import About, Config
from zoo.model.ensemble import JointFeature, Member
from zoo.model.loaded import LoadedModel
from zoo.model.network import build
from zoo.recipe import FIELDS, Component
from zoo.store import folder, privacy, saving
from zoo.text import SPECIAL_WORDS, Vocabulary

T = TypeVar("T")


def _place(key: object) -> Path:
    return folder.generated_root() / digest(key)[:12]


def _config(entry: registry.Entry, options: Mapping[str, Any], **about: str) -> Config:
    kind = entry.load()
    config = Config(
        model=Component(name=entry.name, **options).with_defaults("whole-model"),
        search=kind.default_search,
        distributions={"whole-model": entry.source},
    )
    return config.described(track=kind.track, **about)


def _written(key: str, config: Config, weights: Mapping[str, Any]) -> Path:
    path = _place(key)
    saving.write(path, config, Vocabulary(SPECIAL_WORDS, config.text), weights)
    return path


def ready_model(name: str) -> Path:
    """Write the folder of a registered whole model, as its plugin now builds it."""
    entry = registry.find("whole-model", name)
    if not entry.load().ready:
        raise ZooError(f"The whole model {name} has no weights yet. Train a recipe that names it.")
    config = _config(entry, {}, name=name, description=entry.summary)
    model = build(config, Vocabulary(SPECIAL_WORDS, config.text))
    return _written(name, config.described(reads=model.feature.reads), model.state_dict())


def adopted(source: str, path: Path) -> Path | None:
    """Offer another library's model to each plugin, and write a folder for the first taker."""
    for entry in registry.entries("whole-model") if folder.is_foreign(path) else ():
        try:
            kind = entry.load()
        except ZooError as error:
            warn(str(error))
            continue
        if (options := kind.adopt(source, path)) is not None:
            name = path.name if source == str(path) else source.rpartition("@")[0]
            config = _config(entry, options, name=name, description=f"{name}, as it was released.")
            return _written(source, config, {})
    return None


def check_members(members: int) -> None:
    if not 2 <= members <= limits.MEMBERS:
        raise ZooError(f"An ensemble has from 2 to {limits.MEMBERS} members, not {members}.")


def _common(values: Sequence[T], otherwise: T) -> T:
    return values[0] if all(value == values[0] for value in values) else otherwise


def _ensemble_about(models: Sequence[LoadedModel]) -> About:
    """The card credits every member's data, and the weights have seen all that any has."""
    each = [privacy.without_private_names(model.config).about for model in models]
    feature = JointFeature([model.feature for model in models])
    lineage = [line for about in each for line in (privacy.origin("Holds", about), *about.lineage)]
    data = _common([about.data for about in each], "")
    shared = {word for m in models for word in privacy.shared_words(m.config, m.vocabulary)}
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
        samples=max(about.samples for about in each),
        seed=each[0].seed,
        shared_words=tuple(sorted(shared)),
        seen=tuple(dict.fromkeys(record for about in each for record in about.seen)),
    )


def _member(model: LoadedModel) -> dict[str, object]:
    kept = model.config.model_dump(mode="json", include={*FIELDS.values(), "text"})
    known = model.vocabulary
    return Member(**kept, words=known.words, spellings=dict(known.spellings)).model_dump(
        mode="json"
    )


def ensemble(models: Sequence[LoadedModel]) -> Path:
    """Write the ensemble to the cache, under a name that its contents decide."""
    configs, first = [model.config for model in models], models[0]
    if any(model.phases for model in models):
        warn("An ensemble keeps no member's phase model. For phases and a note, load one alone.")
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
        facts=pooled([model.speaker() for model in models]),
        familiarity=configs[watcher].familiarity,
        distributions={"whole-model": entry.source},
        about=_ensemble_about(models),
    )
    each = [model.lexicon for model in models]
    words = config.facts.lexicon if config.facts else _common([w and w.file for w in each], None)
    config = config.with_lexicon(next((own for own in each if own and own.file == words), None))
    path = _place([config.model_dump(mode="json"), folder.weights_hash(weights)])
    files = [folder.member(model.path, folder.LICENSE) for model in models if model.path]
    if terms := dict.fromkeys(file.read_bytes() for file in files if file.exists()):
        write_bytes(path / folder.LICENSE, b"\n".join(terms))
    for file in folder.examples(first.path) if first.path else ():
        write_bytes(path / file.name, file.read_bytes())
    saving.write(path, config, first.vocabulary, weights)
    return path
