"""A model folder, loaded and ready to run."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from types import ModuleType

import numpy as np

from morphscan.errors import require_extra
from morphscan.faces.finder import DlibFinder
from morphscan.faces.locate import Locator, Portrait
from morphscan.models.card import FinderName, Spec
from morphscan.models.folder import LANDMARKS, RETINAFACE, Folder, has_graph
from morphscan.models.onnx_backend import Graph

# One detector's raw score, and the map of it over the detector's region.
Evidence = tuple[float, np.ndarray]


class Model:
    def __init__(self, folder: Folder, device: str = "cpu") -> None:
        self.folder = folder
        self.card = folder.card
        self._detectors = {name: self._load(name, d.spec, device) for name, d in self.card.detectors.items()}
        self.locator = load_locator(folder.path, self.card.finder)

    def detect(self, portrait: Portrait) -> dict[str, Evidence]:
        crop = portrait.crop(self.card.crop)
        outputs = {name: detector(crop[None]) for name, detector in self._detectors.items()}
        return {name: (float(scores[0]), maps[0]) for name, (scores, maps) in outputs.items()}

    def _load(self, name: str, spec: Spec, device: str) -> Callable[[np.ndarray], list[np.ndarray]]:
        if has_graph(spec):
            return Graph(self.folder.path / f"{name}.onnx", device)
        backend = _torch_backend()
        module = backend.build(spec, self.card.crop.size)
        return backend.Runner(backend.with_weights(module, self.folder.path / f"{name}.safetensors"), device)


def load_locator(folder: Path, finder: FinderName = "dlib") -> Locator:
    landmarks = Graph(folder / LANDMARKS)
    find = _dlib_finder() if finder == "dlib" else _torch_backend().retinaface(folder / RETINAFACE)
    return Locator(find, lambda crops: landmarks(crops)[0])


_dlib_finder = lru_cache(DlibFinder)


def _torch_backend() -> ModuleType:
    require_extra("train")
    from morphscan.models import torch_backend

    return torch_backend
