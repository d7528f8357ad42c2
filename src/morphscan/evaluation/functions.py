"""A user's own detector: any function from an upright PIL image to a score, higher meaning more like a morph."""

import math
import os
import re
import sys
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from PIL import Image

from morphscan.display import say
from morphscan.errors import MorphscanError

DetectorFunction = Callable[[Image.Image], Any]
# A score, or the reason why there is none.
Outcome = float | str

_FUNCTION_NAME = re.compile(r"[\w.]+:[\w.]+")


def names_a_function(model: object) -> bool:
    """Whether `model` is text of the form `module:function`, and no folder's name."""
    return isinstance(model, str) and bool(_FUNCTION_NAME.fullmatch(model)) and not os.path.isdir(model)


def import_function(text: str) -> DetectorFunction:
    """Import `module:function`, from the current folder or the installed packages.

    Raises:
        MorphscanError: It cannot be imported, or is not a function.
    """
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        function = resolve_name(text.replace(".py:", ":"))  # `mine.py:score` means `mine:score`.
    except Exception as error:  # Importing runs the user's own code.
        raise MorphscanError(f"Cannot import the detector '{text}': {type(error).__name__}: {error}") from error
    if not callable(function):
        raise MorphscanError(f"'{text}' is not a function. It must take a PIL image, and return a score.")
    return function


class GuardedFunction:
    """Runs a user's function so that a failure costs one photo, and never the run."""

    def __init__(self, name: str, function: DetectorFunction) -> None:
        self.name = name
        self._function = function
        self._has_failed = False

    def __call__(self, image: Image.Image, photo: str) -> Outcome:
        """The score; `no_score` for None, NaN or infinity; `error` if the function raises or returns no number."""
        try:
            # A copy, since one function must not change what the next one sees.
            value = self._function(image.copy())
            if hasattr(value, "item"):  # A NumPy array or a tensor, of one element.
                value = value.item()
            score = math.nan if value is None else float(value)
        except (Exception, SystemExit) as error:
            if not self._has_failed:
                say(f"{self.name} failed on {photo}: {type(error).__name__}: {error}. Each failure is not assessed.")
            self._has_failed = True
            return "error"
        return score if math.isfinite(score) else "no_score"
