"""Options that several verbs share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Device(StrEnum):
    cpu = "cpu"
    cuda = "cuda"
    mps = "mps"


class Precision(StrEnum):
    no = "no"
    bf16 = "bf16"
    fp16 = "fp16"


class MatcherScaling(StrEnum):
    rgb_signed = "rgb-signed"
    rgb_unit = "rgb-unit"
    rgb_255 = "rgb-255"
    bgr_signed = "bgr-signed"
    bgr_unit = "bgr-unit"
    bgr_255 = "bgr-255"


ModelOption = Annotated[str, Option("--model", help="A shipped model's name, or a model folder.")]
DeviceOption = Annotated[Device, Option(help="Where the detectors run.")]
AnyDeviceOption = Annotated[str, Option("--device", help="Where the detectors run: cpu, cuda, cuda:N or mps.")]
PrecisionOption = Annotated[Precision, Option(help="Mixed precision for training.")]
WorkersOption = Annotated[int | None, Option(min=1, show_default="one a core", help="Worker processes.")]
SplitOption = Annotated[str | None, Option(help="Use only the manifest rows of this split.")]
MatcherOption = Annotated[
    Path | None,
    Option(
        "--matcher",
        envvar="MORPHSCAN_MATCHER",
        help="The face matcher that compares a photo with its reference: dlib's descriptor, or an ONNX file.",
    ),
]
MatcherScalingOption = Annotated[
    MatcherScaling | None,
    Option(
        "--matcher-scaling",
        help="How an ONNX matcher wants its pixels: signed is -1 to 1, unit is 0 to 1. The model remembers it.",
    ),
]
