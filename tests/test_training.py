import os
import shutil
import socket
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from conftest import HOPPER, MORPH, assert_one_line_error, run
from safetensors.torch import load_file

from morphscan import MorphscanError, Screener
from morphscan.datasets.cache import Cache
from morphscan.datasets.manifest import Entry
from morphscan.detectors.generator import Generator
from morphscan.faces.crop import Crop
from morphscan.models.folder import SHIPPED, open_folder
from morphscan.photos.decode import decode
from morphscan.training import pipeline
from morphscan.training.loop import Hardware
from morphscan.training.pipeline import train
from morphscan.training.preset_files import choose_preset, load_preset, preset_names
from morphscan.training.splits import split

SMALL = ["validation_morphs = 4", "max_calibration_photos = 4", "max_training_photos = 6"]


def test_adapting_the_default_on_labelled_morphs_changes_only_the_heads(tmp_path, people):
    (tmp_path / "morphs.csv").write_text(f"path,label\n{MORPH},morph\n")
    stocks = load_preset("default").detectors["classifier"].stocks
    changes = [*SMALL, *(f"detectors.classifier.stocks.{name}.pairs = 2" for name in stocks)]
    options = ["--from", "default", "--morphs", tmp_path / "morphs.csv", "--examples", 64]
    done = run("train", people, *options, *(f"--set={change}" for change in changes), "--output", tmp_path / "mine")
    assert done.returncode == 0, done.stderr
    assert "vouch only for 52.7%" in done.stderr  # 1 - 0.05^(1/4)
    assert not list(tmp_path.rglob("*.npz"))
    assert list(Screener(tmp_path / "mine").check(HOPPER).detectors) == ["classifier", "diffusion"]
    mine, default = open_folder(tmp_path / "mine"), open_folder("default")
    assert (mine.card.training.started_from, mine.card.training.photos, mine.card.pairs) == (default.hash, 7, None)
    backbone = "classifier.backbone.safetensors"
    assert mine.card.checksums[backbone] == default.card.checksums[backbone]
    before, after = (load_file(folder.path / "classifier.safetensors") for folder in (default, mine))
    assert 0 < (after["leave.weight"] - before["leave.weight"]).abs().max() < 0.01
    assert torch.equal(after["spreads"], before["spreads"])
    assert os.fsencode(SHIPPED.parent.parent) not in (tmp_path / "mine/classifier.onnx").read_bytes()


def test_the_whole_crop_preset_redraws_its_stock_once(tmp_path, people, monkeypatch):
    drawn = []
    monkeypatch.setattr(Generator, "__call__", lambda _, pixels: drawn.append(1) or pixels // 2)
    changes = ["detectors.classifier.spec.blocks = [0]", "detectors.classifier.redrawn_stock = 3"]
    changes += ["detectors.classifier.morphs.redrawn = 20"]
    train(people, tmp_path, load_preset("whole-crop", SMALL + changes).scheduled(examples=16), Hardware.start())
    assert len(drawn) == 3
    assert list(Screener(tmp_path).check(HOPPER).detectors) == ["classifier", "diffusion"]
    assert open_folder(tmp_path).card.detectors["diffusion"].ceiling == 2


def test_a_model_is_adapted_with_its_own_settings(tmp_path, people):
    (tmp_path / "own.toml").write_text('extends = "pixel"\ncrop.size = 64\nmin_eye_distance = 41\n')
    preset = load_preset(str(tmp_path / "own.toml"), SMALL).scheduled(examples=8)
    train(people, tmp_path / "model", preset, Hardware.start())
    (tmp_path / "own.toml").unlink()
    shutil.rmtree(tmp_path / "model/training")
    assert choose_preset(None, [], open_folder(tmp_path / "model"), tmp_path / "next") == preset


def test_the_cache_keeps_what_a_large_or_wide_crop_needs(tmp_path, screener):
    def kept(crop):
        cache = Cache.for_crops(tmp_path, [crop])
        return cache.portrait(cache.add_portrait(str(tmp_path / "large.jpg"), screener.locator, ""))

    screener.locator(decode(HOPPER)).scaled(220).image.save(tmp_path / "large.jpg")
    assert kept(Crop()).eye_distance == pytest.approx(128, abs=1)
    assert kept(Crop(size=640, width=3.2)).eye_distance == pytest.approx(200, abs=1)
    assert kept(Crop(width=6)).image.height > 1.1 * kept(Crop()).image.height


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
    (config,) = load_preset(name).detectors.values()
    module = config.spec.build(96)
    crops = torch.randint(255, (2, 2, 96, 96, 3), dtype=torch.uint8)
    batch = {"crops": crops, "masks": torch.tensor([0.0, 1]).repeat(2, 1)[..., None, None]}
    optimiser, losses = torch.optim.Adam(module.parameters(), 1e-4), []
    for _ in range(4):
        optimiser.zero_grad()
        (loss := module.loss(batch)).backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]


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


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ('detectors.classifier.spec.kind = "other"', "kind must be one of"),
        ("detectors.classifier.spec.wide = 1", r"classifier\.spec\.wide: unknown key"),
        ('detectors.classifier.spec.heads.new = "face"', "head 'new' must be both"),
        ("detectors.classifier.choose.sigma = [1]", "has no `sigma` to choose"),
        ('fusion = "best"', "one of sum, weighted, raising"),
    ],
)
def test_a_wrong_preset_names_its_fault(change, words):
    with pytest.raises(MorphscanError, match=words):
        load_preset("default", [change])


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
