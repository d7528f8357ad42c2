"""A model by reference: cheap to send to another process, which loads it once."""

from dataclasses import dataclass
from functools import cache

from morphscan.errors import MorphscanError
from morphscan.matching import matchers
from morphscan.matching.file import NO_MATCHER, MatcherFile, MatcherName, find_matcher
from morphscan.models.calibrated import MatcherScaling, PairCalibration
from morphscan.models.folder import Folder, ModelName, open_folder
from morphscan.models.model import Model

# The models that this worker has loaded, by their hash and device.
_models: dict[tuple[str, str], Model] = {}


@dataclass(frozen=True)
class ModelReference:
    """Which model screens, where it runs, and which matcher compares. Nothing is loaded."""

    folder: Folder
    device: str = "cpu"
    matcher: MatcherFile | None = None

    def require_comparison(self) -> tuple[MatcherFile, PairCalibration]:
        """Return the matcher, and the model's calibration for it.

        Raises:
            MorphscanError: There is no matcher, or the model has no thresholds for it.
        """
        if self.matcher is None:
            raise MorphscanError(NO_MATCHER)
        pairs = self.folder.card.pairs
        if pairs is None or pairs.matcher != self.matcher.hash:
            scaling = "" if self.matcher.is_dlib else " --matcher-scaling SCALING"
            raise MorphscanError(
                f"Model '{self.folder.card.name}' has no thresholds for comparing with the matcher "
                f"'{self.matcher.name}'. List genuine pairs in a CSV file with the columns path and reference, run "
                f"`morphscan calibrate PAIRS.csv --model {self.folder.reference} --matcher {self.matcher.path}"
                f"{scaling} --output FOLDER`, and use that folder as the model."
            )
        return self.matcher, pairs


def open_model(model: ModelName = "default", device: str = "cpu", matcher: MatcherName | None = None) -> ModelReference:
    """Find a model and a matcher, and verify their files.

    Args:
        model: A shipped model's name, or a model folder.
        device: Where the detectors are to run. It is tried when the model is loaded.
        matcher: A matcher's file. With None, the one that `MORPHSCAN_MATCHER` names, if any.

    Raises:
        MorphscanError: A file is missing, damaged or of the wrong kind.
    """
    return ModelReference(open_folder(model), device, find_matcher(matcher))


def load_model(model: ModelReference) -> Model:
    """Load `model`, once in each process. Raises `MorphscanError` if it has changed or cannot run on its device."""
    key = (model.folder.hash, model.device)
    if key not in _models and load_by_name(model.folder.reference, model.device).hash != model.folder.hash:
        raise MorphscanError(f"The model in {model.folder.reference} changed during the run. Start again.")
    return _models[key]


def load_by_name(name: ModelName, device: str) -> Folder:
    """Verify and load a model, so that `load_model` finds it ready, and return its folder.

    The arguments and errors are those of `open_model` and `load_model`.
    """
    folder = open_folder(name)
    _models[folder.hash, device] = Model(folder, device)
    return folder


def load_matcher(model: ModelReference) -> matchers.Matcher:
    """Load the matcher of `model`, once in each process. Raises `MorphscanError` as `require_comparison` does."""
    file, pairs = model.require_comparison()
    return load_matcher_file(file, pairs.scaling, model.device)


@cache
def load_matcher_file(file: MatcherFile, scaling: MatcherScaling | None, device: str) -> matchers.Matcher:
    """Load a matcher once in each process, whether or not a model has thresholds for it.

    The arguments and errors are those of `matchers.load_matcher`. A file that has changed is an error too.
    """
    if find_matcher(file.path) != file:
        raise MorphscanError(f"The matcher {file.path} changed during the run. Start again.")
    return matchers.load_matcher(file, scaling, device)
