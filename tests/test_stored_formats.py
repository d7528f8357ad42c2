"""Files that earlier releases wrote. They must open in every later release, so never write them again."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from conftest import COLLINS, HOPPER, MORPH, json_lines, run
from safetensors.torch import load_file

from morphscan import Screener
from morphscan.models.folder import SHIPPED, open_folder
from morphscan.models.torch_backend import load_network
from morphscan.training.checkpoint import load_checkpoint
from morphscan.training.config import Preset
from morphscan.training.preset_files import choose_preset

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
    load_network(screener.card.detectors["classifier"].spec, screener.card.crop, tmp_path, "classifier")


def test_a_format_3_folder_gives_the_comparison_that_it_gave(tmp_path, matcher):
    fixture = FIXTURES.with_name("format-3")
    shutil.copytree(fixture / "model", tmp_path, dirs_exist_ok=True)
    # These large files are the shipped model's. If that ever drops them, move them into the fixture.
    for name in ("classifier.backbone.safetensors", "landmarks.onnx"):
        shutil.copy(SHIPPED / "default" / name, tmp_path)
    stored = json.loads((fixture / "result.json").read_text())
    result = Screener(tmp_path, matcher=matcher).check(MORPH, reference=COLLINS)
    assert (result.model, result.decision) == (stored["model"], stored["decision"])
    assert result.score == pytest.approx(stored["score"], abs=5e-3)


@pytest.mark.parametrize(("version", "preset"), [(1, "tuned"), (2, "whole-crop")])
def test_an_earlier_default_is_adapted_with_the_preset_that_made_it(version, preset, tmp_path):
    card = shutil.copytree(FIXTURES / "model", tmp_path / "model") / "card.json"
    values = json.loads(card.read_text())
    values["format"], values["training"]["preset"] = version, "default"
    card.write_text(json.dumps(values))
    assert open_folder(card.parent).card.training.preset == preset


def test_a_run_that_release_0_2_stopped_resumes_to_its_weights(tmp_path):
    """That release stopped at step 2 of 4 on these photos. `finished.safetensors` is where it ended when unbroken."""
    fixture = FIXTURES.with_name("run-0.2")
    rows = ["path,split"]
    for number, split in enumerate(["train", "train", "calibration", "calibration"]):
        (tmp_path / f"{number}.jpg").write_bytes((HOPPER, COLLINS)[number % 2].read_bytes() + bytes(number))
        rows.append(f"{number}.jpg,{split}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    shutil.copytree(fixture / "training", tmp_path / "run/training")
    options = ["--preset", fixture / "tiny.toml", "--landmarks", FIXTURES / "model/landmarks.onnx"]
    done = run("train", tmp_path / "manifest.csv", *options, "--output", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    ours, theirs = load_file(tmp_path / "run/diffusion.safetensors"), load_file(fixture / "finished.safetensors")
    # A step moves a weight by about 0.01.
    assert max((ours[name].float() - theirs[name].float()).abs().mean() for name in theirs) < 1e-3


def test_the_command_that_began_a_default_run_in_0_2_keeps_its_preset(tmp_path):
    (tmp_path / "training").mkdir()
    shutil.copy(FIXTURES.with_name("run-0.2") / "default-preset.json", tmp_path / "training/preset.json")
    begun = Preset.model_validate_json((tmp_path / "training/preset.json").read_bytes())
    assert choose_preset(None, [], None, tmp_path) == begun.model_copy(update={"name": "whole-crop"})


def test_a_checkpoint_restores_weights_and_optimiser():
    module = torch.nn.Linear(1, 1, bias=False)
    optimiser = torch.optim.AdamW(module.parameters(), weight_decay=0)
    assert load_checkpoint(FIXTURES / "checkpoint.safetensors", {"module": module}, optimiser, "recipe") == 1
    # One step from a weight of 2, with a gradient of 3.
    assert module.weight.item() == pytest.approx(1.999)
    assert optimiser.state[module.weight]["exp_avg"].item() == pytest.approx(0.3)
