"""Turning a face into an embedding: a vector that lies near those of the same person's other photos."""

from pathlib import Path
from typing import Protocol

import numpy as np

from morphscan.errors import MorphscanError, is_out_of_memory
from morphscan.faces.locate import Portrait
from morphscan.matching.align import ARCFACE, DLIB
from morphscan.matching.file import DLIB_FILE, MatcherFile
from morphscan.models.calibrated import MatcherScaling
from morphscan.models.onnx_backend import Graph

# The layers of dlib's descriptor, written by tools/dlib_graph.py. The weights stay in the user's file.
DLIB_GRAPH = Path(__file__).with_name("dlib.onnx")


class Matcher(Protocol):
    """A loaded matcher. Threads may share one."""

    file: MatcherFile

    def embed(self, portrait: Portrait) -> np.ndarray:
        """Return the embedding of the portrait's face. Compare two with `distance`."""
        ...


def distance(one: np.ndarray, other: np.ndarray) -> float:
    """Return the Euclidean distance between two embeddings from one matcher. Lower is more alike."""
    return float(np.linalg.norm(one - other))


def load_matcher(file: MatcherFile, scaling: MatcherScaling | None = None, device: str = "cpu") -> Matcher:
    """Load a matcher.

    Args:
        file: What `find_matcher` gave.
        scaling: How an ONNX matcher wants its pixels. dlib's descriptor needs none.
        device: Where the matcher runs.

    Raises:
        MorphscanError: An ONNX file has no scaling, or is not a matcher for 112 x 112 crops.
    """
    if file.is_dlib:
        return DlibMatcher(file, device)
    if scaling is None:
        raise MorphscanError(
            f"State how {file.path.name} wants its pixels, with `morphscan calibrate --matcher-scaling`. "
            "ArcFace networks usually take rgb-signed, and SFace takes rgb-255."
        )
    return OnnxMatcher(file, scaling, device)


class DlibMatcher:
    """dlib's ResNet descriptor. Its 128 numbers are used as they come, so distances are dlib's own."""

    def __init__(self, file: MatcherFile, device: str = "cpu") -> None:
        self.file = file
        self._graph = Graph(DLIB_GRAPH, device, {DLIB_FILE: file.path})

    def embed(self, portrait: Portrait) -> np.ndarray:
        """Return the embedding of the portrait's face."""
        return self._graph(DLIB.cut(portrait)[None])[0][0].astype(float)


class OnnxMatcher:
    """A network from 1 x 3 x 112 x 112 floats to one vector. Embeddings get unit length, so distances run 0 to 2."""

    def __init__(self, file: MatcherFile, scaling: MatcherScaling, device: str = "cpu") -> None:
        self.file = file
        self._scaling = scaling
        try:
            self._graph = Graph(file.path, device, weights=[])
            self._run(np.full((ARCFACE.size, ARCFACE.size, 3), 100, np.uint8))
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if isinstance(error, MorphscanError) or is_out_of_memory(error):
                raise
            raise MorphscanError(
                f"{file.path} is not a face matcher in one ONNX file, with one input of 1 x 3 x 112 x 112 floats: "
                + " ".join(str(error).split())
            ) from None

    def embed(self, portrait: Portrait) -> np.ndarray:
        """Return the embedding of the portrait's face. Raises `MorphscanError` if the network's output is unusable."""
        vector = self._run(ARCFACE.cut(portrait))
        length = np.linalg.norm(vector)
        if not 0 < length < np.inf:
            raise MorphscanError(f"{self.file.path} gave an embedding that is zero or not a number. Check its scaling.")
        return vector / length

    def _run(self, crop: np.ndarray) -> np.ndarray:
        order, levels = self._scaling.split("-")
        pixels: np.ndarray = crop.astype(np.float32)
        if order == "bgr":
            pixels = pixels[..., ::-1]
        if levels == "unit":
            pixels = pixels / 255
        elif levels == "signed":
            pixels = pixels / 127.5 - 1
        return self._graph(pixels.transpose(2, 0, 1)[None])[0].astype(float).ravel()
