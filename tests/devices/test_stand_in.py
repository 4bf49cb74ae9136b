"""Training, resuming, evaluating and reporting on a device that is not the CPU."""

import json

import pytest
from torch.utils import backend_registration

from training.test_distributed import launch

pytestmark = pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch cannot register a device from Python",
)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return json.loads(launch("devices.on_stand_in", tmp_path_factory.mktemp("stand-in")))


def test_the_stand_in_refuses_tensors_of_two_devices(seen):
    assert seen["refuses"]


def test_a_run_trains_there_and_resumes_to_the_same_weights(seen):
    on_the_cpu, there = seen["steps"]
    assert (on_the_cpu, there > 0, seen["resumes"]) == (0, True, True)


def test_every_bundled_model_says_what_it_says_on_the_cpu(seen):
    assert len(seen["captions"]) >= 8
    assert all(here == there != "" for here, there in seen["captions"])


def test_image_models_report_and_the_floors_extract_their_features_there(seen):
    assert seen["grid"]["segments"] > 0 < seen["detector"]["segments"]
    assert (seen["grid"]["floors on"], seen["grid"]["missing floors"]) == (["standin"], {})


def test_attention_keeps_away_from_cudnn_and_leaves_the_setting_as_it_was(seen):
    assert seen["cudnn"] == [[False], True]
