"""Feature, encoder and decoder, joined into a model."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.data.batches import Batch, Item, assemble
from zoo.errors import ZooError
from zoo.interfaces import RELATION, Decoder, Encoder, Feature, Features, Tensors
from zoo.interfaces.whole import Answer, Candidate, Look, Model, NoAttention
from zoo.model.search import Found, for_sentences, log_probabilities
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
    log_p = log_probabilities(logits, 0, min_length=1).gather(-1, targets[..., None])[..., 0]
    return log_p.masked_fill(targets == PAD, 0)


class Network(Model):
    def __init__(
        self, vocabulary: Vocabulary, feature: Feature, encoder: Encoder, decoder: Decoder
    ) -> None:
        super().__init__(vocabulary)
        self.feature, self.encoder, self.decoder = feature, encoder, decoder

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
