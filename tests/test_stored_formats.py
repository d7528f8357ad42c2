"""Files that release 0.1.0 wrote. They must open in every later release, so never write them again."""

import shutil
from pathlib import Path

import pytest
import torch
from conftest import HOPPER, json_lines, run

from morphscan import Screener
from morphscan.training.checkpoint import load_checkpoint

FIXTURES = Path(__file__).parent / "fixtures/format-1"


def test_a_model_folder_gives_the_result_that_it_gave():
    (stored,) = json_lines((FIXTURES / "results.jsonl").read_text())
    result = Screener(FIXTURES / "model").check(HOPPER)
    assert (result.model, result.decision) == (stored["model"], stored["decision"])
    # Other versions of the image libraries may round a few pixels differently.
    assert result.score == pytest.approx(stored["score"], abs=2e-3)


@pytest.mark.parametrize("name", ["results.csv", "results.jsonl"])
def test_a_results_file_is_kept_and_extended(name, tmp_path):
    stored = (FIXTURES / name).read_bytes()
    output = shutil.copy(FIXTURES / name, tmp_path / name)
    assert run("check", "--model", FIXTURES / "model", HOPPER, "--output", output).returncode == 0
    assert output.read_bytes().startswith(stored)
    assert output.read_bytes().count(b"\n") == stored.count(b"\n") + 1


def test_a_checkpoint_restores_weights_and_optimiser():
    module = torch.nn.Linear(1, 1, bias=False)
    optimiser = torch.optim.AdamW(module.parameters(), weight_decay=0)
    assert load_checkpoint(FIXTURES / "checkpoint.safetensors", {"module": module}, optimiser, "recipe") == 1
    # One step from a weight of 2, with a gradient of 3.
    assert module.weight.item() == pytest.approx(1.999)
    assert optimiser.state[module.weight]["exp_avg"].item() == pytest.approx(0.3)
