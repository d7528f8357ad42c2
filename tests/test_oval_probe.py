import math

import pytest
import timm
import torch

from morphscan.detectors.heads import Heads
from morphscan.detectors.oval_probe import Backbone, OvalProbe
from morphscan.faces.crop import Crop

NAME = "vit_small_patch14_dinov2.lvd142m"
SEEN = torch.tensor([[0, 1, 1], [1, 1, 1], [0, 1, 0]]).bool()
FACE = torch.tensor([[0, 0, 0], [0, 1, 1], [0, 0, 0]]).bool()


@pytest.fixture
def heads():
    torch.manual_seed(0)
    return Heads(5, 4, {"skin": "face", "ghosting": "spots"}, SEEN, FACE)


def answering(heads, logits):
    heads.leave.weight.data.zero_()
    heads.leave.bias.data = torch.tensor(logits)
    return heads


def test_the_score_by_hand_and_one_head_cannot_be_outvoted(heads):
    features = torch.randn(1, 6, 5)
    score, _ = answering(heads.eval(), [1.0, 3])(features)
    assert score.item() == pytest.approx(math.log(math.e + math.exp(math.log(2) ** 0.5)))
    assert answering(heads, [9.0, -50])(features)[0].item() == pytest.approx(9, abs=1e-3)


def test_a_face_head_shows_on_the_face_only(heads):
    (heat,) = answering(heads.eval(), [8.0, -50])(torch.randn(1, 6, 5))[1]
    assert torch.equal(heat > 1, FACE)


def test_a_head_is_scaled_by_its_tail(heads, monkeypatch):
    monkeypatch.setattr(heads, "logits", lambda level: level.view(-1, 1, 1, 1).expand(-1, 2, 3, 3))
    # The median is 50 and the 97.5th percentile 97.5, however far the last photo lies.
    heads.fit_scales([torch.arange(100.0), torch.tensor([1e4])])
    assert (heads.centres[0].item(), heads.spreads[0].item()) == pytest.approx((50, 47.5 / 1.96))


def test_the_loss_by_hand_and_only_for_the_heads_that_are_taught(heads):
    batch = {"features": torch.randn(2, 2, 6, 5), "ghosting": torch.ones(2, 6, 6)}
    answering(heads.train(), [0.0, 0])
    # At a logit of 0 each cross-entropy is log 2, and each pull is its weight times 2 squared.
    on_parents = math.log(2)
    face = 4 * math.log(2) + 0.5 * 4 + 0.3 * 4
    spots = 1.5 * math.log(2) * 8 / 9
    for taught, expected in (([1, 0], face), ([0, 1], spots), ([1, 1], face + spots)):
        loss = heads.loss(batch | {"taught": torch.tensor([taught] * 2)})
        assert loss.item() == pytest.approx(expected + on_parents)


def test_with_every_patch_kept_the_features_are_timms():
    torch.manual_seed(0)
    network = timm.create_model(NAME, img_size=28, depth=2).eval()
    crops = torch.randint(255, (1, 28, 28, 3), dtype=torch.uint8)
    backbone = Backbone(network, (1,), torch.ones(2, 2, dtype=torch.bool))
    (theirs,) = network.forward_intermediates(backbone.normalise(crops), [1], output_fmt="NLC", intermediates_only=True)
    assert torch.allclose(backbone(crops), torch.nn.functional.layer_norm(theirs, (384,)), atol=1e-4)


def test_the_background_in_the_corners_is_never_seen():
    torch.manual_seed(0)
    probe = OvalProbe(NAME, (0,), 4, {"skin": "face"}, Crop(size=224, width=4, drop=0.2), pretrained=False).eval()
    crops = torch.randint(255, (1, 224, 224, 3), dtype=torch.uint8).repeat(3, 1, 1, 1)
    crops[1, :, :28] = crops[1, :42, -56:] = 0
    crops[2, 98:126, 98:126] = 0
    plain, other_background, other_nose = (probe(crop[None])[0].item() for crop in crops)
    assert other_background == plain != other_nose
