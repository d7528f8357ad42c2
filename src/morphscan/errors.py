"""The two ways that things go wrong: the whole job, or one photo."""

import re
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


# A value to report, never to raise: a raised exception would keep its traceback, and through it a photo.
OUT_OF_MEMORY = NotAssessed(
    "too_large", "There was not enough memory for this photo. Try again with more memory, or send a smaller copy."
)

# How ONNX Runtime, OpenCV, torch and the image codecs, which do not raise MemoryError, say that memory ran out.
_NO_MEMORY = re.compile(
    r"bad.alloc|out of memory|insufficient memory|(failed to|cannot|can't) allocate|memory allocation", re.IGNORECASE
)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error`, from any of our libraries, means that memory ran out."""
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def require_extra(extra: str) -> None:
    """Raise `MorphscanError`, with the line that installs it, unless the optional dependencies `extra` are there."""
    if not all(map(find_spec, _EXTRAS[extra])):
        raise MorphscanError(f"This needs the '{extra}' extra. In the checkout, run: pip install '.[{extra}]'")
