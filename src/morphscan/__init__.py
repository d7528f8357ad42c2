"""Detect morphed face photos. Start with `Screener().check("photo.jpg")`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from morphscan.errors import MorphscanError
    from morphscan.evaluation.run import evaluate
    from morphscan.screening.calibration import calibrate
    from morphscan.screening.result import Result
    from morphscan.screening.screener import Screener

__all__ = ["MorphscanError", "Result", "Screener", "calibrate", "evaluate"]

# Imported on first use, so that `morphscan --help` does not wait for ONNX Runtime.
_HOMES = {
    "MorphscanError": "errors",
    "Result": "screening.result",
    "Screener": "screening.screener",
    "calibrate": "screening.calibration",
    "evaluate": "evaluation.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'morphscan' has no attribute {name!r}")
    return getattr(import_module(f"morphscan.{_HOMES[name]}"), name)
