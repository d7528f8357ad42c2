"""The loop, run on a toy model in real processes."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from morphscan.training.stream import Examples, Stream

TOY = str(Path(__file__).with_name("toy_training.py"))


def train(folder, *arguments):
    return subprocess.run(
        [sys.executable, TOY, folder, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        start_new_session=True,
    )


def weights(folder, rank=0):
    return torch.cat([value.flatten() for value in load_file(folder / f"rank{rank}.safetensors").values()])


def test_every_item_comes_once_an_epoch_in_a_seeded_order():
    def order(seed):
        stream = Stream(Examples(10, lambda item, _: {"item": item}, ""), seed)
        return [int(stream[number]["item"]) for number in range(20)]

    assert sorted(order(0)[:10]) == sorted(order(0)[10:]) == list(range(10))
    assert order(0)[:10] != order(0)[10:]
    assert order(0) == order(0) != order(1)


def test_a_run_that_is_killed_or_interrupted_ends_like_one_that_was_not(tmp_path):
    assert train(tmp_path / "whole", "--dropout").returncode == 0
    broken = tmp_path / "broken"
    assert train(broken, "--dropout", "--signal", int(signal.SIGKILL)).returncode == -signal.SIGKILL
    assert "saved step 13 of 30" in train(broken, "--dropout", "--signal", int(signal.SIGINT)).stderr
    assert not (broken / "rank0.safetensors").exists()
    assert "other photos or settings" in train(broken, "--accumulate", 2).stderr
    assert train(broken, "--dropout").returncode == 0
    assert torch.equal(weights(broken), weights(tmp_path / "whole"))


def test_sigterm_to_the_process_group_saves_the_step_while_loaders_run(tmp_path):
    assert "saved step 7 of 30" in train(tmp_path, "--loaders", 1, "--signal", int(signal.SIGTERM)).stderr


def test_two_processes_with_accumulation_train_the_model_of_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # `accelerate launch` starts its processes with this same launcher.
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
        subprocess.run([*launch, TOY, tmp_path / "two", "--accumulate", "2"], check=True, timeout=300)
    assert train(tmp_path / "one").returncode == 0
    assert torch.equal(weights(tmp_path / "two", 0), weights(tmp_path / "two", 1))
    assert torch.allclose(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=1e-5)
