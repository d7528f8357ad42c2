"""Options that several verbs share."""

from enum import StrEnum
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


ModelOption = Annotated[str, Option("--model", help="A shipped model's name, or a model folder.")]
DeviceOption = Annotated[Device, Option(help="Where the detectors run.")]
PrecisionOption = Annotated[Precision, Option(help="Mixed precision for training.")]
WorkersOption = Annotated[int | None, Option(min=1, show_default="one a core", help="Worker processes.")]
SplitOption = Annotated[str | None, Option(help="Use only the manifest rows of this split.")]
