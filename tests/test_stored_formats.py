"""Files that earlier releases wrote. They must open in every later release, so never write them again."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from conftest import HOPPER, json_lines, run

from morphscan import Screener
from morphscan.models.folder import open_folder
from morphscan.models.torch_backend import build, with_weights
from morphscan.training.checkpoint import load_checkpoint

FIXTURES = Path(__file__).parent / "fixtures/format-1"


def test_a_model_folder_gives_the_result_that_it_gave():
    (stored,) = json_lines((FIXTURES / "results.jsonl").read_text())
    result = Screener(FIXTURES / "model").check(HOPPER)
    assert (result.model, result.decision) == (stored["model"], stored["decision"])
    # Other versions of the image libraries may round a few pixels differently.
    assert result.score == pytest.approx(stored["score"], abs=2e-3)


def test_a_format_2_folder_gives_the_result_that_it_gave(tmp_path):
    fixture = FIXTURES.with_name("format-2")
    for folder in (FIXTURES, fixture):  # The files that both models share are stored once.
        shutil.copytree(folder / "model", tmp_path, dirs_exist_ok=True)
    stored, screener = json.loads((fixture / "result.json").read_text()), Screener(tmp_path)
    result = screener.check(HOPPER)
    assert result.model == stored["model"]
    assert result.score == pytest.approx(stored["score"], abs=2e-3)
    with_weights(build(screener.card.detectors["classifier"].spec, 224), tmp_path / "classifier.safetensors")


def test_a_format_1_default_is_adapted_with_the_preset_that_made_it(tmp_path):
    card = shutil.copytree(FIXTURES / "model", tmp_path / "model") / "card.json"
    values = json.loads(card.read_text())
    values["training"]["preset"] = "default"
    card.write_text(json.dumps(values))
    assert open_folder(card.parent).card.training.preset == "tuned"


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
