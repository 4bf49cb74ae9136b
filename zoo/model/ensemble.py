"""Several models that answer as one."""

import copy
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Annotated, Any, Self, cast

import torch
from pydantic import Field
from torch import Tensor, nn

from zoo import limits
from zoo._util.documents import optional
from zoo.data.batches import Batch, Item, Neighbour, embed
from zoo.data.sample import Sample
from zoo.data.scene import Fact
from zoo.errors import ZooError
from zoo.facts.beliefs import UNNAMED, Beliefs
from zoo.interfaces import (
    Answer,
    Candidate,
    Decoder,
    Feature,
    Features,
    Look,
    Memory,
    Model,
    Tensors,
)
from zoo.model import devices
from zoo.model.network import Network, answer_from, build, candidates_in, teacher_forced
from zoo.model.search import log_probabilities
from zoo.model.search import search as find
from zoo.recipe import Parts, Search
from zoo.text import TextRules, Vocabulary


class Member(Parts):
    """What builds one member. Its weights lie among the ensemble's."""

    text: TextRules
    words: tuple[str, ...]
    spellings: dict[str, str] = optional({})


def _mean(log_p: Sequence[Tensor]) -> Tensor:
    """Return the logarithm of the mean probability."""
    return torch.stack(list(log_p)).logsumexp(0) - math.log(len(log_p))


def _chance(beliefs: Beliefs, fact: Fact) -> float:
    """A member that does not weigh "an instrument" is as sure of one as of its likeliest."""
    if fact == UNNAMED and fact not in beliefs:
        return max((chance for own, chance in beliefs.items() if own.instrument), default=0.0)
    return beliefs.get(fact, 0.0)


def _joined(parts: Sequence[Tensors]) -> Tensors:
    return {f"{i}/{name}": value for i, part in enumerate(parts) for name, value in part.items()}


def _part(tensors: Tensors, index: int) -> Tensors:
    prefix = f"{index}/"
    return {k.removeprefix(prefix): value for k, value in tensors.items() if k.startswith(prefix)}


class _MeanDecoder(Decoder):
    """Steps every member's decoder. Words are numbered as the first member numbers them."""

    def __init__(self, networks: Sequence[Network]) -> None:
        super().__init__()
        self._networks, self._orders = networks, []
        for network in networks:
            places = {word: place for place, word in enumerate(network.vocabulary.words)}
            order = [places[word] for word in networks[0].vocabulary.words]
            self._orders.append(torch.tensor(order, device=network.device))

    def start(self, memory: Memory) -> tuple[Tensors, Tensors]:
        raise NotImplementedError("Each member has a memory of its own: call start_all.")

    def start_all(self, features: Sequence[Features]) -> tuple[Tensors, Tensors]:
        started = (n.start(f) for n, f in zip(self._networks, features, strict=True))
        contexts, states = zip(*started, strict=True)
        return _joined(contexts), _joined(states)

    def forward(self, tokens: Tensor, context: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        steps, states = [], []
        for i, (network, order) in enumerate(zip(self._networks, self._orders, strict=True)):
            logits, after = network.decoder(order[tokens], _part(context, i), _part(state, i))
            steps.append(log_probabilities(logits, 0, min_length=0)[..., order])
            states.append(after)
        return _mean(steps), _joined(states)


class Ensemble(Model):
    """Networks with the same words average each step. Other members rescore whole sentences."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        *,
        members: Annotated[tuple[Member, ...], Field(min_length=2, max_length=limits.MEMBERS)],
        watcher: Annotated[int, Field(ge=0)] = 0,
    ) -> None:
        """`watcher` is the member whose view of a picture tells whether it is unfamiliar."""
        super().__init__(vocabulary)
        built = [build(m, Vocabulary(m.words, m.text, m.spellings)) for m in members]
        for model in built:
            if type(model).log_probabilities is Model.log_probabilities:
                raise ZooError(
                    f"{type(model).__name__} gives no probabilities for sentences, so it cannot "
                    "join an ensemble."
                )
        self.members, self._watcher = nn.ModuleList(built), range(len(built))[watcher]
        self.feature = self._reading = JointFeature([model.feature for model in built])
        self._stepwise = all(
            isinstance(model, Network)
            and (member.text, set(member.words)) == (members[0].text, set(members[0].words))
            for member, model in zip(members, built, strict=True)
        )

    @property
    def _models(self) -> list[Model]:
        return cast(list[Model], list(self.members))

    @property
    def signature(self) -> str:
        own = f"{'mean' if self._stepwise else 'rescored'}({len(self.members)})"
        return ",".join(filter(None, (own, *(model.signature for model in self._models))))

    def consulted(self) -> Sequence[Any]:
        return [other for model in self._models for other in model.consulted()]

    def in_precision(self, name: str) -> tuple[Self, str]:
        running, used = zip(*(devices.running(m, name) for m in self._models), strict=True)
        fast = copy.copy(self)
        fast._modules = self._modules | {"members": nn.ModuleList(running)}
        fast.feature = fast._reading = JointFeature([model.feature for model in running])
        return fast, next((precision for precision in used if precision != "fp32"), "fp32")

    def _started(self, batch: Batch) -> tuple[Decoder, Tensors, Tensors, list[Features]]:
        networks = cast(list[Network], self._models)
        features = list(map(Network.features, networks, self._reading.split(batch, self.device)))
        decoder = _MeanDecoder(networks)
        return decoder, *decoder.start_all(features), features

    def answer(
        self, batch: Batch, search: Search, count: int, generator: torch.Generator | None
    ) -> list[Answer]:
        if not self._stepwise:
            return list(self._rescored(batch, search, count, generator))
        decoder, context, state, features = self._started(batch)
        found = find(decoder, context, state, search, generator, count)
        return [
            self._agreed(candidates, [answer_from(own, row, ()) for own in features])
            for row, candidates in enumerate(candidates_in(found, self._models[0].vocabulary))
        ]

    def _rescored(
        self, batch: Batch, search: Search, count: int, generator: torch.Generator | None
    ) -> Iterator[Answer]:
        asked = list(zip(self._models, self._reading.split(batch, self.device), strict=True))
        wanted = count if search.sample else max(count, search.beam)
        said = [model.answer(own, search, wanted, generator) for model, own in asked]
        rows = list(zip(*said, strict=True))
        pools = [self._pool(answers, search, count, generator) for answers in rows]
        most = max(map(len, pools))
        texts = [[candidate.text for candidate in (pool * most)[:most]] for pool in pools]
        scores = torch.stack([m.log_probabilities(own, texts).float().sum(-1) for m, own in asked])
        for row, (answers, pool) in enumerate(zip(rows, pools, strict=True)):
            for member, answer in enumerate(answers):
                # A member's own figure stands, since a sentence that was cut off has no end.
                own = {c.text: c.log_probability for c in answer.candidates}
                for place, candidate in enumerate(pool):
                    if candidate.text in own:
                        scores[member, row, place] = own[candidate.text]
            means = _mean(scores[:, row].unbind()).tolist()
            found = [replace(c, log_probability=p) for c, p in zip(pool, means, strict=False)]
            if not search.sample:
                found.sort(key=lambda c: -c.log_probability / c.length**search.length_penalty)
            yield self._agreed(found[:count], answers)

    def _pool(
        self,
        answers: Sequence[Answer],
        search: Search,
        count: int,
        generator: torch.Generator | None,
    ) -> list[Candidate]:
        """Return every member's sentences, or for each draw that of a member chosen by lot."""
        if not search.sample:
            return list({c.text: c for answer in answers for c in answer.candidates}.values())
        lots = torch.randint(len(answers), (count,), generator=generator, device=self.device)
        drawn = (answers[member].candidates for member in lots.tolist())
        return [own[place % len(own)] for place, own in enumerate(drawn)]

    def _agreed(self, candidates: Sequence[Candidate], answers: Sequence[Answer]) -> Answer:
        beliefs: dict[Fact, float] | None = None
        held = [answer.beliefs for answer in answers if answer.beliefs is not None]
        if len(held) == len(answers):
            facts = dict.fromkeys(fact for own in held for fact in own)
            beliefs = {fact: fmean(_chance(own, fact) for own in held) for fact in facts}
        objects = next((a.objects for a in answers if a.objects is not None), None)
        appearance, foreign = answers[self._watcher].appearance, any(a.foreign for a in answers)
        return Answer(candidates, objects, beliefs, appearance, foreign=foreign)

    def log_probabilities(self, batch: Batch, sentences: Sequence[Sequence[str]]) -> Tensor:
        """Members with different tokens give one figure for the whole sentence: T is 1."""
        if self._stepwise:
            decoder, context, state, _ = self._started(batch)
            return teacher_forced(decoder, context, state, self._models[0].vocabulary, sentences)
        asked = zip(self._models, self._reading.split(batch, self.device), strict=True)
        return _mean([m.log_probabilities(b, sentences).float().sum(-1, True) for m, b in asked])

    def look(self, batch: Batch, sentence: str) -> Look:
        return self._models[0].look(self._reading.split(batch, self.device)[0], sentence)


Key = str | tuple[int, int]
"""An embedding's cache key, or else a member's place and the id() of a sample."""


class JointFeature(Feature):
    """Stands for the first member's feature, which so gets the threads and the cache.

    The others read in `split`. Features that name an embedding alike compute it once.
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        super().__init__()
        self._features = tuple(features)  # Not as modules: their weights are the members'.
        if len(tracks := sorted({feature.track for feature in features})) > 1:
            raise ZooError(
                f"The members are on different tracks ({' and '.join(tracks)}). Choose models "
                "that read the same input."
            )
        if len(reaches := {f.neighbours for f in features if f.neighbours}) > 1:
            raise ZooError("The members ask for different neighbouring frames. They must agree.")
        self.neighbours = next(iter(reaches), None)
        self.reads = " and ".join(dict.fromkeys(feature.reads for feature in features))
        suffixes = frozenset.intersection(*(feature.suffixes for feature in features))
        vars(self).update(track=tracks[0], suffixes=suffixes)
        self._recent: dict[Key, Neighbour] = {}

    def instrument_labels(self) -> Collection[str] | None:
        each = [feature.instrument_labels() for feature in self._features]
        return None if None in each else {label for own in each for label in own or ()}

    def check(self, sample: Sample) -> None:
        for feature in self._features:
            feature.check(sample)

    def read(self, sample: Sample) -> Tensor | None:
        return self._features[0].read(sample)

    def embed_each(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        return self._features[0].embed_each(inputs)

    def cache_key(self, sample: Sample) -> str | None:
        return self._features[0].cache_key(sample)

    def forward(self, samples: Sequence[Sample], embedded: Sequence[Tensor | None]) -> Features:
        raise ZooError("An ensemble has no tokens of its own.")

    def split(self, batch: Batch, device: torch.device) -> list[Batch]:
        """Return each member's batch. Frames that the last batch held are not embedded again."""
        known: dict[Key, Neighbour] = {}
        batches = []
        for member, feature in enumerate(self._features):
            windows = [
                [frame for frame in window if feature.neighbours or frame.offset == 0]
                for window in batch.windows
            ]
            frames = {id(frame.sample): frame for window in windows for frame in window}
            # A kept frame holds its sample, which keeps that id() its own.
            keys = {i: feature.cache_key(f.sample) or (member, i) for i, f in frames.items()}
            fresh = {keys[i]: frame for i, frame in frames.items() if keys[i] not in known}
            if member:
                known |= {key: self._recent[key] for key in fresh if key in self._recent}
                fresh = {key: frame for key, frame in fresh.items() if key not in known}
                items = [Item(f.sample, feature.read(f.sample)) for f in fresh.values()]
                found = zip(fresh.items(), embed(feature, items, device), strict=True)
                fresh = {key: frame._replace(embedded=tensor) for (key, frame), tensor in found}
            known |= fresh
            near = [
                [f._replace(embedded=known[keys[id(f.sample)]].embedded) for f in window]
                for window in windows
            ]
            own = [next(f.embedded for f in window if f.offset == 0) for window in near]
            batches.append(Batch(batch.samples, own, near))
        self._recent = known if self.neighbours else {}
        return batches
