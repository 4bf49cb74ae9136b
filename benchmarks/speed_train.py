"""Whole optimiser steps at batch 5: cross-entropy beside transformers, and SCST beside that."""

import random
import time
from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

import peers
import workload
from timing import Job, interleaved, ratio
from workload import TOKENS, WORDS
from zoo.data.batches import Item
from zoo.data.sample import Sample
from zoo.model.devices import pick_precision
from zoo.model.distributed import Team
from zoo.recipe import SCSTPhase, Search, XEPhase
from zoo.text import SPECIAL_WORDS, TextRules, Vocabulary
from zoo.training.objectives import CrossEntropy, Objective, SelfCritical
from zoo.training.optimiser import Stepper, make_optimiser

BATCH, ROUNDS = 5, 5
Baseline = Literal["greedy", "beam-mean", "sample-mean"]
BASELINES: dict[Baseline, int] = {"greedy": 1, "sample-mean": 5, "beam-mean": 5}


class TimedRewards(SelfCritical):
    seconds = 0.0

    def rewards(self, sentences: Sequence[str], samples: Sequence[Sample]) -> Tensor:
        began, rewards = time.perf_counter(), super().rewards(sentences, samples)
        self.seconds += time.perf_counter() - began
        return rewards


def _peer_step(regions: Tensor, precision: str, attention: str) -> Job:
    model = peers.Bart(attention).to(regions.device).train()
    optimiser = torch.optim.AdamW(model.parameters(), 1e-6, fused=True)
    targets = torch.randint(4, WORDS, (BATCH, TOKENS), device=regions.device)

    def step() -> None:
        with torch.autocast(regions.device.type, torch.bfloat16, enabled=precision == "bf16"):
            loss = model(regions, targets)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()

    return step


def run(device: torch.device) -> dict[str, Any]:
    words = [f"w{i}" for i in range(len(SPECIAL_WORDS), WORDS)]
    vocabulary = Vocabulary([*SPECIAL_WORDS, *words], TextRules())
    regions = torch.randn(BATCH, workload.REGIONS, workload.CHANNELS, device=device)
    network, precision = workload.network(device), pick_precision("auto", device)
    network.vocabulary = vocabulary
    stepper, xe = (
        Stepper(network, Team(device), precision),
        XEPhase(objective="xe", epochs=1, lr=1e-6),
    )
    optimiser = make_optimiser(network, xe)

    def samples(count: int, captions: int) -> list[Sample]:
        texts = (" ".join(random.choices(words, k=TOKENS - 1)) for _ in range(count * captions))
        return [Sample(str(i), tuple(next(texts) for _ in range(captions))) for i in range(count)]

    def step(objective: Objective, batch: list[Sample]) -> Job:
        items = [Item(sample, rows, True) for sample, rows in zip(batch, regions, strict=True)]

        def job() -> None:
            network.train(objective.dropout)
            stepper.step(objective, optimiser, xe, batch, iter([items]))

        return job

    corpus, search = samples(1000, 5), Search(min_length=TOKENS, max_length=TOKENS)
    rivals = {
        f"transformers xe, {attention}": _peer_step(regions, precision, attention)
        for attention in peers.attentions(precision)
    }
    jobs = rivals | {
        "zoo xe": step(CrossEntropy(xe, network), samples(BATCH, 1)),
        "zoo xe, five captions": step(CrossEntropy(xe, network), corpus[:BATCH]),
    }
    critics = {}
    for baseline, count in BASELINES.items():
        phase = SCSTPhase(objective="scst", epochs=1, baseline=baseline, candidates=count)
        critics[baseline] = TimedRewards(phase, vocabulary.rules, search, corpus)
        jobs[f"zoo scst, {baseline}"] = step(critics[baseline], corpus[:BATCH])
    seconds = interleaved(jobs, ROUNDS)
    return {
        "xe_vs_transformers": ratio(min(seconds[name] for name in rivals), seconds["zoo xe"]),
        "five_captions_over_one": ratio(seconds["zoo xe, five captions"], seconds["zoo xe"]),
        "scst_over_xe": {b: ratio(seconds[f"zoo scst, {b}"], seconds["zoo xe"]) for b in critics},
        "reward_share_of_scst": {
            b: round(critic.seconds / (ROUNDS + 1) / seconds[f"zoo scst, {b}"], 4)
            for b, critic in critics.items()
        },
        "precision": precision,
        "seconds": seconds,
    }
