"""Each phase's objective, and the forms of them that need only a model's interface."""

from collections.abc import Sequence

import torch
from torch import Tensor

from zoo.data.batches import Item, assemble
from zoo.data.sample import Sample
from zoo.errors import ZooError
from zoo.interfaces import Candidate, Model
from zoo.model.loaded import LoadedModel
from zoo.model.network import Network
from zoo.recipe import FeaturePhase, Phase, XEPhase
from zoo.text import END_WORD, words
from zoo.training.objectives import (
    CrossEntropy,
    FeatureLoss,
    Loss,
    Objective,
    SelfCritical,
    advantages,
    apart,
)


def objective_for(phase: Phase, model: LoadedModel, samples: Sequence[Sample]) -> Objective:
    joined = isinstance(model.network, Network)
    if isinstance(phase, FeaturePhase):
        return FeatureLoss()
    if isinstance(phase, XEPhase):
        return CrossEntropy(phase, model.vocabulary) if joined else WholeCrossEntropy(phase)
    kind = SelfCritical if joined else WholeSelfCritical
    return kind(phase, model.vocabulary, model.search(), samples)


class WholeCrossEntropy:
    """Its divisor counts words, since only the model knows its tokens."""

    dropout = True

    def __init__(self, phase: XEPhase) -> None:
        if phase.label_smoothing or phase.scheduled_sampling:
            raise ZooError("A whole model takes no label_smoothing or scheduled_sampling.")

    def weight(self, sample: Sample) -> int:
        return sum(len(words(sentence)) + 1 for sentence in sample.references)

    def __call__(self, model: Model, items: Sequence[Item], epoch: int) -> Loss:
        rows = [item.sample.references for item in items]
        count = max(map(len, rows))
        real = torch.tensor([[k < len(row) for k in range(count)] for row in rows])
        filled = [(row * count)[:count] for row in rows]
        log_p = model.log_probabilities(assemble(model.feature, items, model.device), filled)
        loss = -log_p.float().sum(-1)[real.to(log_p.device)].sum()
        return Loss(loss, {"loss": loss.detach()}, {})


def _without_end(log_p: Tensor, cut: Tensor) -> Tensor:
    """Drop the last token of the sentences that were cut off: the model never chose to end them."""
    places = torch.arange(log_p.shape[-1], device=log_p.device)
    last = (places * (log_p != 0)).amax(-1, keepdim=True)
    return log_p.masked_fill((places == last) & (last > 0) & cut[..., None], 0)


class WholeSelfCritical(SelfCritical):
    def __call__(self, model: Model, items: Sequence[Item], epoch: int) -> Loss:
        batch = assemble(model.feature, items, model.device)
        count, baseline = self._phase.candidates, self._phase.baseline
        searches = [(self._search.changed(beam=1), 1)] * (baseline == "greedy")
        searches.append((self._search.changed(sample=baseline != "beam-mean"), count))
        rows: list[list[Candidate]] = [[] for _ in items]
        with apart():
            for search, n in searches:
                for row, answer in zip(rows, model.answer(batch, search, n, None), strict=True):
                    row += (list(answer.candidates) * n)[:n]
        sentences = [
            " ".join(self._vocabulary.rules.words(c.text) + [END_WORD] * (not c.truncated))
            for row in rows
            for c in row
        ]
        rewards = self._rewarded(sentences, batch.samples)
        log_p = model.log_probabilities(batch, [[c.text for c in row[-count:]] for row in rows])
        cut = torch.tensor([[c.truncated for c in row[-count:]] for row in rows])
        log_p = _without_end(log_p, cut.to(log_p.device))
        advantage = advantages(rewards, baseline).float().to(log_p.device)
        loss = -(advantage * log_p.float().sum(-1)).sum()
        return Loss(loss, self._logged(loss, rewards, advantage), {})
