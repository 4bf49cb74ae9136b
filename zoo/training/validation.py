"""The number by which an epoch is judged."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from zoo.data.batches import Item, Reader, passes
from zoo.data.sample import Sample
from zoo.errors import warn
from zoo.evaluation.evaluate import caption_samples
from zoo.evaluation.scoring import metric_for, tokenised
from zoo.model.distributed import Team
from zoo.model.loaded import BATCH_SIZE, LoadedModel
from zoo.recipe import FeaturePhase, Validation, XEPhase
from zoo.text.metric import Unavailable
from zoo.training.objectives import objective_for


class Validator:
    def __init__(self, samples: Sequence[Sample], options: Validation, team: Team) -> None:
        self.samples, self._beam, self._team = samples, options.beam, team
        self._references = tokenised([sample.references for sample in samples])
        self.monitor = options.monitor
        if self.monitor != "loss":
            self._metric = metric_for(self.monitor)
            self._metric.check()
            try:
                self._metric.statistics([row[0] for row in self._references], self._references)
            except Unavailable as reason:
                warn(f"Epochs are chosen by validation loss, since {self.monitor} is {reason}")
                self.monitor = "loss"

    def __call__(self, model: LoadedModel, reader: Reader) -> tuple[float, dict[str, float]]:
        """Return a score, where higher is better, and the values to log."""
        model.network.eval()
        if self.monitor == "loss":
            return self.by_loss(model, reader, XEPhase(objective="xe", epochs=1))
        search = model.search(beam=self._beam, sample=False)
        # Only the guess is scored, and a parent's facts would cost a second search.
        without_facts = model.config.model_copy(update={"facts": None})
        model = LoadedModel(without_facts, model.vocabulary, model.network)
        captions = caption_samples(model, self.samples, search, self._team, reader)
        predictions = tokenised([[caption.guess for caption in captions]])[0]
        scores = self._metric.summarise(self._metric.statistics(predictions, self._references))
        return scores[self.monitor], {f"val_{self.monitor}": scores[self.monitor]}

    @staticmethod
    def score_in(record: Mapping[str, Any]) -> float:
        """Return the score of an epoch in the log."""
        (key,) = (key for key in record if key.startswith("val_"))
        return float(-record[key] if key == "val_loss" else record[key])

    @torch.no_grad()
    def by_loss(
        self, model: LoadedModel, reader: Reader, phase: FeaturePhase | XEPhase
    ) -> tuple[float, dict[str, float]]:
        """A caption is judged by its own loss alone, and a feature by its weighted losses."""
        objective = objective_for(phase, model, self.samples)

        def loss_of(items: Sequence[Item]) -> float:
            total, _, named = objective(model.network.eval(), items, 0)
            counted = named.items() if isinstance(phase, FeaturePhase) else ()
            return float(total) + sum(float(v) * phase.losses.get(k, 1.0) for k, v in counted)

        def losses(samples: Sequence[Sample]) -> list[float]:
            batches = reader.batches(passes(samples, BATCH_SIZE))
            return list(map(loss_of, batches))

        total = sum(self._team.map(losses, self.samples))
        loss = total / sum(map(objective.weight, self.samples))
        return -loss, {"val_loss": loss}
