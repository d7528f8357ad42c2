import math

import numpy as np
import pytest
import torch
from conftest import HOPPER, MORPH
from diffusers import EDMDPMSolverMultistepScheduler
from tolerances import assert_same_in_float32

from morphscan import MorphscanError, Screener
from morphscan.detectors.autoencoder import self_paced_weights
from morphscan.detectors.denoiser import Denoiser
from morphscan.detectors.diffusion import level
from morphscan.detectors.features import Reduction, join_scales, shared_extractor
from morphscan.detectors.retinaface import RetinaFace
from morphscan.detectors.solver import noise_levels, solve
from morphscan.models.folder import SHIPPED
from morphscan.models.torch_backend import Runner, load_network
from morphscan.photos.decode import decode
from morphscan.screening.fusion import fuse

MEAN, SPREAD = 0.3, 0.5


def ideal(x, sigma):
    """The posterior mean for Gaussian data."""
    return MEAN + (x - MEAN) * SPREAD**2 / (SPREAD**2 + sigma**2)


def test_the_solver_converges_to_the_closed_form_at_second_order():
    x = torch.linspace(-20, 20, 9, dtype=torch.float64)
    exact = MEAN + (x - MEAN) * SPREAD / math.hypot(SPREAD, 8)
    coarse, fine = ((solve(ideal, x, noise_levels(8, 1e-3, n)) - exact).abs().max() for n in (40, 160))
    assert fine < 1e-3
    assert coarse / fine > 12


def test_the_solver_agrees_with_diffusers():
    scheduler = EDMDPMSolverMultistepScheduler(sigma_min=0.01, sigma_max=8, lower_order_final=False)
    scheduler.set_timesteps(20)
    scheduler.precondition_outputs = lambda sample, _output, sigma: ideal(sample, sigma)
    start = theirs = torch.linspace(-20, 20, 9)
    for timestep in scheduler.timesteps:
        theirs = scheduler.step(theirs, timestep, theirs).prev_sample
    assert solve(ideal, start, noise_levels(8, 0.01, 20)).tolist() == pytest.approx(theirs.tolist(), abs=1e-4)


def test_one_step_is_one_denoising():
    x = torch.tensor([2.0])
    assert solve(ideal, x, noise_levels(0.5, 0.01, 1)) == pytest.approx(1.15)


def test_a_silent_network_is_ideal_for_gaussian_data_and_has_unit_loss():
    class Silent(torch.nn.Module):
        multiple = 4

        def forward(self, x, _code):
            return 0 * x

    torch.manual_seed(0)
    denoiser = Denoiser(Silent(), SPREAD)
    assert denoiser(torch.ones(1, 1, 3, 3), torch.tensor([1.0])).unique().tolist() == pytest.approx([0.2])
    assert denoiser.loss(SPREAD * torch.randn(256, 3, 16, 16), 0.01, 8) == pytest.approx(1, rel=0.02)


def test_the_reduction_whitens():
    torch.manual_seed(0)
    features = 3 + torch.einsum("dc,bchw->bdhw", torch.randn(10, 10), torch.randn(20, 10, 6, 6))
    reduction = Reduction(10, 4)
    reduction.fit(features)
    rows = reduction(features).float().movedim(1, 0).flatten(1)
    assert torch.allclose(rows.cov(), torch.eye(4), atol=0.01)
    assert rows.mean(1).abs().max() < 0.01


def test_both_scales_keep_position():
    extractor = shared_extractor("resnet18.a1_in1k", 2)
    plain = torch.full((1, 128, 128, 3), 128, dtype=torch.uint8)
    marked = plain.clone()
    marked[:, 88:104, 24:40] = 255
    joined = join_scales([extractor(marked, s) for s in (1, 2)]) - join_scales([extractor(plain, s) for s in (1, 2)])
    for half in joined[0].abs().chunk(2):
        assert divmod(int(half.sum(0).argmax()), 32) == pytest.approx((24, 8), abs=3)


def test_self_paced_weights_by_hand():
    # The mean is 4 and the deviation 2, so the final cut-off is 2.
    losses = torch.tensor([1.0, 3, 4, 5, 7])
    assert self_paced_weights(losses, 10_000).tolist() == pytest.approx([0, 1 / 3, 1 / 2, 3 / 5, 5 / 7])
    assert self_paced_weights(losses, 1).tolist() == [1] * 5


def test_levelling_by_hand_and_under_any_exposure_and_contrast():
    picture = torch.ones(1, 3, 10, 10)
    picture[..., :5, :5] = 0.2
    # The mean is 0.8, and the darkest spot lies 0.6 below it.
    assert level(picture).unique().tolist() == pytest.approx([-1, 1 / 3], abs=1e-5)
    noise = torch.rand(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(level(0.6 * noise + 0.3), level(noise), atol=1e-3)


def test_torch_and_onnx_agree_alone_and_in_a_batch(screener):
    card = screener.card
    portraits = [screener.locator(decode(path)) for path in (HOPPER, MORPH)]
    raw = {}
    for name, detector in card.detectors.items():
        crops = np.stack([portrait.crop(detector.spec.crop or card.crop) for portrait in portraits])
        raw[name], maps = Runner(load_network(detector.spec, card.crop, SHIPPED / "default", name))(crops)
        assert_same_in_float32(screener.model.detect(portraits[1])[name][1], maps[1])
    expected = [screener.check(path).score for path in (HOPPER, MORPH)]
    assert fuse(raw, card.detectors, card.scale) == pytest.approx(expected, abs=1e-4)


def test_the_shipped_two_branch_model_scores_with_both():
    screener = Screener("mad-ddpm")
    genuine, morph = screener.check(HOPPER), screener.check(MORPH)
    assert list(morph.detectors) == ["diffusion", "features"]
    assert morph.detectors["diffusion"] > genuine.detectors["diffusion"]
    assert genuine.score == screener.check(HOPPER).score


def test_wrong_retinaface_weights(tmp_path):
    torch.save({"weight": torch.zeros(1)}, tmp_path / "other.pth")
    for path in (tmp_path / "other.pth", HOPPER):
        with pytest.raises(MorphscanError, match="is not RetinaFace"):
            RetinaFace.from_published(path)
