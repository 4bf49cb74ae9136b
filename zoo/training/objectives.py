"""What a phase minimises. Each objective is written once, against `Model`.

To add one, give it a `Phase` record in zoo/recipe.py, a class here and a case in `objective_for`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from zoo.data.batches import Item, assemble, embed
from zoo.data.sample import Sample
from zoo.interfaces import Model, Reward, Tensors
from zoo.model.loaded import LoadedModel
from zoo.recipe import FeaturePhase, Phase, SCSTPhase, Search, XEPhase
from zoo.text import END_WORD, TextRules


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


def objective_for(phase: Phase, model: LoadedModel, samples: Sequence[Sample]) -> Objective:
    match phase:
        case FeaturePhase():
            return FeatureLoss()
        case XEPhase():
            return CrossEntropy(phase, model.network)
        case SCSTPhase():
            return SelfCritical(phase, model.vocabulary.rules, model.search(), samples)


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

    def __init__(self, phase: XEPhase, model: Model) -> None:
        self._phase, self._length = phase, model.target_length

    def weight(self, sample: Sample) -> int:
        return sum(map(self._length, sample.references))

    def __call__(self, model: Model, items: Sequence[Item], epoch: int) -> Loss:
        phase, batch = self._phase, assemble(model.feature, items, model.device)
        chance = phase.scheduled_sampling * epoch / max(phase.epochs - 1, 1)
        own_words = chance if phase.scheduled_sampling else None
        loss, named = model.reference_loss(batch, phase.label_smoothing, own_words)
        return Loss(loss, {"loss": loss.detach()}, named)


class SelfCritical:
    """-(r - b) sum_t log p(y_t), for the model's own sentences y (Rennie et al. 2017)."""

    dropout = False

    def __init__(
        self, phase: SCSTPhase, rules: TextRules, search: Search, training: Sequence[Sample]
    ) -> None:
        self._phase = phase
        self._search = Search(
            beam=phase.candidates,
            sample=phase.baseline != "beam-mean",
            length_penalty=search.length_penalty,
            min_length=search.min_length,
            max_length=search.max_length,
        )
        self._samples = {sample.id: with_end(sample, rules) for sample in training}
        references = [sample.references for sample in self._samples.values()]
        self._rewards: list[tuple[float, Reward]] = [
            (term.weight, term.create("reward", references)) for term in phase.reward
        ]

    def weight(self, sample: Sample) -> int:
        return self._phase.candidates

    def rewards(self, sentences: Sequence[str], samples: Sequence[Sample]) -> Tensor:
        """Return the weighted sum of the rewards of each sample's sentences. [B, K]."""
        count = len(sentences) // len(samples)
        owners = [self._samples[sample.id] for sample in samples for _ in range(count)]
        total = torch.zeros(len(sentences), dtype=torch.float64)
        for weight, reward in self._rewards:
            total += weight * torch.tensor(reward(sentences, owners), dtype=torch.float64)
        return total.view(len(samples), count)

    def __call__(self, model: Model, items: Sequence[Item], epoch: int) -> Loss:
        count, baseline = self._phase.candidates, self._phase.baseline
        batch = assemble(model.feature, items, model.device)
        sentences, log_p, named = model.rollouts(batch, self._search, count, baseline == "greedy")
        rewards = self.rewards(sentences, batch.samples)
        advantage = advantages(rewards, baseline).float().to(log_p.device)
        loss = -(advantage * log_p).sum()
        reward = rewards[:, -count:].sum().float().to(loss.device)
        logged = {"loss": loss.detach(), "reward": reward, "advantage": advantage.abs().sum()}
        return Loss(loss, logged, named)


def with_end(sample: Sample, rules: TextRules) -> Sample:
    """Tokenise the references for a reward. Counting the end makes a broken-off sentence lose."""
    references = (" ".join([*rules.words(text), END_WORD]) for text in sample.references)
    return replace(sample, references=tuple(references))


def advantages(rewards: Tensor, baseline: str) -> Tensor:
    """Subtract the baseline from rewards [B, K]. With `greedy`, it is the first column."""
    # Measured from the first column, equal rewards give an advantage of exactly zero.
    relative = rewards - rewards[:, :1]
    if baseline == "greedy":
        return relative[:, 1:]
    centred = relative - relative.mean(1, keepdim=True)
    count = rewards.shape[1]
    return centred if baseline == "beam-mean" else centred * count / (count - 1)
