"""Feature, encoder and decoder, joined into a model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.data.batches import Batch, Item, assemble
from zoo.errors import ZooError, some
from zoo.interfaces import RELATION, Decoder, Encoder, Feature, Features, Tensors
from zoo.interfaces.answers import Answer, Candidate
from zoo.interfaces.whole import Look, Model, NoAttention, Rollouts, without_gradients
from zoo.model.search import Found, beam_search, draw, for_sentences, log_probabilities, roll_out
from zoo.model.search import search as find
from zoo.nn import masked_mean
from zoo.recipe import Parts, Search
from zoo.text import END, PAD, START, Vocabulary


def shifted(targets: Tensor) -> Tensor:
    """Return the inputs from which the targets are predicted. [B, K, T]."""
    return F.pad(targets[..., :-1], (1, 0), value=START)


def appearance_of(found: Features, feature: Feature) -> Tensor | None:
    """Return what pictures look like as a whole: the feature's own account, or the mean token."""
    if found.appearance is None and feature.track == "image":
        return masked_mean(found.tokens.float(), found.mask.to(found.tokens.device))
    return found.appearance


def build(parts: Parts, vocabulary: Vocabulary) -> Model:
    """Return the untrained model that a recipe or a config names."""
    if parts.model:
        whole: Model = parts.model.create("whole-model", vocabulary)
        return whole
    names = parts.parts
    feature: Feature = names["feature"].create("feature")
    encoder: Encoder = names["encoder"].create("encoder", feature.channels)
    if lacking := encoder.needs - feature.provides:
        raise ZooError(
            f"The encoder {names['encoder'].name!r} needs {' and '.join(sorted(lacking))}, which "
            f"the feature {names['feature'].name!r} does not give. Use a scene-graph feature."
        )
    decoder = names["decoder"].create("decoder", len(vocabulary), encoder.shape)
    return Network(vocabulary, feature, encoder, decoder)


def candidates_in(found: Found, vocabulary: Vocabulary) -> list[list[Candidate]]:
    """Return each sample's sentences, without the empty places."""
    rows = []
    for sentences, scores in zip(
        found.tokens.tolist(), found.log_probability.tolist(), strict=True
    ):
        best, *others = (
            Candidate(vocabulary.decode(ids), score, len(ids) - ids.count(PAD), END not in ids)
            for ids, score in zip(sentences, scores, strict=True)
        )
        rows.append([best, *(other for other in others if other.length)])
    return rows


def answer_from(features: Features, row: int, candidates: Sequence[Candidate]) -> Answer:
    """Put beside one sample's candidates what the feature saw in it."""
    return Answer(
        candidates,
        features.objects[row] if features.objects else None,
        features.beliefs[row] if features.beliefs else None,
        None if features.appearance is None else features.appearance[row],
        None if features.cues is None else features.cues[row],
        features.foreign is not None and bool(features.foreign[row]),
    )


def teacher_forced(
    decoder: Decoder,
    context: Tensors,
    state: Tensors,
    vocabulary: Vocabulary,
    sentences: Sequence[Sequence[str]],
) -> Tensor:
    """Return the log-probability of each token of K sentences a sample. [B, K, T]."""
    rows = [[vocabulary.ids(sentence) for sentence in row] for row in sentences]
    longest = 1 + max(len(ids) for row in rows for ids in row)
    padded = [[[*ids, END] + [PAD] * (longest - len(ids) - 1) for ids in row] for row in rows]
    targets = torch.tensor(padded, device=next(iter((state or context).values())).device)
    logits, _ = decoder(shifted(targets), context, for_sentences(state, targets.shape[1]))
    return of_tokens(logits, targets, min_length=1)


def of_tokens(logits: Tensor, tokens: Tensor, min_length: int) -> Tensor:
    """Return each token's log-probability under the search's bans, and 0 for padding. [B, K, T]."""
    log_p = log_probabilities(logits, 0, min_length).gather(-1, tokens[..., None])[..., 0]
    return log_p.masked_fill(tokens == PAD, 0)


def _blocks(references: Sequence[Sequence[list[int]]]) -> list[Tensor]:
    """Return all references as [B, K, T], or as two such blocks if that saves much padding."""
    rows = [sorted(row, key=len, reverse=True) for row in references]
    count = max(map(len, rows))
    rows = [row + [[]] * (count - len(row)) for row in rows]
    lengths = [max(len(row[k]) for row in rows) for k in range(count)]
    padded = torch.tensor([[s + [PAD] * (lengths[0] - len(s)) for s in row] for row in rows])
    cut = max(range(count), key=lambda k: (count - k) * (lengths[0] - lengths[k]))
    if (count - cut) * (lengths[0] - lengths[cut]) < 0.12 * count * lengths[0]:
        return [padded]
    return [padded[:, :cut], padded[:, cut:, : lengths[cut]]]


@torch.no_grad()
def with_own_words(
    decoder: Decoder, inputs: Tensor, context: Tensors, state: Tensors, chance: float
) -> Tensor:
    """Scheduled sampling (Bengio et al. 2015): swap input words for the model's own draws."""
    inputs, options = inputs.clone(), Search()
    swap = torch.rand(inputs.shape, device=inputs.device) < chance
    for position in range(1, inputs.shape[-1]):
        logits, state = decoder(inputs[..., position - 1 : position], context, state)
        own = draw(log_probabilities(logits, 0, min_length=1)[:, :, 0], options)
        inputs[..., position] = torch.where(swap[..., position], own, inputs[..., position])
    return inputs


class Network(Model):
    def __init__(
        self, vocabulary: Vocabulary, feature: Feature, encoder: Encoder, decoder: Decoder
    ) -> None:
        super().__init__(vocabulary)
        self.feature, self.encoder, self.decoder = feature, encoder, decoder
        self._targets: dict[str, list[int]] = {}

    def start_epoch(self, epoch: int) -> None:
        self.encoder.start_epoch(epoch)

    def features(self, batch: Batch | Sequence[Item]) -> Features:
        if not isinstance(batch, Batch):
            batch = assemble(self.feature, batch, self.device)
        found = self.feature.of_batch(batch)
        moved = found.to(self.device, self._anchor.dtype)
        return replace(moved, samples=batch.samples, appearance=appearance_of(found, self.feature))

    def start(self, features: Features) -> tuple[Tensors, Tensors]:
        """Encode once, for any number of sentences."""
        return self.decoder.start(self.encoder(features))

    def answer(
        self, batch: Batch, search: Search, count: int, generator: torch.Generator | None
    ) -> list[Answer]:
        features = self.features(batch)
        found = find(self.decoder, *self.start(features), search, generator, count)
        said = candidates_in(found, self.vocabulary)
        return [answer_from(features, row, candidates) for row, candidates in enumerate(said)]

    def log_probabilities(self, batch: Batch, sentences: Sequence[Sequence[str]]) -> Tensor:
        """As the search counts them, so a sentence with a word that it cannot write gets -inf."""
        context, state = self.start(self.features(batch))
        return teacher_forced(self.decoder, context, state, self.vocabulary, sentences)

    def look(self, batch: Batch, sentence: str) -> Look:
        features, ids = self.features(batch), self.vocabulary.written_ids(sentence)
        # The step that reads word t - 1 is the one that chose word t.
        before = torch.tensor([[[START, *ids[:-1]]]], device=self.device)
        weights = self.decoder.attention(before, *self.start(features))
        if weights is None:
            return super().look(batch, sentence)
        if features.boxes is None:
            raise NoAttention(
                "its feature does not say where its tokens lie. Use a model that reads a grid or "
                "a scene graph."
            )
        real, links = features.mask[0], None
        if features.kinds is not None and features.adjacency is not None:
            joined = features.adjacency[0][real][:, real]
            relations = (features.kinds[0][real] == RELATION).nonzero()[:, 0].tolist()
            links = {node: joined[node].nonzero()[:, 0].tolist() for node in relations}
        words = [self.vocabulary.words[token] for token in ids]
        return Look(words, weights[0, 0, : len(ids)][:, real], features.boxes[0][real], links)

    def prepare_encoder(self, batches: Iterable[Batch]) -> None:
        self.encoder.prepare(map(self.features, batches))

    def appearances(self, batch: Batch, search: Search) -> list[Tensor]:
        found = self.features(batch).appearance
        return [] if found is None else list(found)

    def _target(self, reference: str) -> list[int]:
        if reference not in self._targets:
            self._targets[reference] = self.vocabulary.encode(reference)
        return self._targets[reference]

    def target_length(self, reference: str) -> int:
        return len(self._target(reference))

    def _start_with_losses(self, batch: Batch) -> tuple[Tensors, Tensors, Tensors]:
        features = self.features(batch)
        memory = self.encoder(features)
        if twice := features.losses.keys() & memory.losses.keys():
            raise ZooError(f"The feature and the encoder both have a loss named {some(twice)}.")
        return *self.decoder.start(memory), features.losses | memory.losses

    def reference_loss(
        self, batch: Batch, label_smoothing: float, own_words: float | None
    ) -> tuple[Tensor, Tensors]:
        context, first, named = self._start_with_losses(batch)
        rows = [list(map(self._target, sample.references)) for sample in batch.samples]
        losses, own = [], dict[str, Tensor]()
        for block in _blocks(rows):
            targets = block.to(self.device)
            inputs, state = shifted(targets), for_sentences(first, targets.shape[1])
            if own_words:
                with without_gradients():
                    inputs = with_own_words(self.decoder, inputs, context, state, own_words)
            real = targets != PAD
            logits, added = self.decoder.with_losses(inputs, real, context, state)
            for name, values in added.items():  # Each sample's mean over its references.
                counts = values.new_tensor([max(len(row), 1) for row in rows])
                means = values.masked_fill(~real.any(-1), 0).sum(1) / counts
                own[name] = own.get(name, 0) + means.sum()
            losses.append(
                F.cross_entropy(
                    logits[real].float(),
                    targets[real],
                    reduction="sum",
                    label_smoothing=label_smoothing,
                )
            )
        if twice := named.keys() & own.keys():
            raise ZooError(f"The decoder and another part both have a loss named {some(twice)}.")
        return torch.stack(losses).sum(), named | own

    def rollouts(self, batch: Batch, search: Search, count: int, greedy: bool) -> Rollouts:
        """The search and the scoring pass share one encoding, and one set of projected keys."""
        context, state, named = self._start_with_losses(batch)
        with without_gradients():
            if search.sample:
                found = roll_out(
                    self.decoder, context, state, search, greedy=int(greedy), sampled=count
                )
            else:
                found = beam_search(self.decoder, context, state, search, keep=count)
        words, rows = self.vocabulary.words, found.tokens.flatten(0, 1).tolist()
        sentences = [" ".join([words[i] for i in row if i != PAD]) for row in rows]
        tokens = found.tokens[:, -count:]
        logits, _ = self.decoder(shifted(tokens), context, for_sentences(state, tokens.shape[1]))
        return Rollouts(sentences, of_tokens(logits, tokens, search.min_length).sum(-1), named)
