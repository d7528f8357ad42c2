"""A model folder, loaded and ready to run."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from types import ModuleType

import numpy as np

from morphscan.errors import require_extra
from morphscan.faces.crop import Crop
from morphscan.faces.finder import DlibFinder
from morphscan.faces.locate import Locator, Portrait
from morphscan.models.card import FinderName
from morphscan.models.folder import LANDMARKS, RETINAFACE, Folder
from morphscan.models.kinds import Spec
from morphscan.models.onnx_backend import Graph

# One detector's raw score, and the map of it over the detector's region.
Evidence = tuple[float, np.ndarray]
# Takes a batch of crops to their raw scores and their maps.
Network = Callable[[np.ndarray], list[np.ndarray]]


class Model:
    """The face locator and the detectors of one folder. Raises `MorphscanError` if they cannot run on `device`."""

    def __init__(self, folder: Folder, device: str = "cpu") -> None:
        self.folder = folder
        self.card = folder.card
        specs = {name: detector.spec for name, detector in self.card.detectors.items()}
        # ONNX Runtime and dlib each take a third of a second to start, and can do so side by side.
        with ThreadPoolExecutor(1) as thread:
            networks = {name: thread.submit(self._load, name, spec, device) for name, spec in specs.items()}
            self.locator = load_locator(folder.path, self.card.finder)
        self._detectors = {name: (spec.crop or self.card.crop, networks[name].result()) for name, spec in specs.items()}

    def detect(self, portrait: Portrait) -> dict[str, Evidence]:
        """Return each detector's raw score and map."""
        return run_detectors(self._detectors, portrait)

    def _load(self, name: str, spec: Spec, device: str) -> Network:
        folder = self.folder.path
        # ONNX Runtime has no provider for Apple's GPUs, so there every detector runs in torch.
        if spec.has_graph and device != "mps":
            return Graph(folder / f"{name}.onnx", device, [folder / file for file in spec.weight_files(name)])
        backend = _torch_backend()
        return backend.Runner(backend.load_network(spec, self.card.crop, folder, name), device)


def run_detectors(detectors: Mapping[str, tuple[Crop, Network]], portrait: Portrait) -> dict[str, Evidence]:
    """Give each network its crop of the portrait, and return the evidence by name. Equal crops are cut once."""
    pixels = {crop: portrait.crop(crop) for crop in {crop for crop, _ in detectors.values()}}
    outputs = {name: network(pixels[crop][None]) for name, (crop, network) in detectors.items()}
    return {name: (float(scores[0]), maps[0]) for name, (scores, maps) in outputs.items()}


def load_locator(folder: Path, finder: FinderName = "dlib") -> Locator:
    """Return the face finder and landmark model of the model in `folder`. They run on the CPU."""
    landmarks = Graph(folder / LANDMARKS)
    find = _torch_backend().retinaface(folder / RETINAFACE) if finder == "retinaface" else _dlib_finder()
    return Locator(find, lambda crops: landmarks(crops)[0], quick=finder == "dlib_quick")


_dlib_finder = lru_cache(DlibFinder)


def _torch_backend() -> ModuleType:
    require_extra("train")
    from morphscan.models import torch_backend

    return torch_backend
