"""RetinaFace (Deng et al. 2020) on MobileNet-0.25, the paper's face finder.

Layer names follow the state dict published with biubug6/Pytorch_Retinaface, so that it loads as it is.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F
from torchvision.ops import nms

from morphscan.errors import MorphscanError
from morphscan.faces.crop import Box

_STAGES = {
    "stage1": [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1)],
    "stage2": [(128, 2)] + [(128, 1)] * 5,
    "stage3": [(256, 2), (256, 1)],
}
_ANCHORS = {8: (16, 32), 16: (64, 128), 32: (256, 512)}


def _conv(a: int, b: int, kernel: int = 3, stride: int = 1, groups: int = 1, linear: bool = False) -> nn.Sequential:
    layers = [nn.Conv2d(a, b, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(b)]
    return nn.Sequential(*layers, *([] if linear else [nn.LeakyReLU(0.1)]))


class _Context(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv3X3 = _conv(64, 32, linear=True)
        self.conv5X5_1 = _conv(64, 16)
        self.conv5X5_2 = _conv(16, 16, linear=True)
        self.conv7X7_2 = _conv(16, 16)
        self.conv7x7_3 = _conv(16, 16, linear=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        shared = self.conv5X5_1(x)
        return torch.cat([self.conv3X3(x), self.conv5X5_2(shared), self.conv7x7_3(self.conv7X7_2(shared))], 1).relu()


class RetinaFace(nn.Module):
    """A `Finder`."""

    sizes: tuple[int, ...] = (640, 1280)
    sure = 0.99

    def __init__(self) -> None:
        super().__init__()
        stages = {name: nn.Sequential() for name in _STAGES}
        stages["stage1"].append(_conv(3, 8, stride=2))
        self.body = nn.ModuleDict(stages)
        width = 8
        for name, stage in stages.items():
            for wider, stride in _STAGES[name]:
                stage.append(nn.Sequential(*_conv(width, width, 3, stride, width), *_conv(width, wider, 1)))
                width = wider
        self.fpn = nn.ModuleDict({f"output{n}": _conv(32 * 2**n, 64, 1) for n in (1, 2, 3)})
        self.fpn.update({f"merge{n}": _conv(64, 64) for n in (1, 2)})
        self.ssh1, self.ssh2, self.ssh3 = _Context(), _Context(), _Context()
        self.ClassHead, self.BboxHead = (
            nn.ModuleList(nn.ModuleDict({"conv1x1": nn.Conv2d(64, 2 * values, 1)}) for _ in _ANCHORS)
            for values in (2, 4)
        )

    @classmethod
    def from_published(cls, path: Path) -> "RetinaFace":
        network = cls().eval()
        try:
            state = {k.removeprefix("module."): v for k, v in torch.load(path, "cpu", weights_only=True).items()}
            network.load_state_dict({k: v for k, v in state.items() if not k.startswith("LandmarkHead")})
        except FileNotFoundError:
            raise MorphscanError(f"{path}: no such file.") from None
        except Exception:  # torch.load raises many types on a file that is not its own.
            raise MorphscanError(f"{path} is not RetinaFace's MobileNet-0.25 state dict.") from None
        return network

    @torch.no_grad()
    def forward(self, scan: Image.Image) -> list[tuple[Box, float]]:
        bgr = np.asarray(scan, np.float32)[..., ::-1] - np.array([104, 117, 123], np.float32)
        x = torch.from_numpy(bgr).permute(2, 0, 1)[None]
        levels = []
        for number, stage in enumerate(self.body.values(), 1):
            x = stage(x)
            levels.append(self.fpn[f"output{number}"](x))
        for n in (2, 1):
            levels[n - 1] = self.fpn[f"merge{n}"](levels[n - 1] + F.interpolate(levels[n], levels[n - 1].shape[-2:]))
        decoded = [self._decode(n, ssh(levels[n])) for n, ssh in enumerate((self.ssh1, self.ssh2, self.ssh3))]
        boxes, confidences = (torch.cat(parts) for parts in zip(*decoded, strict=True))
        boxes, confidences = boxes[confidences > 0.8], confidences[confidences > 0.8]
        return [(tuple(boxes[i].tolist()), float(confidences[i])) for i in nms(boxes, confidences, 0.4)]

    def _decode(self, level: int, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        stride, sides = list(_ANCHORS.items())[level]
        classes, offsets = (
            head.get_submodule(f"{level}.conv1x1")(x)[0].permute(1, 2, 0).unflatten(2, (2, -1))
            for head in (self.ClassHead, self.BboxHead)
        )
        cells = torch.stack(torch.meshgrid(torch.arange(x.shape[3]), torch.arange(x.shape[2]), indexing="xy"), -1)
        anchors = torch.tensor(sides)[:, None]
        centres = (cells[:, :, None] + 0.5) * stride + 0.1 * offsets[..., :2] * anchors
        halves = anchors * (0.2 * offsets[..., 2:]).exp() / 2
        return torch.cat([centres - halves, centres + halves], -1).flatten(0, 2), classes.softmax(-1)[..., 1].flatten()
