"""The checks of rewards and metrics."""

import math

import numpy as np

from zoo.interfaces import Metric, Reward, Sample
from zoo.recipe import Component
from zoo.testing.outcome import require
from zoo.text import END_WORD

TRUTHS = (
    "the forceps retract the kidney",
    "the scissors cut the tissue and the suction is idle",
    "a clip applier clips the artery",
)
SAMPLES = [Sample(str(i), (f"{truth} {END_WORD}",)) for i, truth in enumerate(TRUTHS)]
REFERENCES = [[truth] for truth in TRUTHS]
PREDICTIONS = [TRUTHS[0], "the scissors are idle", "the artery"]


def reward(part: Component) -> Reward:
    built = part.create("reward", [sample.references for sample in SAMPLES])
    require(isinstance(built, Reward), "It must subclass zoo.interfaces.Reward.")
    return built  # type: ignore[no-any-return]


def a_number_for_each_sentence(subject: Reward) -> None:
    """The search also writes sentences that are empty, unfinished or of unseen words."""
    sentences = ["", END_WORD, "the", "zebra zebra zebra", SAMPLES[0].references[0]]
    values = list(subject(sentences, [SAMPLES[0]] * len(sentences)))
    require(len(values) == len(sentences), f"{len(sentences)} sentences got {len(values)} rewards.")
    for sentence, value in zip(sentences, values, strict=True):
        require(math.isfinite(value), f"The reward of {sentence!r} is {value}.")


def independent_of_the_batch(subject: Reward) -> None:
    """A reward may depend on the sentence, its sample and the training references only."""
    sentences = [f"{text} {END_WORD}" for text in PREDICTIONS]
    alone = [subject([text], [sample])[0] for text, sample in zip(sentences, SAMPLES, strict=True)]
    together = list(subject(sentences, SAMPLES))
    require(np.allclose(alone, together), f"Alone the rewards are {alone}; together, {together}.")


def higher_is_better(subject: Reward) -> None:
    """Training raises the reward, so negate a distance or a penalty."""
    for sample, truth in zip(SAMPLES, TRUTHS, strict=True):
        nonsense = " ".join([*(word[::-1] + "q" for word in truth.split()), END_WORD])
        right, wrong = subject([sample.references[0], nonsense], [sample, sample])
        require(right >= wrong, f"The reference gets {right:.3g}, and nonsense {wrong:.3g}.")


def metric(part: Component) -> Metric:
    built = part.create("metric")
    require(isinstance(built, Metric), "It must subclass zoo.interfaces.Metric.")
    built.check()
    return built  # type: ignore[no-any-return]


def a_row_for_each_sample(subject: Metric) -> None:
    """`statistics` returns [samples, columns], and `summarise` a number for each of `names`."""
    rows = subject.statistics([*PREDICTIONS[:-1], ""], REFERENCES)
    require(np.ndim(rows) == 2 and len(rows) == len(TRUTHS), f"The shape is {np.shape(rows)}.")
    for selection in ([0, 1, 2], [0, 0, 2], [2, 2, 2]):  # As a bootstrap draws them.
        scores = subject.summarise(rows[selection])
        require(
            set(scores) == set(subject.names), f"It scores {list(scores)}, not {subject.names}."
        )
        require(all(map(math.isfinite, scores.values())), f"With an empty prediction: {scores}.")


def independent_of_the_order(subject: Metric) -> None:
    """Row i must describe sample i, and nothing may be random."""
    forwards = subject.statistics(PREDICTIONS, REFERENCES)
    backwards = subject.statistics(PREDICTIONS[::-1], REFERENCES[::-1])
    require(np.allclose(forwards, backwards[::-1]), "Reversing the samples changed their rows.")


REWARD_CHECKS = (a_number_for_each_sentence, independent_of_the_batch, higher_is_better)
METRIC_CHECKS = (a_row_for_each_sample, independent_of_the_order)
