"""The checks that every plugin must pass. They run on small, synthetic inputs.

def test_my_decoder():
    zoo.testing.check("decoder", "my-decoder")
"""

import os
from collections.abc import Mapping
from typing import Any

from zoo import registry
from zoo.errors import ZooError, suggest
from zoo.options import shrunk
from zoo.recipe import Component
from zoo.testing import datasets, features, networks, phases, scorers, whole
from zoo.testing.outcome import CheckFailed, Outcome, raise_failures, run_checks

__all__ = ["CheckFailed", "Outcome", "check", "check_pair", "outcomes"]

Options = Mapping[str, Any] | None


def _component(kind: str, name: str, options: Options) -> Component:
    small = shrunk(registry.find(kind, name).load()) if kind in ("encoder", "decoder") else {}
    return Component(name=name, **{**small, **(options or {})})


def outcomes(
    kind: str, name: str, options: Options = None, *, data: str | os.PathLike[str] | None = None
) -> list[Outcome]:
    """Run the checks of a registered component's kind, and return how each went.

    `options` go to its constructor. An encoder's or decoder's `Size` and `Count` options are made
    small unless given. `data` is the folder for a dataset, or the samples for a feature.
    """
    if kind not in registry.COMPONENTS:
        raise ZooError(f"There are no checks for a {kind!r}. {suggest(kind, registry.COMPONENTS)}")
    part = _component(kind, name, options)
    match kind:
        case "encoder":
            return run_checks(networks.CHECKS, lambda: networks.Pair(part, None))
        case "decoder":
            return run_checks(networks.CHECKS, lambda: networks.Pair(None, part))
        case "feature":
            with features.samples(kind, part, data) as samples:
                return run_checks(features.CHECKS, lambda: features.Subject(part, samples))
        case "whole-model":
            with features.samples(kind, part, data) as samples:
                return run_checks(whole.CHECKS, lambda: whole.Subject(part, samples))
        case "phase-model":
            return run_checks(phases.CHECKS, lambda: phases.Subject(part))
        case "reward":
            return run_checks(scorers.REWARD_CHECKS, lambda: scorers.reward(part))
        case "metric":
            return run_checks(scorers.METRIC_CHECKS, lambda: scorers.metric(part))
        case _:
            return run_checks(datasets.CHECKS, lambda: datasets.Subject(part, data))


def check(
    kind: str, name: str, options: Options = None, *, data: str | os.PathLike[str] | None = None
) -> None:
    """Raise `CheckFailed`, explaining each failure, unless the component passes its checks."""
    raise_failures(f"The {kind} {name!r}", outcomes(kind, name, options, data=data))


def check_pair(
    encoder: str, decoder: str, encoder_options: Options = None, decoder_options: Options = None
) -> None:
    """Run the checks of encoders and decoders on two that are joined."""
    parts = (
        _component("encoder", encoder, encoder_options),
        _component("decoder", decoder, decoder_options),
    )
    found = run_checks(networks.CHECKS, lambda: networks.Pair(*parts))
    raise_failures(f"The encoder {encoder!r} with the decoder {decoder!r}", found)
