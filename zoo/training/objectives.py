"""Cross-entropy and self-critical losses. Each is a sum over a batch, divided later."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from zoo.data.batches import Item, embed
from zoo.data.sample import Sample
from zoo.errors import ZooError, some
from zoo.interfaces import Decoder, Model, Reward, Tensors
from zoo.model.network import Network, shifted
from zoo.model.search import Found, beam_search, draw, for_sentences, log_probabilities, roll_out
from zoo.recipe import SCSTPhase, Search, XEPhase
from zoo.text import END_WORD, PAD, TextRules, Vocabulary


class Loss(NamedTuple):
    total: Tensor
    """Summed over the batch, and later divided by the samples' weights."""
    logged: Tensors
    named: Tensors
    """What the model's parts add. Later divided by the number of samples."""


class Objective(Protocol):
    dropout: bool

    def weight(self, sample: Sample) -> int:
        """Return the sample's part of the divisor. Any process can add these up for a batch."""

    def __call__(self, model: Model, items: Sequence[Item], epoch: int) -> Loss: ...


@contextmanager
def apart() -> Iterator[None]:
    """Compute without gradients, in the middle of a training step.

    Up to torch 2.10, autocast would reuse the weights that it cast here, which have no gradient.
    """
    with torch.no_grad():
        yield
    torch.clear_autocast_cache()


def encoded(model: Model, items: Sequence[Item]) -> tuple[Network, Tensors, Tensors, Tensors]:
    """Return the network, its decoder's context and first state, and the named losses."""
    assert isinstance(model, Network)
    features = model.features(items)
    memory = model.encoder(features)
    if twice := features.losses.keys() & memory.losses.keys():
        raise ZooError(f"The feature and the encoder both have a loss named {some(twice)}.")
    return model, *model.decoder.start(memory), features.losses | memory.losses


class FeatureLoss:
    dropout = True

    def weight(self, sample: Sample) -> int:
        return 1

    def __call__(self, model: Model, items: Sequence[Item], epoch: int) -> Loss:
        feature, tensors = model.feature, [item.tensor for item in items]
        if feature.learns_from_embeddings:
            tensors = embed(feature, items, model.device)
        inputs = [tensor.to(model.device) for tensor in tensors if tensor is not None]
        loss = feature.loss([item.sample for item in items], inputs)
        if isinstance(loss, Tensor):
            return Loss(loss, {"loss": loss.detach()}, {})
        return Loss(torch.zeros((), device=model.device), {}, loss)


class CrossEntropy:
    dropout = True

    def __init__(self, phase: XEPhase, vocabulary: Vocabulary) -> None:
        self._phase, self._vocabulary = phase, vocabulary
        self._encoded: dict[str, list[int]] = {}

    def _encode(self, sample: Sample) -> list[list[int]]:
        for sentence in sample.references:
            if sentence not in self._encoded:
                self._encoded[sentence] = self._vocabulary.encode(sentence)
        return [self._encoded[sentence] for sentence in sample.references]

    def weight(self, sample: Sample) -> int:
        return sum(map(len, self._encode(sample)))

    def _targets(self, samples: Sequence[Sample]) -> list[Tensor]:
        """Return all references as [B, K, T], or as two such blocks if that saves much padding."""
        rows = [sorted(self._encode(sample), key=len, reverse=True) for sample in samples]
        count = max(map(len, rows))
        rows = [row + [[]] * (count - len(row)) for row in rows]
        lengths = [max(len(row[k]) for row in rows) for k in range(count)]
        padded = torch.tensor([[s + [PAD] * (lengths[0] - len(s)) for s in row] for row in rows])
        cut = max(range(count), key=lambda k: (count - k) * (lengths[0] - lengths[k]))
        if (count - cut) * (lengths[0] - lengths[cut]) < 0.12 * count * lengths[0]:
            return [padded]
        return [padded[:, :cut], padded[:, cut:, : lengths[cut]]]

    def __call__(self, model: Model, items: Sequence[Item], epoch: int) -> Loss:
        network, context, first, named = encoded(model, items)
        chance = self._phase.scheduled_sampling * epoch / max(self._phase.epochs - 1, 1)
        losses, own = [], dict[str, Tensor]()
        for block in self._targets([item.sample for item in items]):
            targets = block.to(network.device)
            inputs, state = shifted(targets), for_sentences(first, targets.shape[1])
            if chance > 0:
                with apart():
                    inputs = with_own_words(network.decoder, inputs, context, state, chance)
            real = targets != PAD
            logits, added = network.decoder.with_losses(inputs, real, context, state)
            for name, values in added.items():
                own[name] = own.get(name, 0) + _over_samples(values, real.any(-1), items)
            losses.append(
                F.cross_entropy(
                    logits[real].float(),
                    targets[real],
                    reduction="sum",
                    label_smoothing=self._phase.label_smoothing,
                )
            )
        if twice := named.keys() & own.keys():
            raise ZooError(f"The decoder and another part both have a loss named {some(twice)}.")
        loss = torch.stack(losses).sum()
        return Loss(loss, {"loss": loss.detach()}, named | own)


def _over_samples(values: Tensor, real: Tensor, items: Sequence[Item]) -> Tensor:
    """Add up each sample's mean over its references, of which these are some. [B, K] -> []."""
    counts = values.new_tensor([max(len(item.sample.references), 1) for item in items])
    return (values.masked_fill(~real, 0).sum(1) / counts).sum()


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


def with_end(sample: Sample, rules: TextRules) -> Sample:
    """Tokenise the references for a reward. Counting the end makes a broken-off sentence lose."""
    references = (" ".join([*rules.words(text), END_WORD]) for text in sample.references)
    return replace(sample, references=tuple(references))


def policy_loss(logits: Tensor, tokens: Tensor, advantage: Tensor, min_length: int) -> Tensor:
    """Return -(r - b) sum_t log p(y_t), up to and including the end, with the search's bans."""
    log_p = log_probabilities(logits, 0, min_length).gather(-1, tokens[..., None])[..., 0]
    return -(advantage * log_p.masked_fill(tokens == PAD, 0).sum(-1)).sum()


class SelfCritical:
    dropout = False

    def __init__(
        self, phase: SCSTPhase, vocabulary: Vocabulary, search: Search, training: Sequence[Sample]
    ) -> None:
        self._phase, self._vocabulary = phase, vocabulary
        self._search = Search(
            beam=phase.candidates,
            length_penalty=search.length_penalty,
            min_length=search.min_length,
            max_length=search.max_length,
        )
        self._samples = {sample.id: with_end(sample, vocabulary.rules) for sample in training}
        references = [sample.references for sample in self._samples.values()]
        self._rewards: list[tuple[float, Reward]] = [
            (term.weight, term.create("reward", references)) for term in phase.reward
        ]

    def weight(self, sample: Sample) -> int:
        return self._phase.candidates

    def rewards(self, tokens: Tensor, samples: Sequence[Sample]) -> Tensor:
        """Return the weighted sum of the rewards of each sentence. [B, K, T] -> [B, K]."""
        words = self._vocabulary.words
        rows = tokens.flatten(0, 1).tolist()
        sentences = [" ".join([words[i] for i in row if i != PAD]) for row in rows]
        return self._rewarded(sentences, samples)

    def _rewarded(self, sentences: Sequence[str], samples: Sequence[Sample]) -> Tensor:
        count = len(sentences) // len(samples)
        owners = [self._samples[sample.id] for sample in samples for _ in range(count)]
        total = torch.zeros(len(sentences), dtype=torch.float64)
        for weight, reward in self._rewards:
            total += weight * torch.tensor(reward(sentences, owners), dtype=torch.float64)
        return total.view(len(samples), count)

    def _candidates(self, decoder: Decoder, context: Tensors, state: Tensors) -> Found:
        count, baseline = self._phase.candidates, self._phase.baseline
        if baseline == "beam-mean":
            return beam_search(decoder, context, state, self._search, keep=count)
        greedy = int(baseline == "greedy")
        return roll_out(decoder, context, state, self._search, greedy=greedy, sampled=count)

    def __call__(self, model: Model, items: Sequence[Item], epoch: int) -> Loss:
        # The search and the scoring pass share one encoding, and one set of projected keys.
        network, context, state, named = encoded(model, items)
        with apart():
            tokens = self._candidates(network.decoder, context, state).tokens
        rewards = self.rewards(tokens, [item.sample for item in items])
        advantage = advantages(rewards, self._phase.baseline).float().to(tokens.device)
        tokens = tokens[:, -self._phase.candidates :]
        logits, _ = network.decoder(shifted(tokens), context, for_sentences(state, tokens.shape[1]))
        loss = policy_loss(logits, tokens, advantage, self._search.min_length)
        return Loss(loss, self._logged(loss, rewards, advantage), named)

    def _logged(self, loss: Tensor, rewards: Tensor, advantage: Tensor) -> Tensors:
        reward = rewards[:, -self._phase.candidates :].sum().float().to(loss.device)
        return {"loss": loss.detach(), "reward": reward, "advantage": advantage.abs().sum()}


def advantages(rewards: Tensor, baseline: str) -> Tensor:
    """Subtract the baseline from rewards [B, K]. With `greedy`, it is the first column."""
    # Measured from the first column, equal rewards give an advantage of exactly zero.
    relative = rewards - rewards[:, :1]
    if baseline == "greedy":
        return relative[:, 1:]
    centred = relative - relative.mean(1, keepdim=True)
    count = rewards.shape[1]
    return centred if baseline == "beam-mean" else centred * count / (count - 1)
