"""The two ways that things go wrong: the whole job, or one photo."""

from importlib.util import find_spec
from typing import Literal

Reason = Literal["unreadable", "too_large", "no_face", "several_faces", "face_too_small", "too_slow", "poor_quality"]

_EXTRAS = {
    "train": ["torch", "accelerate", "diffusers", "onnx", "onnxscript", "tensorboard", "timm"],
    "serve": ["fastapi", "prometheus_client", "python_multipart", "uvicorn"],
    "ray": ["ray", "pyarrow"],
}


class MorphscanError(Exception):
    """A usage or set-up error. Its message is one line that says what to do."""


class NotAssessed(Exception):
    """One photo cannot be assessed. It becomes a result, and never ends a batch."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message


def require_extra(extra: str) -> None:
    if not all(map(find_spec, _EXTRAS[extra])):
        raise MorphscanError(f"This needs the '{extra}' extra. In the checkout, run: pip install '.[{extra}]'")
