"""A new kind of detector needs nothing outside this file."""

from typing import Literal

import numpy as np
import pytest
import torch
from conftest import HOPPER

from morphscan import Screener
from morphscan.detectors.base import DetectorNetwork
from morphscan.faces.crop import Crop
from morphscan.models.kinds import Spec
from morphscan.training.loop import Hardware
from morphscan.training.pipeline import train
from morphscan.training.preset_files import load_preset

CROP = Crop(size=32, width=2, drop=0.5)


class MeanFace(DetectorNetwork):
    def __init__(self, size):
        super().__init__()
        self.face = torch.nn.Parameter(torch.zeros(size, size, 3))

    def forward(self, crops):
        errors = (crops / 255 - self.face).square().mean(-1)
        return errors.mean((1, 2)), errors

    def loss(self, batch):
        return self(batch["crops"].flatten(0, 1))[0].mean()


class MeanFaceSpec(Spec):
    kind: Literal["mean_face"]
    crop: Crop = CROP

    def build(self, size, pretrained=False):
        return MeanFace(size)


def test_it_trains_exports_and_screens(tmp_path, people, portrait):
    (tmp_path / "preset.toml").write_text(
        "validation_morphs = 4\nmax_calibration_photos = 4\nmax_training_photos = 6\n"
        '[detectors.mine]\nspec.kind = "mean_face"\nschedule = { examples = 400, batch = 4, rate = 0.05, ema = 0 }\n'
    )
    train(people, tmp_path / "model", load_preset(str(tmp_path / "preset.toml")), Hardware.start())
    assert (tmp_path / "model/mine.onnx").is_file()
    screener = Screener(tmp_path / "model")
    raw, errors = screener.model.detect(portrait)["mine"]
    assert errors.shape == (32, 32)
    # Untrained, the error would be the crop's mean square. The people are this face, relit.
    assert raw < np.square(portrait.crop(CROP) / 255).mean() / 5
    result = screener.check(HOPPER)
    assert result.detectors["mine"] == pytest.approx(result.score, abs=1e-5)
    # Its crop spans columns 13 to 50 and rows 17 to 54 of the heat map, and it adds nothing outside them.
    rows, columns = np.nonzero(result.heatmap != result.heatmap[0, 0])
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == (13, 50, 17, 54)
