import math

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tolerances import assert_same_in_float32

from morphscan.detectors.probe import Probe
from morphscan.models.onnx_backend import Graph
from morphscan.training.export import round_to_half, write_graph, write_weights
from morphscan.training.morph_examples import target_maps

SIZE = 56


@pytest.fixture
def probe():
    torch.manual_seed(0)
    return Probe("vit_small_patch14_dinov2.lvd142m", (0,), 8, SIZE, pretrained=False)


def crops(*shape):
    return torch.randint(255, (*shape, SIZE, SIZE, 3), dtype=torch.uint8)


def answering(probe, logits):
    probe.leave.weight.data.zero_()
    probe.leave.bias.data = torch.tensor(logits)
    return probe.eval()


def test_the_score_by_hand_and_one_head_cannot_be_outvoted(probe):
    score, _ = answering(probe, [1.0, 3, -2])(crops(1))
    assert score.item() == pytest.approx(math.log(math.e + math.exp(math.log(2) ** 0.5) + math.exp(-2)))
    assert answering(probe, [-50.0, -50, 9])(crops(1))[0].item() == pytest.approx(9, abs=1e-3)


def test_averaged_skin_shows_on_the_face_only(probe):
    (heat,) = answering(probe, [8.0, -50, -50])(crops(1))[1].detach()
    assert heat[2, 1] == pytest.approx(8, abs=0.1)
    assert heat[0, 0] < 1


def test_scales_by_hand(probe, monkeypatch):
    monkeypatch.setattr(probe, "_logits", lambda level: level.view(-1, 1, 1, 1).expand(-1, 3, 4, 4))
    probe.fit_scales([torch.tensor([1.0, 3]), torch.tensor([5.0])])
    assert probe.centres[[0, 2]].tolist() == pytest.approx([3, 3])
    assert probe.spreads[[0, 2]].tolist() == pytest.approx([2, 2])


def test_training_moves_only_the_head_whose_target_is_there(probe):
    wanted = torch.zeros(2, 3, 8, 8)
    wanted[:, 2] = 1
    probe.train().loss({"crops": crops(2, 2), "target_maps": wanted}).backward()
    assert (probe.leave.weight.grad.flatten(1).abs().sum(1) > 0).tolist() == [False, False, True]
    assert all(parameter.grad is None for parameter in probe.body.parameters())


def test_target_maps_by_hand():
    blended, change = np.array([0, 1, 1, 1.0]), np.array([50, 0, 5, 50.0])
    np.testing.assert_allclose(target_maps("whole_frame", blended, change), [[0, 0, 1, 1], [0, 0, 0.04, 1], [0] * 4])
    assert target_maps("spliced", blended, change).sum(1).tolist() == [2, 0, 0]
    assert target_maps("redrawn", blended, change).sum(1).tolist() == [0, 0, 2]


def test_a_graph_reads_its_weights_from_the_torch_file(probe, tmp_path):
    round_to_half(probe.eval())
    folder = tmp_path / "my modèl"
    folder.mkdir()
    weights, graph = folder / "a.safetensors", folder / "a.onnx"
    write_weights(probe, weights)
    write_graph(probe, SIZE, ["score", "map"], graph, [weights])
    assert graph.stat().st_size < weights.stat().st_size / 10
    assert torch.equal(load_file(weights)["enter.weight"].float(), probe.enter.weight)
    crop = crops(1)
    for ours, theirs in zip(Graph(graph)(crop.numpy()), probe(crop), strict=True):
        assert_same_in_float32(ours, theirs.detach().numpy())
