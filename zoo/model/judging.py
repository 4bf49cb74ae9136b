"""From what a model answers to what it stands by."""

import math
from dataclasses import replace

from zoo.data.batches import Item
from zoo.data.sample import Sample
from zoo.facts.beliefs import Speaker, calibrated
from zoo.interfaces import Model
from zoo.interfaces.whole import Answer, Candidate, Objects
from zoo.model import familiarity
from zoo.model.captions import Caption, Reading, Status
from zoo.model.config import Config


def as_caption(
    candidate: Candidate, min_confidence: float, status: Status | None = None
) -> Caption:
    """A sentence that is empty or was cut off is never trusted."""
    text, score = candidate.text, candidate.log_probability
    confidence = math.exp(score / max(candidate.length, 1))
    sure = text and not candidate.truncated and confidence >= min_confidence
    status = status or ("described" if sure else "uncertain")
    supported = text if status == "described" else ""
    return Caption(text, confidence, candidate.truncated, status, (), supported, score)


def refusal(config: Config, network: Model, item: Item, answer: Answer) -> Status | None:
    """Say why an input must not be described, whatever the model answers."""
    if item.blank:
        return "blank"
    if config.familiarity and answer.appearance is not None:
        distance = network.get_submodule(familiarity.KEY)(answer.appearance)
        if not distance <= config.familiarity.limit:
            return "unfamiliar"
    return None


def judge(
    item: Item,
    answer: Answer,
    refused: Status | None,
    min_confidence: float,
    speaker: Speaker | None,
) -> Reading:
    caption = as_caption(answer.candidates[0], min_confidence, refused)
    objects = _given(item.sample) if answer.objects is None else answer.objects
    if refused:
        return Reading(caption, ())
    if speaker is None:
        return Reading(caption, objects, uncalibrated=answer.beliefs)
    beliefs = calibrated(answer.beliefs or {}, speaker.calibration.curves)
    facts = speaker.facts(beliefs)
    status: Status = "described" if facts else "uncertain"
    caption = replace(caption, status=status, facts=facts, supported=speaker.words(facts))
    return Reading(caption, objects, beliefs)


def _given(sample: Sample) -> Objects:
    if sample.graph is None:
        return []
    labels = [found.label for found in sample.graph.objects]
    return list(zip(labels, sample.graph.unit_boxes(), strict=True))
