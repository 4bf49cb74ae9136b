"""Phases, epochs, validation and checkpoints."""

import math
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo._util.progress import note, track
from zoo.data.batches import Reader
from zoo.data.sample import Sample
from zoo.errors import ZooError, suggest, warn
from zoo.files import digest
from zoo.model import devices
from zoo.model.distributed import Team
from zoo.model.loaded import LoadedModel
from zoo.model.preflight import preflight
from zoo.recipe import FeaturePhase, Phase, Recipe
from zoo.store import folder
from zoo.training.objectives import Objective, objective_for
from zoo.training.optimiser import (
    NAMED,
    Stepper,
    make_optimiser,
    optimiser_tensors,
    rate_factor,
    restore_optimiser,
)
from zoo.training.run_folder import Checkpoint, Position, RunFolder
from zoo.training.sampling import shuffled_batches
from zoo.training.setup import prepare_encoder
from zoo.training.validation import Validator


def seed_all(*place: object) -> None:
    """Seed from a place in the run, so that a resumed run draws what an unbroken one would."""
    seed = int(digest(place)[:8], 16)
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed(seed)
    if torch.backends.mps.is_available():
        torch.mps.manual_seed(seed)


class Trainer:
    """Takes one network through the recipe's phases: one stage of a run.

    Without a `store` it keeps nothing, and reports no epoch.
    """

    def __init__(
        self,
        recipe: Recipe,
        model: LoadedModel,
        samples: Sequence[Sample],
        validator: Validator | None,
        reader: Reader,
        team: Team,
        store: RunFolder | None,
        tuning: bool = False,
    ) -> None:
        self._tuning = tuning
        self._recipe, self._model, self._everything = recipe, model, samples
        self._captioned = [sample for sample in samples if sample.references]
        self._validator, self._cached, self._team, self._store = validator, reader, team, store
        self._network = model.network
        precision = devices.pick_precision(recipe.precision, team.device)
        self._stepper = Stepper(model.network, team, precision)

    def run(
        self, position: Position, resumed: Checkpoint | None, start: float | None = None
    ) -> None:
        """Train from `position`, advancing it. The network ends with the weights that were kept.

        `start` is the validation score of the model that is being fine-tuned.
        """
        if start is not None and not resumed:
            position.best_score = start if math.isfinite(start) else None
            self._save(RunFolder.save_best, self._model, position)
        while position.phase < len(self._recipe.phase):
            phase = self._recipe.phase[position.phase]
            own = isinstance(phase, FeaturePhase)
            self._samples = self._everything if own else self._captioned
            feature = self._network.feature
            alone = Reader(feature, cached=feature.learns_from_embeddings)
            self._reader = alone if own else self._cached
            self._network.load_state_dict(self._run_phase(phase, position, resumed))
            if own and phase.epochs:
                self._adopt_feature(position)
            if position.stage == "fit":
                position.chosen.append(position.best_epoch)
            if phase.epochs:
                name = f"{position.phase + 1}-{phase.objective}"
                self._save(RunFolder.save_phase, name, self._model, position)
            position.phase, position.epoch, position.best_epoch = position.phase + 1, 0, 0
            resumed = None
        if start is not None and position.best_score is not None and position.best_score < start:
            warn(
                f"On validation the result ({abs(position.best_score):.4f}) is worse than the "
                f'model that it started from ({abs(start):.4f}). Try a lower lr, and keep = "best".'
            )

    def _save(self, method: Callable[..., None], *arguments: object) -> None:
        if self._store:
            self._team.once(lambda: method(self._store, *arguments))

    def _adopt_feature(self, position: Position) -> None:
        """The feature has changed, so what was derived from it is derived again."""
        position.best_score = None
        self._cached.forget()
        preflight(self._network.feature, self._cached, self._captioned, self._team)
        # A tuned model keeps what its encoder chose, which its weights have learned to read.
        if not self._tuning:
            seed_all(self._recipe.seed, position.stage, position.phase)
            prepare_encoder(self._network, self._captioned, self._cached)

    def _run_phase(
        self, phase: Phase, position: Position, resumed: Checkpoint | None
    ) -> dict[str, Tensor]:
        optimiser = make_optimiser(self._network, phase)
        best = resumed.best if resumed else folder.detached(self._network.state_dict())
        if resumed:
            restore_optimiser(optimiser, resumed.optimiser)
        # A refit or a fold follows the same schedule, and stops where validation stopped.
        last = phase.epochs if position.stage == "fit" else position.chosen[position.phase]
        if last == 0:
            return best
        objective = objective_for(phase, self._model, self._samples)
        if position.epoch == 0:
            position.best_score = self._score_to_beat(phase, position)
        while position.epoch < last and not self._out_of_patience(phase, position):
            record = self._run_epoch(phase, objective, optimiser, position)
            if record is None:
                self._report_divergence(phase, position)
                return best
            position.epoch += 1
            if improved := self._judge(phase, position, record):
                best = folder.detached(self._network.state_dict())
            position.log.append(record)
            if self._store:
                note(_describe(record, last))
            state = Checkpoint(
                position, self._network.state_dict(), best, optimiser_tensors(optimiser)
            )
            self._save(RunFolder.save_epoch, state, self._model, improved)
        if position.best_epoch == 0:
            warn(
                f"No epoch of the {phase.objective} phase beat the weights that it started from on "
                "validation, so those are kept. A lower lr may help."
            )
        return best

    def _validate(self, validator: Validator, phase: Phase) -> tuple[float, dict[str, float]]:
        if isinstance(phase, FeaturePhase):
            return validator.by_loss(self._model, self._reader, phase)
        return validator(self._model, self._reader)

    def _score_to_beat(self, phase: Phase, position: Position) -> float | None:
        """Score the starting weights as the phase's epochs are scored, if they have learned."""
        own = isinstance(phase, FeaturePhase)
        if position.best_score is not None and not own:
            return position.best_score
        learned = self._tuning or any((r["objective"] == "feature") == own for r in position.log)
        score = self._validate(self._validator, phase)[0] if self._validator and learned else None
        return score if score is not None and math.isfinite(score) else None

    def _out_of_patience(self, phase: Phase, position: Position) -> bool:
        if not (phase.patience and self._validator):
            return False
        gained = position.best_epoch
        if phase.keep == "last" and position.epoch:  # The epoch that is kept is not the best.
            scores = list(map(self._validator.score_in, position.log[-position.epoch :]))
            gained = 1 + int(np.nan_to_num(scores, nan=-math.inf).argmax())
        return position.epoch - gained >= phase.patience

    def _judge(self, phase: Phase, position: Position, record: dict[str, Any]) -> bool:
        """Validate, and say whether this epoch's weights are the ones to keep."""
        if self._validator:
            score, values = self._validate(self._validator, phase)
            record.update(values)
            better = position.best_score is None or score > position.best_score
            if not math.isfinite(score) or not (better or phase.keep == "last"):
                return False
            position.best_score = score
        position.best_epoch = position.epoch
        return True

    def _report_divergence(self, phase: Phase, position: Position) -> None:
        problem = (
            f"The loss stopped being finite in epoch {position.epoch + 1} of the "
            f"{phase.objective} phase (lr {phase.lr:g})."
        )
        if not self._tuning and all(record["stage"] != position.stage for record in position.log):
            raise ZooError(f"{problem} Lower the rate with --set {phase.objective}.lr=...")
        warn(f"{problem} The phase ends here, and the best earlier weights are kept.")

    def _run_epoch(
        self, phase: Phase, objective: Objective, optimiser: torch.optim.Optimizer, at: Position
    ) -> dict[str, Any] | None:
        began, place = time.perf_counter(), (self._recipe.seed, at.stage, at.phase, at.epoch)
        batches = shuffled_batches(self._samples, phase, random.Random(digest(place)))
        parts = (part for batch in batches for part in self._stepper.parts(batch, phase))
        loaded = self._reader.batches(parts, altered_by=digest(place))
        self._network.train(objective.dropout).feature.train()  # Both objectives augment.
        self._network.start_epoch(sum(record["stage"] == at.stage for record in at.log))
        seed_all(*place, self._team.rank)
        steps, rates = [], []
        title = f"{at.stage} {phase.objective} {at.epoch + 1}/{phase.epochs}"
        for index, batch in enumerate(track(batches, title, len(batches)), 1):
            factor = rate_factor(
                phase, at.epoch * len(batches) + index, phase.epochs * len(batches)
            )
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * factor
            sums = self._stepper.step(objective, optimiser, phase, batch, loaded, at.epoch)
            if sums is None:
                return None
            steps.append(sums)
            rates.append(optimiser.param_groups[-1]["lr"])
        self._stepper.share_buffers()
        weight = sum(objective.weight(sample) for batch in batches for sample in batch)
        means = _means(self._team.gather([steps]), weight, sum(map(len, batches)))
        if absent := [name for name in phase.losses if NAMED + name not in means]:
            given = [key.removeprefix(NAMED) for key in means if key.startswith(NAMED)]
            raise ZooError(
                f"The {phase.objective} phase weighs a loss {absent[0]!r} that no part of the "
                f"model gave. {suggest(absent[0], given)}"
            )
        return {
            "stage": at.stage,
            "phase": at.phase + 1,
            "objective": phase.objective,
            "epoch": at.epoch + 1,
            **means,
            "first_lr": rates[0],
            "last_lr": rates[-1],
            "seconds": round(time.perf_counter() - began, 2),
        }


def _means(ranks: list[list[Counter[str]]], weight: int, samples: int) -> dict[str, float]:
    """Average the sums of each rank's steps."""
    steps = [step for rank in ranks for step in rank]
    means = {
        name: sum(step[name] for step in steps) / (samples if name.startswith(NAMED) else weight)
        for name in dict.fromkeys(name for step in steps for name in step)
    }
    if means.pop("advantage", None) is not None:
        idle = [not any(part["advantage"] for part in step) for step in zip(*ranks, strict=True)]
        means["zero_advantage"] = sum(idle) / len(idle)
    return means


def _describe(record: dict[str, Any], last: int) -> str:
    shown = [key for key in record if key.startswith(("loss", "reward", "val_"))]
    values = "  ".join(f"{key} {record[key]:.4f}" for key in shown)
    place = f"{record['stage']} {record['objective']} {record['epoch']}/{last}"
    return f"{place}  {values}  {record['seconds']:.1f} s"
