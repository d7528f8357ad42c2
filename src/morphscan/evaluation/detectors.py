"""The detectors of one run: model folders and users' functions, each under a name of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from morphscan.evaluation import blur_meter
from morphscan.evaluation.functions import DetectorFunction, GuardedFunction, import_function, names_a_function
from morphscan.evaluation.names import unused_name
from morphscan.matching.file import MatcherFile
from morphscan.models.folder import ModelName, open_folder
from morphscan.screening.model_reference import ModelReference

Detector = ModelName | DetectorFunction

# With references, a model's own name stands for the photo and the distance together. These stand beside it.
PHOTO_ALONE = "{}_photo_alone"
DISTANCE_ALONE = "distance_alone"


@dataclass
class Detectors:
    """`names` lists the models and the functions together, in the user's order."""

    names: list[str] = field(default_factory=list)
    models: dict[str, ModelReference] = field(default_factory=dict)
    functions: dict[str, GuardedFunction] = field(default_factory=dict)


def open_detectors(given: Sequence[Detector], device: str, matcher: MatcherFile | None) -> Detectors:
    """Find each model, and import each function.

    Args:
        given: Shipped models' names, model folders, functions, or functions' names as `module:function`.
        device: Where the models are to run.
        matcher: What they are to compare with, if there are references.

    Raises:
        MorphscanError: A model is missing or damaged, or a function cannot be imported.
    """
    detectors = Detectors()
    for item in given:
        taken = [*detectors.names, *map(PHOTO_ALONE.format, detectors.models), DISTANCE_ALONE, blur_meter.NAME]
        if names_a_function(item):
            item = import_function(str(item))
        if callable(item):
            name = unused_name(getattr(item, "__name__", type(item).__name__), taken)
            detectors.functions[name] = GuardedFunction(name, item)
        else:
            folder = open_folder(item)
            name = folder.card.name
            if name in taken:
                name = unused_name(f"{name}-{folder.hash[:8]}", taken)
            detectors.models[name] = ModelReference(folder, device, matcher)
        detectors.names.append(name)
    return detectors
