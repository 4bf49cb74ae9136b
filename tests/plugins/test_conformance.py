"""Everything that is bundled passes the checks that a stranger's plugin must pass."""

import pytest

import zoo.testing
from zoo import registry


def bundled(kind):
    return [entry.name for entry in registry.entries(kind) if entry.source == "surgical-zoo"]


def statuses(*arguments):
    return {outcome.status for outcome in zoo.testing.outcomes(*arguments)}


@pytest.mark.parametrize("decoder", bundled("decoder"))
@pytest.mark.parametrize("encoder", bundled("encoder"))
def test_any_encoder_goes_with_any_decoder(encoder, decoder):
    zoo.testing.check_pair(encoder, decoder)


@pytest.mark.parametrize("memory", ["random", "learned", "none"])
def test_sgt_with_each_other_memory(memory):
    zoo.testing.check("encoder", "sgt", {"memory": memory})


RANDOM_BACKBONE = {"backbone": "test_resnet", "pretrained": False, "size": 64}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("scene-graph", {"jitter": 0.1}),
        ("scene-graph", RANDOM_BACKBONE),
        ("scene-graph-links", {}),
        ("cida-graph", RANDOM_BACKBONE | {"epochs": 1}),
        ("image-grid", RANDOM_BACKBONE | {"finetune": True}),
        ("image-vector", RANDOM_BACKBONE),
        ("precomputed", {}),
    ],
)
def test_features(name, options):
    zoo.testing.check("feature", name, options)


@pytest.mark.parametrize("name", ["cider-d", "bleu", "rouge-l"])
def test_rewards(name):
    zoo.testing.check("reward", name)


@pytest.mark.parametrize("name", ["bleu", "rouge_l", "cider_d"])
def test_metrics(name):
    assert statuses("metric", name) == {"passed"}


@pytest.mark.parametrize("name", bundled("dataset"))
def test_datasets_with_such_files_as_are_here(name):
    zoo.testing.check("dataset", name)


def test_demo_data_passes_with_nothing_skipped():
    assert statuses("dataset", "demo") == {"passed"}
