"""Detect morphed face photos. Start with `Screener().check("photo.jpg")`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from morphscan.errors import MorphscanError, Reason
    from morphscan.evaluation.run import evaluate
    from morphscan.photos.sources import Source
    from morphscan.screening.calibration import Calibration, calibrate
    from morphscan.screening.measure import Case
    from morphscan.screening.result import Comparison, Decision, Face, Identity, Result, ResultDict, ScoreThresholds
    from morphscan.screening.screener import Screener

__version__ = "0.3.0"

__all__ = [
    "Calibration",
    "Case",
    "Comparison",
    "Decision",
    "Face",
    "Identity",
    "MorphscanError",
    "Reason",
    "Result",
    "ResultDict",
    "ScoreThresholds",
    "Screener",
    "Source",
    "__version__",
    "calibrate",
    "evaluate",
]

# Where each name comes from. They are imported on first use, so that `morphscan --help` does not wait for ONNX Runtime.
_MODULES = {
    "errors": ["MorphscanError", "Reason"],
    "evaluation.run": ["evaluate"],
    "photos.sources": ["Source"],
    "screening.calibration": ["Calibration", "calibrate"],
    "screening.measure": ["Case"],
    "screening.result": ["Comparison", "Decision", "Face", "Identity", "Result", "ResultDict", "ScoreThresholds"],
    "screening.screener": ["Screener"],
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any misspelt name.

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"morphscan.{module}"), name)
        raise AttributeError(f"module 'morphscan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
