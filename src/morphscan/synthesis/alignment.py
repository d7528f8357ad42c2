"""Choosing partners by how well two photos align. Badly matched parents give easy morphs, which teach little."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from morphscan.faces.crop import cut, eye_frame
from morphscan.faces.locate import Portrait
from morphscan.faces.points import MIRRORED

# The inner face is compared at this many pixels: enough for brows, spectacles and teeth, too few for skin.
_SIDE = 32
# Shading broader than this many of those pixels is lighting, which a forger can correct.
_LIGHTING = 4


@dataclass(frozen=True)
class Alignment:
    """What must agree between two parents: the landmarks' layout, and the inner face's pattern of light and dark."""

    shape: np.ndarray
    pattern: np.ndarray

    @classmethod
    def of(cls, portrait: Portrait) -> "Alignment":
        """Describe a located face, whatever its size, tilt and exposure."""
        frame = eye_frame(portrait.points, 1.9, 0.45)
        shape = frame.to_unit(portrait.points)
        shape -= shape.mean(axis=0)
        grey = cv2.cvtColor(cut(portrait.image, frame, _SIDE), cv2.COLOR_RGB2GRAY)
        # The offset keeps the noise of the darkest pixels from ruling the logarithm.
        pattern = np.log(grey + np.float32(10))
        return cls(shape / np.linalg.norm(shape), pattern - cv2.GaussianBlur(pattern, (0, 0), _LIGHTING))

    def mirrored(self) -> "Alignment":
        """Describe the face's mirror image."""
        return Alignment(self.shape[MIRRORED] * [-1, 1], self.pattern[:, ::-1])


def misalignments(faces: Sequence[Alignment], people: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Compare every face with every other, and with its mirror image.

    Returns:
        Two square arrays. The first holds the distance between two faces' shapes plus that between their patterns,
        each divided by its mean; it is infinite for two photos of one person. The second says whether the column's
        face fits the row's better when mirrored.
    """
    candidates = [*faces, *(face.mirrored() for face in faces)]
    shapes = np.stack([face.shape.ravel() for face in candidates])
    patterns = np.stack([face.pattern.ravel() for face in candidates])
    distances = [cdist(vectors[: len(faces)], vectors) for vectors in (shapes, patterns)]
    plain, mirrored = np.hsplit(np.sum([part / part.mean() for part in distances], axis=0), 2)
    one_person = np.array(people)[:, None] == np.array(people)
    return np.where(one_person, np.inf, np.minimum(plain, mirrored)), mirrored < plain
