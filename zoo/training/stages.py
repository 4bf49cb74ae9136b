"""Training one set of weights from the start. A run does so for its fit, refit and folds."""

from collections.abc import Sequence
from dataclasses import dataclass

from zoo.data.batches import Reader
from zoo.data.sample import Data, Sample
from zoo.model import provenance
from zoo.model.config import Config
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.recipe import Recipe
from zoo.text import Vocabulary
from zoo.training import finetune, setup
from zoo.training.run_folder import Checkpoint, Position, RunFolder
from zoo.training.trainer import Trainer, seed_all
from zoo.training.validation import Validator


@dataclass(frozen=True)
class Stages:
    """What the stages of one run have in common."""

    recipe: Recipe
    data: Data
    config: Config
    vocabulary: Vocabulary
    base: LoadedModel | None
    team: Team

    def untrained(self, samples: Sequence[Sample]) -> tuple[LoadedModel, Reader]:
        seed_all(self.recipe.seed)
        model = setup.build(self.config, self.vocabulary, len(samples))
        reader = Reader(model.network.to(self.team.device).feature, cached=True)
        return model, reader.follow(samples)

    def train(
        self,
        model: LoadedModel,
        reader: Reader,
        samples: Sequence[Sample],
        store: RunFolder,
        position: Position,
        resumed: Checkpoint | None = None,
        validator: Validator | None = None,
    ) -> None:
        """Take an untrained model from `position` to the end of its stage."""
        base, start = self.base, None
        if position.stage in ("fit", "refit"):  # A fold's weights are not kept.
            model.config = model.config.having_seen(
                provenance.record(self.data, samples, "trained"),
                *(
                    [provenance.record(self.data, validator.samples, "validated")]
                    if validator
                    else []
                ),
            )
        if base:
            finetune.inherit_weights(model.network, base, samples)
            start = validator(model, reader)[0] if validator else None
        if resumed:
            model.network.load_state_dict(resumed.weights)
        elif not base:
            seed_all(self.recipe.seed, position.stage)
            model.network.prepare(samples)
            if not self.recipe.has_feature_phase:
                setup.prepare_encoder(model.network, samples, reader)
        trainer = Trainer(
            self.recipe, model, samples, validator, reader, self.team, store, tuning=bool(base)
        )
        trainer.run(position, resumed, start)
