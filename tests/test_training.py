import os
import shutil
import socket
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from conftest import HOPPER, assert_one_line_error, run
from safetensors.torch import load_file

from morphscan import MorphscanError, Screener
from morphscan.datasets.manifest import Entry
from morphscan.detectors.generator import Generator
from morphscan.evaluation.study import study_rows
from morphscan.models.folder import SHIPPED, open_folder
from morphscan.models.torch_backend import build
from morphscan.training import pipeline
from morphscan.training.config import load_preset, preset_names
from morphscan.training.loop import Hardware
from morphscan.training.pipeline import train
from morphscan.training.splits import split

SMALL = ["validation_morphs = 4", "max_calibration_photos = 4", "max_training_photos = 6"]


def test_adapting_the_default_gives_a_whole_model(tmp_path, people):
    changes = [part for change in SMALL for part in ("--set", change)]
    done = run("train", people, "--from", "default", "--examples", 8, *changes, "--output", tmp_path / "mine")
    assert done.returncode == 0, done.stderr
    assert "vouch only for 52.7%" in done.stderr  # 1 - 0.05^(1/4)
    assert not list(tmp_path.rglob("*.npz"))
    result = Screener(tmp_path / "mine").check(HOPPER)
    assert list(result.detectors) == ["classifier", "diffusion"]
    assert open_folder(tmp_path / "mine").card.training.started_from == open_folder("default").hash
    before, after = (
        load_file(f / "classifier.safetensors")["leave.weight"] for f in (SHIPPED / "default", tmp_path / "mine")
    )
    assert 0 < (after - before).abs().max() < 0.01
    assert os.fsencode(SHIPPED.parent.parent) not in (tmp_path / "mine/classifier.onnx").read_bytes()


def test_the_default_preset_from_scratch_paints_its_stock_once(tmp_path, people, monkeypatch):
    painted = []
    monkeypatch.setattr(Generator, "__call__", lambda _, pixels: painted.append(1) or pixels // 2)
    changes = ["detectors.classifier.spec.blocks = [0]", "detectors.classifier.redrawn_stock = 3"]
    changes += ["detectors.classifier.morphs.redrawn = 20"]
    train(people, tmp_path, load_preset("default", SMALL + changes).scheduled(examples=16), Hardware.start())
    assert len(painted) == 3
    result = Screener(tmp_path).check(HOPPER)
    assert 0 < result.score < 1
    assert open_folder(tmp_path).card.detectors["diffusion"].ceiling == 2


def test_a_run_resumes_after_an_upgrade_has_replaced_the_shipped_landmarks(tmp_path, people, monkeypatch):
    preset = load_preset("pixel", SMALL).scheduled(examples=8)
    with monkeypatch.context() as earlier:
        shutil.copytree(Path(__file__).parent / "fixtures/format-1/model", tmp_path / "shipped/default")
        earlier.setattr(pipeline, "SHIPPED", tmp_path / "shipped")
        earlier.setattr(pipeline, "validate", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            train(people, tmp_path / "run", preset, Hardware.start())
    train(people, tmp_path / "run", preset, Hardware.start())
    used, old, new = (
        open_folder(model).card.checksums["landmarks.onnx"]
        for model in (tmp_path / "run", tmp_path / "shipped/default", "default")
    )
    assert used == old != new


def test_two_branches_with_a_plain_sum_and_a_reused_cache(tmp_path, people):
    features = 'detectors.features.spec.features = { backbone = "resnet18.a1_in1k", channels = 8 }'
    network = 'detectors.features.spec.network = { kind = "unet", widths = [16, 32], attention = 1 }'
    preset = load_preset(
        "mad-ddpm",
        [
            *SMALL,
            features,
            network,
            'fusion = "sum"',
            "detectors.features.choose = { sigma = [1], steps = [2] }",
        ],
    )
    written = []
    for name in ("a", "b"):
        train(people, tmp_path / name, preset.scheduled(examples=16), Hardware.start(), cache=tmp_path / "cache")
        written.append({path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.npz")})
    assert written[0] == written[1] != {}
    pixels, feats = open_folder(tmp_path / "a").card.detectors.values()
    assert pixels.scale.direction == feats.scale.direction
    assert (pixels.weight, feats.weight, feats.spec.steps) == (pixels.scale.spread, feats.scale.spread, 2)
    assert Screener(tmp_path / "a").check(HOPPER).score == pytest.approx(
        Screener(tmp_path / "b").check(HOPPER).score, abs=1e-5
    )


@pytest.mark.parametrize("name", ["spl-mad", "mixnet", "pw-mad", "inception"])
def test_a_rival_learns_from_its_batch(name):
    torch.manual_seed(0)
    (part,) = load_preset(name).detectors.values()
    module = build(part.spec, 96)
    crops = torch.randint(255, (2, 2, 96, 96, 3), dtype=torch.uint8)
    batch = {"crops": crops, "masks": torch.tensor([0.0, 1]).repeat(2, 1)[..., None, None]}
    optimiser, losses = torch.optim.Adam(module.parameters(), 1e-4), []
    for _ in range(4):
        optimiser.zero_grad()
        (loss := module.loss(batch)).backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]


def test_the_study_has_the_papers_rows_at_one_budget():
    rows = study_rows(load_preset("paper"), 64)
    assert list(rows) == ["I+S1+S2", "I", "S1", "S2", "S1+S2", "spl-mad", "mixnet", "pw-mad", "inception"]
    assert rows["S2"].detectors["features"].spec.features.scales == (2,)
    assert {(row.finder, part.schedule.examples) for row in rows.values() for part in row.detectors.values()} == {
        ("retinaface", 64)
    }


def test_no_person_is_in_both_splits(tmp_path):
    entries = [Entry(str(n), str(n), columns={"subject": str(n // 3)}) for n in range(60)]
    entries += [Entry("m", "m", True, "x", {"subject": f"{n}+{n + 1}"}) for n in range(19)]
    people = [{p for e in side for p in e.subject.split("+")} for side in split(entries, 100, tmp_path)]
    assert (len(people[0]), len(people[1]), len(people[0] | people[1])) == (14, 6, 20)
    leaky = [Entry(s, s, columns={"subject": "a", "split": s}) for s in ("train", "calibration")]
    with pytest.raises(MorphscanError, match="both splits"):
        split(leaky, 100, tmp_path)


def test_presets_load_and_an_unknown_key_is_an_error():
    assert [load_preset(name).name for name in preset_names()] == preset_names()
    with pytest.raises(MorphscanError, match=r"detectors\.diffusion\.schedule\.rat: unknown key"):
        load_preset("pixel", ["detectors.diffusion.schedule.rat = 1"])


def test_morphs_are_refused_as_genuine_data(tmp_path, people):
    (tmp_path / "list.csv").write_text(f"path,label\n{people}/00.jpg,morph\n")
    with pytest.raises(MorphscanError, match="labelled as morphs"):
        train(tmp_path / "list.csv", tmp_path / "out", load_preset("pixel"), Hardware.start())
    with pytest.raises(MorphscanError, match="trains on labelled morphs"):
        train(people, tmp_path / "out", load_preset("inception"), Hardware.start())


def test_an_unreachable_hub_gives_one_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        done = run("check", "--model", "mad-ddpm", HOPPER, env=os.environ | hub)
    assert_one_line_error(done, "from the model hub")
