import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import zoo
from support import SCENE
from training import two_processes

INHERITED = filter(None, [os.environ.get("PYTHONPATH")])
LOOPBACK = {
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *INHERITED]),
}


def launch(*command):
    done = subprocess.run(
        [sys.executable, "-m", *map(str, command)],
        env=os.environ | LOOPBACK,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_run):
    folder = tmp_path_factory.mktemp("deux processus é")
    place = ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "--nproc-per-node=2"]
    launch("torch.distributed.run", *place, two_processes.__file__, folder, tiny_run)
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    return [json.loads((folder / f"seen{rank}.json").read_text()) for rank in (0, 1)]


@pytest.mark.parametrize("samples", [1, 7])
def test_a_step_on_two_processes_equals_the_step_on_the_joined_batch(folder, samples):
    expected = two_processes.one_step(samples, accumulate=1)
    for rank in (0, 1):
        found = torch.load(folder / f"step{rank}.pt")[samples]
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("samples", [1, 7])
def test_so_does_a_step_with_named_losses(folder, samples, tmp_path):
    expected = two_processes.step_with_named_losses(tmp_path, samples, accumulate=1)
    for rank in (0, 1):
        found = torch.load(folder / f"named{rank}.pt")[samples]
        torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_ranks_hold_equal_weights_after_both_phases(folder):
    first, second = (torch.load(folder / f"weights{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    saved = zoo.load(folder / "run", device="cpu").network.state_dict()
    torch.testing.assert_close(saved, first, atol=0, rtol=0)


def test_each_sample_is_scored_once(seen, tiny_run):
    data = two_processes.five_samples()
    assert seen[0]["captioned"]
    assert seen[0]["captioned"] + seen[1]["captioned"] == [s.id for s in data.split("test")]
    alone = zoo.evaluate(tiny_run, data=data, metrics="bleu,cider_d", device="cpu")
    assert seen[0]["scores"] == seen[1]["scores"] == alone.to_json()


def test_a_process_waits_hours_for_another(seen):
    assert seen[0]["waits"] == 24 * 3600


def test_each_feature_is_extracted_once(seen):
    first, second = seen[0]["stored"], seen[1]["stored"]
    assert first
    assert second
    assert len({*first, *second}) == len(first) + len(second) == 28


def test_accelerate_launch_runs_the_command(tmp_path, cli):
    place = ["--main_process_ip=127.0.0.1", f"--main_process_port={free_port()}"]
    # Without MPI, --multi_gpu is what makes accelerate start several processes, on CPUs too.
    many = ["accelerate.commands.launch", "--multi_gpu", "--num_processes=2", *place]
    quick = ["--set=xe.epochs=1", "--set=scst.epochs=1", "--set=validation.refit=false"]
    quick += ["--set=search.max_length=6", "--set=calibration.method=validation"]
    command = [
        "train",
        "lstm-nephrectomy",
        "--data=demo",
        "--device=cpu",
        "--out",
        tmp_path,
        *quick,
    ]
    assert launch(*many, "-m", "zoo", *command).splitlines().count(str(tmp_path)) == 1
    assert zoo.load(tmp_path).caption(SCENE).guess
